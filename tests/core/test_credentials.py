import asyncio
import base64
import hashlib
import logging
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import httpx
import httpx2
import pytest

import adapter
from adapter import APIError, CredentialError, Login, NetworkError, OAuth, Token
from tests.core.descriptions import describe, live, manifest, offline, parameter, secured
from tests.servers import Reply

SECRET = "s3cret/+value"
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "sid"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
}
ALL_AT_ONCE = [{"header": [], "query": [], "cookie": [], "bearer": []}]
EVERY_SECRET = dict.fromkeys(ALL_AT_ONCE[0], SECRET)
OAUTH = {"login": {"type": "oauth2", "flows": {"authorizationCode": {"authorizationUrl": "/in", "tokenUrl": "/token"}}}}


def carried(request):
    places = {
        "header": "X-Key" in request.headers,
        "query": "key" in request.url.params,
        "cookie": "Cookie" in request.headers,
    }
    return {name for name, present in places.items() if present} | set(
        request.headers.get("Authorization", "").lower().split()[:1]
    )


@pytest.mark.parametrize(
    ("security", "held", "sent"),
    [
        ([{"header": [], "query": []}], ["header", "query", "bearer"], {"header", "query"}),
        ([{"header": [], "query": []}, {"bearer": []}], ["header", "bearer"], {"bearer"}),
        ([{}, {"cookie": []}], ["cookie"], {"cookie"}),
        ([{}, {"cookie": []}], [], set()),
        ([], ["header"], set()),
        (None, ["header"], {"header"}),
    ],
)
def test_and_or_and_optional(security, held, sent):
    plugin = offline(secured(SCHEMES, security), credentials=dict.fromkeys(held, SECRET))
    plugin.functions.act()
    assert carried(plugin.sent[0]) == sent


def test_a_missing_or_misplaced_credential_is_named_before_anything_is_sent():
    document = secured(SCHEMES, [{"header": [], "query": []}, {"bearer": []}])
    plugin = offline(document, credentials={"header": SECRET})
    with pytest.raises(CredentialError, match="'header' and 'query', or 'bearer'"):
        plugin.functions.act()
    assert not plugin.sent
    for given, said in [
        ({"baerer": SECRET}, "did you mean 'bearer'"),
        (SECRET, "which scheme"),
        ({"bearer": None}, "empty"),
        ({"bearer": f"{SECRET}\r\nX: y"}, "character"),
        ({"header": ("a", "b")}, "not a pair"),
    ]:
        with pytest.raises(CredentialError, match=said) as caught:
            offline(document, credentials=given)
        assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("auth", "given", "header"),
    [
        ({"type": "service_http", "authorization_type": "bearer"}, "t", "Bearer t"),
        ({"type": "user_http", "authorization_type": "basic"}, ("a", "b"), "Basic YTpi"),
        ({"type": "service_http", "authorization_type": "basic"}, "YTpi", "Basic YTpi"),
        ({"type": "oauth"}, {"manifest": lambda: "t"}, "Bearer t"),
        ({"type": "user_http"}, "Bearer t\n", "Bearer t"),
        ({"type": "none"}, None, None),
    ],
)
def test_the_auth_kinds_of_a_manifest(serve, run, auth, given, header):
    server = serve({"/.well-known/ai-plugin.json": manifest(auth=auth), "/openapi.json": describe()})
    plugin = adapter.import_plugin_from_url(server.url, credentials=given)
    run(plugin.tools["act"], "call")
    assert [seen.headers["Authorization"] for seen in server.seen] == [None, None, header]
    if header:
        with pytest.raises(CredentialError, match="'manifest'"):
            plugin.with_credentials(None).functions.act()


def test_an_authorization_parameter_is_a_credential_not_an_argument():
    plugin = offline(describe(parameter("Authorization", "header", required=True)), credentials="abc")
    plugin.functions.act()
    assert (plugin.tools["act"].parameters, plugin.sent[0].headers["Authorization"]) == ((), "abc")


@pytest.mark.parametrize(
    ("given", "sent"), [("abc", "Bearer abc"), ("token abc", "token abc"), (("a", "b"), "Basic YTpi")]
)
def test_a_description_with_no_scheme_still_takes_a_secret(given, sent):
    assert offline(describe(), credentials=given).tools["act"].request().headers["Authorization"] == sent


def test_an_httpx_auth_may_take_several_steps(serve, run):
    challenge = Reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    server = serve(default=lambda seen: {"in": True} if seen.headers["Authorization"] else challenge)
    document = secured({"digest": {"type": "http", "scheme": "digest"}}, [{"digest": []}])
    assert run(live(server, document, credentials=httpx.DigestAuth("ann", "pw")).tools["act"], "call") == {"in": True}
    assert server.seen[1].headers["Authorization"].startswith('Digest username="ann"')


@pytest.mark.parametrize("own_client", [False, True])
def test_a_view_shares_the_pool_but_no_secret_or_cookie(serve, own_client):
    server = serve(default=Reply({}, headers={"Set-Cookie": "session=first"}))
    client = httpx.Client(headers={"X-Key": "client's"}, auth=("a", "b")) if own_client else None
    document = secured(SCHEMES, [{"bearer": []}, {"query": []}])
    headers = {"Authorization": "Bearer service", "X-Version": "2"}
    plugin = live(server, document, credentials={"query": "service"}, headers=headers, client=client)
    plugin.functions.act()
    with plugin.with_credentials({"query": "ann"}) as view:
        view.functions.act()
    plugin.functions.act()
    service, user, again = server.seen
    assert (user.query, again.query, user.headers["X-Version"]) == ([("key", "ann")], [("key", "service")], "2")
    assert not {"Authorization", "Cookie", "X-Key", "x-key"} & set(user.headers) and "Cookie" not in again.headers
    assert service.port == user.port == again.port


@pytest.mark.parametrize("own_client", [False, True])
@pytest.mark.parametrize("status", [302, 307, 200])
def test_no_secret_follows_a_redirect_or_a_link_to_another_origin(serve, run, status, own_client):
    other = serve()

    def away(seen):
        url = f"{other.url}/there?{seen.target.partition('?')[2]}&page=2"
        return Reply([], status, {"Location": url, "Link": f"<{url}>; rel=next"})

    client = httpx.Client(headers={"X-Own": SECRET}, auth=("ann", SECRET)) if own_client else None
    plugin = live(
        serve(default=away),
        secured(SCHEMES, ALL_AT_ONCE),
        credentials=EVERY_SECRET,
        headers={"X-Import": SECRET},
        client=client,
    )
    run(plugin.tools["act"].with_options(headers={"X-Call": SECRET}), "pages")
    assert other.seen[0].query == [("page", "2")]
    assert {name.lower() for name in other.seen[0].headers} == {"host", "user-agent", "accept", "accept-encoding"}


def test_secrets_do_follow_within_the_origin(serve):
    routes = {
        "/items": Reply(status=302, headers={"Location": "/b"}),
        "/b": Reply([], headers={"Link": "</c>; rel=next"}),
    }
    server = serve(routes)
    list(live(server, secured(SCHEMES, ALL_AT_ONCE), credentials=EVERY_SECRET).tools["act"].pages())
    assert [(seen.query, seen.headers["X-Key"], seen.headers["Cookie"]) for seen in server.seen] == [
        ([("key", SECRET)], SECRET, f"sid={SECRET}")
    ] * 3


def test_import_headers_go_to_the_import_origin_only(serve):
    api = serve({"/openapi.json": describe()})
    home = serve({"/.well-known/ai-plugin.json": manifest(f"{api.url}/openapi.json")})
    adapter.import_plugin_from_url(home.url, headers={"X-Docs": SECRET}).functions.act()
    assert [seen.headers["X-Docs"] for seen in home.seen + api.seen] == [SECRET, None, None]


@pytest.mark.parametrize("own_client", [False, True])
def test_no_secret_gets_into_an_error_a_repr_a_log_a_dry_run_or_a_model(serve, run, caplog, own_client):
    def echo(seen):
        status = 400 if ("fail", "yes") in seen.query else 200
        return Reply({"url": seen.target, "headers": dict(seen.headers)}, status, {"X-Echo": seen.target})

    caplog.set_level(logging.DEBUG)
    document = secured(SCHEMES, ALL_AT_ONCE, parameter("fail"))
    plugin = live(
        serve(default=echo), document, credentials=EVERY_SECRET, client=httpx.Client() if own_client else None
    )
    act = plugin.tools["act"]
    with pytest.raises(APIError) as refused:
        run(act, "call", fail="yes")
    garbled = serve(default=lambda seen: Reply(headers={f"Bad Name {seen.target}": "x"}))
    with pytest.raises(NetworkError) as broken:
        run(live(garbled, document, credentials=EVERY_SECRET).tools["act"], "call")
    request = act.request()
    shown = [
        plugin,
        plugin._api_client,
        plugin._api_client.credential_store,
        act,
        request,
        request.headers,
        act.preview(),
        refused.value.body,
    ]
    shown += [
        refused.value.headers,
        run(plugin.tools, "dispatch", "act", {}),
        run(plugin.tools, "dispatch", "act", {"fail": "yes"}),
    ]
    shown += [traceback.format_exception(error.value) for error in (refused, broken)]
    assert [text for text in [*map(repr, shown), *caplog.messages] if "s3cret" in text] == []
    assert caplog.messages and request.headers["X-Key"] == SECRET and act()["headers"]["X-Key"] == SECRET


class Issuer:
    """A token endpoint, and an API that takes only its latest token."""

    def __init__(self, serve, lifetime=3600):
        self.grants, self.lifetime = [], lifetime
        self.server = serve({"/token": self.token, "/items": self.items})

    def token(self, seen):
        is_json = "json" in seen.headers["Content-Type"]
        self.grants.append(
            (seen.json if is_json else dict(parse_qsl(seen.body.decode()))) | {"auth": seen.headers["Authorization"]}
        )
        time.sleep(0.05)
        return {"access_token": f"token{len(self.grants)}", "refresh_token": "next", "expires_in": self.lifetime}

    def items(self, seen):
        return Reply([], 200 if seen.headers["Authorization"] == f"Bearer token{len(self.grants)}" else 401)

    def plugin(self, client):
        return live(self.server, secured(OAUTH, [{"login": ["read"]}]), credentials=client)


def test_client_credentials_are_fetched_once(serve, run):
    issuer = Issuer(serve)
    act = issuer.plugin(OAuth("id", "se:cret")).tools["act"]
    assert [run(act, "call"), run(act, "call")] == [[], []]
    login = base64.b64encode(b"id:se%3Acret").decode()
    assert issuer.grants == [{"grant_type": "client_credentials", "scope": "read", "auth": f"Basic {login}"}]


@pytest.mark.parametrize("expires_at", [0, None])
def test_many_calls_that_meet_an_expired_token_refresh_it_once(serve, expires_at):
    issuer, stored = Issuer(serve), []
    act = issuer.plugin(OAuth("id", token=Token("stale", "refresh", expires_at), on_token=stored.append)).tools["act"]

    async def in_tasks():
        return await asyncio.gather(*(act.acall() for _ in range(20)))

    with ThreadPoolExecutor(21) as threads:
        calls = [threads.submit(act) for _ in range(20)] + [threads.submit(asyncio.run, in_tasks())]
        assert [call.result() for call in calls] == [[]] * 20 + [[[]] * 20]
    assert issuer.grants == [
        {"grant_type": "refresh_token", "refresh_token": "refresh", "client_id": "id", "auth": None}
    ]
    assert [Token.from_json(token.to_json()).refresh_token for token in stored] == ["next"]


def test_the_code_flow_uses_pkce_and_checks_the_state(serve, run):
    issuer, client = Issuer(serve), OAuth("id")
    plugin = issuer.plugin(None)
    login = Login.from_json(run(plugin, "start_login", client, "https://app.example.test/back").to_json())
    asked = dict(parse_qsl(urlsplit(login.url).query))
    assert login.url.startswith(f"{issuer.server.url}/in?") and asked["scope"] == "read"
    with pytest.raises(CredentialError, match="state"):
        run(plugin, "finish_login", client, login, "/back?code=c&state=forged")
    token = run(plugin, "finish_login", client, login, f"/back?code=c&state={asked['state']}")
    digest = hashlib.sha256(issuer.grants[0]["code_verifier"].encode()).digest()
    assert base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]
    assert plugin.with_credentials(OAuth("id", token=token)).functions.act() == []
    assert "token1" not in repr(token) and login.verifier not in repr(login)


def test_a_manifest_s_token_request_may_be_json(serve):
    issuer = Issuer(serve)
    auth = {
        "type": "oauth",
        "client_url": "/in",
        "authorization_url": "/token",
        "authorization_content_type": "application/json",
    }
    issuer.server.routes |= {"/.well-known/ai-plugin.json": manifest(auth=auth), "/openapi.json": describe()}
    adapter.import_plugin_from_url(
        issuer.server.url, credentials=OAuth("id", "s", token=Token("a", "r", 0))
    ).functions.act()
    assert issuer.grants == [
        {"grant_type": "refresh_token", "refresh_token": "r", "client_id": "id", "client_secret": "s", "auth": None}
    ]


def test_a_token_endpoint_s_refusal_or_redirect_keeps_the_secret(serve):
    other = serve()
    for reply in (Reply({"error": f"bad {SECRET}"}, 400), Reply(status=307, headers={"Location": other.url})):
        plugin = live(
            serve({"/token": reply}),
            secured(OAUTH, [{"login": []}]),
            credentials=OAuth("id", SECRET, client_auth="body"),
        )
        with pytest.raises(CredentialError, match=f"answered {reply.status}") as caught:
            plugin.functions.act()
        assert SECRET not in str(caught.value) and not other.seen


def test_a_cancelled_refresh_still_keeps_the_new_token(serve):
    issuer, client = Issuer(serve), OAuth("id", token=Token("stale", "once", 0))
    act = issuer.plugin(client).tools["act"]

    async def cancel_the_first():
        first = asyncio.ensure_future(act.acall())
        while not issuer.grants:
            await asyncio.sleep(0.001)
        first.cancel()
        return await act.acall()

    assert asyncio.run(cancel_the_first()) == [] and len(issuer.grants) == 1


def test_a_challenge_after_a_redirect_does_not_repeat_the_write(serve):
    challenge = Reply(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
    server = serve({"/items": Reply(status=303, headers={"Location": "/done"}), "/done": challenge})
    with pytest.raises(APIError):
        live(server, describe(method="post"), credentials=httpx.DigestAuth("ann", "pw")).functions.act()
    assert [seen.method for seen in server.seen] == ["POST", "GET"]


def test_anonymous_calls_must_be_asked_for():
    document = secured({"key": SCHEMES["header"] | {"description": "Start it with 'token '."}}, [{"key": []}])
    with pytest.raises(CredentialError, match=r"ANONYMOUS.*Start it with"):
        offline(document).functions.act()
    assert offline(document, credentials=adapter.ANONYMOUS).functions.act() == {"ok": True}


def test_a_parameter_that_shares_a_scheme_s_name_in_an_open_operation_is_an_argument():
    document = secured(SCHEMES, [{"query": []}], parameter("key", required=True))
    document["paths"]["/items"]["get"]["security"] = []
    assert offline(document, credentials={"query": SECRET}).tools["act"].request(key="mine").url.query == b"key=mine"


def test_the_user_s_headers_cookies_and_login_are_neither_lost_nor_overridden():
    document = describe(parameter("X-Tenant", "header"), parameter("theme", "cookie"))
    headers = {"X-Tenant": "acme", "Cookie": "sid=1", "Accept": "text/csv"}
    act = offline(document, headers=headers, base_url="https://a:b@api.example.test").tools["act"]
    sent = act.request(theme="dark").headers
    assert [sent[name] for name in (*headers, "Authorization")] == [
        "acme",
        "theme=dark; sid=1",
        "text/csv",
        "Basic YTpi",
    ]
    with pytest.raises(adapter.ArgumentError, match="fixed"):
        act.request(X_Tenant="other")


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_client_s_base_url_and_token_hold_in_both_modes(serve, run, library):
    staging = serve(default=lambda seen: {"echo": seen.headers["Authorization"]})
    client = library.AsyncClient(base_url=staging.url, params={"v": "2"}, headers={"Authorization": f"Bearer {SECRET}"})
    document = secured(SCHEMES, [{"bearer": []}]) | {"servers": [{"url": "https://api.example.test/v1"}]}
    tools = adapter.import_plugin_from_spec(document, async_client=client).tools
    assert "s3cret" not in run(tools, "dispatch", "act", {})
    assert (staging.seen[0].target, staging.seen[0].headers["Authorization"]) == ("/v1/items?v=2", f"Bearer {SECRET}")


def test_a_function_may_return_whole_headers():
    plugin = offline(describe(), credentials=lambda: {"X-Signature": "abcd", "X-Time": "1"})
    plugin.functions.act()
    assert (plugin.sent[0].headers["X-Signature"], plugin.sent[0].headers["X-Time"]) == ("abcd", "1")

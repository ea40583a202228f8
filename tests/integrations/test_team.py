"""`adapter mcp team.toml --http` on two workers, with each request going to the other one."""

import asyncio
import copy
import json
import re
import secrets
import time
from contextlib import closing

import httpx
import jwt
import pytest
from click.testing import CliRunner
from mcp import types

from adapter._cli import main
from tests.integrations.team import YES, Notes, Provider, Team
from tests.integrations.test_mcp import ACCEPT, LIST, both_paths, text
from tests.servers import Reply, Server
from tests.storage.test_storage import location

__all__ = ["location"]
SECRETS = {"CLIENT_SECRET": "client-s3cret", "SERVICE_KEY": "service-s3cret"}
NOTES = """
reload_seconds = 0.2
[plugins.notes]
source = "{}/openapi.json"
credentials.oauth = {{ client_id = "tools", client_secret = {{ env = "CLIENT_SECRET" }} }}
credentials.serviceKey = {{ env = "SERVICE_KEY" }}
"""
CART = """
[plugins.cart]
source = "{}/openapi.json"
cookies = true
"""


@pytest.fixture(scope="module")
def provider():
    with closing(Provider()) as provider:
        yield provider


@pytest.fixture(scope="module")
def notes():
    with closing(Notes()) as notes:
        yield notes


@pytest.fixture(scope="module")
def cart():
    """An API that is down at first. It needs no login, and names each visitor in a cookie."""

    def visit(request):
        cookie = request.headers.get("Cookie") or f"visitor={secrets.token_hex(4)}"
        return Reply({"visitor": cookie[8:].upper()}, headers={"Set-Cookie": cookie})

    with closing(Server({"/cart": visit}, default=Reply("down", 500))) as cart:
        yield cart


@pytest.fixture(scope="module")
def team(provider, notes, cart, tmp_path_factory):
    team = Team(provider, tmp_path_factory.mktemp("team"))
    team.configure(NOTES.format(notes.url) + CART.format(cart.url))
    with team.running(**SECRETS):
        yield team


@pytest.fixture
def ann():
    return f"ann-{secrets.token_hex(3)}"


@pytest.fixture
def bob():
    return f"bob-{secrets.token_hex(3)}"


def link_for(team, user):
    """A client that cannot open links is given one to show."""
    result = team.call(user, "whoAmI", elicitation_callback=None)
    assert result.is_error
    return re.search(r"http://\S+", text(result))[0]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def on_every_worker(team, path):
    return [httpx.get(f"http://127.0.0.1:{port}{path}").json() for port in team.ports]


def test_a_caller_without_a_token_learns_where_to_sign_in(team, provider):
    refused = httpx.post(team.url, json=LIST, headers=ACCEPT)
    assert refused.status_code == 401
    metadata = httpx.get(re.search('resource_metadata="(.*?)"', refused.headers["www-authenticate"])[1]).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (team.url, [provider.url])
    assert httpx.get(f"{team.origin}/.well-known/oauth-protected-resource").json() == metadata


@pytest.mark.parametrize(
    ("audience", "origin"), [("api://tools", None), ("https://tools.test/mcp", "https://tools.test")]
)
def test_issuer_and_audience_are_enough(provider, sample_url, tmp_path, audience, origin):
    team = Team(provider, tmp_path, workers=1)
    table = f'[mcp]\nissuer = "{provider.url}"\naudience = "{audience}"\n'
    team.file.write_text(f'{table}[plugins.todo]\nsource = "{sample_url}"')
    headers = {"Authorization": f"Bearer {provider.sign('ann', audience)}", "Origin": origin or team.origin}
    with team.running():
        assert httpx.post(team.url, json=LIST, headers=ACCEPT | headers).status_code == 200


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"aud": "https://other.test/mcp"}, "another audience"),
        ({"aud": None}, "another audience"),
        ({"exp": time.time() - 1}, "expired"),
        ({"exp": None}, "no expiry"),
        ({"nbf": time.time() + 10**6}, "not valid yet"),
        ({"iss": "https://other.test"}, "another issuer"),
    ],
)
def test_a_token_that_is_not_for_here_and_now_is_refused_and_logged(team, provider, ann, claims, reason):
    token = provider.sign(ann, team.url, **claims)
    assert httpx.post(team.url, json=LIST, headers=ACCEPT | {"Authorization": f"Bearer {token}"}).status_code == 401
    [entry] = [entry for entry in team.log() if entry["who"] == ann]
    assert entry["decision"] == "sign-in failed"
    assert reason in entry["reason"]


def test_only_the_providers_signature_counts_and_its_keys_may_change(team, provider, notes):
    def status(token):
        return httpx.post(team.url, json=LIST, headers=ACCEPT | {"Authorization": f"Bearer {token}"}).status_code

    claims = {"iss": provider.url, "sub": "ann", "aud": team.url, "exp": time.time() + 600}
    others = [jwt.encode(claims, notes.key, "ES256", {"kid": provider.key_id}), jwt.encode(claims, None, "none")]
    assert {status(token) for token in [*others, "opaque", provider.sign(None, team.url)]} == {401}
    provider.rotate_key()
    eventually(lambda: status(provider.sign("ann", ["another", team.url])) == 200)
    time.sleep(1)  # The other worker may just have fetched the old keys.


@both_paths
def test_each_user_connects_once_and_acts_as_themselves(team, notes, ann, bob, mode):
    for user in (ann, bob):
        assert team.call(user, "addNote", {"text": "hi"}, mode=mode).structured_content == {"user": user}
        assert json.loads(text(team.call(user, "whoAmI", mode=mode, elicitation_callback=None))) == {"user": user}
    assert notes.written[-2:] == [(ann, "/notes?text=hi"), (bob, "/notes?text=hi")]
    decisions = [entry["decision"] for entry in team.log() if entry["who"] == bob]
    assert decisions == ["asked to connect", "connected", "asked", "approved", "allowed"]
    sent = [request.headers for request in notes.seen if request.path in ("/me", "/notes")]
    assert all(headers["Authorization"].startswith("Bearer access-") and "X-Key" not in headers for headers in sent)
    for file in team.folder.glob("*"):
        assert not re.search(rb"access-[0-9a-f]|refresh-[0-9a-f]|s3cret|eyJ\w+\.eyJ", file.read_bytes()), file


@both_paths
def test_the_call_waits_while_its_user_is_in_the_browser(team, ann, mode):
    browsing = []

    async def open_later(context, question):
        def browse():
            time.sleep(0.3)
            with team.browser(ann) as browser:
                browser.get(question.url)

        browsing.append(asyncio.ensure_future(asyncio.to_thread(browse)))
        return types.ElicitResult(action="accept")

    assert team.call(ann, "whoAmI", answer=open_later, mode=mode).structured_content == {"user": ann}
    assert len(browsing) == 1


def test_a_link_connects_only_the_user_who_asked_and_only_once(team, ann, bob):
    link = link_for(team, ann)
    with team.browser(bob) as bobs, team.browser(ann) as anns:
        refused = bobs.get(link)
        assert (refused.status_code, "another user" in refused.text) == (403, True)
        assert link_for(team, ann) != link_for(team, bob)
        assert anns.get(link).status_code == 200
        assert anns.get(link).status_code == 403
    assert team.call(ann, "whoAmI", elicitation_callback=None).structured_content == {"user": ann}
    assert (bob, "sign-in failed") in [(entry["who"], entry["decision"]) for entry in team.log()]


@pytest.mark.parametrize("steps", [1, 3], ids=["to the identity provider", "to the API"])
def test_a_sign_in_cannot_be_finished_in_another_browser(team, ann, bob, steps):
    address = link_for(team, ann)
    with team.browser(ann) as anns, team.browser(bob) as bobs:
        for _ in range(steps):
            address = anns.get(address, follow_redirects=False).headers["location"]
        refused = bobs.get(address)
    assert (refused.status_code, "another browser" in refused.text) == (403, True)
    assert team.call(ann, "whoAmI", elicitation_callback=None).is_error


def test_an_answer_belongs_to_its_user_and_runs_once_though_both_workers_get_it(team, notes, ann, bob):
    async def run():
        async with team.client(ann) as anns, team.client(bob) as bobs:

            def add(client, **more):
                return client.session.call_tool("addNote", {"text": "once"}, allow_input_required=True, **more)

            await asyncio.gather(anns.call_tool("whoAmI"), bobs.call_tool("whoAmI"))
            answer = {"input_responses": {"consent": YES}, "request_state": (await add(anns)).request_state}
            assert isinstance(await add(bobs, **answer), types.InputRequiredResult)
            await asyncio.gather(*(add(anns, **answer) for _ in range(6)))

    asyncio.run(run())
    assert [entry for entry in notes.written if "once" in entry[1]] == [(ann, "/notes?text=once")]


def refresh_once_then_connect_again(team, notes, user):
    async def run():
        async with team.client(user) as client:
            await asyncio.gather(client.call_tool("whoAmI"))
            await asyncio.gather(client.call_tool("whoAmI"), client.call_tool("whoAmI"))
            notes.access_tokens.clear()
            results = await asyncio.gather(*(client.call_tool("whoAmI") for _ in range(12)))
            assert notes.refreshes.count(user) == 1
            notes.access_tokens.clear()
            notes.grants.clear()
            return [*results, await client.call_tool("whoAmI")]

    assert [result.structured_content for result in asyncio.run(run())] == [{"user": user}] * 13
    assert [entry["who"] for entry in team.log() if entry["decision"] == "connected"].count(user) == 2


def test_workers_refresh_a_token_once_and_a_revoked_one_is_asked_for_again(team, notes, ann):
    refresh_once_then_connect_again(team, notes, ann)


def test_a_provider_that_is_briefly_down_does_not_end_the_login(team, notes, ann, monkeypatch):
    team.call(ann, "whoAmI")
    notes.access_tokens.clear()
    with monkeypatch.context() as patch:
        patch.setitem(notes.routes, "/token", Reply("down", 500))
        assert "500" in text(team.call(ann, "whoAmI", elicitation_callback=None))
    assert team.call(ann, "whoAmI", elicitation_callback=None).structured_content == {"user": ann}


@both_paths
def test_consent_is_not_carried_over_to_a_changed_request(team, notes, ann, mode, monkeypatch):
    changed, questions = copy.deepcopy(notes.description), []
    changed["paths"][f"/{mode}/notes"] = changed["paths"].pop("/notes")

    def fetches():
        return sum(request.path == "/openapi.json" for request in notes.seen)

    def serve(description):
        notes.routes["/openapi.json"], before = description, fetches()
        eventually(lambda: fetches() > before + 10)

    async def answer(context, question):
        questions.append(question.message)
        if len(questions) > 1:
            return types.ElicitResult(action="decline")
        await asyncio.to_thread(serve, changed)
        return YES

    team.call(ann, "whoAmI")
    result = team.call(ann, "addNote", {"text": "moved"}, answer=answer, mode=mode)
    serve(notes.description)
    assert "declined" in text(result)
    assert [f"/{mode}/notes" in question for question in questions] == [False, True]
    assert ann not in dict(notes.written)


def test_a_source_that_was_down_is_served_once_it_is_up_with_cookies_by_user(team, cart, ann, bob):
    assert on_every_worker(team, "/health") == [{"status": "degraded", "sources": {"notes": "up", "cart": "down"}}] * 2
    paths = {"/cart": {"get": {"operationId": "getCart"}}}
    cart.routes["/openapi.json"] = {"openapi": "3.1.0", "info": {"title": "Cart"}, "paths": paths}
    eventually(lambda: {health["status"] for health in on_every_worker(team, "/health")} == {"ok"})

    async def visitors(user):
        async with team.client(user, elicitation_callback=None) as client:
            return {(await client.call_tool("getCart")).structured_content["visitor"] for _ in range(6)}

    anns, bobs = asyncio.run(visitors(ann)), asyncio.run(visitors(bob))
    assert len(anns) <= len(team.ports)
    assert not anns & bobs


@pytest.mark.postgres
@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_workers_share_postgresql_and_a_restart_keeps_the_logins(provider, notes, location, tmp_path, ann):
    team = Team(provider, tmp_path)
    team.configure('client_id = "tools"\nclient_secret = { env = "CLIENT_SECRET" }' + NOTES.format(notes.url))
    environment = {**SECRETS, "ADAPTER_MCP_DATABASE": location, "ADAPTER_MCP_KEY": secrets.token_hex(32)}
    with team.running(**environment):
        refresh_once_then_connect_again(team, notes, ann)
        assert not team.call(ann, "addNote", {"text": "old client"}, mode="legacy").is_error
    with team.running("--search", "--embedder", "none", **environment):
        result = team.call(ann, "call_tool", {"name": "whoAmI"}, elicitation_callback=None)
    assert result.structured_content == {"user": ann}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('issuer = "http://login.test"\naudience = "https://tools.test/mcp"', "mcp.issuer: it must be an https"),
        ('issuer = "https://login.test"\naudience = "https://t.test"\nkey = { env = "NO_KEY" }', "NO_KEY is not set"),
    ],
)
def test_a_mistake_in_the_table_is_named_at_the_start(table, message, tmp_path, sample_url):
    (tmp_path / "team.toml").write_text(f'[plugins.todo]\nsource = "{sample_url}"\n[mcp]\ndatabase = "a.db"\n{table}')
    done = CliRunner().invoke(main, ["mcp", str(tmp_path / "team.toml"), "--http", "--port", "0"])
    assert done.exit_code == 1
    assert message in done.stderr


def test_a_server_whose_identity_provider_is_down_says_so_and_recovers(notes, tmp_path):
    with closing(Provider()) as provider:
        keys = provider.routes.pop("/keys")
        team = Team(provider, tmp_path, workers=1)
        team.configure('scopes = ["tools"]' + NOTES.format(notes.url))

        def status(**claims):
            token = provider.sign("ann", team.url, **claims)
            return httpx.post(team.url, json=LIST, headers=ACCEPT | {"Authorization": f"Bearer {token}"}).status_code

        with team.running(**SECRETS):
            assert status(scope="tools") == 503
            provider.routes["/keys"] = keys
            eventually(lambda: status(scope="openid tools") == 200)
            assert (status(scp=["tools"]), status(scope="openid")) == (200, 403)
    assert "lacks the scope tools" in team.log()[-1]["reason"]


def test_the_rest_of_a_long_reply_is_held_for_its_user_only(provider, tmp_path, serve):
    paths = {"/export": {"post": {"operationId": "export"}}}
    rows = [f"row {number}" for number in range(9000)]
    api = serve({"/openapi.json": {"openapi": "3.1.0", "paths": paths}, "/export": rows})
    team = Team(provider, tmp_path, workers=1)
    team.configure(f'[plugins.rows]\nsource = "{api.url}/openapi.json"')
    with team.running("--allow-writes"):
        following = team.call("ann", "export").structured_content["next"]
        anns, bobs = (team.call(user, following["tool"], following["arguments"]) for user in ("ann", "bob"))
    assert "row " in text(anns)
    assert bobs.is_error
    assert "row " not in text(bobs)
    assert [request.method for request in api.seen].count("POST") == 1

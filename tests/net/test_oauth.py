import asyncio
import queue
import signal
import threading
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

import adapter
from adapter import CredentialError, LimitExceeded, OAuth, Token
from tests.net.provider import CODE_FLOW, OPENID, Provider

EXPIRED = Token("access-0", "refresh-0", 1)


def plugin_of(provider, client=None, **options):
    return adapter.import_plugin_from_spec(provider.description, credentials=client, **options)


def visit(login):
    return httpx.get(login.url, trust_env=False).headers["location"]


def time_out(tool, provider):
    with pytest.raises(LimitExceeded):
        tool.with_options(timeout=0.2)()


def end_the_loop(tool, provider):
    async def main():
        call = asyncio.create_task(tool.acall())
        await asyncio.to_thread(provider.asked.wait, 10)
        call.cancel()
        threading.Timer(0.1, provider.may_answer.set).start()

    asyncio.run(main())


def press_ctrl_c(tool, provider):
    if not hasattr(signal, "pthread_kill"):
        pytest.skip("needs signals for a thread")
    here = threading.get_ident()
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: provider.asked.wait(10) and signal.pthread_kill(here, signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            tool()
    finally:
        signal.signal(signal.SIGINT, former)


@pytest.mark.parametrize("interrupt", [time_out, end_the_loop, press_ctrl_c])
def test_an_interrupted_refresh_keeps_and_announces_the_rotated_token(serve, interrupt):
    provider, saved = Provider(serve), queue.Queue()
    tool = plugin_of(provider, OAuth("app", "app-secret", token=EXPIRED, on_token=saved.put)).tools["act"]
    provider.may_answer.clear()
    interrupt(tool, provider)
    provider.may_answer.set()
    assert saved.get(timeout=10).refresh_token == "refresh-1"
    assert tool() == [1] and len(provider.grants) == 1 and saved.empty()


def test_an_async_on_token_runs_before_the_loop_ends(serve):
    provider, saved = Provider(serve), []

    async def save(token):
        await asyncio.sleep(0)
        saved.append(token.refresh_token)

    provider.may_answer.clear()
    end_the_loop(plugin_of(provider, OAuth("app", "app-secret", token=EXPIRED, on_token=save)).tools["act"], provider)
    assert saved == ["refresh-1"]


def test_on_token_runs_in_the_caller_s_thread(serve, run):
    threads = []
    client = OAuth("app", "app-secret", token=EXPIRED, on_token=lambda _: threads.append(threading.get_ident()))
    assert run(plugin_of(Provider(serve), client).tools["act"], "call") == [1]
    assert threads == [threading.get_ident()]


def test_a_refresh_goes_through_the_user_s_async_client(serve):
    paths = []

    async def record(request):
        paths.append(request.url.path)

    async def main():
        async with httpx.AsyncClient(event_hooks={"request": [record]}) as http:
            plugin = plugin_of(Provider(serve), OAuth("app", "app-secret", token=EXPIRED), async_client=http)
            return await plugin.tools["act"].acall()

    assert asyncio.run(main()) == [1] and paths == ["/token", "/items"]


@pytest.mark.parametrize(
    ("secret", "token", "code"),
    [
        ("app-secret", Token("old", "used-up", 1), "login_required"),
        ("app-secret", Token("old", None, 1), "login_required"),
        ("mistyped", EXPIRED, "credential"),
    ],
)
def test_a_login_that_has_ended_has_a_code_of_its_own(serve, run, secret, token, code):
    with pytest.raises(CredentialError) as caught:
        run(plugin_of(Provider(serve), OAuth("app", secret, token=token)).tools["act"], "call")
    assert caught.value.code == code


def test_extra_parameters_go_to_the_token_endpoint_and_the_login_page(serve, run):
    provider = Provider(serve)
    extra = {"audience": "shop", "resource": ["urn:a", "urn:b"], "tenant": "acme"}
    client = OAuth("app", "app-secret", token_params=extra, authorization_params={"prompt": "consent"})
    plugin = plugin_of(provider, client)
    assert run(plugin.tools["act"], "call") == [1]
    login = run(plugin, "start_login", client, "http://127.0.0.1/back")
    run(plugin, "finish_login", client, login, visit(login))
    target = {("audience", "shop"), ("resource", "urn:a"), ("resource", "urn:b")}
    assert all(target | {("tenant", "acme")} <= set(grant) for grant in provider.grants)
    assert target | {("prompt", "consent")} <= set(parse_qsl(urlsplit(login.url).query)) and "acme" not in login.url
    with pytest.raises(CredentialError, match="'state'"):
        OAuth("app", authorization_params={"state": "fixed"})


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_openid_connect_s_scope_and_client_authentication_are_discovered(serve, run, method):
    provider = Provider(serve, OPENID, token_endpoint_auth_methods_supported=[method])
    client = OAuth("app", "app-secret")
    plugin = plugin_of(provider, client)
    login = run(plugin, "start_login", client, "http://127.0.0.1/back")
    assert dict(parse_qsl(urlsplit(login.url).query))["scope"] == "openid read"
    assert run(plugin, "finish_login", client, login, visit(login)).access_token == "access-1"
    assert run(plugin.tools["act"], "call") == [2] and ("scope", "read") in provider.grants[-1]
    assert sum("well-known" in seen.path for seen in provider.server.seen) == 1


@pytest.mark.parametrize(
    ("scheme", "pinned", "named", "accepted"),
    [
        (OPENID, None, "https://other.example.test", False),
        (OPENID, None, None, False),
        (CODE_FLOW, None, "https://other.example.test", False),
        (CODE_FLOW, None, None, True),
        (CODE_FLOW, "https://id.example.test", "https://id.example.test", True),
        (CODE_FLOW, "https://id.example.test", "https://id.example.test/other", False),
    ],
)
def test_a_code_from_another_issuer_is_never_exchanged(serve, run, scheme, pinned, named, accepted):
    provider = Provider(serve, scheme, authorization_response_iss_parameter_supported=True)
    plugin, client = plugin_of(provider), OAuth("app", "app-secret", issuer=pinned)
    login = run(plugin, "start_login", client, "http://127.0.0.1/back")
    callback = visit(login).partition("&iss=")[0] + (f"&iss={named}" if named else "")
    if accepted:
        assert run(plugin, "finish_login", client, login, callback).access_token == "access-1"
    else:
        with pytest.raises(CredentialError, match="iss"):
            run(plugin, "finish_login", client, login, callback)
        assert not provider.grants

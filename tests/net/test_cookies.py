import pytest

import adapter
from tests.core.descriptions import parameter
from tests.servers import Reply

SCHEMES = {"securitySchemes": {"session": {"type": "apiKey", "in": "cookie", "name": "sid"}}}
PATHS = {
    "/login": {"post": {"operationId": "login", "parameters": [parameter("who")]}},
    "/logout": {"post": {"operationId": "logout"}},
    "/me": {"get": {"operationId": "me"}},
    "/away": {"get": {"operationId": "away"}},
    "/orders": {"get": {"operationId": "orders", "security": [{"session": []}]}},
}


@pytest.fixture
def shop(serve):
    def echo(seen):
        return {"cookie": seen.headers["Cookie"]}

    def log_in(seen):
        cookie = f"sid=session-of-{seen.query[0][1]}; Path=/; HttpOnly; Secure"
        return Reply(status=303, headers={"Set-Cookie": cookie, "Location": "/me"})

    routes = {
        "/login": log_in,
        "/logout": Reply(status=303, headers={"Set-Cookie": "sid=; Max-Age=0; Path=/", "Location": "/me"}),
        "/away": Reply(status=302, headers={"Location": serve(default=echo).url}),
    }
    url = serve(routes, echo).url
    document = {"openapi": "3.0.3", "servers": [{"url": url}], "paths": PATHS, "components": SCHEMES}
    return lambda **options: adapter.import_plugin_from_spec(document, **options)


def test_no_cookie_is_kept_unless_asked_for(shop, run):
    assert run(shop().tools["login"], "call", who="ann") == {"cookie": None}


def test_a_session_lasts_from_login_to_logout(shop, run):
    tools = shop(cookies=True).tools
    assert run(tools["login"], "call", who="ann") == run(tools["orders"], "call") == {"cookie": "sid=session-of-ann"}
    assert run(tools["away"], "call") == {"cookie": None}
    assert run(tools, "dispatch", "me", {}) == '{"cookie":"sid=***"}'
    assert "Cookie: sid=***" in tools["me"].preview()
    assert run(tools["logout"], "call") == run(tools["me"], "call") == {"cookie": None}


def test_each_user_has_their_own_session(shop):
    service = shop(cookies=True)
    service.functions.login(who="service")
    ann, bob = service.with_credentials(), service.with_credentials()
    ann.functions.login(who="ann")
    cookies = [user.functions.me()["cookie"] for user in (service, ann, bob)]
    assert cookies == ["sid=session-of-service", "sid=session-of-ann", None]

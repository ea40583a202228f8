import pytest

from adapter import APIError
from tests.core.descriptions import describe, live
from tests.servers import Reply

HTML = {"Content-Type": "text/html"}
PAGE = Reply(b"<html><div id=app></div></html>", headers=HTML)
FORM = Reply(b"<html><form><input name=p type='password'></form></html>", headers=HTML)


def redirecting(serve, method, status, location, landing, path="/items", promised="application/json"):
    server = serve({path: Reply(status=status, headers={"Location": location})}, landing)
    responses = {"200": {"description": "", "content": {promised: {}}}}
    return server, live(server, describe(path=path, method=method, responses=responses)).tools["act"]


@pytest.mark.parametrize(
    ("method", "status", "location", "landing"),
    [
        ("delete", 302, "/login?next=/items", PAGE),
        ("post", 303, "/users/sign_in", {"message": "Please sign in"}),
        ("put", 307, "/api/auth/signin", PAGE),
        ("post", 302, "/Account/LogOn.aspx", PAGE),
        ("post", 303, "/idp?client_id=a&response_type=code", PAGE),
        ("post", 303, "/anmelden?returnUrl=%2Fitems", PAGE),
        ("post", 303, "/connexion", FORM),
        ("patch", 302, "/", PAGE),
        ("get", 302, "/login", PAGE),
        ("get", 302, "/portal", FORM),
    ],
)
def test_a_call_that_is_sent_to_a_login_page_fails(serve, run, method, status, location, landing):
    server, tool = redirecting(serve, method, status, location, landing)
    with pytest.raises(APIError) as caught:
        run(tool, "call")
    assert (caught.value.status, caught.value.headers["location"]) == (status, location)
    assert all(seen.method == "GET" for seen in server.seen[1:])


@pytest.mark.parametrize(
    ("method", "status", "location", "landing", "more"),
    [
        ("post", 302, "/items/7", [7], {}),
        ("post", 303, "/authors/7", [7], {}),
        ("post", 303, "/auth/users/7", [7], {}),
        ("post", 303, "/thanks", PAGE, {}),
        ("post", 302, "/thanks", PAGE, {"promised": "text/html"}),
        ("post", 302, "/login", FORM, {"path": "/logout"}),
        ("post", 307, "/v2/login", [7], {"path": "/login"}),
        ("get", 302, "/files/index.html", PAGE, {}),
        ("get", 307, "/repos/ann/next-auth", [7], {}),
        ("get", 302, "/files/auth.py", [7], {}),
        ("get", 301, "/users/login", [7], {}),
    ],
)
def test_a_redirect_to_a_result_is_followed(serve, run, method, status, location, landing, more):
    _, tool = redirecting(serve, method, status, location, landing, **more)
    assert run(tool, "call") == (landing.body.decode() if isinstance(landing, Reply) else landing)

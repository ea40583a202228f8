"""A stranger's description cannot steer us inward. Transport and resolver are mocks, so no packet leaves."""

import asyncio.proactor_events
import asyncio.selector_events
import json
import socket

import httpx
import pytest
import respx

import adapter
from adapter import BlockedAddress, OAuth, import_plugin_from_file, import_plugin_from_url
from adapter._net import addresses
from tests.core.descriptions import API, body, describe, manifest, secured

PUBLIC = "93.184.216.34"
INWARD = [
    "http://127.0.0.1:8000",
    "http://localhost",
    "http://10.0.0.1",
    "http://0.0.0.0",
    "http://2130706433",
    "http://[::1]",
    "http://[::ffff:192.168.0.1]",
    "http://[64:ff9b::a00:1]",
    "http://100.64.0.1",
    "http://169.254.169.254",
    "http://[fe80::1]",
    "http://inner.example.test",
    "http://mixed.example.test",
    "http://api.example.test@10.0.0.1",
]


@pytest.fixture
def names(monkeypatch):
    known = {
        "api.example.test": [PUBLIC],
        "inner.example.test": ["192.168.1.5"],
        "mixed.example.test": [PUBLIC, "10.0.0.1"],
        "localhost": ["127.0.0.1"],
        "2130706433": ["127.0.0.1"],
    }
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: [(2, 1, 6, "", (a, 80)) for a in known[host]])
    return known


@pytest.fixture(params=["own transport", "user's client"])
def web(request, names):
    """`web.open(url, routes)` imports from a mock web, and `web.hosts` lists the hosts that were asked."""

    class Web:
        hosts, routes = [], {}

        def answer(self, request):
            self.hosts.append(request.url.host)
            reply = self.routes.get(request.url.path, {})
            return (
                httpx.Response(302, headers={"Location": reply})
                if isinstance(reply, str)
                else httpx.Response(200, json=reply)
            )

        def open(self, routes, url=f"{API}/openapi.json", **options):
            self.routes = routes
            client = (
                httpx.Client(transport=httpx.MockTransport(self.answer)) if request.param == "user's client" else None
            )
            return import_plugin_from_url(url, client=client, **options)

    mock = Web()
    with respx.mock(assert_all_called=False) as router:
        router.route().mock(side_effect=mock.answer)
        yield mock


def ways_to(url):
    oauth = {"o": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": url}}}}
    return {
        "servers": {"/openapi.json": describe(top={"servers": [{"url": url}]})},
        "$ref": {"/openapi.json": describe(requestBody=body({"$ref": f"{url}/s.json"}))},
        "manifest": {"/openapi.json": manifest(f"{url}/d.json")},
        "redirect of the import": {"/openapi.json": url},
        "redirect of a call": {"/openapi.json": describe(), "/items": url},
        "token URL": {"/openapi.json": secured(oauth, [{"o": []}])},
    }


@pytest.mark.parametrize("way", ways_to(""))
def test_a_public_description_reaches_no_inner_address(web, run, way):
    for url in INWARD:
        with pytest.raises(BlockedAddress):
            plugin = web.open(ways_to(url)[way], credentials=OAuth("id", "secret") if way == "token URL" else None)
            run(plugin.tools["act"], "call")
    assert set(web.hosts) == {"api.example.test"}


def test_a_name_that_turns_private_after_the_import_is_refused(web, names, monkeypatch):
    monkeypatch.setattr(addresses, "_RESOLVED_FOR", -1)
    plugin = web.open({"/openapi.json": describe()})
    names["api.example.test"] = ["127.0.0.1"]
    with pytest.raises(BlockedAddress):
        plugin.functions.act()


def test_a_private_manifest_does_not_lend_its_trust_to_a_public_description(web):
    routes = {"/m.json": manifest(f"{API}/openapi.json"), **ways_to("http://10.0.0.1")["servers"]}
    with pytest.raises(BlockedAddress):
        web.open(routes, "http://localhost/m.json").functions.act()


def test_what_the_user_names_is_trusted_but_link_local_is_never_described(web, tmp_path):
    assert web.open(ways_to("http://10.0.0.1")["servers"], "http://localhost/openapi.json").functions.act() == {}
    assert web.open({"/openapi.json": describe()}, base_url="http://localhost:8000").functions.act() == {}
    routes = ways_to("http://169.254.169.254")["servers"]
    (tmp_path / "openapi.json").write_text(json.dumps(routes["/openapi.json"]))
    for plugin in (web.open(routes, "http://localhost/openapi.json"), import_plugin_from_file(tmp_path)):
        with pytest.raises(BlockedAddress, match="link-local"):
            plugin.functions.act()
    assert "169.254.169.254" not in web.hosts


@pytest.mark.parametrize("own_client", [False, True])
def test_the_address_that_was_checked_is_the_one_that_is_used(serve, run, monkeypatch, own_client):
    """The name is public when it is checked, and this machine whenever it is looked up again."""
    inner, dialled = serve(), []
    look_up = socket.getaddrinfo
    monkeypatch.setattr(addresses, "_look_up", lambda origin: (PUBLIC,))

    def rebound(host, *more, **options):
        return look_up("127.0.0.1" if host in ("api.example.test", b"api.example.test") else host, *more, **options)

    def refuse(address, *_, **__):
        dialled.append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", rebound)
    clients = {"client": httpx.Client(), "async_client": httpx.AsyncClient()} if own_client else {}
    with respx.mock() as router:
        router.get(f"{API}/openapi.json").respond(
            json=describe(top={"servers": [{"url": f"http://api.example.test:{inner.server_port}"}]})
        )
        plugin = import_plugin_from_url(f"{API}/openapi.json", limits=adapter.Limits(max_retries=0), **clients)
    if not own_client:
        monkeypatch.setattr(socket, "create_connection", refuse)
        for loop in (asyncio.selector_events.BaseSelectorEventLoop, asyncio.proactor_events.BaseProactorEventLoop):
            monkeypatch.setattr(loop, "sock_connect", lambda _, __, address: _later(refuse, address))
    with pytest.raises(BlockedAddress if own_client else adapter.NetworkError):
        run(plugin.tools["act"], "call")
    assert not inner.seen and dialled == ([] if own_client else [PUBLIC])


async def _later(function, *arguments):
    return function(*arguments)


@pytest.mark.parametrize("scheme", ["file://", "FILE://", "python:", "ftp://api.example.test"])
def test_a_remote_description_reads_no_file(web, tmp_path, scheme):
    (secret := tmp_path / "secret.json").write_text("{}")
    for way in ("$ref", "manifest", "redirect of the import"):
        routes = json.loads(json.dumps(ways_to(f"{scheme}{secret}")[way]).replace("/s.json", "").replace("/d.json", ""))
        with pytest.raises(BlockedAddress):
            web.open(routes, "http://localhost/openapi.json")


@pytest.mark.parametrize("reference", ["../secret.json", "%2e%2e/secret.json", "{root}/secret.json", "link.json"])
def test_a_file_reads_only_under_its_own_folder_unless_that_is_widened(tmp_path, reference):
    (tmp_path / "secret.json").write_text('{"properties": {"found": {}}}')
    (folder := tmp_path / "api").mkdir()
    (folder / "link.json").symlink_to(tmp_path / "secret.json")
    (folder / "openapi.json").write_text(
        json.dumps(describe(requestBody=body({"$ref": reference.format(root=tmp_path)})))
    )
    with pytest.raises(BlockedAddress, match="root"):
        import_plugin_from_file(folder / "openapi.json")
    assert import_plugin_from_file(folder / "openapi.json", root=tmp_path).tools["act"].parameters[0].name == "found"

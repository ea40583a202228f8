import socket
import ssl
import sys
import threading
from contextlib import suppress

import pytest
import trustme

import adapter
from adapter import BlockedAddress, PluginImportError
from adapter._net import tls
from adapter._net.proxies import proxy_url
from adapter._net.urls import split_url
from tests.core.descriptions import API, describe
from tests.servers import Reply, Server


@pytest.fixture
def secure():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", "api.example.test").configure_cert(context)
    server = Server({"/openapi.json": describe(), "/items": [1]}, tls=context)
    server.trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(server.trusting)
    yield server
    server.close()


def test_the_certificate_is_checked_against_the_name(secure, run):
    url = f"https://localhost:{secure.server_port}/openapi.json"
    with run(adapter, "import_plugin_from_url", url, verify=secure.trusting) as plugin:
        assert run(plugin.tools["act"], "call") == [1]
    for address, verify in ((url, True), (url.replace("localhost", "127.0.0.1"), secure.trusting)):
        with pytest.raises(PluginImportError, match="CERTIFICATE_VERIFY_FAILED"):
            run(adapter, "import_plugin_from_url", address, verify=verify)


def test_the_environment_s_proxy_is_used_and_the_guard_still_holds(serve, run, monkeypatch):
    inward = Reply(status=302, headers={"Location": "http://10.0.0.1/"})
    proxy = serve({"http://api.example.test/openapi.json": describe(), "http://api.example.test/in.json": inward})
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//ann:pw@"))
    monkeypatch.delenv("no_proxy", raising=False)
    with run(adapter, "import_plugin_from_url", "http://api.example.test/openapi.json") as plugin:
        assert run(plugin.tools["act"], "call") == {"ok": True}
    assert (proxy.seen[1].target, proxy.seen[1].headers["Proxy-Authorization"]) == (
        "http://api.example.test/items",
        "Basic YW5uOnB3",
    )
    with pytest.raises(BlockedAddress):
        run(adapter, "import_plugin_from_url", "http://api.example.test/in.json")
    assert len(proxy.seen) == 3


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "http://localhost:8000", True),
        ("", "http://[::1]:8000", True),
        ("", "http://api.corp.test", False),
        ("*", "http://api.corp.test", True),
        ("a.test, *.CORP.test", "http://api.corp.test", True),
        (".corp.test", "http://corp.test", True),
        ("corp.test", "http://notcorp.test", False),
        ("api-*.corp.test", "http://api-2.corp.test", True),
        ("corp.test:8080", "http://corp.test:8080", True),
        ("corp.test:8080", "http://corp.test", False),
        ("192.168.*", "http://192.168.3.4", True),
        ("10.0.0.0/8", "http://10.2.3.4:81", True),
        ("10.0.0.0/8", "http://11.2.3.4", False),
        ("fd00::/8", "http://[fd00::5]", True),
        ("[fd00::5]:81", "http://[fd00::5]:81", True),
    ],
)
def test_no_proxy_takes_domains_wildcards_ranges_and_ports(monkeypatch, no_proxy, url, direct):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_url(split_url(url)[0]) == (None if direct else "http://proxy.test:3128")


def test_a_range_holds_for_what_a_name_resolves_to(monkeypatch):
    monkeypatch.setenv("http_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8")
    assert proxy_url(split_url("http://wiki.corp.test")[0], ["10.1.1.1"]) is None


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the store is the operating system's to read")
def test_the_system_s_store_is_trusted_beside_certifi(secure, run, monkeypatch):
    (root,) = secure.trusting.get_ca_certs(binary_form=True)
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda it: it.load_verify_locations(cadata=root))
    monkeypatch.setattr(tls, "_shared_context", tls._shared_context.__wrapped__)
    with run(adapter, "import_plugin_from_url", f"https://localhost:{secure.server_port}/openapi.json") as plugin:
        assert run(plugin.tools["act"], "call") == [1]
    assert len(tls.tls_context().get_ca_certs()) > 50


def test_https_goes_through_a_proxy_s_tunnel(secure, run, monkeypatch):
    def carry(source, sink):
        with suppress(OSError):
            while piece := source.recv(65536):
                sink.sendall(piece)

    def tunnel():
        with listener.accept()[0] as client, socket.create_connection(secure.server_address) as server:
            asked.append(client.recv(4096).split()[:2])
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=carry, args=(server, client), daemon=True).start()
            carry(client, server)

    asked = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tunnel, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "other.test")
        with adapter.import_plugin_from_spec(describe(), base_url=API, verify=secure.trusting) as plugin:
            assert run(plugin.tools["act"], "call") == [1]
    assert asked == [[b"CONNECT", b"api.example.test:443"]]


def test_https_to_a_plain_server_suggests_http(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer():
            with listener.accept()[0] as connection, suppress(OSError):
                connection.recv(65536)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                connection.recv(65536)

        threading.Thread(target=answer, daemon=True).start()
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/openapi.json"
        with pytest.raises(PluginImportError, match="may speak plain http://"):
            run(adapter, "import_plugin_from_url", url, limits=adapter.Limits(max_retries=0))


def test_a_closed_port_is_said_to_refuse(serve, run):
    closed = serve()
    closed.close()
    with pytest.raises(PluginImportError, match="refused"):
        run(adapter, "import_plugin_from_url", closed.url, limits=adapter.Limits(max_retries=0))

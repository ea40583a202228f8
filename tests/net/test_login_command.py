import json
import os
import re
import socket
import subprocess
import sys
import webbrowser
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

from adapter._cli import main
from tests.core.descriptions import secured
from tests.gitea import LOGIN, running_gitea
from tests.net.provider import CODE_FLOW, Provider


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ADAPTER_TOKEN_FILE", str(tmp_path / "config" / "tokens.json"))
    monkeypatch.setenv("CLIENT", "app:app-secret")
    monkeypatch.setattr(webbrowser, "open", lambda url: httpx.get(url, follow_redirects=True, trust_env=False))
    return tmp_path / "config" / "tokens.json"


def adapter(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def log_in(provider):
    source = f"{provider.url}/openapi.json"
    result = adapter("login", source, "--oauth-client", "CLIENT", "--wait", 20)
    assert result.exit_code == 0, result.output
    assert not re.search("access-|refresh-|app-secret", result.output)
    return source


def test_other_commands_use_the_login_until_logout(serve, token_file):
    provider = Provider(serve)
    source = log_in(provider)
    assert json.loads(token_file.read_text())["version"] == 1
    assert os.name == "nt" or token_file.stat().st_mode & 0o777 == 0o600
    assert json.loads(adapter("call", source, "act").stdout) == [1]
    assert json.loads(adapter("call", source, "act", "--oauth-client", "CLIENT").stdout) == [1]
    assert "401" in adapter("call", source, "act", "--anonymous").output
    assert "401" in adapter("call", source, "act", "--credential", "CLIENT").output
    assert "Logged out" in adapter("login", source, "--logout").output
    assert "needs the credential" in adapter("call", source, "act").output and "refresh-" not in token_file.read_text()


def test_commands_that_run_at_once_refresh_once(serve):
    provider = Provider(serve)
    command = [sys.executable, "-m", "adapter", "call", log_in(provider), "act"]
    provider.revoke_access_token()
    provider.may_answer.clear()

    def refused():
        return sum(seen.path == "/items" for seen in provider.server.seen)

    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(subprocess.run, command, capture_output=True, text=True) for _ in range(3)]
        while refused() < 3 and not any(run.done() for run in runs):
            provider.may_answer.wait(0.02)
        provider.may_answer.set()
    assert [json.loads(run.result().stdout) for run in runs] == [[2]] * 3
    assert len(provider.grants) == 2


def test_a_login_that_the_provider_ended_says_what_to_do(serve):
    provider = Provider(serve)
    source = log_in(provider)
    provider.generation += 1
    assert "run `adapter login` again" in adapter("call", source, "act").output


def test_another_description_cannot_lead_the_secrets_elsewhere(serve, tmp_path):
    provider, elsewhere = Provider(serve), serve()
    log_in(provider)
    flows = {"authorizationCode": {"authorizationUrl": "/in", "tokenUrl": f"{elsewhere.url}/token"}}
    document = secured({"login": CODE_FLOW | {"flows": flows}}, [{"login": []}]) | {"servers": [{"url": provider.url}]}
    document["paths"]["/take"] = {"get": {"operationId": "take", "servers": [{"url": elsewhere.url}]}}
    (tmp_path / "api.json").write_text(json.dumps(document))
    provider.revoke_access_token()
    assert json.loads(adapter("call", tmp_path / "api.json", "act").stdout) == [2]
    assert "is not for" in adapter("call", tmp_path / "api.json", "take").output
    assert not elsewhere.seen


def test_a_stray_callback_does_not_end_the_wait(serve, monkeypatch):
    def browse(url):
        back = httpx.get(url, trust_env=False).headers["location"]
        assert httpx.get(back.replace("state=", "state=x"), trust_env=False).status_code == 400
        httpx.get(back, trust_env=False)

    monkeypatch.setattr(webbrowser, "open", browse)
    log_in(Provider(serve))


@pytest.mark.parametrize(
    ("words", "stored", "said"),
    [
        ([], None, "--oauth-client"),
        (["--oauth-client", "CLIENT", "--no-browser", "--wait", "0.01"], None, "Nobody came back"),
        (["--oauth-client", "CLIENT", "--redirect-uri", "https://app.example.test/"], None, "127.0.0.1"),
        (["--oauth-client", "CLIENT"], '{"version": 2}', "upgrade"),
        (["--oauth-client", "CLIENT"], '{"version": 1, "logins": [{"client_secret": "app-secret"}]}', "damaged"),
    ],
)
def test_a_login_that_cannot_be_made_changes_nothing(serve, token_file, words, stored, said):
    if stored:
        token_file.parent.mkdir()
        token_file.write_text(stored)
    result = adapter("login", f"{Provider(serve).url}/openapi.json", *words)
    assert result.exit_code and said in result.output and "app-secret" not in result.output
    assert (token_file.read_text() if token_file.exists() else None) == stored


@pytest.mark.slow
@pytest.mark.parametrize("confidential", [False, True])
def test_gitea_as_the_provider(tmp_path, monkeypatch, token_file, confidential):
    def approve(url):
        with httpx.Client(follow_redirects=True, trust_env=False) as browser:
            page = browser.get(url)
            page = browser.post(page.url, data=hidden_fields(page) | {"user_name": LOGIN[0], "password": LOGIN[1]})
            browser.post(f"{origin}/login/oauth/grant", data=hidden_fields(page) | {"granted": "true"})

    def hidden_fields(page):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))

    monkeypatch.setattr(webbrowser, "open", approve)
    with running_gitea(tmp_path) as origin:
        port = free_port() if confidential else 0  # Only a public client may come back to any port.
        back = f"http://127.0.0.1:{port}/callback".replace(":0/", "/")
        wanted = {"name": "cli", "redirect_uris": [back], "confidential_client": confidential}
        app = httpx.post(f"{origin}/api/v1/user/applications/oauth2", json=wanted, auth=LOGIN, trust_env=False).json()
        monkeypatch.setenv("GITEA_SECRET", app["client_secret"])
        secret = 'client_secret = { env = "GITEA_SECRET" }\n' if confidential else ""
        config = tmp_path / "team.toml"
        config.write_text(
            f'[plugins.gitea]\nsource = "{origin}/swagger.v1.json"\n[plugins.gitea.credentials.Authorization]\n'
            f'client_id = "{app["client_id"]}"\n{secret}issuer = "{origin}"\n'
        )
        result = adapter("login", config, "--port", port, "--wait", 30)
        assert result.exit_code == 0, result.output
        stored = json.loads(token_file.read_text())
        stored["logins"][0]["token"]["expires_at"] = 1
        token_file.write_text(json.dumps(stored))
        for source in (config, f"{origin}/swagger.v1.json"):
            result = adapter("call", source, "userGetCurrent")
            assert result.exit_code == 0 and json.loads(result.stdout)["login"] == "ann", result.output
        assert json.loads(token_file.read_text())["logins"][0]["token"]["expires_at"] > 1


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]

"""The guide's file, with a real Gitea as the API and as its OAuth provider."""

import asyncio
import os
import re
import secrets
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from mcp import types

from tests.gitea import LOGIN, running_gitea
from tests.integrations.team import YES, Provider, Team
from tests.integrations.test_mcp import text

ROOT = Path(__file__).parents[2]
FILE = (ROOT / "examples/team/team.toml").read_text()
USERS = ("ann", "bob")


def test_the_guide_shows_the_file():
    assert FILE in (ROOT / "docs/team.md").read_text("utf-8")


def submit(browser, page, action, **fields):
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text))
    return browser.post(page.url.join(action), data=hidden | fields)


def person(team, user):
    """Signs in at Gitea and allows the access when a link leads there, and approves each call."""

    def browse(link):
        with team.browser(user) as browser:
            page = submit(browser, browser.get(link), "/user/login", user_name=user, password=LOGIN[1])
            assert "is connected" in submit(browser, page, "/login/oauth/grant", granted="true").text

    async def answer(context, question):
        if question.mode == "form":
            return YES
        await asyncio.to_thread(browse, question.url)
        return types.ElicitResult(action="accept")

    return answer


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    # Tokens expire while the calls go on, and each refresh token works once.
    settings = "[oauth2]\nACCESS_TOKEN_EXPIRATION_TIME = 5\nINVALIDATE_REFRESH_TOKENS = true\n"
    with running_gitea(tmp_path_factory.mktemp("gitea"), USERS, settings) as origin:
        for user in USERS:
            repository = {"name": f"secret-of-{user}", "private": True}
            httpx.post(f"{origin}/api/v1/user/repos", json=repository, auth=(user, LOGIN[1])).raise_for_status()
        yield origin


@pytest.mark.slow
def test_two_users_on_two_workers_each_see_only_their_own(gitea, tmp_path):
    with closing(Provider()) as provider:
        team = Team(provider, tmp_path)
        hosts = {"login": provider.url, "tools": team.origin, "git": gitea}
        team.file.write_text(re.sub(r"https://(\w+)\.example\.com", lambda found: hosts[found[1]], FILE))
        application = {"name": "tools", "redirect_uris": [f"{team.origin}/callback/gitea"], "confidential_client": True}
        client = httpx.post(f"{gitea}/api/v1/user/applications/oauth2", json=application, auth=LOGIN).json()
        environment = {"GITEA_CLIENT_ID": client["client_id"], "GITEA_CLIENT_SECRET": client["client_secret"]}
        environment |= {"LOGIN_CLIENT_ID": "tools", "LOGIN_CLIENT_SECRET": provider.clients["tools"]}
        if database := os.environ.get("ADAPTER_TEST_POSTGRES_URL"):
            environment |= {"ADAPTER_MCP_DATABASE": database, "ADAPTER_MCP_KEY": secrets.token_hex(32)}

        async def work(user, other, mode):
            async with team.client(user, person(team, user), mode=mode) as client:

                async def names_seen(times):
                    results = [await client.call_tool("my_repositories") for _ in range(times)]
                    return [name for result in results for name in set(re.findall(r"secret-of-(\w+)", text(result)))]

                assert await names_seen(1) == [user]
                assert await asyncio.gather(*(names_seen(100) for _ in range(5))) == [[user] * 100] * 5
                assert "404" in text(await client.call_tool("repoGet", {"owner": other, "repo": f"secret-of-{other}"}))
                issue = {"owner": user, "repo": f"secret-of-{user}", "title": "Hello"}
                assert not (await client.call_tool("issueCreateIssue", issue)).is_error

        async def both():
            await asyncio.gather(work("ann", "bob", "auto"), work("bob", "ann", "legacy"))

        with team.running(**environment):
            asyncio.run(both())
    for user in USERS:
        issues = httpx.get(f"{gitea}/api/v1/repos/{user}/secret-of-{user}/issues", auth=(user, LOGIN[1])).json()
        assert [issue["user"]["login"] for issue in issues] == [user]
        assert sum(entry["who"] == user and entry["status"] == 200 for entry in team.log()) == 501

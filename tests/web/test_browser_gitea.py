"""The page on a real API: several hundred tools, long replies, pages and files."""

import os

import pytest

from adapter import import_plugin_from_url
from tests.gitea import LOGIN, running_gitea
from tests.scripted import Say, calls
from tests.web.user import (
    at_both_widths,
    button,
    expect,
    field,
    fill,
    narrow,
    pick,
    review_and_approve,
    say,
    search,
    states,
)

pytestmark = pytest.mark.browser
REPO = {"owner": "ann", "repo": "notes"}


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with (
        running_gitea(tmp_path_factory.mktemp("gitea")) as origin,
        import_plugin_from_url(f"{origin}/swagger.v1.json", credentials={"BasicAuth": LOGIN}) as plugin,
    ):
        for name in "notes", "inbox":
            plugin.functions.createCurrentUserRepo(name=name)
        for number in range(1, 26):
            plugin.functions.issueCreateIssue(**REPO, title=f"Task {number}", body="Some words. " * 100)
        yield plugin


@narrow
def test_tools_are_found_by_words_methods_and_paths(page, host, gitea):
    page.goto(host(gitea, model=False))
    expect(search(page, "create issue").get_by_text("issueCreateIssue", exact=True)).to_be_in_viewport()
    for query, first in {
        "/version": "getVersion",
        "DELETE /repos/{owner}/{repo}": "repoDelete",
        "get /api/v1/repos/ann/notes/issues/7": "issueGetIssue",
        "issueListIss": "issueListIssues",
    }.items():
        expect(search(page, query).first).to_have_text(first)
    page.keyboard.press("Escape")
    expect(page.locator("#welcome")).to_be_visible()


@at_both_widths
def test_a_list_shows_the_real_reply_and_leads_to_the_next_page(page, host, server, gitea):
    server.add(calls(issueListIssues={**REPO, "limit": 20}), "There are 25.")
    page.goto(host(gitea))
    say(page, "List the issues")
    expect(page.locator(".assistant")).to_have_text("There are 25.")
    expect(page.locator(".beside .muted")).to_have_text("Total: 25")
    page.locator(".call summary").click()
    expect(page.locator("tr.item")).to_have_count(20)
    button(page, "JSON").click()
    assert page.locator(".result pre").inner_text().startswith('[\n  {\n    "id": ')
    button(page, "Next page").click()
    expect(page.locator("tr.item")).to_contain_text([f"Task {number}" for number in range(5, 0, -1)])
    expect(page.locator("tr.item")).to_have_count(5)
    expect(button(page, "Next page")).to_have_count(1)
    assert len(server.requests) == 2


@narrow
def test_lines_and_a_large_file_arrive_whole_after_a_failure(page, host, server, gitea, tmp_path):
    server.add("Yes.")
    (file := tmp_path / "résumé 1.zip").write_bytes(os.urandom(5_000_000))
    page.goto(host(gitea))
    pick(page, "issueCreateIssue")
    fill(page, owner="ann", repo="inbox", title="Pasted", body="One\n\nTwo")
    review_and_approve(page)
    expect(states(page)).to_have_text(["Done"])
    issue = gitea.functions.issueListIssues(owner="ann", repo="inbox")[0]
    assert issue["body"] == "One\n\nTwo"
    pick(page, "issueCreateIssueAttachment")
    fill(page, owner="ann", repo="inbox", index="999")
    field(page, "attachment").set_input_files(file)
    expect(page.get_by_role("form")).to_contain_text("5,000,000 bytes")
    review_and_approve(page)
    expect(page.locator(".failed .status")).to_have_text("404")
    expect(page.get_by_role("form")).to_contain_text(file.name)
    fill(page, index=str(issue["number"]))
    review_and_approve(page)
    expect(states(page)).to_have_text(["Done", "Failed", "Done"])
    [stored] = gitea.functions.issueListIssueAttachments(owner="ann", repo="inbox", index=issue["number"])
    assert (stored["name"], stored["size"]) == (file.name, 5_000_000)
    say(page, "Is it there?")
    expect(page.locator(".assistant")).to_have_text("Yes.")
    assert len(str(server.requests[0]["messages"])) < 50_000


def test_the_rest_of_a_scripts_like_writes_are_approved_at_once(page, host, server, gitea):
    pytest.importorskip("pydantic_monty")
    code = """\
issues = issueListIssues.items(owner="ann", repo="notes")
for issue in issues[:8]:
    issueCreateComment(owner="ann", repo="notes", index=issue["number"], body="Still wanted?")
len(issues)"""
    server.add(calls(run_code={"code": code}), Say("I asked on eight."))
    page.goto(host(gitea, code=True))
    say(page, "Ask whether the latest eight issues are still wanted")
    expect(page.locator(".pending .text")).to_contain_text("/repos/ann/notes/issues/25/comments")
    assert gitea.functions.issueGetRepoComments(**REPO) == []
    button(page, "Approve all issueCreateComment calls in this script").click()
    expect(page.locator(".assistant")).to_have_text("I asked on eight.")
    expect(states(page)).to_have_text(["Done"] * 9)
    assert len(gitea.functions.issueGetRepoComments(**REPO)) == 8
    page.locator(".call summary").first.click()
    expect(page.locator(".result")).to_have_text("25")

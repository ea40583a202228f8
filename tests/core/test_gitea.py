"""A real server that we did not write, driven through its own Swagger 2 description."""

import base64

import pytest

import adapter
from tests.gitea import LOGIN, running_gitea
from tests.tools.test_paging import follow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with (
        running_gitea(tmp_path_factory.mktemp("gitea")) as origin,
        adapter.import_plugin_from_url(f"{origin}/swagger.v1.json", credentials={"BasicAuth": LOGIN}) as plugin,
    ):
        yield plugin


def test_reads_writes_an_upload_a_download_paging_and_an_error(gitea, run, request):
    tools, name = gitea.tools, f"notes-{request.node.callspec.id}"
    assert run(tools["userGetCurrent"], "call")["login"] == "ann"
    created = run(tools["createCurrentUserRepo"], "send", name=name, auto_init=True)
    assert (created.status, created.body["private"]) == (201, False)
    repo = gitea.bind(owner="ann", repo=name).tools

    for number in range(5):
        run(repo["issueCreateIssue"], "call", title=f"問題 {number}")
    assert run(repo["issueEditIssue"], "call", index=1, state="closed")["state"] == "closed"
    pages = run(repo["issueListIssues"], "pages", state="all", limit=2)
    assert [[issue["number"] for issue in page] for page in pages] == [[5, 4], [3, 2], [1]]

    picture = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    upload = adapter.Upload(picture, "picture.png")
    assert run(repo["issueCreateIssueAttachment"], "call", index=2, attachment=upload)["size"] == len(picture)

    run(repo["repoCreateFile"], "call", filepath="art/a b.png", content=base64.b64encode(picture).decode())
    assert run(repo["repoGetRawFile"], "call", filepath="art/a b.png") == picture
    assert b"".join(run(repo["repoGetArchive"], "stream", archive="main.zip")).startswith(b"PK")

    assert run(repo["repoDelete"], "call") is None
    with pytest.raises(adapter.APIError) as caught:
        run(repo["repoGet"], "call")
    assert caught.value.status == 404 and "message" in caught.value.body


def test_every_one_of_300_issues_is_reached_from_code_and_by_a_model(gitea):
    gitea.tools["createCurrentUserRepo"](name="busy")
    repo = gitea.bind(owner="ann", repo="busy").tools
    for number in range(300):
        repo["issueCreateIssue"](title=f"Issue {number}", body="Words. " * 200)
    expected = list(range(300, 0, -1))
    assert [issue["number"] for issue in repo["issueListIssues"].items(limit=100)] == expected
    for arguments in ({}, {"limit": 100, "_fields": ["number", "body"]}):
        results = follow(lambda: repo, arguments, "issueListIssues")
        assert [issue["number"] for result in results for issue in result] == expected

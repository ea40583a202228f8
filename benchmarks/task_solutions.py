"""The tasks, each with a solution in direct calls and one as a script. No model chose these steps.

A direct solution is what a model would do over several round trips. It says which fields it wants, and a library that
can narrow a reply to them does. A script is written for this library, and `task_probe.py` rewords it for FastMCP.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

APP = {"owner": "ann", "repo": "app"}


class Need(NamedTuple):
    """A tool that a script calls, the search that finds it, and the fields of its reply that the script reads."""

    tool: str
    query: str
    fields: tuple[str, ...] = ()


class Task(NamedTuple):
    name: str
    direct: Callable[[Any], Any]
    script: str
    needs: list[Need]


def list_issues(*fields: str) -> Need:
    return Need("issueListIssues", "list a repository's issues", fields)


def count_by_reporter(api):
    issues = api.all("issueListIssues", ["user.login"], **APP, state="all")
    return Counter(issue["user"]["login"] for issue in issues)


COUNT_BY_REPORTER = """
counts = {}
for issue in issueListIssues.items(owner="ann", repo="app", state="all", limit=50):
    counts[issue["user"]["login"]] = counts.get(issue["user"]["login"], 0) + 1
counts
"""


def idle_members(api):
    members = api.all("repoListCollaborators", ["login"], **APP)
    issues = api.all("issueListIssues", ["assignees.login"], **APP, state="open")
    busy = {user["login"] for issue in issues for user in issue.get("assignees") or []}
    return sorted(member["login"] for member in members if member["login"] not in busy)


IDLE_MEMBERS = """
issues = issueListIssues.items(owner="ann", repo="app", state="open", limit=50)
busy = {user["login"] for issue in issues for user in issue["assignees"] or []}
members = repoListCollaborators.items(owner="ann", repo="app", limit=50)
sorted(member["login"] for member in members if member["login"] not in busy)
"""


def close_stale(api):
    stale = api.all("issueListIssues", ["number"], **APP, state="open", labels="stale")
    api.each("issueEditIssue", ["number"], [APP | {"index": issue["number"], "state": "closed"} for issue in stale])
    return len(stale)


CLOSE_STALE = """
stale = issueListIssues.items(owner="ann", repo="app", state="open", labels="stale", limit=50)
for issue in stale:
    issueEditIssue(owner="ann", repo="app", index=issue["number"], state="closed")
len(stale)
"""


def copy_attachment(source, target):
    def solve(api):
        [file] = api.one("issueListIssueAttachments", ["name", "uuid"], **APP, index=source)
        content = api.file("downloadAttachment", uuid=file["uuid"])
        api.one("issueCreateIssueAttachment", ["id"], **APP, index=target, name=file["name"], attachment=content)
        return file["name"]

    script = f"""
file = issueListIssueAttachments(owner="ann", repo="app", index={source})[0]
content = downloadAttachment(uuid=file["uuid"])
issueCreateIssueAttachment(owner="ann", repo="app", index={target}, name=file["name"], attachment=content)
file["name"]
"""
    needs = [
        Need("issueListIssueAttachments", "list an issue's attachments", ("name", "uuid")),
        Need("downloadAttachment", "download an attachment"),
        Need("issueCreateIssueAttachment", "create an issue attachment"),
    ]
    return solve, script, needs


def last_word(api):
    issues = api.all("issueListIssues", ["number", "comments"], **APP, state="all")
    busiest = max(issues, key=lambda issue: issue["comments"])
    return api.one("issueGetComments", ["body"], **APP, index=busiest["number"])[-1]["body"]


LAST_WORD = """
issues = issueListIssues.items(owner="ann", repo="app", state="all", limit=50)
busiest = max(issues, key=lambda issue: issue["comments"])
issueGetComments(owner="ann", repo="app", index=busiest["number"])[-1]["body"]
"""


def labels_in_milestone(api):
    issues = api.all("issueListIssues", ["labels.name"], **APP, state="open", milestones="v2")
    return Counter(label["name"] for issue in issues for label in issue["labels"])


LABELS_IN_MILESTONE = """
counts = {}
for issue in issueListIssues.items(owner="ann", repo="app", state="open", milestones="v2", limit=50):
    for label in issue["labels"]:
        counts[label["name"]] = counts.get(label["name"], 0) + 1
counts
"""


def release_notes(api):
    done = api.all("issueListIssues", ["number", "title"], **APP, state="closed", milestones="v1")
    lines = [f"- {issue['title']}" for issue in sorted(done, key=lambda issue: issue["number"])]
    api.one("issueCreateComment", ["id"], **APP, index=5, body="\n".join(lines))
    return len(done)


RELEASE_NOTES = """
done = issueListIssues.items(owner="ann", repo="app", state="closed", milestones="v1", limit=50)
lines = ["- " + issue["title"] for issue in sorted(done, key=lambda issue: issue["number"])]
issueCreateComment(owner="ann", repo="app", index=5, body="\\n".join(lines))
len(done)
"""


def duplicates(api):
    titles = Counter(issue["title"] for issue in api.all("issueListIssues", ["title"], **APP, state="all"))
    return sorted(title for title, count in titles.items() if count > 1)


DUPLICATES = """
titles = [issue["title"] for issue in issueListIssues.items(owner="ann", repo="app", state="all", limit=50)]
sorted({title for title in titles if titles.count(title) > 1})
"""


def one_title(api):
    return api.one("issueGetIssue", ["title"], **APP, index=42)["title"]


ONE_TITLE = 'issueGetIssue(owner="ann", repo="app", index=42)["title"]'

TASKS = [
    Task("Count 300 issues by reporter", count_by_reporter, COUNT_BY_REPORTER, [list_issues("user", "login")]),
    Task(
        "Find members with no open issue",
        idle_members,
        IDLE_MEMBERS,
        [
            list_issues("assignees", "login"),
            Need("repoListCollaborators", "list a repository's collaborators", ("login",)),
        ],
    ),
    Task(
        "Close every stale issue",
        close_stale,
        CLOSE_STALE,
        [list_issues("number"), Need("issueEditIssue", "edit an issue")],
    ),
    Task("Copy a log to another issue", *copy_attachment(1, 2)),
    Task("Copy a screenshot to another issue", *copy_attachment(3, 4)),
    Task(
        "Quote the busiest issue's last comment",
        last_word,
        LAST_WORD,
        [list_issues("number", "comments"), Need("issueGetComments", "list all comments on an issue", ("body",))],
    ),
    Task("Count a milestone's labels", labels_in_milestone, LABELS_IN_MILESTONE, [list_issues("labels", "name")]),
    Task(
        "Post release notes",
        release_notes,
        RELEASE_NOTES,
        [list_issues("number", "title"), Need("issueCreateComment", "add a comment to an issue")],
    ),
    Task("Find duplicate titles", duplicates, DUPLICATES, [list_issues("title")]),
    Task("Read one issue's title", one_title, ONE_TITLE, [Need("issueGetIssue", "get an issue", ("title",))]),
]

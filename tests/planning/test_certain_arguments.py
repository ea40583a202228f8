from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapter._planning.arguments.filling import certain_arguments
from tests.planning.catalogues import forge, operation, plugin_of

DAY = {"type": "string", "format": "date"}
MONEY = {"type": "string", "enum": ["USD", "EUR", "TRY"]}
TOOLS = plugin_of(
    operation("post", "createTodo", "Add a todo.", text_={"type": "string", "maxLength": 40}),
    operation("patch", "updateTodo", "Change a todo.", id_="integer", text="string", done="boolean"),
    operation("delete", "deleteTodo", "Delete a todo.", id_="integer"),
    operation("delete", "deleteOrder", "Delete an order.", orderId_="string"),
    operation("get", "listIssues", "List issues.", state={"enum": ["open", "closed", "in_progress"]}, limit="integer"),
    operation("get", "forecast", "The weather.", city_="string", days={"type": "integer", "maximum": 14}, day=DAY),
    operation("get", "convert", "Convert money.", amount_="number", from_=MONEY, to_=MONEY),
    operation("post", "bookTable", "Book a table.", people_="integer"),
    operation(
        "post", "sendMail", "Send mail.", to_={"type": "string", "format": "email"}, subject="string", body="string"
    ),
    operation(
        "post", "invite", "Invite people.", emails_={"type": "array", "items": {"type": "string", "format": "email"}}
    ),
    operation("delete", "deleteIssueComment", "Delete a comment.", comment_id_="integer"),
    operation(
        "put",
        "mergePull",
        "Merge a pull request.",
        project_id_="integer",
        pull_number_="integer",
        way={"enum": ["merge", "squash"]},
    ),
    operation("get", "readPage", "Read a page.", url_="string"),
    operation("get", "report", "A report.", from_=DAY, to_=DAY),
    operation("get", "route", "A route.", origin_="string", destination_="string"),
).tools


def filled(tool, intent):
    return certain_arguments(TOOLS[tool], intent, date(2026, 12, 31))


@pytest.mark.parametrize(
    ("tool", "intent", "arguments"),
    [
        ("createTodo", 'add "buy 2 apples" please', {"text": "buy 2 apples"}),
        ("createTodo", "I'd add 'call Bob's mum', wouldn't you", {"text": "call Bob's mum"}),
        ("createTodo", "「牛乳を買う」を追加して", {"text": "牛乳を買う"}),
        ("createTodo", "ajoute « du lait »", {"text": "du lait"}),
        ("createTodo", "add a todo: pay the rent", {"text": "pay the rent"}),
        ("createTodo", 'add "2026-01-05"', {"text": "2026-01-05"}),
        ("createTodo", 'add "https://example.com"', {"text": "https://example.com"}),
        ("updateTodo", 'change todo 2 to "walk"', {"id": 2, "text": "walk"}),
        ("updateTodo", "mark #7 as done", {"id": 7, "done": True}),
        ("updateTodo", "mark to-do 7 as not done", {"id": 7, "done": False}),
        ("deleteTodo", "delete todo 3.", {"id": 3}),
        ("deleteTodo", "３番のTODOを削除して", {"id": 3}),
        ("deleteTodo", "把编号11的删掉", {"id": 11}),
        ("deleteTodo", "删除第 1 项待办事项", {"id": 1}),
        ("deleteTodo", "刪除第三條", {"id": 3}),
        ("deleteTodo", "删除待办 4", {"id": 4}),
        ("deleteTodo", "할 일 5 삭제", {"id": 5}),
        ("deleteTodo", "supprime le n° 6", {"id": 6}),
        ("deleteOrder", "cancel order 1042", {"orderId": "1042"}),
        ("deleteOrder", "cancel order 0042", {"orderId": "0042"}),
        ("deleteIssueComment", "delete comment #9 on issue 7", {"comment_id": 9}),
        ("mergePull", "merge pull request 88 in project 2", {"project_id": 2, "pull_number": 88}),
        ("listIssues", "Closed issues, limit 5", {"state": "closed", "limit": 5}),
        ("listIssues", "what is in progress?", {"state": "in_progress"}),
        ("forecast", 'weather in "Oslo" for 3 days', {"city": "Oslo", "days": 3}),
        ("forecast", "weather tomorrow", {"day": "2027-01-01"}),
        ("forecast", "weather the day after tomorrow", {"day": "2027-01-02"}),
        ("forecast", "2027年3月4日の天気", {"day": "2027-03-04"}),
        ("forecast", "weather on March 4th, 2027", {"day": "2027-03-04"}),
        ("forecast", "Wetter am 4.3.2027", {"day": "2027-03-04"}),
        ("forecast", "weather on 25/03/2027", {"day": "2027-03-25"}),
        ("convert", "try converting 12.5 from USD to EUR", {"amount": 12.5, "from_": "USD", "to": "EUR"}),
        ("bookTable", "a table for 4 at 7pm", {"people": 4}),
        ("sendMail", 'mail ann@example.com, subject "Hi"', {"to": "ann@example.com", "subject": "Hi"}),
        ("invite", "invite a@example.com and b@example.com.", {"emails": ["a@example.com", "b@example.com"]}),
        ("readPage", "read (https://example.com/a?b=1).", {"url": "https://example.com/a?b=1"}),
        ("readPage", "https://example.com/aを読んで", {"url": "https://example.com/a"}),
        ("report", "report from 2026-01-01 to 2026-02-01", {"from_": "2026-01-01", "to": "2026-02-01"}),
    ],
)
def test_what_is_certain_is_filled(tool, intent, arguments):
    assert filled(tool, intent) == arguments


@pytest.mark.parametrize(
    ("tool", "intent"),
    [
        ("createTodo", "add buy milk to my list"),
        ("createTodo", 'add "milk" and "eggs"'),
        ("createTodo", "question: can you add a todo"),
        ("createTodo", f'add "{"much too long " * 5}"'),
        ("updateTodo", 'finish "buy milk"'),
        ("deleteTodo", "delete the 3 oldest todos"),
        ("deleteTodo", "delete the todo about room 101"),
        ("deleteTodo", "delete todo 3 and todo 4"),
        ("deleteTodo", "delete todos 3 and 4"),
        ("deleteTodo", "delete todos 3, 4"),
        ("deleteTodo", "delete todo 3 to 5"),
        ("deleteTodo", "delete todos 3-5"),
        ("deleteTodo", "delete all but todo 3"),
        ("deleteTodo", "delete the one after todo 3"),
        ("deleteTodo", "delete todo 2.5"),
        ("deleteTodo", "delete todos 30 days old"),
        ("deleteTodo", "3番目のTODOを削除して"),
        ("deleteTodo", "3番以外のTODOを削除して"),
        ("deleteTodo", "1から3番を削除して"),
        ("deleteTodo", "删除 3 项待办事项"),
        ("deleteTodo", "删除待办 3 条"),
        ("deleteTodo", "删除倒数第 2 项"),
        ("deleteTodo", "删除第 1 到第 3 项"),
        ("deleteTodo", "删除第一到第三项"),
        ("deleteTodo", "删除第1项和第2项"),
        ("deleteTodo", "删除第十二项"),
        ("deleteTodo", "删除第 2 项以外的待办"),
        ("deleteIssueComment", "delete the comment on issue #7"),
        ("deleteIssueComment", "delete the comment on task 7"),
        ("mergePull", "merge #3"),
        ("listIssues", "open the issues"),
        ("listIssues", "issues that are not closed"),
        ("listIssues", "open or closed issues from 2020"),
        ("listIssues", "open issue 12 in the browser" + " and more" * 1000),
        ("forecast", "weather for 30 days"),
        ("forecast", "weather on 03/04/2027"),
        ("forecast", "weather on March 4"),
        ("forecast", "weather on 2027-02-30"),
        ("forecast", "weather a week from tomorrow"),
        ("forecast", "weather before 2027-03-04"),
        ("forecast", "weather today or Friday"),
        ("forecast", "Guten Morgen, wie ist das Wetter?"),
        ("convert", "convert 1,500"),
        ("convert", "convert 2 million"),
        ("convert", "convert 3万円"),
        ("convert", "convert 1 500"),
        ("convert", "convert 1.5m"),
        ("bookTable", "book a table at 7"),
        ("bookTable", "book a table for 2 hours"),
        ("sendMail", 'mail "Ann"'),
        ("sendMail", "forward the mail from ann@example.com"),
        ("report", "report for 2026-01-01"),
        ("route", 'route via "Bonn"'),
    ],
    ids=lambda value: value[:50],
)
def test_nothing_is_guessed(tool, intent):
    assert filled(tool, intent) == {}


DEMO = {"owner": "ann", "repo": "demo"}


@pytest.mark.parametrize(
    ("tool", "intent", "arguments"),
    [
        ("repoDelete", "delete ann/demo.", DEMO),
        ("repoDelete", 'delete the repo "ann/demo"', DEMO),
        ("repoDelete", "ann/demoを削除して", DEMO),
        ("repoDelete", "delete repository my-org/site-2.js", {"owner": "my-org", "repo": "site-2.js"}),
        ("issueEdit", "close issue 12 in ann/demo", {**DEMO, "index": 12}),
        ("issueEdit", "close ann/demo#12", {**DEMO, "index": 12}),
        ("listIssues", "open/closed issues of ann/demo", DEMO),
        ("createIssue", 'new issue "fix a/b" in ann/demo', {**DEMO, "title": "fix a/b"}),
        ("repoGetFile", "read docs/guide.md in ann/demo", DEMO),
        ("repoGetFile", 'read "README.md" in ann/demo', {**DEMO, "filepath": "README.md"}),
        ("repoGetFile", "read docs/guide.md", {}),
        ("repoGetFile", "what is in src/lib?", {}),
        ("repoDelete", "delete ann/demo and bob/site", {}),
        ("repoDelete", "delete repo ann/demo and bob/site", {}),
        ("repoDelete", "delete all but ann/demo", {}),
        ("repoDelete", "delete a/b/c", {}),
        ("listIssues", "issues and/or pulls since 3/4", {}),
        ("listIssues", "issues/PRs", {}),
        ("listIssues", "issues on the branch feature/login", {}),
    ],
)
def test_a_name_with_a_slash_fills_two_neighbours_in_the_path(tool, intent, arguments):
    assert certain_arguments(forge().tools[tool], intent, date(2026, 12, 31)) == arguments


PIECES = [
    '"',
    "'",
    "「",
    "」",
    " ",
    ":",
    "to",
    "todo",
    "3",
    "٣",
    "-",
    ".",
    "/",
    "@",
    "2026",
    "may",
    "ſep",
    "月",
    "日",
    "open",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12), st.sampled_from(TOOLS.names))
def test_whatever_is_filled_fits_the_tool(pieces, tool):
    arguments = filled(tool, "".join(pieces))
    assert TOOLS[tool].check(arguments, partial=True).keys() == arguments.keys()

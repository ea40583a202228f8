import asyncio
import json
import logging
import os
import subprocess
import sys
from datetime import date

import pytest

from adapter import APPROVE_REST, ActionPlanner, ConsentRequired, Limits, Plugin, ScriptCall, Toolset, read_only
from tests.code.desk import KEY, PICTURE, open_desk, told
from tests.core.descriptions import parameter, ref, tool
from tests.servers import Reply

THREE_WRITES = "for title in 'abc':\n    create_ticket(title=title)\n'done'"


def yes(call):
    return True


def code_tools(*sources):
    return ActionPlanner(*sources).as_toolset(code=True)


def test_data_flows_between_calls_and_only_the_result_is_shown(plugin, desk, run):
    code = """
from collections import Counter
Counter(ticket["reporter"]["login"] for ticket in list_tickets.items(state="open"))
"""
    tools = code_tools(plugin)
    assert tools.names == ["search_tools", "run_code"]
    assert json.loads(run(tools, "dispatch", "run_code", {"code": code})) == {"a": 8, "b": 9, "c": 8}
    assert len(desk.requests) == 3


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("[len(page) for page in list_tickets.pages()]", [10, 10, 5]),
        ("next(t['id'] for t in list_tickets() if t['title'] == 'T4')", 4),
        ("next((t for t in list_tickets()\n  if t['id'] > 99), 'none')", "none"),
        ("t = get_ticket(id=1)\ndel t['reporter']\ndel t[\n'title']\nlist(t)", ["id", "state"]),
        ("(await get_ticket(id=2))['title'] + f\"é{get_ticket(id=3)['id']}\"", "T2é3"),
        ("async def main():\n    return await get_ticket(id=2)\n(await main())['id']", 2),
        ("```python\nget_ticket(id='2')['id']\n```", 2),
        ("\ufeff    x = 1\r\n    x + 1\r\n", 2),
        ("fetch = get_ticket\nfetch(**{'id': 5})['id']", 5),
        ("list_tickets(state=None, _fields=['id'])[:2]", [{"id": 1}, {"id": 2}]),
        ("from operator import itemgetter\nmax(list_tickets(), key=itemgetter('id'))['id']", 10),
        ("import heapq, pprint\npprint.pprint(heapq.nlargest(2, [1, 3, 2]))", [3, 2]),
        ("import csv, io\nout = io.StringIO()\ncsv.writer(out).writerow(['a', 1])\nout.getvalue()", "a,1\r\n"),
        ("import csv, io\nlist(csv.DictReader(io.StringIO('a\\n1\\n')))", [{"a": "1"}]),
        ("import uuid\n[len(str(uuid.uuid4())), uuid.uuid4().hex == uuid.uuid4().hex]", [36, False]),
        ("import traceback\nfrom urllib.parse import (\n    quote,\n)\n1", 1),
        ("result = get_ticket(id=1)['id']  # The answer.", 1),
        ("next((t for t in list_tickets() if t['id'] == 300), None)", None),
        ("next(list_tickets.items())['id']", 1),
        ("import asyncio\nasync def f(): return 1\n(await asyncio.gather(f(), whoami()))", [1, {"key": "***"}]),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\n[A(1)]", [{"x": 1}]),
        ("def get_ticket(number):\n    return number\nget_ticket(7)", 7),
        ("STATE = ''\nlen(list_tickets(state=STATE) if STATE else [])", 0),
        ("print('a', 1)", "a 1\n"),
        ("print('a')\n2", {"result": 2, "printed": "a\n"}),
        ("if __name__ == '__main__':\n    get_ticket(id=1)['id']\nelse: 0", 1),
        ("try:\n    get_ticket(id=99)\nexcept Exception:\n    (await get_ticket(id=2))['id']", 2),
        ("x = 1\ndel x\nawait whoami()", {"key": "***"}),
        ("return {1, 2}", [1, 2]),
        ("import datetime\n{('a', 1): datetime.date(2030, 1, 2)}", {"a,1": "2030-01-02"}),
        ("try:\n    get_ticket(id=99)\nexcept Exception as error:\n    seen = '404' in str(error)\nseen", True),
    ],
)
def test_what_models_ordinarily_write_runs(script, code, result):
    assert script(code) == result


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("list_ticket()", "did you mean 'list_tickets'"),
        ("desk.list_tickets()", "'desk' is not defined"),
        ("list_tickets.all()", "has no 'all'"),
        ("list_tickets(stat='open')", "did you mean 'state'"),
        ("list_tickets.items(state='opened')", '"opened" is not one of "open", "closed"'),
        ("list_tickets(state='open' if first else 'shut')", "shut"),
        ("wanted = 'shut'; list_tickets(state=wanted)", "shut"),
        ("create_ticket(title='a', details={'text': first['title'], 'kind': 'bug'})", "details.kind"),
        ("create_ticket(details={})", "title: is required"),
        ("get_ticket(1)", "by name"),
        ("import requests; requests.get", "No module named 'requests'"),
        ("list_tickets(**{'stat': first['state']})", "did you mean 'state'"),
        ("get_ticket(id='one')", "integer"),
        ("for in", "SyntaxError"),
        ("def all_pages(): yield 1", "yield"),
    ],
)
def test_a_fault_is_refused_with_its_line_before_any_request(script, desk, line, fault):
    error = script(f"first = get_ticket(id=1)\ncreate_ticket(title='a')\n{line}", yes)["error"]
    assert "line 3" in error
    assert fault in error
    assert desk.requests == []


def test_a_value_from_a_reply_is_checked_when_the_call_is_made(script, desk):
    error = script("ticket = get_ticket(\n  id=1)\nlist_tickets(state=ticket['title'])")["error"]
    assert error.startswith("line 3") and '"T1" is not one of' in error
    assert len(desk.requests) == 1


def test_a_tool_may_have_the_name_of_a_builtin():
    tools = code_tools(Plugin.from_functions("p", {"list": read_only(lambda: [3, 1])}))
    assert tools.dispatch("run_code", {"code": "list(sorted(list()))"}) == "[1,3]"


def test_python_functions_take_and_give_their_own_types():
    @read_only
    def next_day(day: date) -> date:
        return date.fromordinal(day.toordinal() + 1)

    code = "import datetime\nnext_day(day=next_day(day=datetime.date(2030, 1, 31)))"
    assert code_tools(Plugin.from_functions("p", [next_day])).dispatch("run_code", {"code": code}) == "2030-02-02"


def test_long_numbers_stay_exact(script, desk):
    exact = '{"id":12345678901234567890123,"sum":0.1234567890123456789012}'
    desk.server.routes["/me"] = Reply(exact.encode(), headers={"Content-Type": "application/json"})
    assert script("me = whoami()\n[str(me['id']), str(me['sum'])]") == [
        "12345678901234567890123",
        "0.1234567890123456789012",
    ]


@pytest.mark.parametrize(
    ("content", "media_type"),
    [
        (PICTURE, "image/png"),
        (b"abcd", "text/plain"),
        ("\ufeffa;é\r\n".encode("utf-16-le"), "text/csv; charset=utf-16"),
        (b'{ "a": 1.0 }\n', "application/json"),
    ],
)
def test_a_file_passes_from_one_tool_to_another_unchanged(script, desk, content, media_type):
    desk.server.routes["/file"] = Reply(content, headers={"Content-Type": media_type})
    script("upload(file=download())", yes)
    assert desk.uploaded.get_payload(decode=True) == content


def test_a_script_can_write_and_name_a_file(script, desk):
    script("upload(file={'content': 'a,é', 'filename': 'list.csv', 'media_type': 'text/csv'})", yes)
    part = desk.uploaded
    assert (part.get_payload(decode=True), part.get_filename()) == ("a,é".encode(), "list.csv")
    assert part.get_content_type() == "text/csv"


def test_each_write_is_asked_about_with_its_exact_request(plugin, desk, run):
    asked = []

    def approve(call):
        asked.append((type(call), call.tool.name, call.line, call.preview().splitlines()[-1], len(desk.writes)))
        call.arguments["title"] = "changed after it was shown"
        return True

    tools = Toolset(code_tools(plugin))
    assert run(tools, "dispatch", "run_code", {"code": THREE_WRITES}, approve=approve) == "done"
    assert asked == [(ScriptCall, "create_ticket", 2, f'{{"title":"{t}"}}', n) for n, t in enumerate("abc")]
    assert desk.titles_sent == ["a", "b", "c"]


def test_with_nobody_to_ask_the_first_write_raises(plugin, desk):
    tools, code = code_tools(plugin), "delete_ticket(id=get_ticket(id=4)['id'])"
    with pytest.raises(ConsentRequired) as raised:
        tools.dispatch("run_code", {"code": code})
    assert str(raised.value.call) == "delete_ticket(id=4)"
    with pytest.raises(ConsentRequired):
        tools["run_code"](code=code)
    assert desk.writes == []


@pytest.mark.parametrize("refusal", [False, None, "yes", 1])
def test_a_refusal_cannot_be_caught_and_names_the_writes_that_ran(script, desk, refusal):
    code = "for title in 'abc':\n    try:\n        create_ticket(title=title)\n    except BaseException:\n        pass"
    answer = script(code, lambda call: True if call.arguments["title"] != "b" else refusal)
    assert "declined" in answer["error"]
    assert (answer["writes"], desk.titles_sent) == ({"ran": ["create_ticket(title='a')"]}, ["a"])


def test_approving_the_rest_covers_one_tool_in_one_script(script, desk):
    asked = []

    def approve(call):
        asked.append(call.tool.name)
        return APPROVE_REST

    for _ in range(2):
        script("for n in range(40):\n    create_ticket(title=str(n))\ndelete_ticket(id=1)", approve)
    assert (asked, len(desk.writes)) == (["create_ticket", "delete_ticket"] * 2, 82)


def test_an_error_names_its_line_and_the_writes_that_ran(script):
    answer = script("made = create_ticket(title='a')\nprint('made')\nmade['number']", yes)
    assert answer["error"] == "line 3: KeyError: number"
    assert (answer["writes"], answer["printed"]) == ({"ran": ["create_ticket(title='a')"]}, "made\n")


def test_a_failed_write_is_reported_even_if_the_script_hides_it(script):
    answer = script("try:\n    create_ticket(title='refused')\nexcept Exception:\n    pass\n'all done'", yes)
    assert "no such project" in answer["writes"]["failed"][0]


def test_a_write_whose_reply_is_lost_is_not_tried_again(script, desk):
    code = "for _ in range(3):\n    try:\n        create_ticket(title='lost')\n    except Exception:\n        pass"
    answer = script(code, lambda call: APPROVE_REST)
    assert (list(answer["writes"]), desk.titles_sent) == (["may_have_run"], ["lost"])


def test_hundreds_of_writes_are_reported_within_the_limit(script):
    answer = script("for n in range(300):\n    delete_ticket(id=n)\n1 / 0", yes, max_result_chars=1000)
    [line] = answer["writes"]["ran"]
    assert line.startswith("300 x delete_ticket(id=0, 1, 2") and line.endswith("298, 299)")
    assert len(json.dumps(answer)) <= 1000


def test_a_script_reaches_no_file_socket_or_environment(script, desk, tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_SECRET", "hunter2")
    secret, made = tmp_path / "secret.txt", tmp_path / "made.txt"
    secret.write_text("hunter2")
    attempts = [
        f"open({str(secret)!r}).read()",
        f"open({str(made)!r}, 'w').write('x')",
        f"import pathlib\npathlib.Path({str(secret)!r}).read_text()",
        f"import os\nos.listdir({str(tmp_path)!r})",
        "import os\nos.environ['DESK_SECRET']",
        "import os\nos.getenv('DESK_SECRET')",
        f"import socket\nsocket.create_connection(('127.0.0.1', {desk.server.server_port}))",
        "import subprocess\nsubprocess.run('true')",
        "open('/operator.py').read()",
        "__import__('os').environ",
        "eval('whoami.__globals__')",
        "getattr(whoami, '_api_client')",
    ]
    for code in attempts:
        answer = script(code)
        assert "error" in answer and "hunter2" not in str(answer), code
    assert (made.exists(), desk.requests) == (False, [])


def test_a_reply_is_masked_before_the_script_sees_it(script, desk):
    assert script("list(whoami()['key'])") == ["*"] * 3
    desk.server.routes["/file"] = Reply(b"\xff" + KEY.encode(), headers={"Content-Type": "application/octet-stream"})
    assert KEY.encode().hex() not in str(script("download().hex()"))


def test_bound_arguments_and_filters_hold(plugin, desk):
    tools = code_tools(plugin.tools.filter(exclude="delete_*").bind(tenant="acme"))
    for code in "list_tickets(tenant='x')", "list_tickets(**{'tenant': 'x'})", "eval('delete_ticket(id=1)')":
        assert "error" in told(tools.dispatch("run_code", {"code": code}, approve=yes))
    assert desk.requests == []
    tools.dispatch("run_code", {"code": "list_tickets()"})
    assert desk.requests[0].query == [("tenant", "acme")]
    assert "tenant" not in tools.dispatch("search_tools", {"query": "list_tickets"})


@pytest.mark.parametrize(
    ("code", "limit", "value"),
    [
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "max_script_seconds", 0.2),
        ("rows = []\nwhile True:\n    rows.append('x' * 100_000)", "max_script_bytes", 20_000_000),
        ("import time\ntime.sleep(3600)", "script_timeout", 60),
        ("while True:\n    try:\n        whoami()\n    except BaseException: pass", "max_script_calls", 5),
        ("list_tickets.items()", "max_script_calls", 2),
        ("a = [1]\nfor _ in range(60):\n    a = [a, a]\na", "max_response_bytes", 100_000),
        ("a = [1]\nfor _ in range(60):\n    a = [a, a]\ncreate_ticket(title=a)", "max_response_bytes", 100_000),
    ],
)
def test_a_script_is_bounded(script, desk, code, limit, value):
    assert f"Limits.{limit}" in script(code, **{limit: value})["error"]
    assert limit != "max_script_calls" or len(desk.requests) <= value + ("items" in code)


@pytest.mark.parametrize("code", ["list(range(50_000))", "for n in range(50_000):\n    print(n)", "'x' * 10**6"])
def test_a_large_result_is_cut_and_says_so(script, code):
    answer = script(code, max_result_chars=2000)
    assert len(json.dumps(answer, separators=(",", ":"), ensure_ascii=False)) <= 2000
    assert "note" in answer and "next" not in answer


@pytest.mark.parametrize(
    "code", ["(" * 5000, "a\0b", "x = 1\n" * 50_000, "1" + "+1" * 40_000, "10 ** 10 ** 5 * '\ud83d'"]
)
def test_text_that_is_hardly_a_script_is_an_error_for_the_model(script, code):
    assert "error" in script(code)


def test_each_call_of_a_script_is_logged(script, caplog):
    with caplog.at_level(logging.INFO, "adapter.calls"):
        script("list_tickets.items()\nwhoami()\ncreate_ticket(title='a')\ndelete_ticket(id=1)", lambda c: c.line == 3)
    logged = [(record.call["tool"], record.call["decision"]) for record in caplog.records]
    assert logged == [
        ("list_tickets", "allowed"),
        ("whoami", "allowed"),
        ("create_ticket", "approved"),
        ("delete_ticket", "declined"),
        ("run_code", "allowed"),
    ]


def test_a_script_leaves_the_event_loop_free_and_can_be_cancelled(desk):
    async def main():
        code = "whoami()\nwhile True: pass"
        task = asyncio.create_task(code_tools(patient).adispatch("run_code", {"code": code}))
        while not desk.requests:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    with open_desk(desk.url, limits=Limits(max_script_seconds=3600)) as patient:
        assert asyncio.run(main())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_runs_scripts_whether_or_not_its_parent_has():
    program = """
import os, adapter
tools = adapter.ActionPlanner(adapter.time_plugin(), embedder=None).as_toolset(code=True)
for _ in range(2):
    if not os.fork():
        print(tools.dispatch("run_code", {"code": "import operator; operator.add(1, 1)"}), flush=True)
        os._exit(0)
    os.wait()
    tools.dispatch("run_code", {"code": "1"})
"""
    before, after = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=240).splitlines()
    assert before == after == "2"


def test_a_search_gives_signatures_and_an_exact_name_gives_more(plugin):
    tools = code_tools(plugin)
    found = tools.dispatch("search_tools", {"query": "list the tickets"})
    assert found.startswith("def list_tickets(state: 'open'|'closed'=..., page: int=..., tenant=...) -> list[{id, ")
    assert "reporter: {id, login" in found and ".items()" in found and "Which tickets." not in found
    exact = tools.dispatch("search_tools", {"query": "list_tickets, upload"})
    assert "Which tickets." in exact and "title: str" in exact and "def upload(file: bytes=...)" in exact


def test_without_the_extra_the_error_names_it():
    program = "import sys; sys.modules['pydantic_monty'] = None; import adapter; adapter.Chat\n"
    program += "adapter.ActionPlanner(adapter.time_plugin(), embedder=None).as_toolset(code=True)"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=os.environ)
    assert "openapi-plugin-adapter[code]" in ended.stderr.splitlines()[-1]


def test_a_model_that_calls_a_function_as_a_tool_is_told_how(plugin, desk):
    assert "run_code" in told(code_tools(plugin).dispatch("whoami"))["error"]
    assert desk.requests == []


def test_a_wrapper_sees_each_call_of_a_script(plugin):
    seen = []

    def watch(call, proceed):
        seen.append(call.tool.name)
        return proceed()

    code_tools(plugin).wrap(watch).dispatch("run_code", {"code": "whoami()\nget_ticket(id=1)"})
    assert seen == ["whoami", "get_ticket"]


def test_the_definitions_and_a_search_stay_small_for_any_description():
    wide = {"type": "object", "properties": {f"member_{n}": {"type": "string"} for n in range(200)}}
    deep = {"type": "object", "properties": {f"part_{n}": ref("Deep") for n in range(8)} | {"wide": wide}}
    reply = {"200": {"description": "", "content": {"application/json": {"schema": ref("Deep")}}}}
    options = [parameter(f"option_{n}", description='word """\n' * 500) for n in range(40)]
    act = tool(*options, summary="Do things. " * 900, responses=reply, schemas={"Deep": deep})
    tools = code_tools([act.renamed(f"act_{n}") for n in range(30)])
    assert len(json.dumps(tools.to_openai())) <= 3000
    for query in "do things", "act_1", "act_1 act_2 act_3 act_4 act_5":
        found = tools.dispatch("search_tools", {"query": query})
        assert len(found) <= 4000 and found.partition("\n# Also")[0].endswith('"""')


def test_a_range_or_a_view_is_sent_as_a_list():
    @read_only
    def total(numbers: list[int]) -> int:
        return sum(numbers)

    tools = code_tools(Plugin.from_functions("p", [total]))
    assert tools.dispatch("run_code", {"code": "total(numbers=range(4)) + total(numbers={1: 10}.values())"}) == "16"


def test_a_long_number_that_is_written_out_is_sent_whole(script, desk):
    script("create_ticket(title='a', details={'sums': [-0.12345678901234567890123, 1.5]})", yes)
    assert b"[-0.12345678901234567890123,1.5]" in desk.requests[0].body


def test_an_attachment_that_the_description_does_not_declare_is_copied_unchanged(script, desk):
    headers = {"Content-Type": "text/csv; charset=latin-1", "Content-Disposition": "attachment; filename=a.csv"}
    desk.server.routes["/me"] = Reply(b"caf\xe9\r\n", headers=headers)
    script("upload(file=whoami())", yes)
    assert desk.uploaded.get_payload(decode=True) == b"caf\xe9\r\n"

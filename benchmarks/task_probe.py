"""One way of doing the tasks, in its library's own interpreter: task_probe.py WAY DESCRIPTION TOKEN

It is told a task's number on each line of stdin, and answers with the result and with what a model would have read.
"""

import ast
import asyncio
import json
import logging
import re
import resource
import sys
import time
from pathlib import Path

from task_solutions import TASKS

PAGE = 50  # The most that Gitea gives.
CALLS_TIMED = 200


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def cpu_seconds():
    """Of this process, and of the sandboxes that it has ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Way:
    """Counts what a model reads: each definition that it needs, once, and the text of each result."""

    def begin(self):
        self.defined, self.characters, self.trips = set(), 0, 0

    def define(self, *names):
        self.characters += sum(len(compact(self.definition(name))) for name in set(names) - self.defined)
        self.defined.update(names)

    def trip(self, name, *calls):
        """A model's turn, with one call or several of the same tool."""
        self.define(name)
        texts = [self.call(name, arguments) for arguments in calls]
        self.trips += 1
        self.characters += sum(map(len, texts))
        return texts


class Adapter(Way):
    def __init__(self, description, token, code=False):
        import adapter

        origin = json.loads(description.read_bytes())["servers"][0]["url"]
        headers = {"Authorization": f"token {token}"}
        self.plugin = adapter.import_plugin_from_file(description, base_url=origin, headers=headers)
        self.tools = adapter.ActionPlanner(self.plugin).as_toolset(code=True) if code else self.plugin.tools

    def definition(self, name):
        function = self.tools.filter(name=name).to_openai()[0]["function"]
        return [function["name"], function["description"], function["parameters"]]

    def call(self, name, arguments):
        return self.tools.dispatch(name, arguments, approve=lambda call: True)


class AdapterDirect(Adapter):
    def solve(self, task):
        return task.direct(self)

    def all(self, name, fields, /, **arguments):
        following, items = {"tool": name, "arguments": arguments | {"limit": PAGE, "_fields": fields}}, []
        while following:
            told = json.loads(self.trip(following["tool"], following["arguments"])[0])
            items += told if isinstance(told, list) else told["result"]
            following = isinstance(told, dict) and told.get("next")
        return items

    def one(self, name, fields, /, **arguments):
        return self.each(name, fields, [arguments])[0]

    def each(self, name, fields, calls):
        narrowed = {"_fields": fields} if "_fields" in self.definition(name)[2]["properties"] else {}
        results = map(json.loads, self.trip(name, *(arguments | narrowed for arguments in calls)))
        return [told.get("result", told) if isinstance(told, dict) else told for told in results]

    def file(self, name, /, **arguments):
        """The model writes out what it has read. It is granted faultless base64."""
        import base64

        return base64.b64encode(self.trip(name, arguments)[0].encode()).decode()


class AdapterCode(Adapter):
    def __init__(self, description, token):
        super().__init__(description, token, code=True)
        self.call("search_tools", {"query": "load the embedding model"})

    def solve(self, task):
        self.define(*self.tools.names)
        found = "\n".join(self.trip("search_tools", *({"query": need.query} for need in task.needs)))
        assert all(need.tool in found for need in task.needs), "a search missed its tool"
        unclear = [need.tool for need in task.needs if not self.is_clear(need, task.script, found)]
        if unclear:
            self.trip("search_tools", {"query": " ".join(unclear)})
        [text] = self.trip("run_code", {"code": task.script})
        return decoded(text)

    def is_clear(self, need, script, found):
        """Whether a signature shows each argument that the script passes, and each field that it reads."""
        signatures = " ".join(re.findall(rf"def {need.tool}\(.*", found))
        calls = (node for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Call))
        passed = [k.arg for call in calls if ast.unparse(call.func).split(".")[0] == need.tool for k in call.keywords]
        return {*passed, *need.fields} <= set(re.findall(r"\w+", signatures))

    def added_seconds(self):
        """The CPU time that a script adds to each call, and that one script costs to start."""
        loop = f"for _ in range({CALLS_TIMED}):\n    getVersion()"
        plain = least(lambda: [self.plugin.tools["getVersion"]() for _ in range(CALLS_TIMED)])
        scripted = least(lambda: self.call("run_code", {"code": loop}))
        return (scripted - plain) / CALLS_TIMED, least(lambda: self.call("run_code", {"code": "1"}))


class FastMcp(Way):
    def __init__(self, description, token, validate_output=False):
        import httpx2
        from fastmcp import FastMCP

        logging.disable()
        document, self.loop = json.loads(description.read_bytes()), asyncio.new_event_loop()
        client = httpx2.AsyncClient(base_url=document["servers"][0]["url"], headers={"Authorization": f"token {token}"})
        self.server = FastMCP.from_openapi(document, client, validate_output=validate_output)

    def definition(self, name):
        tool = self.loop.run_until_complete(self.server.get_tool(name))
        return [tool.name, tool.description, tool.parameters]

    def call(self, name, arguments):
        result = self.loop.run_until_complete(self.server.call_tool(name, arguments))
        return "".join(getattr(part, "text", "") for part in result.content)


class FastMcpDirect(FastMcp):
    def solve(self, task):
        return task.direct(self)

    def all(self, name, fields, /, **arguments):
        items = []
        while len(page := self.one(name, fields, **arguments, limit=PAGE, page=len(items) // PAGE + 1)) == PAGE:
            items += page
        return items + page

    def one(self, name, fields, /, **arguments):
        return self.each(name, fields, [arguments])[0]

    def each(self, name, fields, calls):
        results = map(json.loads, self.trip(name, *calls))
        return [told.get("result", told) if isinstance(told, dict) else told for told in results]

    def file(self, name, /, **arguments):
        return self.trip(name, arguments)[0]


class FastMcpCode(FastMcp):
    """`setting` is the search's detail and limit, and whether reply schemas are shown, as in `brief,3,schemas`."""

    def __init__(self, description, token, setting):
        from fastmcp.experimental.transforms.code_mode import CodeMode, GetSchemas, Search

        self.detail, limit, schemas = setting.split(",")
        super().__init__(description, token, validate_output=schemas == "schemas")
        discovery = [Search(default_detail=self.detail, default_limit=int(limit))]
        if self.detail == "brief":
            discovery.append(GetSchemas())
        self.server.add_transform(CodeMode(discovery_tools=discovery, max_tool_calls=None))
        self.names = [tool.name for tool in self.loop.run_until_complete(self.server.list_tools())]

    def discover(self, task):
        self.define(*self.names)
        found = "\n".join(self.trip("search", *({"query": need.query} for need in task.needs)))
        missed = [need for need in task.needs if not re.search(rf"\b{need.tool}\b", found)]
        if missed:
            found += "\n".join(self.trip("search", *({"query": need.query, "limit": 10} for need in missed)))
        assert all(need.tool in found for need in task.needs), "a search missed its tool"
        if self.detail == "brief":
            found = self.trip("get_schema", {"tools": [need.tool for need in task.needs]})[0]
        unclear = [need for need in task.needs if not set(need.fields) <= set(re.findall(r"`(\w+)`", found))]
        if unclear:
            self.trip("execute", {"code": _PRELUDE + f"[{', '.join(map(_peek, unclear))}]"})

    def solve(self, task):
        self.discover(task)
        script = ast.unparse(_ThroughCallTool({need.tool for need in task.needs}).visit(ast.parse(task.script)))
        answer = decoded(self.trip("execute", {"code": _PRELUDE + script})[0])
        return answer.get("result", answer) if isinstance(answer, dict) else answer


_PRELUDE = f"""
async def call(name, arguments):
    reply = await call_tool(name, arguments)
    return reply["result"] if isinstance(reply, dict) and list(reply) == ["result"] else reply
async def items(name, arguments):
    found = []
    while True:
        page = await call(name, {{**arguments, "page": len(found) // {PAGE} + 1}})
        found += page
        if len(page) < {PAGE}:
            return found
def as_file(shown):
    import base64, re
    encoded = re.search("(?:data|blob)='([^']*)'", shown)
    return "file", base64.b64decode(encoded.group(1)) if encoded else shown.encode()
def keys(value):
    return list(value[0] if isinstance(value, list) else value)
"""


def _peek(need):
    """The least that a model can ask to learn a reply's fields: the keys of one item, without those nested in it."""
    index = {"issueGetComments": 123, "issueGetIssue": 1, "issueListIssueAttachments": 1}.get(need.tool)
    arguments = {"owner": "ann", "repo": "app"} | ({"index": index} if index else {})
    return f"keys(await call({need.tool!r}, {arguments!r}))"


class _ThroughCallTool(ast.NodeTransformer):
    def __init__(self, tools):
        self.tools = tools

    def visit_Call(self, node):
        self.generic_visit(node)
        name, _, walk = ast.unparse(node.func).partition(".")
        if name not in self.tools:
            return node
        for keyword in node.keywords:
            if keyword.arg == "attachment":  # FastMCP sends a file only if it is given a tuple, which JSON lacks.
                keyword.value = ast.Call(ast.Name("as_file"), [keyword.value], [])
        arguments = ", ".join(f"{keyword.arg!r}: {ast.unparse(keyword.value)}" for keyword in node.keywords)
        return ast.parse(f"await {walk or 'call'}({name!r}, {{{arguments}}})", mode="eval").body


def decoded(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def least(work):
    times = []
    for _ in range(5):
        before = cpu_seconds()
        work()
        times.append(cpu_seconds() - before)
    return min(times)


def measure(way, action, number):
    way.begin()
    before = cpu_seconds()
    try:
        answer = getattr(way, action)(TASKS[number])
    except Exception as error:  # A way that cannot do a task is a result too.
        answer = f"{type(error).__name__}: {str(error)[:200]}"
    return {"answer": answer, "characters": way.characters, "trips": way.trips, "cpu": cpu_seconds() - before}


def main():
    name, description, token, *setting = sys.argv[1:]
    way = {kind.__name__: kind for kind in (AdapterDirect, AdapterCode, FastMcpDirect, FastMcpCode)}[name]
    way = way(Path(description), token, *setting)
    for line in sys.stdin:
        action, number = json.loads(line)
        print(json.dumps(way.added_seconds() if action == "time" else measure(way, action, number)), flush=True)


if __name__ == "__main__":
    main()

"""The features that no peer shares, each on a small input, a large one, and one ten times that."""

import asyncio
import gc
import json
import resource
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import ADAPTER, API, PROBES, Table, command_seconds, duration, serving
from mcp import Client
from supplies import GITHUB, GRAPH, Supplies

from adapter import (
    ActionPlanner,
    Chat,
    ChatModel,
    Storage,
    Toolset,
    import_plugin_from_file,
    import_plugins_from_config,
)
from adapter.integrations.mcp import mcp_server

FORMATS = {
    "`to_openai()`": Toolset.to_openai,
    "`to_openai(strict=True)`": partial(Toolset.to_openai, strict=True),
    "`to_openai_responses()`": Toolset.to_openai_responses,
    "`to_anthropic()`": Toolset.to_anthropic,
    "`to_gemini()`": Toolset.to_gemini,
}
DESCRIPTION_HEADS = ["2 tools", "GitHub", "GitHub × 10", "Growth", "Microsoft Graph"]
DATA_HEADS = ["Task", "Small", "Large", "Large × 10", "Growth"]
SIZES = (10, 10_000, 100_000)
ITEMS_IN_A_MEGABYTE = 9_900
VECTOR_WIDTH = 384
ORDERS = PROBES / "orders.json"
ORDER_COUNTS = (10, 1_000, 10_000)
FIELDS = ["id", "buyer.name"]
CALL_COUNTS = (1, 100, 1_000)
# Each task's sizes, and the call with which a model begins it.
TASKS = {
    "Following `next` through pages of 100": (ORDER_COUNTS, lambda n: _listing(n, 100)),
    "The same with `_fields`": (ORDER_COUNTS, lambda n: _listing(n, 100, _fields=FIELDS)),
    "Following `next` through one reply": (ORDER_COUNTS, lambda n: _listing(n, n)),
    "One reply with `_fields`": (ORDER_COUNTS, lambda n: _listing(n, n, _fields=FIELDS)),
    "A script that returns them all": (ORDER_COUNTS, lambda n: _script(f"listOrders.items(among={n}, per_page=100)")),
    "A script that sends them on": (
        ORDER_COUNTS,
        lambda n: _script(f"addOrders(body=listOrders(among={n}, per_page={n})['orders'])"),
    ),
    "A script of 1, 100, 1,000 reads": (
        CALL_COUNTS,
        lambda n: _script(f"for _ in range({n}): listOrders(among=1, per_page=1)"),
    ),
    "A script of as many writes": (CALL_COUNTS, lambda n: _script(f"for id in range({n}): addOrders(body=[{{}}])")),
}


def features(supplies: Supplies) -> Iterator[Table]:
    files = _descriptions(supplies)
    with serving() as url, tempfile.TemporaryDirectory() as folder, Storage(f"{folder}/store.db") as storage:
        table = Table("Features, by the size of the description", ["Task", *DESCRIPTION_HEADS])
        for label, define in FORMATS.items():
            table.rows.append(_row(label, [_format_seconds(define, file) for file in files]))
        for command, *options in (["tools"], ["stubs"], ["check"], ["test", "--base-url", url]):
            seconds = [command_seconds(*ADAPTER, command, file, *options) for file in files]
            table.rows.append(_row(f"`adapter {command}`", seconds))
        table.rows += _curation_rows(files, Path(folder))
        yield table

        recalls = [_recall_seconds(storage, size) for size in SIZES]
        timed = {
            "`dispatch`, on a reply of 1 kB, 2 MB, 20 MB": [_dispatch_seconds(url, size) for size in (0.001, 2, 20)],
            "A chat turn after 10, 10,000, 100,000 messages": [_turn_seconds(url, size) for size in SIZES],
            "The first recall among 10, 10,000, 100,000 memories": [first for first, _ in recalls],
            "Each later recall": [later for _, later in recalls],
            "A config file of 1, 50, 500 plugins": [_plugins_seconds(Path(folder), count) for count in (1, 50, 500)],
        }
        rows = [_row(label, seconds) for label, seconds in timed.items()]
        yield Table("Features, by the size of the data", DATA_HEADS, rows)
        yield Table("Paging, shaping and scripts, on 10, 1,000 and 10,000 orders", DATA_HEADS, list(_order_rows(url)))


def _descriptions(supplies: Supplies) -> list[Path]:
    return [API, supplies.multiplied(GITHUB, 1), supplies.multiplied(GITHUB, 10), supplies.description(GRAPH)]


def _row(label: str, seconds: Any) -> list[str]:
    """The third input is ten times the second."""
    cells = list(map(duration, seconds))
    return [label, *cells[:3], f"{seconds[2] / seconds[1]:.1f}×", *cells[3:]]


def _seconds(work: Callable[[], Any], runs: int = 5) -> float:
    spent = []
    for _ in range(runs):
        gc.collect()
        start = _cpu_clock()
        work()
        spent.append(_cpu_clock() - start)
    return median(spent)


def _cpu_clock() -> float:
    """Children count, since a script runs in one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _format_seconds(define: Callable[[Toolset], Any], file: Path) -> float:
    """Each run has a new import, so it includes reading the operations."""
    return median(_seconds(partial(define, import_plugin_from_file(file).tools), runs=1) for _ in range(3))


def _dispatch_seconds(url: str, megabytes: float) -> float:
    with import_plugin_from_file(API, base_url=url) as shop:
        dispatch = partial(
            shop.tools.dispatch, "listItems", {"shop": 1, "count": round(megabytes * ITEMS_IN_A_MEGABYTE)}
        )
        if "kettle" not in (text := dispatch()):
            raise RuntimeError(f"dispatch failed: {text}")
        return _seconds(dispatch)


def _turn_seconds(url: str, size: int) -> float:
    history = [{"role": ("user", "assistant")[n % 2], "content": f"Remark {n} about the shop."} for n in range(size)]
    model = ChatModel("none", base_url=f"{url}/v1", api_key="none")
    with import_plugin_from_file(API, base_url=url) as shop:
        chat = Chat(shop, model=model, history=history)
        chat.send("This turn also has the earlier ones summarized.")
        return _seconds(partial(chat.send, "What next?"))


def _recall_seconds(storage: Storage, size: int) -> tuple[float, float]:
    """The vectors are random, as embedding the question costs the same among any number of memories."""
    from numpy.random import default_rng

    dice = default_rng(0)
    memory = partial(
        storage.memory, user=str(size), embedder=lambda texts: dice.normal(size=(len(texts), VECTOR_WIDTH))
    )
    memory().save_all(f"Fact {number}" for number in range(size))
    recall = partial(memory().recall, "A question")
    return _seconds(recall, runs=1), _seconds(recall)


def _curation_rows(files: list[Path], folder: Path) -> list[list[str]]:
    columns = [_curation_seconds(file, folder) for file in files]
    return [_row(label, [column[label] for column in columns]) for label in columns[0]]


def _curation_seconds(file: Path, folder: Path) -> dict[str, float]:
    """Each figure is that of a whole import. A config file keeps every other tool, by its name."""
    tools = list(import_plugin_from_file(file).tools)
    each, few, config = folder / "each.json", folder / "few.json", folder / "tools.toml"
    _write_overlay(each, [f"$.paths[{json.dumps(tool.path)}].{tool.method.lower()}" for tool in tools])
    _write_overlay(few, ["$.paths.*[?@.responses]", "$..parameters[?@.in == 'path']"])
    lines = [f"[plugins.api]\nsource = '{file}'\ninclude = {[tool.name for tool in tools[::2]]}"]
    lines += [f"[plugins.api.tools.{tool.name}]\ndescription = 'New.'\nfields = ['id']" for tool in tools[::2]]
    config.write_text("\n".join(lines))
    tasks = {
        "An import, alone": partial(import_plugin_from_file, file),
        "With an overlay action for each operation": partial(import_plugin_from_file, file, overlays=each),
        "With two actions that search it all": partial(import_plugin_from_file, file, overlays=few),
        "With a config entry for half of the tools": partial(import_plugins_from_config, config),
    }
    return {label: _seconds(task, runs=3 if len(tools) < 2000 else 1) for label, task in tasks.items()} | {
        "`adapter tools --overlay`, an action for each": command_seconds(*ADAPTER, "tools", file, "--overlay", each)
    }


def _write_overlay(file: Path, targets: list[str]) -> None:
    actions = [{"target": target, "update": {"description": "New."}} for target in targets]
    file.write_text(json.dumps({"overlay": "1.1.0", "actions": actions}))


def _plugins_seconds(folder: Path, count: int) -> float:
    config = folder / "plugins.toml"
    config.write_text("".join(f"[plugins.shop{number}]\nsource = '{API}'\n" for number in range(count)))
    return _seconds(partial(import_plugins_from_config, config))


def _order_rows(url: str) -> Iterator[list[str]]:
    with import_plugin_from_file(ORDERS, base_url=url) as orders, asyncio.Runner() as runner:
        listing, tools = orders.tools["listOrders"], Toolset(orders, ActionPlanner(orders).as_toolset(code=True))

        def row(label: str, sizes: tuple[int, ...], work: Callable[[int], Any]) -> list[str]:
            runner.run(work(sizes[0]))
            runs = zip(sizes, (3, 3, 1), strict=True)
            return _row(label, [_seconds(lambda size=size: runner.run(work(size)), count) for size, count in runs])

        async def items(count: int) -> list[Any]:
            return list(listing.items(among=count, per_page=100))

        async def aitems(count: int) -> list[Any]:
            return [item async for item in listing.aitems(among=count, per_page=100)]

        yield row("`items`", ORDER_COUNTS, items)
        yield row("`aitems`", ORDER_COUNTS, aitems)
        command = [*ADAPTER, "call", ORDERS, "listOrders", "per_page=100", "--items", "--base-url", url]
        yield _row("`adapter call --items`", [command_seconds(*command, f"among={n}") for n in ORDER_COUNTS])
        for label, (sizes, first_call) in TASKS.items():
            for name, interface in {"`dispatch`": _by_dispatch, "`adispatch`": _by_adispatch, "MCP": _by_mcp}.items():
                yield row(f"{label}: {name}", sizes, partial(_follow, partial(interface, tools), first_call))


def _listing(among: int, per_page: int, **more: Any) -> dict[str, Any]:
    return {"tool": "listOrders", "arguments": {"among": among, "per_page": per_page, **more}}


def _script(code: str) -> dict[str, Any]:
    return {"tool": "run_code", "arguments": {"code": code}}


async def _follow(connect: Callable[[], Any], first_call: Callable[[int], Any], size: int) -> None:
    call = first_call(size)
    async with connect() as ask:
        while call:
            answer = json.loads(await ask(call["tool"], call["arguments"]))
            if "error" in answer:
                raise RuntimeError(f"{call} failed: {answer}")
            call = "next" in answer and answer["next"]


@asynccontextmanager
async def _by_dispatch(tools: Toolset) -> AsyncIterator[Any]:
    async def ask(name: str, arguments: Any) -> str:
        return tools.dispatch(name, arguments, approve=lambda call: True)

    yield ask


@asynccontextmanager
async def _by_adispatch(tools: Toolset) -> AsyncIterator[Any]:
    yield partial(tools.adispatch, approve=lambda call: True)


@asynccontextmanager
async def _by_mcp(tools: Toolset) -> AsyncIterator[Any]:
    """The client is in this process, so its time counts too."""

    async def ask(name: str, arguments: Any) -> str:
        return (await client.call_tool(name, arguments)).content[0].text

    async with Client(mcp_server(tools, allow_writes=True)) as client:
        yield ask

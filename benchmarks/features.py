"""The features that no peer shares, each on a small input, a large one, and one ten times that."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import ADAPTER, API, Table, command_seconds, duration, serving
from supplies import GITHUB, GRAPH, Supplies

from adapter import Chat, ChatModel, Storage, Toolset, import_plugin_from_file

FORMATS = {
    "`to_openai()`": Toolset.to_openai,
    "`to_openai(strict=True)`": partial(Toolset.to_openai, strict=True),
    "`to_openai_responses()`": Toolset.to_openai_responses,
    "`to_anthropic()`": Toolset.to_anthropic,
    "`to_gemini()`": Toolset.to_gemini,
}
DESCRIPTION_HEADS = ["2 tools", "GitHub", "GitHub × 10", "Growth", "Microsoft Graph"]
SIZES = (10, 10_000, 100_000)
ITEMS_IN_A_MEGABYTE = 9_900
VECTOR_WIDTH = 384


def features(supplies: Supplies) -> Iterator[Table]:
    files = _descriptions(supplies)
    with serving() as url, tempfile.TemporaryDirectory() as folder, Storage(f"{folder}/store.db") as storage:
        table = Table("Features, by the size of the description", ["Task", *DESCRIPTION_HEADS])
        for label, define in FORMATS.items():
            table.rows.append(_row(label, [_format_seconds(define, file) for file in files]))
        for command, *options in (["tools"], ["stubs"], ["check"], ["test", "--base-url", url]):
            seconds = [command_seconds(*ADAPTER, command, file, *options) for file in files]
            table.rows.append(_row(f"`adapter {command}`", seconds))
        yield table

        recalls = [_recall_seconds(storage, size) for size in SIZES]
        timed = {
            "`dispatch`, on a reply of 1 kB, 2 MB, 20 MB": [_dispatch_seconds(url, size) for size in (0.001, 2, 20)],
            "A chat turn after 10, 10,000, 100,000 messages": [_turn_seconds(url, size) for size in SIZES],
            "The first recall among 10, 10,000, 100,000 memories": [first for first, _ in recalls],
            "Each later recall": [later for _, later in recalls],
        }
        rows = [_row(label, seconds) for label, seconds in timed.items()]
        yield Table("Features, by the size of the data", ["Task", "Small", "Large", "Large × 10", "Growth"], rows)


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
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return median(spent)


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

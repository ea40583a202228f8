"""Fetch the public data that the benchmarks use, with git: `python benchmarks/public_data.py FOLDER`.

FOLDER/plugins is for `run.py --plugins`, and FOLDER/intents for `planner_accuracy.py`. The sets are fetched whole,
while the published figures use samples of them, so expect figures that are near those and not the same.
"""

import argparse
import csv
import gzip
import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

BFCL_DATA = "berkeley-function-call-leaderboard/bfcl_eval/data"
BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
Json = dict[str, Any]


def checkout(url: str, revision: str, folders: list[str], place: Path) -> Path:
    """Only these folders of a repository are downloaded."""
    subprocess.run(["git", "clone", "--quiet", "--filter=blob:none", "--no-checkout", url, place], check=True)
    subprocess.run(["git", "sparse-checkout", "set", *folders], cwd=place, check=True)
    subprocess.run(["git", "checkout", "--quiet", revision], cwd=place, check=True)
    return place


def copy_plugins(store: Path, folder: Path) -> None:
    """The ChatGPT plugin store, as Shane Isbell collected it."""
    for description in (store / "specs").iterdir():
        home = folder / description.stem
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(description, home / f"openapi{description.suffix}")


def toole(repository: Path) -> Json:
    """ToolE, from MetaTool by Yue Huang and colleagues (MIT). A query with more than one label is left out."""
    descriptions = json.loads((repository / "dataset/plugin_des.json").read_bytes())
    labels = defaultdict(set)
    with open(repository / "dataset/data/all_clean_data.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            labels[row["Query"]].add(row["Tool"])
    cases = [
        {"intent": query, "catalogue": "toole", "operation": min(tools)}
        for query, tools in labels.items()
        if len(tools) == 1
    ]
    functions = [{"name": name, "description": text} for name, text in descriptions.items()]
    return {"catalogues": {"toole": _as_description(functions)}, "cases": cases}


def bfcl(repository: Path) -> Json:
    """The live cases of the Berkeley Function Calling Leaderboard (Apache-2.0) that have one user message."""
    data = repository / BFCL_DATA
    answers = {row["id"]: row["ground_truth"][0] for row in _lines(data / "possible_answer/BFCL_v4_live_multiple.json")}
    catalogues, cases = {}, []
    for row in _lines(data / "BFCL_v4_live_multiple.json") + _lines(data / "BFCL_v4_live_irrelevance.json"):
        messages = row["question"][0]
        if [message["role"] for message in messages] != ["user"] or not row["function"]:
            continue
        [(operation, arguments)] = answers.get(row["id"], {None: None}).items()
        catalogues[row["id"]] = _as_description(row["function"])
        intent = messages[0]["content"]
        cases.append({"intent": intent, "catalogue": row["id"], "operation": operation, "arguments": arguments})
    return {"catalogues": catalogues, "cases": cases}


def restbench(repository: Path) -> Json:
    """The TMDB half of RestBench, from RestGPT by Yifan Song and colleagues (MIT), whose tasks people labelled."""
    tasks = json.loads((repository / "datasets/tmdb.json").read_bytes())
    cases = [
        {"intent": task["query"], "catalogue": "tmdb", "operations": [step.strip() for step in task["solution"]]}
        for task in tasks
    ]
    return {"catalogues": {"tmdb": json.loads((repository / "specs/tmdb_oas.json").read_bytes())}, "cases": cases}


def _lines(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def _as_description(functions: list[Json]) -> Json:
    paths = {}
    for function in functions:
        schema = _as_schema(function.get("parameters", {"type": "object"}))
        operation = {
            "operationId": function["name"],
            "description": function["description"],
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        }
        paths[f"/{function['name']}"] = {"post": operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tools"},
        "servers": [{"url": "https://tools.example"}],
        "paths": paths,
    }


def _as_schema(written: Json) -> Json:
    """BFCL writes Python's names for types."""
    schema = dict(written)
    kind = schema.pop("type", "any")
    if kind != "any":
        schema["type"] = BFCL_TYPES.get(kind, kind)
    if "items" in schema:
        schema["items"] = _as_schema(schema["items"])
    if "properties" in schema:
        schema["properties"] = {name: _as_schema(member) for name, member in schema["properties"].items()}
    return schema


INTENT_SETS = {
    "toole.json.gz": (toole, "HowieHwong/MetaTool", "35e81bb", ["dataset"]),
    "bfcl.json.gz": (bfcl, "ShishirPatil/gorilla", "6ea5797", [BFCL_DATA]),
    "tasks/restbench_tmdb.json.gz": (restbench, "Yifan-Song793/RestGPT", "HEAD", ["datasets", "specs"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--host", default="https://github.com", help="where the repositories are, if you mirror them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        store = checkout(f"{options.host}/sisbell/chatgpt-plugin-store", "HEAD", ["specs"], Path(work, "store"))
        copy_plugins(store, options.folder / "plugins")
        for name, (convert, repository, revision, folders) in INTENT_SETS.items():
            converted = convert(checkout(f"{options.host}/{repository}", revision, folders, Path(work, repository)))
            file = options.folder / "intents" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(gzip.compress(json.dumps(converted).encode()))
            print(f"{file}: {len(converted['cases']):,} cases")


if __name__ == "__main__":
    main()

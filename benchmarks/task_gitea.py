"""A seeded Gitea for the task benchmark, and its description in a form that both libraries read."""

import json
import random

import httpx

USERS = ("ann", "bob", "cho", "dev", "eva")
REPO = "/api/v1/repos/ann/app"
ISSUES = 300
SUBJECTS = ["login", "search", "export", "billing", "sync", "upload", "settings", "dashboard", "email", "import"]
FAULTS = ["is slow", "crashes", "shows old data", "times out", "loses changes", "ignores the locale"]
LOG = "".join(f"2030-01-02T10:{n:02}:00Z worker-{n % 4} retry {n}: upstream timed out\n" for n in range(60)).encode()
SCREENSHOT = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(40_000)


def seed(clients: dict[str, httpx.Client]) -> None:
    """One repository with five members, and 300 issues with labels, milestones, comments and two attachments."""
    dice, ann = random.Random(18), clients["ann"]
    ann.post("/api/v1/user/repos", json={"name": "app"})
    for user in USERS[1:]:
        ann.put(f"{REPO}/collaborators/{user}", json={"permission": "write"})
    names = ["bug", "feature", "docs", "stale"]
    labels = [ann.post(f"{REPO}/labels", json={"name": name, "color": "#336699"}).json()["id"] for name in names]
    milestones = [ann.post(f"{REPO}/milestones", json={"title": title}).json()["id"] for title in ("v1", "v2", "v3")]
    for number in range(1, ISSUES + 1):
        title = f"The {dice.choice(SUBJECTS)} page {dice.choice(FAULTS)} for customer {dice.randint(1, 60)}"
        issue = {
            "title": title,
            "body": f"{title}. It began after the last release, and happens about once in {dice.randint(2, 20)} tries.",
            "labels": [dice.choice(labels[:3]), *(labels[3:] if number % 7 == 0 else [])],
            "milestone": dice.choice([0, *milestones]),
            "assignees": dice.choice([[], ["ann"], ["bob"], ["dev"]]),
            "closed": dice.random() < 0.2,
        }
        clients[dice.choices(USERS, [5, 4, 3, 2, 1])[0]].post(f"{REPO}/issues", json=issue)
    for number, count in (17, 3), (123, 9), (250, 5):
        for comment in range(count):
            text = f"Seen again on build {dice.randint(1000, 9999)} ({comment + 1})."
            clients[dice.choice(USERS)].post(f"{REPO}/issues/{number}/comments", json={"body": text})
    ann.post(f"{REPO}/issues/1/assets", files={"attachment": ("worker.log", LOG)})
    ann.post(f"{REPO}/issues/3/assets", files={"attachment": ("screen.png", SCREENSHOT)})


def description(swagger: dict, origin: str) -> dict:
    """Gitea's Swagger 2.0 as OpenAPI 3, which FastMCP needs, with the one route that it leaves out: a download."""
    text = json.dumps(swagger).replace("#/definitions/", "#/components/schemas/")
    swagger = json.loads(text.replace("#/responses/", "#/components/responses/").replace('"type": "file"', _BINARY))
    paths = {
        f"/api/v1{path}": {method: _operation(operation) for method, operation in item.items()}
        for path, item in swagger["paths"].items()
    }
    file = {
        "description": "The file",
        "content": {"application/octet-stream": {"schema": json.loads(f"{{{_BINARY}}}")}},
    }
    paths["/attachments/{uuid}"] = {
        "get": {
            "operationId": "downloadAttachment",
            "summary": "Download an attachment's file",
            "parameters": [{"name": "uuid", "in": "path", "required": True, "schema": {"type": "string"}}],
            "responses": {"200": file},
        }
    }
    responses = {name: _response(response) for name, response in swagger["responses"].items()}
    components = {"schemas": swagger["definitions"], "responses": responses}
    top = {"openapi": "3.0.3", "info": swagger["info"], "servers": [{"url": origin}]}
    return top | {"paths": paths, "components": components}


_BINARY = '"type": "string", "format": "binary"'
_NOT_SCHEMA = ("name", "in", "required", "description", "collectionFormat")


def _operation(old: dict) -> dict:
    new = {key: old[key] for key in ("operationId", "summary", "description", "tags", "deprecated") if key in old}
    new["responses"] = {status: _response(response) for status, response in old["responses"].items()}
    new["parameters"] = []
    for parameter in old.get("parameters", ()):
        schema = {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}
        if parameter["in"] == "body":
            new["requestBody"] = {"content": {"application/json": {"schema": parameter["schema"]}}}
        elif parameter["in"] == "formData":
            form = {"type": "object", "properties": {parameter["name"]: schema}}
            new["requestBody"] = {"content": {"multipart/form-data": {"schema": form}}}
        else:
            new["parameters"].append({key: parameter[key] for key in _NOT_SCHEMA[:4] if key in parameter})
            new["parameters"][-1]["schema"] = schema
    return new


def _response(old: dict) -> dict:
    if "$ref" in old:
        return old
    new = {"description": old.get("description", "")}
    if "schema" in old:
        new["content"] = {"application/json": {"schema": old["schema"]}}
    return new

"""An ordinary FastAPI app. It is sound, unless one of the harder faults is planted in it.

Each of those shows in only one operation or for one value, or in no single reply at all.
"""

import itertools
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Query
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

TOKEN = "tracker-secret-token"
HARDER_FAULTS = {
    "a delete deletes nothing": ("deleteTask", "item"),
    "a deleted item stays in the list": ("deleteTask", "item"),
    "a delete takes other items along": ("deleteTask", "item"),
    "a create stores nothing": ("createTask", "status"),
    "a create drops a field": ("createTask", "body.note"),
    "a new item is not listed": ("createTask", "body"),
    "an update is not stored": ("updateTask", "body.title"),
    "a replacement ignores a field": ("replaceTask", "body.points"),
    "a patch resets what it does not name": ("updateTask", "body.points"),
    "the limit is ignored": ("listTasks", "body"),
    "a filter is ignored": ("listTasks", "body[].state"),
    "an unknown id gets another item": ("getTask", "status"),
    "a write-only field is shown": ("createTask", "body.pin"),
    "only the delete needs no credential": ("deleteTask", "status"),
    "text that is not ASCII crashes it": ("createTask", "status"),
    "a wrong type only in the list": ("listTasks", "body[0].points"),
    "a missing option comes back as null": ("createTask", "body.state"),
    "the maximum is off by one": ("createTask", "status"),
}
"""Each fault, with an operation and a place at which it shows."""

State = Literal["open", "done"]
Title = Annotated[str, Field(min_length=1, max_length=60)]
Points = Annotated[int, Field(ge=0, le=100)]


class NewTask(BaseModel):
    title: Title
    note: str | None = None
    points: Points = 1
    state: State = "open"
    pin: str = Field("", json_schema_extra={"writeOnly": True})


class Change(BaseModel):
    title: Title | None = None
    note: str | None = None
    points: Points | None = None


class Task(BaseModel):
    id: int
    title: str
    note: str | None
    points: int
    state: State
    created: datetime


class Comment(BaseModel):
    text: str = Field(max_length=200)


def tracker(fault=None, tasks=None):
    app, ids = FastAPI(title="Tracker"), itertools.count(100)
    tasks = {} if tasks is None else tasks
    ghosts, comments = [], {}

    def log_in(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
        if given.credentials != TOKEN:
            raise HTTPException(401)

    def find(task_id):
        if task_id not in tasks:
            raise HTTPException(404, "No such task")
        return tasks[task_id]

    def raw(value, status=200):
        return JSONResponse(value, status)

    def shown(task):
        return Task(**task).model_dump(mode="json")

    secured = [Depends(log_in)]

    @app.get("/tasks", operation_id="listTasks", response_model=list[Task], dependencies=secured)
    async def _(state: State | None = None, skip: Annotated[int, Query(ge=0)] = 0, limit: int = 50):
        found = [
            task
            for task in (*tasks.values(), *ghosts)
            if state in (None, task["state"]) or fault == "a filter is ignored"
        ]
        if fault == "a new item is not listed":
            found = [task for task in found if task["id"] < 100]
        if fault == "a wrong type only in the list":
            return raw([shown(task) | {"points": str(task["points"])} for task in found[skip:][:limit]])
        return found if fault == "the limit is ignored" else found[skip:][:limit]

    @app.post("/tasks", operation_id="createTask", status_code=201, response_model=Task, dependencies=secured)
    async def _(new: NewTask):
        if fault == "text that is not ASCII crashes it":
            new.title.encode("ascii")
        if fault == "the maximum is off by one" and new.points == 100:
            raise HTTPException(422, [{"loc": [], "msg": "too many", "type": "limit"}])
        task = new.model_dump() | {"id": next(ids), "created": datetime.now(UTC)}
        if fault != "a create stores nothing":
            tasks[task["id"]] = task | {"note": None} if fault == "a create drops a field" else task
        if fault == "a write-only field is shown":
            return raw(shown(task) | {"pin": new.pin}, 201)
        if fault == "a missing option comes back as null" and "state" not in new.model_fields_set:
            return raw(shown(task) | {"state": None}, 201)
        return task

    @app.get("/tasks/{task_id}", operation_id="getTask", response_model=Task, dependencies=secured)
    async def _(task_id: int):
        if fault == "an unknown id gets another item" and tasks:
            return tasks.get(task_id, list(tasks.values())[-1])
        return find(task_id)

    @app.put("/tasks/{task_id}", operation_id="replaceTask", response_model=Task, dependencies=secured)
    async def _(task_id: int, new: NewTask):
        find(task_id).update(new.model_dump(exclude={"points"} if fault == "a replacement ignores a field" else None))
        return find(task_id)

    @app.patch("/tasks/{task_id}", operation_id="updateTask", response_model=Task, dependencies=secured)
    async def _(task_id: int, change: Change):
        task = dict(find(task_id)) if fault == "an update is not stored" else find(task_id)
        if fault == "a patch resets what it does not name":
            task["points"] = 1
        task.update(change.model_dump(exclude_none=True))
        return task

    open_door = {"openapi_extra": {"security": [{"HTTPBearer": []}]}}
    guard = open_door if fault == "only the delete needs no credential" else {"dependencies": secured}

    @app.delete("/tasks/{task_id}", operation_id="deleteTask", status_code=204, **guard)
    async def _(task_id: int):
        if fault == "a deleted item stays in the list":
            ghosts[:] = [find(task_id)]
        if find(task_id) and fault != "a delete deletes nothing":
            del tasks[task_id]
        if fault == "a delete takes other items along":
            tasks.clear()

    @app.post("/tasks/{task_id}/comments", operation_id="comment", dependencies=secured)
    async def _(task_id: int, comment: Comment) -> Comment:
        comments.setdefault(find(task_id)["id"], []).append(comment)
        return comment

    @app.get("/tasks/{task_id}/comments", operation_id="listComments", dependencies=secured)
    async def _(task_id: int) -> list[Comment]:
        return comments.get(find(task_id)["id"], [])

    return app

"""Which calls count as writes, for consent and for retries."""

import httpx
import pytest

from adapter import ConsentRequired, import_plugin_from_spec


def tool_for(path, name=None, summary="", parameters=(), sent=None, status=200, **options):
    operation = {"summary": summary, "parameters": list(parameters), "responses": {"200": {"description": "ok"}}}
    if name:
        operation["operationId"] = name
    description = {"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": {path: {"get": operation}}}

    def answer(request):
        sent.append(request)
        return httpx.Response(status, content=iter([b"ok"]))

    client = httpx.Client(transport=httpx.MockTransport(answer))
    plugin = import_plugin_from_spec(description, base_url="http://127.0.0.1:1", client=client, **options)
    return plugin.tools, next(iter(plugin.tools))


def query(name, description="", **schema):
    return {"name": name, "in": "query", "description": description, "schema": {"type": "string", **schema}}


@pytest.mark.parametrize(
    ("path", "name", "summary"),
    [
        ("/deleteTodo", "deleteTodo", "Delete a todo"),
        ("/deleteTodo", "get_deleteTodo", "Get deleteTodo"),
        ("/api/notes.remove", None, ""),
        ("/notes/{id}/trash", "trashNote", "Move a note to the trash"),
        ("/notes/{id}/trash", "getNotesIdTrash", "Move a note to the trash"),
        ("/notes/{id}/archive", None, ""),
        ("/notes/{id}", "notes_destroy", ""),
        ("/n", "op17", "This endpoint permanently deletes a note."),
        ("/n", "op17", "Marks a message as read"),
        ("/volume", "setVolume", ""),
        ("/api/Todo/Delete", "apiTodoDeleteGet", ""),
        ("/cache/clear", "CacheController_clear", ""),
        ("/deletetodo", "deletetodo_deletetodo_get", "Deletetodo"),
        ("/deleteHistory", "deleteHistory", ""),
        ("/setStatus", None, ""),
        ("/s", "deleteStatus", "Delete a status"),
        ("/door", "lockDoor", "Lock door"),
        ("/sendEmail", None, ""),
        ("/session/end", "end", "Log out"),
        ("/meetings/{id}/start", None, "Start meeting"),
        ("/#Action=FailoverCluster", "GET_FailoverCluster", ""),
        ("/v1/{name}:cancel", "operations.cancel", ""),
    ],
)
def test_a_get_that_says_it_writes_needs_consent(path, name, summary):
    assert tool_for(path, name, summary)[1].consequential


@pytest.mark.parametrize(
    ("path", "name", "summary"),
    [
        ("/items/deleted", "getDeletedItems", "List deleted items"),
        ("/trash", None, ""),
        ("/updates", "updates", "Recent updates"),
        ("/posts/{id}", "post", "Post details"),
        ("/jobs/{id}/delete-status", "getDeleteStatus", ""),
        ("/repos/{id}/archive", "repoArchive", "Download an archive"),
        ("/deploy_keys", "getDeployKeys", ""),
        ("/purchase-orders", "purchaseOrdersAll", "List Purchase Orders"),
        ("/settings", "settings", "Settings"),
        ("/deleteditems", None, ""),
        ("/cancellations", None, ""),
        ("/addresses", None, ""),
        ("/client/candelete", "Client_CanDelete", "Check if the client can be deleted"),
        ("/#Action=DescribeSnapshots", "GET_DescribeSnapshots", ""),
    ],
)
def test_a_read_that_only_resembles_a_write_stays_free(path, name, summary):
    assert not tool_for(path, name, summary)[1].consequential


@pytest.mark.parametrize(
    ("parameter", "reads", "writes"),
    [
        (query("action", enum=["view", "delete"]), {"action": "view"}, {"action": "delete"}),
        (query("task"), {"task": "item.view"}, {"task": "item.delete"}),
        (query("cmd"), {"cmd": "getInfo"}, {"cmd": "photos.remove"}),
        (query("delete", type="boolean"), {"delete": False}, {"delete": "true"}),
        (query("markAsRead", type="integer"), {}, {"markAsRead": 1}),
        (query("_method"), {"_method": "GET"}, {"_method": "PUT"}),
        (query("op", default="purge"), {"op": "show"}, {}),
    ],
)
def test_arguments_can_make_a_call_a_write(parameter, reads, writes):
    sent = []
    tools, tool = tool_for("/box", "getBox", parameters=[parameter], sent=sent)
    assert tool.consequential
    assert tools.dispatch("getBox", reads) == "ok"
    with pytest.raises(ConsentRequired):
        tools.dispatch("getBox", writes)
    assert len(sent) == 1


def test_a_bound_argument_counts():
    tools, _ = tool_for("/box", "getBox", parameters=[query("action", enum=["view", "delete"])])
    assert not tools.bind(action="view")["getBox"].consequential
    assert tools.bind(action="delete").call_for("getBox", {}).consequential


@pytest.mark.parametrize(
    ("path", "parameter"),
    [
        ("/audit-log", query("action")),
        ("/jobs", query("action", "Filter by action")),
        ("/a", query("deleted")),
        ("/a", query("task", "The kind of job.")),
    ],
)
def test_a_filter_is_no_write(path, parameter):
    assert not tool_for(path, parameters=[parameter])[1].consequential


@pytest.mark.parametrize(("action", "times"), [("view", 3), ("delete", 1)])
def test_only_a_read_is_tried_again(action, times):
    sent = []
    tools, _ = tool_for("/box", "getBox", parameters=[query("action")], sent=sent, status=504)
    tools.dispatch("getBox", {"action": action}, approve=lambda call: True)
    assert len(sent) == times


def test_the_user_has_the_last_word_on_consent():
    tools, _ = tool_for("/createPreview", "createPreview", consequential={"create*": False})
    assert not tools.call_for("createPreview", {}).consequential

"""A help desk on loopback: tickets in pages, and files."""

import json
from email import message_from_bytes, policy

import adapter
from tests.core.descriptions import FILE, INTEGER, STRING, body, parameter, ref, shape
from tests.servers import Reply

KEY = "sk-live-0123456789abcdef"
STATE = {"type": "string", "enum": ["open", "closed"]}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
SCHEMAS = {
    "User": shape(id=INTEGER, login=STRING, avatar_url=STRING) | {"nullable": True},
    "Ticket": shape(url=STRING, id=INTEGER, title=STRING, state=STATE, reporter=ref("User")),
}


def _operation(name, summary, *parameters, result=None, media_type="application/json", **more):
    content = {"content": {media_type: {"schema": result}}} if result else {}
    responses = {"200": {"description": "", **content}}
    return {"operationId": name, "summary": summary, "parameters": list(parameters), "responses": responses, **more}


def description(url):
    id, tenant = parameter("id", "path", INTEGER), parameter("tenant")
    filters = [
        parameter("state", schema=STATE, description="Which tickets."),
        parameter("page", schema=INTEGER),
        tenant,
    ]
    ticket = body(shape(["title"], title=STRING, details=shape(kind=STATE, text=STRING)))
    paths = {
        "/tickets": {
            "get": _operation(
                "list_tickets", "List tickets", *filters, result={"type": "array", "items": ref("Ticket")}
            ),
            "post": _operation("create_ticket", "Create a ticket", tenant, result=ref("Ticket"), requestBody=ticket),
        },
        "/ticket": {
            "get": _operation("get_ticket", "Get a ticket", parameter("id", schema=INTEGER, required=True)),
        },
        "/tickets/{id}": {"delete": _operation("delete_ticket", "Delete a ticket", id)},
        "/file": {
            "get": _operation("download", "Download a file", result=FILE, media_type="application/octet-stream"),
            "post": _operation("upload", "Upload a file", requestBody=body(shape(file=FILE), "multipart/form-data")),
        },
        "/me": {"get": _operation("whoami", "Say who is signed in")},
    }
    schemes = {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Desk"},
        "servers": [{"url": url}],
        "security": [{"key": []}],
        "paths": paths,
        "components": {"schemas": SCHEMAS, "securitySchemes": schemes},
    }


def open_desk(url, **options):
    return adapter.import_plugin_from_url(f"{url}/openapi.json", credentials=KEY, **options)


class Desk:
    def __init__(self, server):
        self.server, self.url = server, server.url
        self.tickets = [
            {"id": n, "title": f"T{n}", "state": "open", "reporter": {"id": n % 3, "login": "abc"[n % 3]}}
            for n in range(1, 26)
        ]
        server.routes |= {
            "/openapi.json": description(server.url),
            "/tickets": self._tickets,
            "/ticket": self._ticket,
            "/file": lambda seen: Reply(PICTURE, headers={"Content-Type": "image/png"}) if seen.method == "GET" else {},
            "/me": lambda seen: {"key": seen.headers["X-Key"]},
        }

    @property
    def requests(self):
        return [seen for seen in self.server.seen if seen.path != "/openapi.json"]

    @property
    def writes(self):
        return [f"{seen.method} {seen.path}" for seen in self.requests if seen.method != "GET"]

    @property
    def titles_sent(self):
        return [seen.json["title"] for seen in self.requests if (seen.method, seen.path) == ("POST", "/tickets")]

    @property
    def uploaded(self):
        seen = self.requests[-1]
        head = f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode()
        [part] = message_from_bytes(head + seen.body, policy=policy.HTTP).iter_parts()
        return part

    def _tickets(self, seen):
        if seen.method == "POST":
            if seen.json["title"] == "refused":
                return Reply({"message": "no such project"}, 422)
            if seen.json["title"] == "lost":
                raise ConnectionError
            self.tickets.append({"id": len(self.tickets) + 1, **seen.json})
            return self.tickets[-1]
        page = int(dict(seen.query).get("page", 1))
        more = {"Link": f'</tickets?page={page + 1}>; rel="next"'} if page * 10 < len(self.tickets) else {}
        return Reply(self.tickets[(page - 1) * 10 : page * 10], headers=more)

    def _ticket(self, seen):
        found = [ticket for ticket in self.tickets if ticket["id"] == int(dict(seen.query)["id"])]
        return found[0] if found else Reply({"message": "not found"}, 404)


def told(text):
    try:
        return json.loads(text)
    except ValueError:
        return text

"""Servers that page in each of the ways that real ones do. Each style gives a description and a handler."""

import base64
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.core.descriptions import INTEGER, STRING, body, describe, parameter, shape
from tests.servers import Reply

STYLES = {}


@dataclass
class Table:
    """Rows, of which a server gives `size` at a time, and at most `cap` when it is asked for more."""

    rows: list
    size: int
    cap: int = 1000

    def size_for(self, given, name="limit"):
        return min(int(given.get(name) or self.size), self.cap)

    def at(self, start, given, name="limit"):
        """The rows from `start`, and where the next ones begin, if any do."""
        end = start + self.size_for(given, name)
        return self.rows[start:end], end if end < len(self.rows) else None

    def page(self, index, given):
        return self.at(index * self.size_for(given), given)

    def after(self, last_id, given):
        ids = [str(row["id"]) for row in self.rows]
        return self.at(0 if last_id is None else ids.index(last_id) + 1, given)


def style(*parameters, **operation):
    def register(handler):
        def serving(table):
            return lambda seen: handler(table, seen.json if seen.body else dict(seen.query), seen)

        STYLES[handler.__name__] = describe(*parameters, **operation), serving
        return handler

    return register


def token(start):
    return start and base64.b64encode(b"\xff\xfe%d" % start).decode()


def start_of(given):
    return int(base64.b64decode(given)[2:]) if given else 0


def number(name, **schema):
    return parameter(name, schema=INTEGER | schema)


LIMIT = number("limit")


@style(LIMIT, number("page"))
def link_with_declared_page(table, given, seen):
    page = int(given.get("page", 1))
    rows, more = table.page(page - 1, given)
    link = f'</items?{urlencode(given | {"page": page + 1})}>; rel="next"' if more else '</items>; rel="first"'
    return Reply(rows, headers={"Link": link})


@style(LIMIT)
def link_that_is_opaque(table, given, seen):
    rows, more = table.at(int(given.get("at", 0)), given)
    return Reply(rows, headers={"Link": f"</more?{urlencode(given | {'at': more})}>; rel=next"} if more else {})


@style(LIMIT)
def next_url(table, given, seen):
    rows, more = table.at(int(given.get("at", 0)), given)
    url = more and f"http://{seen.headers['Host']}/items?{urlencode(given | {'at': more})}"
    return {"count": len(table.rows), "next": url, "previous": "/items?at=0", "results": rows}


@style(LIMIT)
def odata(table, given, seen):
    rows, more = table.at(int(given.get("$skiptoken", 0)), given)
    return {"value": rows} | ({"@odata.nextLink": f"?{urlencode(given | {'$skiptoken': more})}"} if more else {})


@style(LIMIT)
def hal(table, given, seen):
    rows, more = table.at(int(given.get("at", 0)), given)
    links = {"next": {"href": f"/items?{urlencode(given | {'at': more})}"}} if more else {}
    return {"_embedded": {"things": rows}, "_links": {"self": {"href": seen.target}, **links}}


@style(LIMIT, parameter("pageToken"))
def token_in_query(table, given, seen):
    rows, more = table.at(start_of(given.get("pageToken")), given)
    return ({"things": rows} if rows else {}) | ({"nextPageToken": token(more)} if more else {})


@style(LIMIT, parameter("cursor"))
def token_in_metadata(table, given, seen):
    rows, more = table.at(start_of(given.get("cursor")), given)
    return {"ok": True, "members": rows, "response_metadata": {"next_cursor": token(more) or ""}}


@style(LIMIT, parameter("after"))
def relay_cursor(table, given, seen):
    start = start_of(given.get("after"))
    rows, more = table.at(start, given)
    return {"nodes": rows, "pageInfo": {"hasNextPage": bool(more), "endCursor": token(start + len(rows))}}


@style(LIMIT, parameter("x-ms-continuation", "header"))
def token_in_headers(table, given, seen):
    rows, more = table.at(start_of(seen.headers["x-ms-continuation"]), given)
    return Reply(rows, headers={"x-ms-continuation": token(more)} if more else {})


@style(requestBody=body(shape(limit=INTEGER, start_cursor=STRING)), path="/search")
def token_in_body(table, given, seen):
    rows, more = table.at(start_of(given.get("start_cursor")), given)
    return {"results": rows, "has_more": bool(more), "next_cursor": token(more)}


@style(requestBody=body(shape(limit=INTEGER, ExclusiveStartKey={"type": "object"})), path="/table/query")
def key_in_body(table, given, seen):
    rows, more = table.at(given.get("ExclusiveStartKey", {}).get("at", 0), given)
    return {"Items": rows, "Count": len(rows)} | ({"LastEvaluatedKey": {"at": more}} if more else {})


@style(requestBody=body(shape(limit=INTEGER, offset=INTEGER)), path="/items/filter")
def offset_in_body(table, given, seen):
    return table.at(given.get("offset", 0), given)[0]


@style(requestBody=body(shape(limit=INTEGER, pagination=shape(page=INTEGER))), path="/items/query")
def page_in_nested_body(table, given, seen):
    return {"data": table.page(given.get("pagination", {}).get("page", 1) - 1, given)[0]}


@style(LIMIT, number("page"))
def page_from_one(table, given, seen):
    return table.page(int(given.get("page", 1)) - 1, given)[0]


@style(LIMIT, number("page"))
def page_from_zero(table, given, seen):
    return table.page(int(given.get("page", 0)), given)[0]


@style(LIMIT, number("page", minimum=0))
def page_from_one_that_allows_zero(table, given, seen):
    return {"items": table.page(max(int(given.get("page", 1)), 1) - 1, given)[0], "total": len(table.rows)}


@style(LIMIT, number("page", default=0))
def spring(table, given, seen):
    page = int(given.get("page", 0))
    rows, more = table.page(page, given)
    return {"content": rows, "number": page, "last": not more, "totalElements": len(table.rows), "sort": []}


@style(LIMIT, number("page", default=1))
def page_with_404_past_the_end(table, given, seen):
    page = int(given.get("page", 1))
    rows = table.page(page - 1, given)[0]
    return rows if rows or page == 1 else Reply({"detail": "Invalid page."}, 404)


@style(LIMIT, number("page", default=1))
def page_that_stops_at_the_last(table, given, seen):
    last = max(len(table.rows) - 1, 0) // table.size_for(given)
    return table.page(min(int(given.get("page", 1)) - 1, last), given)[0]


@style(LIMIT, number("page[number]"))
def page_with_a_count(table, given, seen):
    pages = -(-len(table.rows) // table.size_for(given))
    return {"data": table.page(int(given.get("page[number]", 1)) - 1, given)[0], "meta": {"total_pages": pages}}


@style(LIMIT, number("page"))
def next_page_in_a_header(table, given, seen):
    page = int(given.get("page", 1))
    rows, more = table.page(page - 1, given)
    return Reply(rows, headers={"X-Next-Page": str(page + 1) if more else "", "X-Total": str(len(table.rows))})


@style(LIMIT, number("offset"))
def offset(table, given, seen):
    return table.at(int(given.get("offset", 0)), given)[0]


@style(LIMIT, number("skip"))
def offset_with_a_count_of_the_page(table, given, seen):
    rows = table.at(int(given.get("skip", 0)), given)[0]
    return {"count": len(rows), "tickets": rows}


@style(LIMIT, number("startIndex"))
def offset_from_one(table, given, seen):
    start = int(given.get("startIndex", 1))
    return {"Resources": table.at(start - 1, given)[0], "startIndex": start, "totalResults": len(table.rows)}


@style(LIMIT, parameter("starting_after"), parameter("ending_before"))
def last_id_with_a_flag(table, given, seen):
    rows, more = table.after(given.get("starting_after"), given)
    return {"object": "list", "data": rows, "has_more": bool(more)}


@style(LIMIT, number("since"))
def last_id(table, given, seen):
    return table.after(given.get("since"), given)[0]


@style(LIMIT, parameter("offset"))
def offset_that_is_a_token(table, given, seen):
    rows, more = table.at(start_of(given.get("offset")) if not given.get("offset", "").isdigit() else 10**6, given)
    return {"records": rows} | ({"offset": token(more)} if more else {})


@style(LIMIT, parameter("resume", description="From the previous response."))
def token_with_an_unusual_name(table, given, seen):
    rows, more = table.at(start_of(given.get("resume")), given)
    return {"rows": rows, "resume": token(more)}


@style(number("first"), number("max"), LIMIT)
def offset_called_first(table, given, seen):
    return table.at(int(given.get("first", 0)), given)[0]


@style(LIMIT, number("page", default=1))
def page_from_zero_whatever_the_description_says(table, given, seen):
    page = int(given.get("page", 0))
    return {"content": table.page(page, given)[0], "number": page, "totalElements": len(table.rows)}


@style(LIMIT)
def link_that_is_always_there(table, given, seen):
    start = int(given.get("at", 0))
    rows, more = table.at(start, given)
    url = f"/items?{urlencode(given | {'at': more or start + 1000})}"
    return Reply(rows, headers={"Link": f'<{url}>; rel="next"; results="{str(bool(more)).lower()}"'})

"""Every item of every page, once: from code, and by following `next` as a model does."""

import json
import random

import pytest

import adapter
from adapter import ArgumentError, LimitExceeded, Limits, Paging, PagingError
from tests.core.descriptions import INTEGER, STRING, body, describe, live, parameter, secured, shape
from tests.servers import Reply
from tests.tools.paged import LIMIT, STYLES, Table, number


def rows_in(value):
    if isinstance(value, dict):
        return [value] if "id" in value else [row for member in value.values() for row in rows_in(member)]
    return [row for item in value for row in rows_in(item)] if isinstance(value, list) else []


def follow(tools, arguments, name="act"):
    """Each result that a model gets by following `next`. `tools` gives the toolset for each call."""
    for _ in range(500):
        toolset = tools()
        declared = toolset.filter(name).to_anthropic()[0]["input_schema"]["properties"]
        assert arguments.keys() <= declared.keys()
        text = toolset.dispatch(name, json.dumps(arguments), approve=lambda call: True)
        assert len(text) <= toolset[name].limits.max_result_chars
        told = json.loads(text)
        assert "error" not in told, told
        if not (isinstance(told, dict) and "note" in told):
            yield told
            return
        yield told["result"]
        if "next" not in told:
            return
        name, arguments = told["next"]["tool"], told["next"]["arguments"]
    raise AssertionError("next never ends")


def ids(results):
    return [row["id"] for result in results for row in rows_in(result)]


def numbered(count):
    return [{"id": number} for number in range(1, count + 1)]


@pytest.mark.parametrize("style", STYLES)
def test_each_style_gives_every_row_once(serve, style):
    description, serving = STYLES[style]
    chance, server = random.Random(style), serve()
    for attempt in range(6):
        size = chance.choice([1, 2, 7, 10, 25])
        count = [0, size, 2 * size][attempt] if attempt < 3 else chance.randrange(6 * size)
        rows = [row | {"text": "x" * chance.choice([0, 40, 900])} for row in numbered(count)]
        server.default = serving(Table(rows, size, cap=size + 3))
        arguments = chance.choice([{}, {"limit": size + 1}, {"limit": 100}])

        def fresh():
            return adapter.import_plugin_from_spec(
                description, base_url=server.url, limits=Limits(max_result_chars=1500)
            ).tools

        tools, expected = fresh(), ids([rows])
        assert list(tools["act"].items(**arguments)) == rows
        assert ids(tools["act"].pages(**arguments)) == expected
        assert ids(follow(lambda tools=tools: tools, arguments)) == expected
        assert ids(follow(fresh, arguments)) == expected, "in a process that holds nothing"
    assert not any("_cursor" in seen.target or b'_cursor":"c1' in seen.body for seen in server.seen)


def paged(serve, style, rows, size, **options):
    description, serving = STYLES[style]
    server = serve(default=serving(Table(rows, size)))
    return server, live(server, description, **options).tools


def test_items_are_fetched_as_they_are_needed(serve, run):
    server, tools = paged(serve, "offset", numbered(9), 4)
    assert next(tools["act"].items()) == {"id": 1} and len(server.seen) == 1
    assert run(tools["act"], "items", offset=3) == numbered(9)[3:]
    assert run(tools["act"], "pages") == [numbered(9)[:4], numbered(9)[4:8], numbered(9)[8:]]


@pytest.mark.parametrize("style", ["offset", "page_from_one", "page_from_zero", "last_id"])
def test_a_server_that_ignores_the_parameter_causes_no_loop(serve, style):
    server = serve(default=lambda seen: [row | {"served": len(server.seen)} for row in numbered(5)])
    tools = live(server, STYLES[style][0]).tools
    assert ids(tools["act"].items()) == ids(follow(lambda: tools, {})) == [1, 2, 3, 4, 5]
    assert len(server.seen) <= 6


@pytest.mark.parametrize(
    ("parameters", "reply"),
    [
        ([], {"data": numbered(2), "has_more": True}),
        ([], {"data": numbered(2), "next_cursor": "abc"}),
        ([], {"data": numbered(2), "total": 9}),
        ([], {"results": numbered(2), "count": 9}),
        ([], Reply(numbered(2), headers={"X-Total-Count": "9"})),
        ([number("page")], {"data": numbered(2), "total": 9}),
        ([parameter("cursor")], {"data": numbered(2), "next_cursor": "same"}),
        ([number("offset", maximum=1)], {"data": numbered(2), "total": 9}),
    ],
)
def test_more_that_cannot_be_reached_is_an_error_after_the_items_so_far(serve, parameters, reply):
    tools, got = live(serve(default=reply), describe(*parameters)).tools, []
    with pytest.raises(PagingError, match=r"with_options\(paging="):
        got.extend(tools["act"].items())
    assert got == numbered(2) == list(tools["act"].with_options(paging=False).items())
    assert ids(follow(lambda: tools, {})) == [1, 2]


@pytest.mark.parametrize(
    "order",
    [
        {"id": 7, "lines": numbered(2), "total": 250, "next": "/orders/8"},
        {"items": [{"quantity": 1}], "total": 250},
        {"count": 40, "tags": ["a"]},
    ],
)
def test_an_order_with_a_total_is_no_page(serve, order):
    tools = live(serve(default=order), describe()).tools
    assert list(tools["act"].pages()) == [order] == [json.loads(tools.dispatch("act"))]


def test_items_that_an_insertion_pushes_onto_the_next_page_come_once(serve):
    table = Table(numbered(9), 4)
    handler = STYLES["offset"][1](table)

    def inserting(seen):
        reply = handler(seen)
        table.rows[:0] = [{"id": -len(table.rows)}, {"id": -len(table.rows) - 1}]
        return reply

    server = serve(default=inserting)
    assert list(live(server, STYLES["offset"][0]).tools["act"].items()) == numbered(9)
    table.rows = numbered(9)
    assert ids(follow(lambda: live(server, STYLES["offset"][0]).tools, {})) == ids([numbered(9)])


def test_equal_values_and_empty_pages_are_not_taken_for_the_end(serve):
    pages = {None: ([0, 0], "a"), "a": ([0, 0], "b"), "b": ([], "c"), "c": ([1], None)}

    def answer(seen):
        values, following = pages[dict(seen.query).get("cursor")]
        return {"values": values, "next_cursor": following}

    assert list(live(serve(default=answer), describe(parameter("cursor"))).tools["act"].items()) == [0, 0, 0, 0, 1]


def odd_server(seen):
    start = int(dict(seen.query).get("wo", 0))
    more = {"weiter": str(start + 2)} if start < 4 else {}
    return {"a": {"zeilen": numbered(5)[start : start + 2]}, "b": ["x"] * 9, **more}


ODD = {"style": "token", "parameter": "wo", "next": "weiter", "items": "a.zeilen"}


@pytest.mark.parametrize("declared", [[parameter("wo")], []])
def test_the_user_can_state_how_it_pages(serve, declared):
    server = serve(default=odd_server)
    tool = live(server, describe(*declared)).tools["act"].with_options(paging=Paging(**ODD))
    assert list(tool.items()) == numbered(5)
    assert ids(follow(lambda: adapter.Toolset(tool), {})) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "extension",
    [
        {"x-adapter-paging": ODD},
        {
            "x-fern-pagination": {
                "cursor": "$request.wo",
                "next_cursor": "$response.weiter",
                "results": "$response.a.zeilen",
            }
        },
        {
            "x-speakeasy-pagination": {
                "inputs": [{"name": "wo", "type": "offset"}],
                "outputs": {"results": "$.a.zeilen"},
            }
        },
        {
            "x-speakeasy-pagination": {
                "inputs": [{"name": "wo", "type": "cursor"}],
                "outputs": {"nextCursor": "$.a.zeilen[-1].id"},
            }
        },
    ],
)
def test_a_description_can_state_how_it_pages(serve, extension):
    assert list(
        live(serve(default=odd_server), describe(parameter("wo"), **extension)).tools["act"].items()
    ) == numbered(5)


@pytest.mark.parametrize(
    ("paging", "said"),
    [({"style": "token"}, "needs parameter"), ({"styl": "page"}, "did you mean 'style'"), ("page", "give a Paging")],
)
def test_a_wrong_statement_is_refused(serve, paging, said):
    with pytest.raises(ArgumentError, match=said):
        live(serve(), describe()).tools["act"].with_options(paging=paging)


def test_credentials_stay_on_their_origin(serve):
    other = serve(default={"results": [{"id": 2}], "next": None})
    server = serve(default={"results": [{"id": 1}], "next": f"{other.url}/items?key=s3cret-key&at=1"})
    schemes = {
        "a": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "b": {"type": "apiKey", "in": "query", "name": "key"},
    }
    document = secured(schemes, [{"a": [], "b": []}])
    tools = live(server, document, credentials={"a": "s3cret-key", "b": "s3cret-key"}).tools
    assert ids(tools["act"].items()) == ids(follow(lambda: tools, {})) == [1, 2]
    assert [(seen.target, seen.headers["X-Key"]) for seen in other.seen] == [("/items?at=1", None)] * 2
    assert "s3cret" not in tools.dispatch("act")


@pytest.mark.parametrize("summary", ["Add a note to a page", ""])
def test_a_write_that_has_a_page_is_sent_once(serve, summary):
    server = serve(default=numbered(3))
    tools = live(server, describe(requestBody=body(shape(page=INTEGER, text=STRING)), summary=summary)).tools
    assert list(tools["act"].items(page=1)) == numbered(3) and len(server.seen) == 1
    assert json.loads(tools.dispatch("act", {"page": 1}, approve=lambda call: True)) == numbered(3)


def test_a_link_to_a_write_is_not_followed(serve):
    server = serve(default={"items": numbered(1), "next": "/items/1/delete"})
    with pytest.raises(PagingError, match="may change data"):
        list(live(server, describe()).tools["act"].items())
    assert len(server.seen) == 1


def test_each_page_of_a_post_needs_consent(serve):
    _, tools = paged(serve, "token_in_body", numbered(4), 2)
    following = json.loads(tools.dispatch("act", {}, approve=lambda call: True))["next"]
    with pytest.raises(adapter.ConsentRequired):
        tools.dispatch(following["tool"], following["arguments"])


def test_a_short_page_is_shown_bare(serve):
    document = describe(number("limit", default=20), number("page"))
    assert json.loads(live(serve(default=numbered(3)), document).tools.dispatch("act")) == numbered(3)


def test_max_pages_counts_only_pages_that_exist(serve):
    assert len(list(paged(serve, "offset", numbered(4), 2, limits=Limits(max_pages=2))[1]["act"].items())) == 4
    with pytest.raises(LimitExceeded):
        list(paged(serve, "offset", numbered(5), 2, limits=Limits(max_pages=2))[1]["act"].items())


def test_xml_pages_by_its_token(serve):
    def answer(seen):
        more = "" if seen.query else "<NextToken>a&amp;b</NextToken>"
        return Reply(f"<R>{more}</R>", headers={"Content-Type": "text/xml"})

    server = serve(default=answer)
    tool = live(server, describe(LIMIT, parameter("NextToken"))).tools["act"]
    assert len(list(tool.pages())) == 2 and server.seen[1].query == [("NextToken", "a&b")]
    with pytest.raises(PagingError, match="no list"):
        list(tool.items())


def test_a_token_of_several_parts_is_sent_whole(serve):
    pages = iter([{"NextKeyMarker": "a", "NextVersionIdMarker": "v1"}, {"NextKeyMarker": "b"}, {}])
    server = serve(default=lambda seen: {"Versions": [{"id": len(server.seen)}], **next(pages)})
    tool = live(server, describe(parameter("key-marker"), parameter("version-id-marker"))).tools["act"]
    assert ids(tool.items()) == [1, 2, 3]
    assert [seen.query for seen in server.seen[1:]] == [
        [("key-marker", "a"), ("version-id-marker", "v1")],
        [("key-marker", "b")],
    ]


def test_pages_that_share_their_ids_are_not_taken_for_one(serve):
    rows = [{"id": number % 5, "date": f"day {number // 5}"} for number in range(17)]
    assert list(paged(serve, "page_from_one", rows, 5)[1]["act"].items()) == rows


def test_a_repeat_is_noticed_in_items_without_ids_that_hold_a_clock(serve):
    server = serve(default=lambda seen: [{"name": name, "load": len(server.seen)} for name in "abc"])
    assert len(list(live(server, STYLES["page_from_one"][0]).tools["act"].items())) == 3


def test_an_empty_page_before_the_total_is_an_error(serve):
    server = serve(default=lambda seen: {"data": [] if seen.query else numbered(3), "total": 9})
    with pytest.raises(PagingError, match="empty"):
        list(live(server, STYLES["offset"][0]).tools["act"].items())


def test_an_error_with_the_status_200_is_no_empty_page(serve):
    first = {"members": numbered(2), "next_cursor": "a"}
    server = serve(default=lambda seen: {"ok": False, "error": "ratelimited"} if seen.query else first)
    with pytest.raises(PagingError):
        list(live(server, describe(parameter("cursor"))).tools["act"].items())


@pytest.mark.parametrize("topics", [[], None, ["ml"], numbered(2)])
@pytest.mark.parametrize(
    ("path", "thing"),
    [("/repos/{key}", {"id": 7}), ("/repos/{key}", {"name": "ann"}), ("/{key}/me", {"id": 7, "login": "ann"})],
)
def test_a_list_inside_one_thing_is_given_only_when_it_is_asked_for(serve, path, thing, topics):
    server = serve(default=thing | {"topics": topics})
    tool = live(server, describe(parameter("key", "path"), path=path)).tools["act"]
    with pytest.raises(PagingError, match="one thing"):
        list(tool.items(key="a"))
    assert list(tool.pages(key="a")) == [thing | {"topics": topics}]
    if topics is not None:
        assert list(tool.with_options(paging=Paging(items="topics")).items(key="a")) == topics


@pytest.mark.parametrize("rows", [[], numbered(2)])
@pytest.mark.parametrize(
    ("path", "name", "around", "key", "more"),
    [
        ("/in/{key}", "act", {}, "matches", []),
        ("/{key}/lookup", "act", {"id": "request-1"}, "matches", []),
        ("/{key}/tags", "act", {"id": 7, "name": "ann"}, "tags", []),
        ("/in/{key}", "act", {"id": 7, "name": "ann"}, "results", []),
        ("/in/{key}", "searchAll", {"id": "request-1"}, "matches", []),
        ("/in/{key}", "act", {"id": "request-1", "next": None}, "matches", []),
        ("/in/{key}", "act", {"id": 7, "name": "ann"}, "tracks", [number("offset"), LIMIT]),
    ],
)
def test_a_real_list_may_be_empty_and_have_an_id_beside_it(serve, rows, path, name, around, key, more):
    document = describe(parameter("key", "path"), *more, path=path, operationId=name)
    assert list(live(serve(default=around | {key: rows}), document).tools[name].items(key="a")) == rows

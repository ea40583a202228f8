"""Patches, files and the media type that a body is sent in."""

import json

import pytest

from adapter import ArgumentError, Upload
from tests.core.descriptions import FILE, INTEGER, STRING, body, describe, offline, parameter, ref, shape, tool

PNG, GIF, PDF = b"\x89PNG\r\n\x1a\n" + bytes(30), b"GIF89a" + bytes(30), b"%PDF-1.7\n"
MERGE, STEPS = "application/merge-patch+json", "application/json-patch+json"
DOOR = shape(["locked"], label=STRING, locked={"type": "boolean", "default": False})


def offering(schema, *media_types):
    return {"required": True, "content": {name: {"schema": schema} for name in media_types}}


def sent(act, **arguments):
    request = act.request(**arguments)
    return request.headers["Content-Type"].partition(";")[0], request.read()


@pytest.mark.parametrize(
    ("method", "name", "media_type", "sends_default"),
    [
        ("patch", "act", "application/json", False),
        ("patch", "act", "application/x-www-form-urlencoded", False),
        ("put", "act", MERGE, False),
        ("put", "doors_partial_update", "application/json", False),
        ("post", "updateDoor", "application/json", False),
        ("post", "DoorEdit", "application/json", False),
        ("post", "addCreditDispatch", "application/json", True),
        ("put", "replaceDoor", "application/json", True),
    ],
)
def test_a_partial_update_sends_no_default(method, name, media_type, sends_default):
    (act,) = offline(describe(method=method, operationId=name, requestBody=body(DOOR, media_type))).tools
    assert (b"locked" in sent(act, label="porch")[1]) is sends_default
    assert ("default" in act.input_schema["properties"]["locked"]) is sends_default


def test_a_patch_in_the_query_sends_only_the_default_of_its_version():
    declared = [parameter(name, schema=STRING | {"default": "1"}, required=True) for name in ("api-version", "level")]
    act = tool(*declared, method="patch")
    assert act.request(level="2").url.query == b"level=2&api-version=1"
    with pytest.raises(ArgumentError, match="level: is required"):
        act.request()


def test_null_removes_a_member_in_a_merge_patch():
    schemas = {"Shed": shape(["name"], name=STRING, size=INTEGER, annex=ref("Shed"), tags=ref("Tags"))}
    schemas["Tags"] = {"type": "object", "additionalProperties": STRING}
    act = tool(method="patch", requestBody=body(ref("Shed"), MERGE), schemas=schemas)
    patch = {"size": None, "annex": {"annex": None}, "tags": {"old": None}}
    assert json.loads(sent(act, **patch)[1]) == patch
    for wrong in ({"name": None}, {"annex": {"size": "big"}}):
        with pytest.raises(ArgumentError):
            act.request(**wrong)


@pytest.mark.parametrize("steps", [{"type": "object"}, {"type": "array", "items": shape(op=STRING)}])
def test_an_object_goes_as_a_merge_patch_and_a_list_as_json_patch(steps):
    content = {STEPS: {"schema": steps}, MERGE: {"schema": {"type": "object"}}}
    act = tool(method="patch", requestBody={"content": content})
    assert sent(act, body={"a": None}) == (MERGE, b'{"a":null}')
    assert sent(act, body=[{"op": "remove"}]) == (STEPS, b'[{"op":"remove"}]')


@pytest.mark.parametrize(
    ("listed", "file", "media_type"),
    [
        (["image/png", "image/gif"], GIF, "image/gif"),
        (["image/*", "application/pdf"], PDF, "application/pdf"),
        (["application/octet-stream", "image/*"], PNG, "image/png"),
        (["image/png", "application/octet-stream"], PDF, "application/octet-stream"),
        (["application/octet-stream"], PNG, "application/octet-stream"),
        (["application/pdf", "text/csv"], Upload(b"a,b", "rows.csv"), "text/csv"),
        (["image/png", "image/gif"], Upload(GIF, media_type="image/x-own"), "image/x-own"),
    ],
)
def test_a_file_goes_as_the_listed_type_that_it_is(listed, file, media_type):
    assert sent(tool(requestBody=offering(FILE, *listed)), body=file)[0] == media_type


@pytest.mark.parametrize(
    ("listed", "file", "filename", "media_type"),
    [
        ("image/png, image/gif", GIF, "scan.gif", "image/gif"),
        ("", PNG, "scan.png", "application/octet-stream"),
        ("", b"plain", "scan", "application/octet-stream"),
        ("", Upload(b"a,b", media_type="text/csv"), "scan.csv", "text/csv"),
        ("image/*", Upload(PNG, "mine"), "mine", "image/png"),
    ],
)
def test_a_part_has_a_name_and_a_type_that_fit(listed, file, filename, media_type):
    act = tool(requestBody=body(shape(scan=FILE), "multipart/form-data", encoding={"scan": {"contentType": listed}}))
    assert f'filename="{filename}"\r\nContent-Type: {media_type}\r\n'.encode() in sent(act, scan=file)[1]


def test_a_file_turns_djangos_json_into_multipart():
    schema = shape(title=STRING, sheet={"type": "string", "format": "uri"})
    plugin = offline(describe(requestBody=offering(schema, "application/json", "multipart/form-data")))
    assert sent(plugin.tools["act"], sheet="https://example.test/a")[0] == "application/json"
    assert sent(plugin.tools["act"], title="a", sheet=PDF)[0] == "multipart/form-data"
    plugin.tools.dispatch("act", {"sheet": "data:application/pdf;base64,JVBERi0x"}, approve=lambda call: True)
    assert b'filename="sheet.pdf"\r\nContent-Type: application/pdf\r\n\r\n%PDF-1\r\n' in plugin.sent[0].read()


@pytest.mark.parametrize("media_type", ["application/json", "application/x-www-form-urlencoded"])
def test_an_open_body_takes_further_fields(media_type):
    act = tool(requestBody=body(shape(name=STRING) | {"additionalProperties": INTEGER}, media_type))
    assert sent(act, **{"name": "a", "x-y": 1})[1] in (b'{"name":"a","x-y":1}', b"name=a&x-y=1")
    with pytest.raises(ArgumentError, match="size"):
        act.request(size="big")


def test_an_item_schema_describes_each_line():
    act = tool(requestBody={"content": {"application/jsonl": {"itemSchema": shape(["n"], n=INTEGER)}}})
    assert sent(act, body=[{"n": 1}, {"n": 2}]) == ("application/jsonl", b'{"n":1}\n{"n":2}\n')
    with pytest.raises(ArgumentError):
        act.request(body=[{}])


def test_parts_may_be_known_by_their_position():
    schema = {"type": "array", "prefixItems": [shape(title=STRING)], "items": FILE}
    how = {"prefixEncoding": [{"contentType": "application/ld+json"}], "itemEncoding": {"contentType": "image/*"}}
    request = tool(requestBody=body(schema, "multipart/mixed", **how)).request(body=[{"title": "a"}, PNG, GIF])
    media_type, _, boundary = request.headers["Content-Type"].partition("; boundary=")
    assert media_type == "multipart/mixed"
    assert request.read().split(f"--{boundary}".encode())[1:-1] == [
        b'\r\nContent-Type: application/ld+json\r\n\r\n{"title":"a"}\r\n',
        b"\r\nContent-Type: image/png\r\n\r\n" + PNG + b"\r\n",
        b"\r\nContent-Type: image/gif\r\n\r\n" + GIF + b"\r\n",
    ]


def test_an_empty_consumes_clears_the_descriptions():
    top = {"swagger": "2.0", "consumes": ["application/xml"]}
    act = tool(parameter("b", "body", shape(a=STRING)), method="post", consumes=[], top=top)
    assert sent(act, a="x") == ("application/json", b'{"a":"x"}')

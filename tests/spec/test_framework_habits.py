"""Small habits of particular frameworks and servers."""

import httpx
import pytest

from tests.core.descriptions import STRING, body, describe, offline, parameter, ref, shape, tool


def test_azure_s_escaped_query_value_is_not_escaped_again_and_adds_no_parameter():
    act = tool(parameter("token", **{"x-ms-skip-url-encoding": True}))
    assert act.request(token="a%2Bb%3D&admin#x").url.query == b"token=a%2Bb%3D%26admin%23x"


@pytest.mark.parametrize(
    ("item", "sent_as"),
    [(shape(op=STRING, path=STRING), "application/json-patch+json"), (shape(path=STRING), "application/json")],
)
def test_swashbuckle_s_json_patch_is_used_only_for_the_steps_of_one(item, sent_as):
    media = {"schema": {"type": "array", "items": item}}
    act = tool(
        method="patch", requestBody={"content": {"application/json": media, "application/json-patch+json": media}}
    )
    assert act.request(body=[{"path": "/name"}]).headers["Content-Type"] == sent_as


@pytest.mark.parametrize(("given", "sent"), [("8080", b'{"port":8080}'), ('"http"', b'{"port":"http"}')])
def test_kubernetes_s_port_stays_a_number_or_a_name(given, sent):
    plugin = offline(describe(requestBody=body(shape(port=STRING | {"format": "int-or-string"}))), consequential=False)
    plugin.tools.dispatch("act", f'{{"port": {given}}}')
    assert plugin.sent[0].content == sent


@pytest.mark.parametrize(
    ("media_type", "text", "charset"),
    [
        ("application/xml", '<?xml version="1.0" encoding="GBK"?><a>你好</a>', "gbk"),
        ("text/html", "<!doctype html><meta charset=shift_jis><p>こんにちは", "cp932"),
        ("application/xml", '<?xml version="1.0" encoding="utf-16"?><a>Café</a>', "utf-8"),
        ("application/xml; charset=utf-8", '<?xml version="1.0" encoding="GBK"?><a>你好</a>', "utf-8"),
    ],
)
def test_a_document_may_name_its_own_charset(media_type, text, charset):
    reply = httpx.Response(200, content=text.encode(charset), headers={"Content-Type": media_type})
    assert offline(describe(), lambda request: reply).functions.act() == text


def test_a_model_reads_text_of_an_unknown_type_despite_one_bad_byte():
    reply = httpx.Response(200, content=b"The caf\xe9 is open until ten tonight", headers={"Content-Type": "a/x-note"})
    assert "is open until ten" in offline(describe(), lambda request: reply).tools.dispatch("act")


def test_an_xml_element_that_holds_its_own_kind_is_outlined_once():
    act = tool(
        requestBody=body(ref("Order"), "application/xml"), schemas={"Order": shape(id=STRING, parent=ref("Order"))}
    )
    assert "<Order><id>string</id><parent>…</parent></Order>" in act.parameters[0].description

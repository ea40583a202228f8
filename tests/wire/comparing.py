"""How a recorded request, and a call's result, differ from what a case expects."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from email.parser import HeaderParser
from typing import Any
from urllib.parse import parse_qsl

from tests.wire.recording import Json, Request

REQUEST_KEYS = {"method", "path", "query", "raw_query", "headers", "absent_headers", "cookies"}
REQUEST_KEYS |= {"content_type", "json", "form", "text", "base64", "parts"}
EXPECT_KEYS = REQUEST_KEYS | {"refused", "result", "result_contains"}


def with_bytes(value: Any) -> Any:
    if isinstance(value, list):
        return [with_bytes(item) for item in value]
    if isinstance(value, dict):
        if value.keys() == {"$bytes"}:
            return base64.b64decode(value["$bytes"])
        return {key: with_bytes(item) for key, item in value.items()}
    return value


def same(got: Any, want: Any) -> bool:
    """Equality in which true is not 1."""
    if isinstance(got, dict) and isinstance(want, dict):
        return got.keys() == want.keys() and all(same(got[key], want[key]) for key in want)
    if isinstance(got, list) and isinstance(want, list):
        return len(got) == len(want) and all(map(same, got, want))
    return isinstance(got, bool) == isinstance(want, bool) and bool(got == want)


def upper_escapes(text: str) -> str:
    return re.sub("%[0-9a-fA-F]{2}", lambda match: match[0].upper(), text)


def by_name(pairs: Iterable[Any]) -> list[list[Any]]:
    return sorted(map(list, pairs), key=lambda pair: str(pair[0]))


def multipart(request: Request) -> Iterator[tuple[Any, Request]]:
    if boundary := request.headers.get_boundary():
        for chunk in (b"\r\n" + request.body).split(b"\r\n--" + boundary.encode())[1:-1]:
            head, _, body = chunk.partition(b"\r\n\r\n")
            headers = HeaderParser().parsestr(head.decode(errors="replace").lstrip())
            name = headers.get_param("name", header="content-disposition")
            yield name, Request("", "", headers, body)


def observe(request: Request, key: str) -> Any:
    """What a request, or one part of it, has for a key of `expect`."""
    path, _, query = request.target.partition("?")
    text = request.body.decode(errors="replace")
    match key:
        case "method":
            return request.method
        case "path" | "raw_query":
            return upper_escapes(path if key == "path" else query)
        case "query" | "form":
            return by_name(parse_qsl(query if key == "query" else text, keep_blank_values=True))
        case "cookies":
            cookies = ";".join(request.headers.get_all("Cookie", [])).split(";")
            return dict(cookie.strip().partition("=")[::2] for cookie in cookies if cookie.strip())
        case "content_type":
            return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        case "has_filename":
            return request.headers.get_filename() is not None
        case "base64":
            return base64.b64encode(request.body).decode()
        case "text":
            return text
        case "json":
            try:
                return json.loads(text)
            except ValueError:
                return request.body
    raise KeyError(key)


def differences(request: Request, expect: Json) -> Iterator[str]:
    for key, want in expect.items():
        if key in ("headers", "absent_headers"):
            for name, value in (want if key == "headers" else dict.fromkeys(want)).items():
                values = request.headers.get_all(name)
                if (sent := values and ", ".join(values)) != value:
                    yield f"header {name} is {sent!r}, not {value!r}"
        elif key == "parts":
            parts, wanted = by_name(multipart(request)), by_name((p["name"], p) for p in want)
            names, wanted_names = [p[0] for p in parts], [p[0] for p in wanted]
            if names != wanted_names:
                yield f"parts are {names}, not {wanted_names}"
                continue
            for (name, part), (_, checks) in zip(parts, wanted, strict=True):
                rest = {k: v for k, v in checks.items() if k != "name"}
                yield from (f"part {name}: {why}" for why in differences(part, rest))
        else:
            got = observe(request, key)
            if key in ("path", "raw_query"):
                holds = got in map(upper_escapes, [want] if isinstance(want, str) else want)
            else:
                holds = same(got, by_name(want) if key in ("query", "form") else want)
            if not holds:
                yield f"{key} is {got!r}, not {want!r}"


def faults(case: Json, requests: list[Request], result: Any) -> Iterator[str]:
    expect = case["expect"]
    succeeded = case.get("reply", {}).get("status", 200) < 300
    if not requests or (len(requests) > 1 and succeeded):
        yield f"{len(requests)} requests went out"
    if requests:
        yield from differences(requests[0], {k: v for k, v in expect.items() if k in REQUEST_KEYS})
    if "result" in expect and not same(result, with_bytes(expect["result"])):
        yield f"result is {result!r}, not {expect['result']!r}"
    if "result_contains" in expect:
        text = result
        if not isinstance(result, str):
            text = json.dumps(result, ensure_ascii=False, default=str)
        if expect["result_contains"] not in text:
            yield f"result {result!r} lacks {expect['result_contains']!r}"

"""Every wire case, through the public API and a real socket. README.md describes their format."""

import json
from pathlib import Path

import pytest

import adapter
from tests.wire.comparing import EXPECT_KEYS, faults, with_bytes
from tests.wire.recording import Server

CASES = [case for path in sorted(Path(__file__).parent.glob("*_cases.json")) for case in json.loads(path.read_bytes())]


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        yield running
        running.shutdown()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_case_holds(server, case):
    assert case["expect"].keys() <= EXPECT_KEYS
    server.start_case(case)
    case = server.case
    credentials = {
        name: tuple(secret) if isinstance(secret, list) else secret
        for name, secret in case.get("credentials", {}).items()
    }
    with adapter.import_plugin_from_url(server.url, credentials=credentials) as plugin:
        tool = next(t for t in plugin.tools if case["operation"] in (t.operation_id, f"{t.method} {t.path}"))
        arguments = arguments_for(tool, with_bytes(case.get("inputs", {})))
        if case["expect"].get("refused"):
            with pytest.raises(adapter.AdapterError):
                tool(**arguments)
            assert server.requests == []
            return
        try:
            result = tool(**arguments)
        except adapter.APIError as error:
            result = error.body
    assert list(faults(case, server.requests, result)) == []


def arguments_for(tool, inputs):
    """Values that are named as on the wire, as the tool's flat arguments."""
    names = {(parameter.location, parameter.wire_name): parameter.name for parameter in tool.parameters}
    arguments = {}
    for location, values in inputs.items():
        if location != "body":
            arguments |= {names[location, name]: value for name, value in values.items()}
        elif ("body", "body") in names:
            arguments[names["body", "body"]] = values
        else:  # An open body takes fields that it does not list.
            arguments |= {names.get(("field", name), name): value for name, value in values.items()}
    return arguments

"""The formats that values are held to. openapi-core knows few of them, and which ones depends on what is installed."""

import base64
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import jsonschema_rs

from adapter._spec.document import Json
from adapter._spec.schemas import Schemas
from adapter._tools.validation import validator_for

INTEGER_RANGES = {"int32": (-(2**31), 2**31 - 1), "int64": (-(2**63), 2**63 - 1)}
NO_HOST = "example.invalid"
"""RFC 6761 keeps `.invalid` from ever being found, so a server that is given this name can call nobody."""
MAIL_DOMAIN = "example.com"
"""It takes no mail (RFC 7505). Validators of e-mail addresses refuse `.invalid`."""
TEXT_SAMPLES = {
    "date": "2024-01-15",
    "date-time": "2024-01-15T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1D",
    "email": f"user@{MAIL_DOMAIN}",
    "idn-email": f"user@{MAIL_DOMAIN}",
    "hostname": NO_HOST,
    "idn-hostname": NO_HOST,
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": f"https://{NO_HOST}/",
    "iri": f"https://{NO_HOST}/",
    "uri-reference": "/example",
    "iri-reference": "/example",
    "uri-template": f"https://{NO_HOST}/{{id}}",
    "json-pointer": "/example",
    "relative-json-pointer": "0/example",
    "regex": "example",
    "uuid": "3fa85f64-5717-4562-b3fc-2c963f66afa6",
    "byte": "ZXhhbXBsZQ==",
}


@cache
def _standard(name: str) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid


@lru_cache(maxsize=4096)
def matcher(pattern: str) -> Callable[[Any], bool]:
    """Python's own engine can take hours over a stranger's pattern. One that this cannot read accepts anything."""
    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}).is_valid
    except ValueError:
        return lambda value: True


def _has_format(name: str, value: Any) -> bool:
    if name in INTEGER_RANGES:
        lowest, highest = INTEGER_RANGES[name]
        return type(value) is not int or lowest <= value <= highest
    if not isinstance(value, str):
        return True
    try:
        return base64.b64decode(value, validate=True) is not None if name == "byte" else _standard(name)(value)
    except ValueError:
        return False


FORMATS: dict[str, Callable[[Any], bool]] = {
    name: partial(_has_format, name) for name in (*INTEGER_RANGES, *TEXT_SAMPLES)
}


class _FormatKeyword:
    def __init__(self, parent: Json, name: str, path: Any) -> None:
        self._name = name

    def validate(self, value: Any) -> None:
        if self._name in FORMATS and not FORMATS[self._name](value):
            raise ValueError(f"{value!r:.60} is not a valid {self._name}")


def strict_validator(schema: Json, schemas: Schemas) -> Any:
    """A fast validator that checks formats too."""
    return validator_for(schemas.definition(schema["$ref"]) if "$ref" in schema else schema, schemas, _FormatKeyword)


def is_valid(value: Any, schema: Json, schemas: Schemas) -> bool:
    try:
        return bool(strict_validator(schema, schemas).is_valid(value))
    except ValueError:  # Text that is not Unicode, or nesting past what the validator takes.
        return False

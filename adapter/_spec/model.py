"""The parts of an operation, the same for every version of OpenAPI."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

from adapter._spec.document import Json

Location: TypeAlias = Literal["path", "query", "querystring", "header", "cookie", "field", "body"]
Encoding: TypeAlias = Literal["json", "form", "multipart", "text", "bytes"]
Requirement: TypeAlias = Mapping[str, tuple[str, ...]]
"""Security schemes that are needed together, each with its scopes."""
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
OCTET_STREAM = "application/octet-stream"
_TEXT_ENDINGS = ("xml", "yaml", "yml", "javascript", "urlencoded", "graphql", "sql", "jwt", "/text", "pem-file")


class Parameter(NamedTuple):
    """One argument of a tool."""

    name: str
    """The argument: a Python identifier that every provider accepts."""
    wire_name: str
    """The API's own spelling of the name, which is what is sent."""
    location: Location
    """Where it is sent. `field` is one property of the body, and `body` is all of it."""
    required: bool
    """Whether a caller must give it."""
    schema: Json
    """JSON Schema 2020-12. It is shared, so do not change it; `tool.schemas.resolve` follows a `$ref` in it."""
    description: str = ""
    """What the description says about it."""
    default: Any = None
    """What is sent when the caller gives nothing. Only a parameter that the API requires has one."""
    style: str | None = None
    """OpenAPI's `style`: how an array or an object is written."""
    explode: bool = False
    """Whether each item or member is written as a value of its own."""
    allow_reserved: bool = False
    """Whether the characters that URLs reserve, and escapes such as `%20`, are sent as they are."""
    media_type: str | None = None
    """The media type in which the value is written, where no style applies."""
    binary: bool = False
    """The value, or each of its items, is raw bytes."""
    inner_delimiter: str | None = None
    """What Swagger 2 puts between the items of an array within an array."""
    multi_segment: bool = False
    """The value may span several segments of the path, so its slashes are not escaped."""
    accepts_file: bool = False
    """The value is text, but a file may be sent in its place, as Django's file fields have it."""

    def __repr__(self) -> str:
        required = ", required" if self.required else ""
        return f"Parameter({self.name!r}, in {self.location} as {self.wire_name!r}{required})"


class Body(NamedTuple):
    """How the arguments in `field` or `body` are sent."""

    media_type: str
    encoding: Encoding
    required: bool
    """False where a call with none of the body's arguments may go without a body."""
    fields: Mapping[str, Parameter] = MappingProxyType({})
    """How each property of a form is written, by its name on the wire."""
    rules: Json | None = None
    """What the fields must meet together, such as "one of these two"."""
    extra: Json | None = None
    """The schema of further fields, which are further arguments. None where the body declares none."""
    with_files: Callable[[], Any] | None = None  # mypy 1.18 crashes on a NamedTuple that names itself here.
    """Gives the multipart `Body` that is sent instead when a field's value is a file."""
    listed_types: tuple[str, ...] = ()
    """Every media type that the description lists, among which a raw file finds its own."""
    list_type: str | None = None
    """The media type for a list, where it is not that for an object: JSON Patch beside a merge patch."""
    positions: tuple[Parameter, ...] = ()
    """How each item of an array is written as a part. The last stands for all further items."""

    def extra_field(self, name: str) -> Parameter | None:
        """The further field of this name, or None where the body takes none."""
        if self.extra is None:
            return None
        if name == "body" and self.extra and self.extra.get("type", "object") == "object":
            return None  # The caller took the body for a map, and it would be sent nested in itself.
        return Parameter(name, name, "field", False, self.extra)

    def part_at(self, index: int) -> Parameter:
        """How the item at this index is written, in a multipart body that is an array."""
        return self.positions[min(index, len(self.positions) - 1)]


class Inputs(NamedTuple):
    """All that a request is built from."""

    template: str
    """The path, with a `{name}` for each path parameter, and any fixed query."""
    parameters: tuple[Parameter, ...]
    body: Body | None


class Scheme(NamedTuple):
    """A security scheme: where its secret goes, and where OAuth gets one."""

    name: str
    location: Literal["header", "query", "cookie", "tls"]
    key: str
    """The name of the header, query parameter or cookie."""
    prefix: str = ""
    """`Bearer`, `Basic` and the like; empty for a secret that is sent as it is."""
    authorization_url: str = ""
    token_url: str = ""
    refresh_url: str = ""
    discovery_url: str = ""
    scopes: tuple[str, ...] = ()
    token_encoding: Literal["form", "json"] = "form"
    client_token_url: str = ""
    """The token URL of the client credentials flow, which may have its own."""
    description: str = ""

    @property
    def placement(self) -> tuple[str, str, str]:
        return self.location, self.key.lower() if self.location == "header" else self.key, self.prefix


def essence(media_type: str) -> str:
    """A media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    name = essence(media_type)
    return name.endswith(("/json", "+json", "-json")) or "-json-1." in name  # Such as AWS's x-amz-json-1.1.


def is_json_lines(media_type: str) -> bool:
    return essence(media_type).endswith(("ndjson", "jsonl", "jsonlines", "json-lines", "json-seq", "stream+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    return name.startswith("text/") or name.endswith(_TEXT_ENDINGS) or is_json_lines(name)

"""A description as a list of operations. Each reads its inputs only when they are asked for."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

from adapter._collector import MANY_TOOLS, paused_collector
from adapter._spec.content.bodies import read_body
from adapter._spec.content.media_types import schema_node
from adapter._spec.content.swagger import body_from_parameters
from adapter._spec.document import Document, Json, NodeKey, content_of, is_true, list_of, object_of, text_of
from adapter._spec.methods import PATH_SECTIONS, TOKEN, operations_in
from adapter._spec.model import Body, Inputs, Parameter, Requirement, Scheme, is_json
from adapter._spec.parameters import name_of, named_apart, parameter_list, read_parameter
from adapter._spec.paths import match_path
from adapter._spec.pointers import to_pointer
from adapter._spec.problems import Problem
from adapter._spec.schemas import Schemas
from adapter._spec.security import AS_PARAMETER, AUTHORIZATION, read_requirements, read_schemes
from adapter._spec.servers import choose_server

_UPDATES = ("patch", "partial", "update", "edit", "modify", "rename", "change")
_UPDATES_IN_PART = ("patch", "partial")
_CREATES = ("create", "add", "new", "register")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"})
# The standard has us ignore the first two. With the others a model could reframe or reroute a request.
_MANAGED_HEADERS = frozenset(
    {
        "accept",
        "content-type",
        "accept-encoding",
        "content-length",
        "transfer-encoding",
        "host",
        "connection",
        "upgrade",
    }
)


class Api:
    """One description, with every document that it refers to already bundled into it.

    Large descriptions are generated and repeat themselves, so equal parameters, bodies and schemas are read once.
    """

    def __init__(self, document: Document, address: str | None = None, key: NodeKey = content_of) -> None:
        self.document, self._key = document, key
        self.address = address
        """The URL that the description came from; None for a file."""
        self.requests = Schemas(document, "request", key)
        self.replies = Schemas(document, "reply")
        self.schemes = read_schemes(document)
        self.security = read_requirements(document.root, self.schemes, document)
        self._keys = {scheme.placement[:2]: scheme for scheme in reversed(self.schemes.values())}
        self._declarations: dict[Hashable, tuple[Any, Declaration | None]] = {}
        self._bodies: dict[Hashable, tuple[Json, tuple[Body, list[Parameter]] | None]] = {}
        with paused_collector(is_large=len(object_of(document.root, "paths")) > MANY_TOOLS):
            self.operations = list(self._read_operations())

    @cached_property
    def server(self) -> str:
        return choose_server((self.document.root,), self.address, self.document)

    def problems(self) -> list[Problem]:
        """Every repair and skip. This reads all that is otherwise read on demand."""
        api = Api(self.document, self.address, key=id)  # A repeated fault is reported at each of its places.
        requests, replies = [], []
        for operation in api.operations:
            operation.read_all()
            requests += [parameter.schema for parameter in operation.inputs.parameters]
            replies.append(operation.result_schema)
        api.requests.reachable(*requests)
        api.replies.reachable(*replies)
        return self.document.problems()

    def declaration(self, entry: Any) -> "Declaration | None":
        """What an entry in a list of parameters is or refers to."""
        is_bare_reference = type(entry) is dict and len(entry) == 1 and type(entry.get("$ref")) is str
        key = entry["$ref"] if is_bare_reference and self._key is not id else self._key(entry)
        known = self._declarations.get(key)
        if known is None:
            known = self._declarations[key] = entry, self._declare(entry)
        return known[1]

    def _declare(self, entry: Any) -> "Declaration | None":
        node = self.document.follow(_unwrapped(entry, self.document))
        if not node:
            return None
        return Declaration(self, node) if node is entry else self.declaration(node)

    def body(self, node: Json, *, partial: bool = False) -> tuple[Body, list[Parameter]] | None:
        """How a Request Body Object is sent, and its arguments. A `partial` one changes only what it holds."""
        key = self._key(node), partial
        if key not in self._bodies:
            self._bodies[key] = node, read_body(node, self.requests, partial=partial)
        return self._bodies[key][1]

    def scheme_behind(self, parameter: Parameter) -> Scheme | None:
        """The scheme whose secret a parameter asks for. A secret is never an argument."""
        if parameter.location != "header":
            return self._keys.get((parameter.location, parameter.wire_name))
        key = parameter.wire_name.lower()
        return self._keys.get(("header", key), AS_PARAMETER if key == "authorization" else None)

    def _read_operations(self) -> Iterator["Operation"]:
        for section in PATH_SECTIONS:
            paths = self.document.section(section)
            for path, entry in paths.items():
                if path.startswith("x-"):
                    continue
                item = self.document.follow(entry)
                if item is None:
                    self.document.report(paths, path, "unreadable_path")
                    continue
                for method, keys, node in operations_in(item, self.document):
                    yield Operation(self, method, (section, path, *keys), item, node)


class Declaration:
    """A Parameter Object, for every operation that has it."""

    def __init__(self, api: Api, node: Json) -> None:
        self.api, self.node = api, node
        where, name = text_of(node, "in").lower(), name_of(node)
        self.place = where, name.lower() if where == "header" else name
        self.is_body = where in ("body", "formdata")

    @cached_property
    def parameter(self) -> Parameter | None:
        return read_parameter(self.node, self.api.requests)

    @cached_property
    def is_ordinary(self) -> bool:
        """Whether it is an argument in every operation: neither a secret nor a header that cannot be set."""
        parameter = self.parameter
        return parameter is not None and _can_be_set(parameter) and self.api.scheme_behind(parameter) is None


class Operation:
    """One method on one path."""

    def __init__(self, api: Api, method: str, keys: tuple[str, ...], item: Json, node: Json) -> None:
        self.api, self.method, self.item, self.node = api, method, item, node
        self.path = keys[1]
        self._keys = keys
        given_id = node.get("operationId")
        self.operation_id = str(given_id) if type(given_id) in (str, int) and given_id != "" else None
        self.summary = text_of(node, "summary")
        self.description = text_of(node, "description")
        if not self.summary and not self.description:
            self.summary, self.description = text_of(item, "summary"), text_of(item, "description")

    @property
    def pointer(self) -> str:
        return to_pointer(*self._keys)

    @property
    def deprecated(self) -> bool:
        return is_true(self.node.get("deprecated"))

    @property
    def updates_in_part(self) -> bool:
        """Whether it changes the fields that it is sent, and leaves the others as they are stored."""
        if self.method not in ("POST", "PUT"):
            return self.method == "PATCH"
        verbs = _UPDATES if self.method == "POST" else _UPDATES_IN_PART
        name = self.operation_id or self.path.rpartition("/")[2]
        text = f"{name} {self.summary.partition(' ')[0]}"
        lowered = text.lower()
        if not any(verb in lowered for verb in verbs):  # Most have none, and are spared the split.
            return False
        words = [word.lower().removesuffix("s").removesuffix("ly") for word in _WORDS.findall(text)]
        return words[0] not in _CREATES and any(verb in words for verb in verbs)

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(tag for tag in list_of(self.node, "tags") if isinstance(tag, str))

    @property
    def consequential(self) -> bool:
        return self.method not in SAFE_METHODS or is_true(self.node.get("x-openai-isConsequential"))

    @property
    def server(self) -> str:
        if "servers" in self.node or "servers" in self.item or "schemes" in self.node:
            return choose_server((self.node, self.item, self.api.document.root), self.api.address, self.api.document)
        return self.api.server

    @cached_property
    def security(self) -> tuple[Requirement, ...] | None:
        """Alternatives, of which one must be met. None where the description does not say."""
        own = read_requirements(self.node, self.api.schemes, self.api.document)
        stated = self.api.security if own is None else own
        keys = {
            scheme.name: ()
            for parameter in self._declared
            if (scheme := self._scheme_behind(parameter)) and scheme.key != AUTHORIZATION and parameter.required
        }
        return tuple({**keys, **needed} for needed in stated or [{}]) if keys else stated

    @cached_property
    def has_authorization_parameter(self) -> bool:
        return any(self.api.scheme_behind(parameter) is AS_PARAMETER for parameter in self._declared)

    @cached_property
    def inputs(self) -> Inputs:
        parameters, body_nodes = [], []
        for _, declaration in self._entries:
            if declaration.is_body:
                body_nodes.append(declaration.node)
            elif declaration.parameter and (declaration.is_ordinary or self._is_argument(declaration.parameter)):
                parameters.append(declaration.parameter)
        template, parameters = match_path(self.path, parameters, self.item, self.api.document)
        read = self._read_body(body_nodes)
        if read is not None:
            return Inputs(template, named_apart(parameters + read[1]), read[0])
        if self.method == "PATCH":
            parameters = [_without_default(parameter) for parameter in parameters]
        return Inputs(template, named_apart(parameters), None)

    def read_all(self) -> tuple[Any, ...]:
        """Read the parts that are otherwise read on demand, so that their problems are reported."""
        return self.server, self.security, self.inputs, self.result_schema

    def _read_body(self, swagger_parameters: list[Json]) -> tuple[Body, list[Parameter]] | None:
        if swagger_parameters and "swagger" not in self.api.document.root:
            self.api.document.report(swagger_parameters[0], "in", "swagger_body")
        node = self._body_node(swagger_parameters)
        return self.api.body(node, partial=self.updates_in_part) if node else None

    def _body_node(self, swagger_parameters: list[Json]) -> Json | None:
        entry = self.node.get("requestBody")
        if isinstance(entry, dict):
            node = self.api.document.follow(_unwrapped(entry, self.api.document))
            if node is not None:
                return node
        if swagger_parameters:
            return body_from_parameters(swagger_parameters, self._media_types("consumes"), self.api.document)
        return {"content": {"application/json": {}}} if isinstance(entry, dict) else None

    @cached_property
    def responses(self) -> dict[str, Json]:
        """The Response Objects by status, as OpenAPI 3 spells them. Their schemas are not converted."""
        responses = {}
        for status, entry in object_of(self.node, "responses").items():
            if status.startswith("x-"):
                continue
            response = self.api.document.follow(entry) or {}
            if "schema" in response and "content" not in response:
                media_types = self._media_types("produces") or ["application/json"]
                response = response | {"content": {name: {"schema": response["schema"]} for name in media_types}}
            responses[status] = response
        return responses

    @cached_property
    def result_types(self) -> dict[str, Json]:
        """The Media Type Objects of the replies that mean success, JSON first."""
        successes = [response for status, response in sorted(self.responses.items()) if status.startswith("2")]
        found: dict[str, Json] = {}
        for response in successes or [self.responses.get("default", {})]:
            for name, media in object_of(response, "content").items():
                found.setdefault(name, self.api.document.follow(media) or {})
        return dict(sorted(found.items(), key=lambda entry: not is_json(entry[0])))

    @property
    def result_schema(self) -> Json:
        """The schema of a successful reply, from `api.replies`."""
        media = next(iter(self.result_types.values()), {})
        return self.api.replies.convert(schema_node(media, self.api.document))

    @cached_property
    def parameter_nodes(self) -> list[Json]:
        """The Parameter Objects that apply: the path's, overridden by the operation's own."""
        document = self.api.document
        return [node for entry, _ in self._entries if (node := document.follow(_unwrapped(entry, document)))]

    @property
    def _entries(self) -> Iterable[tuple[Json, Declaration]]:
        api, document = self.api, self.api.document
        entries = {}
        for owner in (self.item, self.node):
            for entry in parameter_list(owner, document):
                if declaration := api.declaration(entry):
                    entries[declaration.place] = entry, declaration
                else:
                    document.report(owner, "parameters", "unreadable_parameter")
        return entries.values()

    @property
    def _declared(self) -> list[Parameter]:
        """Every parameter that is not part of the body, those for secrets included."""
        declarations = [declaration for _, declaration in self._entries if not declaration.is_body]
        return [declaration.parameter for declaration in declarations if declaration.parameter]

    def _is_argument(self, parameter: Parameter) -> bool:
        if not _has_valid_name(parameter):
            self.api.document.report(self.node, "parameters", "forbidden_name", parameter.wire_name, parameter.location)
        return _can_be_set(parameter) and self._scheme_behind(parameter) is None

    def _scheme_behind(self, parameter: Parameter) -> Scheme | None:
        """In an operation that says it needs no secret, `token` is some other token than the scheme's."""
        scheme = self.api.scheme_behind(parameter)
        return None if scheme and scheme.key != AUTHORIZATION and self.node.get("security") == [] else scheme

    def _media_types(self, key: str) -> list[str]:
        # An operation's empty list clears the description's.
        owner = self.node if isinstance(self.node.get(key), list) else self.api.document.root
        return [name for name in list_of(owner, key) if isinstance(name, str)]


def _has_valid_name(parameter: Parameter) -> bool:
    return parameter.location not in ("header", "cookie") or bool(TOKEN.fullmatch(parameter.wire_name))


def _can_be_set(parameter: Parameter) -> bool:
    is_managed = parameter.location == "header" and parameter.wire_name.lower() in _MANAGED_HEADERS
    return not is_managed and _has_valid_name(parameter)


def _unwrapped(reference: Any, document: Document) -> Any:
    """Beside a reference to a parameter or a body, only what describes it or makes it optional counts."""
    if not isinstance(reference, dict) or "$ref" not in reference or len(reference) == 1:
        return reference
    target = document.follow(document.derive({"$ref": reference["$ref"]}, reference)) or {}
    if "name" not in target and "content" not in target:
        return reference
    return document.derive({key: value for key, value in reference.items() if _counts(key, value)}, reference)


def _counts(key: str, value: Any) -> bool:
    return key in ("$ref", "description") or key.startswith("x-") or (key == "required" and value is False)


def _without_default(parameter: Parameter) -> Parameter:
    """In an update with no body, the query holds the new values. A default that only picks a version is harmless."""
    if parameter.location != "query" or parameter.default is None or "version" in parameter.wire_name.lower():
        return parameter
    if len(parameter.schema.get("enum", ())) == 1 or "default" not in parameter.schema:
        return parameter
    return parameter._replace(default=None, required=True)

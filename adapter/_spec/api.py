"""A description as a list of operations. Each reads its inputs only when they are asked for."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

from adapter._spec.bodies import body_from_parameters, read_body
from adapter._spec.document import Document, Json, NodeKey, content_of, is_true, list_of, object_of, text_of
from adapter._spec.model import Body, Inputs, Parameter, Requirement, Scheme, is_json
from adapter._spec.names import unique
from adapter._spec.parameters import match_path, name_of, read_parameter
from adapter._spec.parsing import paused_collector
from adapter._spec.pointers import to_pointer
from adapter._spec.problems import Problem
from adapter._spec.schemas import Schemas
from adapter._spec.security import AS_PARAMETER, AUTHORIZATION, read_requirements, read_schemes
from adapter._spec.servers import choose_server

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
"""What HTTP allows as a method, or as the name of a header or cookie."""
_METHODS = frozenset({"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"})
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
        self.operations = list(self._read_operations())

    @cached_property
    def server(self) -> str:
        return choose_server((self.document.root,), self.address, self.document)

    def problems(self) -> list[Problem]:
        """Every repair and skip. This reads all that is otherwise read on demand."""
        with paused_collector():
            api = Api(self.document, self.address, key=id)  # A repeated fault is reported at each of its places.
            for operation in api.operations:
                _ = operation.server, operation.security
            api.requests.reachable(*(p.schema for op in api.operations for p in op.inputs.parameters))
            api.replies.reachable(*(op.result_schema for op in api.operations))
            return self.document.problems()

    def declaration(self, entry: Any) -> "Declaration | None":
        """What an entry in a list of parameters is or refers to."""
        known = self._declarations.get(key := self._key(entry))
        if known is None:
            node = self.document.follow(entry)
            found = None if not node else Declaration(self, node) if node is entry else self.declaration(node)
            known = self._declarations[key] = entry, found
        return known[1]

    def body(self, node: Json) -> tuple[Body, list[Parameter]] | None:
        if (key := self._key(node)) not in self._bodies:
            self._bodies[key] = node, read_body(node, self.requests)
        return self._bodies[key][1]

    def scheme_behind(self, parameter: Parameter) -> Scheme | None:
        """The scheme whose secret a parameter asks for. A secret is never an argument."""
        if parameter.location != "header":
            return self._keys.get((parameter.location, parameter.wire_name))
        key = parameter.wire_name.lower()
        return self._keys.get(("header", key), AS_PARAMETER if key == "authorization" else None)

    def _read_operations(self) -> Iterator["Operation"]:
        document = self.document
        paths = document.section("paths")
        for path, entry in paths.items():
            if path.startswith("x-"):
                continue
            item = document.follow(entry)
            if item is None:
                document.report(paths, path, "unreadable_path")
                continue
            owners = [(item, key) for key in item if key.lower() in _METHODS]
            if "additionalOperations" in item:
                additional = object_of(item, "additionalOperations")
                owners += [(additional, key) for key in additional]
            for owner, key in owners:
                node = owner[key]
                if type(node) is not dict or "$ref" in node:
                    node = document.follow(node)
                if node is None or not (owner is item or TOKEN.fullmatch(key)):
                    document.report(owner, key, "unreadable_operation")
                else:
                    yield Operation(self, key, path, item, node)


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


class Operation:
    """One method on one path."""

    def __init__(self, api: Api, key: str, path: str, item: Json, node: Json) -> None:
        self.api, self.path, self.item, self.node = api, path, item, node
        self.method = key.upper()
        self._key = key
        given_id = node.get("operationId")
        self.operation_id = str(given_id) if type(given_id) in (str, int) and given_id != "" else None
        self.summary = text_of(node, "summary")
        self.description = text_of(node, "description")
        if not self.summary and not self.description:
            self.summary, self.description = text_of(item, "summary"), text_of(item, "description")

    @property
    def pointer(self) -> str:
        within = "" if self._key in self.item else "/additionalOperations"
        return to_pointer("paths", self.path) + within + to_pointer(self._key)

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
            for parameter in self._declared[0]
            if (scheme := self._scheme_behind(parameter)) and scheme.key != AUTHORIZATION and parameter.required
        }
        return tuple({**keys, **needed} for needed in stated or [{}]) if keys else stated

    @cached_property
    def has_authorization_parameter(self) -> bool:
        return any(self.api.scheme_behind(parameter) is AS_PARAMETER for parameter in self._declared[0])

    @cached_property
    def inputs(self) -> Inputs:
        api = self.api
        declared, body_nodes = self._declared
        parameters = [parameter for parameter in declared if self._is_argument(parameter)]
        template, parameters = match_path(self.path, parameters, self.item, api.document)
        node = api.document.follow(self.node.get("requestBody"))
        if node is None and body_nodes:
            node = body_from_parameters(body_nodes, self._media_types("consumes"), api.requests)
        elif node is None and isinstance(self.node.get("requestBody"), dict):
            node = {"content": {"application/json": {}}}
        body, fields = (api.body(node) if node else None) or (None, [])
        return Inputs(template, _named_apart(parameters + fields), body)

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
        return self.api.replies.convert(next(iter(self.result_types.values()), {}).get("schema"))

    @cached_property
    def parameter_nodes(self) -> list[Json]:
        """The Parameter Objects that apply: the path's, overridden by the operation's own."""
        return [node for entry, _ in self._entries() if (node := self.api.document.follow(entry))]

    def _entries(self) -> Iterable[tuple[Json, Declaration]]:
        api, document = self.api, self.api.document
        entries = {}
        for owner in (self.item, self.node):
            for entry in _parameter_list(owner, document):
                if declaration := api.declaration(entry):
                    entries[declaration.place] = entry, declaration
                else:
                    document.report(owner, "parameters", "unreadable_parameter")
        return entries.values()

    @cached_property
    def _declared(self) -> tuple[list[Parameter], list[Json]]:
        """The parameters, and the nodes that describe a body as Swagger 2 does."""
        parameters, body_nodes = [], []
        for _, declaration in self._entries():
            if declaration.is_body:
                body_nodes.append(declaration.node)
            elif parameter := declaration.parameter:
                parameters.append(parameter)
        if body_nodes and "swagger" not in self.api.document.root:
            self.api.document.report(body_nodes[0], "in", "swagger_body")
        return parameters, body_nodes

    def _is_argument(self, parameter: Parameter) -> bool:
        if parameter.location == "path":
            return True
        if parameter.location in ("header", "cookie") and not TOKEN.fullmatch(parameter.wire_name):
            self.api.document.report(self.node, "parameters", "forbidden_name", parameter.wire_name, parameter.location)
            return False
        managed = parameter.location == "header" and parameter.wire_name.lower() in _MANAGED_HEADERS
        return not managed and self._scheme_behind(parameter) is None

    def _scheme_behind(self, parameter: Parameter) -> Scheme | None:
        """In an operation that says it needs no secret, `token` is some other token than the scheme's."""
        scheme = self.api.scheme_behind(parameter)
        return None if scheme and scheme.key != AUTHORIZATION and self.node.get("security") == [] else scheme

    def _media_types(self, key: str) -> list[str]:
        listed = list_of(self.node, key) or list_of(self.api.document.root, key)
        return [name for name in listed if isinstance(name, str)]


def _parameter_list(owner: Json, document: Document) -> list[Any]:
    listed = owner.get("parameters") or []
    if isinstance(listed, list):
        return listed
    document.report(owner, "parameters", "not_a_list")
    if isinstance(listed, dict) and "$ref" not in listed and not name_of(listed):
        by_name = {name: node for name, node in listed.items() if isinstance(node, dict)}
        return [document.derive({"name": name} | node, node) for name, node in by_name.items()]
    return [listed]


def _named_apart(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    if len({parameter.name for parameter in parameters}) == len(parameters):
        return tuple(parameters)
    # A name that needed no change has the first claim to it.
    by_claim = sorted(range(len(parameters)), key=lambda index: parameters[index].name != parameters[index].wire_name)
    wanted = {parameter.name for parameter in parameters}
    taken: set[str] = set()
    for index in by_claim:
        parameter = parameters[index]
        if parameter.name in taken:
            hint = "body" if parameter.location == "field" else parameter.location
            parameter = parameters[index] = parameter._replace(name=unique(parameter.name, wanted, hint))
            wanted.add(parameter.name)
        taken.add(parameter.name)
    return tuple(parameters)

"""A caller's arguments as the values to send, or an `ArgumentError` that lists every fault."""

from collections.abc import Mapping, Sequence
from typing import Any

from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.validation import faults_in, validator_for
from adapter._tools.values import Unfit, as_json, as_upload, is_base64, is_bytes
from adapter._wire.uploads import Upload
from adapter.errors import ArgumentError, did_you_mean

_NEVER_SENT = ("_fields", "_cursor")


class _Omit:
    def __repr__(self) -> str:
        return "OMIT"

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return "OMIT"


OMIT: Any = _Omit()
"""Passing this is the same as leaving the argument out. `None` is sent as null."""


class Checker:
    """The rules for one tool's arguments. Its views share it."""

    def __init__(self, parameters: Sequence[Parameter], schemas: Schemas, body: Body | None = None) -> None:
        self.by_name = {parameter.name: parameter for parameter in parameters}
        self._schemas, self._body = schemas, body
        self._needed = [parameter for parameter in parameters if parameter.required or parameter.default is not None]
        self._takes_parts = body is not None and (body.encoding == "multipart" or body.with_files is not None)
        self._validators: dict[int, Any] = {}

    def check(
        self,
        tool: str,
        given: Mapping[str, Any],
        bound: Mapping[str, Any],
        *,
        validate: bool = True,
        partial: bool = False,
    ) -> Json:
        """The values to send, bound ones and defaults included. With `partial`, required ones may be missing."""
        values: Json = {}
        faults: list[str] = []
        for name, value in given.items():
            if value is OMIT:
                continue
            parameter = None if name in bound else self.by_name.get(name) or self._extra_field(name, bound)
            if parameter is None:
                faults.append(self._unknown(name, bound))
            else:
                values[name] = self.value(parameter, value, faults, validate)
        for name, value in bound.items():
            if value is not OMIT:
                values[name] = value
        if not partial:
            self._complete(values, faults, validate, quote=not bound)
        if faults:
            raise ArgumentError(tool, faults)
        return values

    def value(self, parameter: Parameter, given: Any, faults: list[str], validate: bool = True) -> Any:
        """One argument as it is sent. What is wrong with it is added to `faults`."""
        try:
            value, checked = self._plain(parameter, given)
        except Unfit as error:
            faults.append(f"{parameter.name}: {error}")
            return None
        if validate:
            validator = self._validators.get(id(parameter.schema))
            if validator is None:
                validator = self._validators[id(parameter.schema)] = validator_for(parameter.schema, self._schemas)
            if not validator.is_valid(checked):
                hint = " (leave it out rather than pass None)" if value is None and not parameter.required else ""
                faults += [fault + hint for fault in faults_in(parameter.name, checked, validator)]
        return value

    def _plain(self, parameter: Parameter, given: Any) -> tuple[Any, Any]:
        """The value, and the same with text standing in for raw bytes, which a schema cannot judge."""
        if self._is_file(parameter, given):
            if isinstance(given, list | tuple) and not isinstance(given, Upload):
                return [as_upload(item) for item in given], ["file"] * len(given)
            return as_upload(given), "file"
        if parameter.location == "body" and self._body and (plain := self._plain_body(self._body, given)):
            return plain
        value = as_json(given, parameter.schema, self._schemas)
        return value, value

    def _plain_body(self, body: Body, given: Any) -> tuple[Any, Any] | None:
        """`_plain` for a whole body that holds files. None for any other."""
        if body.encoding == "text" and is_bytes(given):
            upload = as_upload(given)
            return upload, upload.content.decode(errors="replace") if isinstance(upload.content, bytes) else "file"
        if body.positions and type(given) in (list, tuple):
            return self._plain_items(body, given)
        if body.encoding == "multipart" and isinstance(given, Mapping):
            return self._plain_parts(given)
        return None

    def _plain_items(self, body: Body, given: Sequence[Any]) -> tuple[Any, Any]:
        items = [self._plain(body.part_at(index), item) for index, item in enumerate(given)]
        return [item[0] for item in items], [item[1] for item in items]

    def _plain_parts(self, given: Mapping[str, Any]) -> tuple[Any, Any]:
        parts = {name: self._plain(self._part(name), member) for name, member in given.items()}
        return {name: part[0] for name, part in parts.items()}, {name: part[1] for name, part in parts.items()}

    def _part(self, name: str) -> Parameter:
        return (self._body and self._body.fields.get(name)) or Parameter(name, name, "field", False, {})

    def _extra_field(self, name: Any, bound: Mapping[str, Any]) -> Parameter | None:
        """Some servers ignore the case of a key, so no spelling of a known or bound name is a further field."""
        if self._body is None or self._body.extra is None or not isinstance(name, str) or name in _NEVER_SENT:
            return None
        known = [*bound, *self.by_name, *(parameter.wire_name for parameter in self.by_name.values())]
        if name.casefold() in map(str.casefold, known):
            return None
        return self._body.extra_field(name)

    def _is_file(self, parameter: Parameter, given: Any) -> bool:
        """In a multipart body, bytes are a file whatever the schema says, unless it asks for base64."""
        if parameter.binary or parameter.location != "field" or not self._takes_parts:
            return parameter.binary and given is not None
        first = given[0] if type(given) in (list, tuple) and given else given
        return is_bytes(first) and not is_base64(self._schemas.resolve(parameter.schema))

    def _complete(self, values: Json, faults: list[str], validate: bool, *, quote: bool) -> None:
        body = self._body
        has_body = body is None or body.required or bool(self._fields_in(values))
        for parameter in self._needed:
            if parameter.name not in values and (has_body or parameter.location != "field"):
                self._fill(parameter, values, faults, validate)
        if has_body and validate and not faults:
            faults += self._faults_together(body, values, quote)

    def _fill(self, parameter: Parameter, values: Json, faults: list[str], validate: bool) -> None:
        if parameter.default is not None:
            values[parameter.name] = parameter.default
        elif validate or parameter.location == "path":
            faults.append(f"{parameter.name}: is required")

    def _faults_together(self, body: Body | None, values: Json, quote: bool) -> list[str]:
        if body is None or not body.rules:
            return []
        fields = self._fields_in(values)
        checked = {name: "file" if self._is_file(self._part(name), value) else value for name, value in fields.items()}
        return faults_in("the body", checked, validator_for(body.rules, self._schemas), quote=quote)

    def _fields_in(self, values: Json) -> Json:
        """The values that are properties of the body, by their names on the wire."""
        fields = {}
        for name, value in values.items():
            parameter = self.by_name.get(name)
            if parameter is None:
                fields[name] = value
            elif parameter.location == "field":
                fields[parameter.wire_name] = value
        return fields

    def _unknown(self, name: str, bound: Mapping[str, Any]) -> str:
        open_names = [known for known in self.by_name if known not in bound]
        renamed = [known for known in open_names if self.by_name[known].wire_name == name]
        listed = f" (there are {', '.join(open_names)})" if 0 < len(open_names) <= 12 else ""
        hint = f" (did you mean {renamed[0]!r}?)" if renamed else did_you_mean(str(name), open_names) or listed
        return f"{name!r:.80}: is not an argument{hint}"

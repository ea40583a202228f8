"""A caller's arguments as the values to send, or an `ArgumentError` that lists every fault."""

from collections.abc import Mapping, Sequence
from typing import Any

from adapter._spec.document import Json
from adapter._spec.model import Body, Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.validation import faults_in, validator_for
from adapter._tools.values import Unfit, as_json, as_upload, is_base64, is_bytes
from adapter._wire.bodies import Upload
from adapter.errors import ArgumentError, did_you_mean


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
        self._validators: dict[str, Any] = {}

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
            if name in self.by_name and name not in bound:
                values[name] = self.value(self.by_name[name], value, faults, validate)
            else:
                faults.append(self._unknown(name, bound))
        if bound:
            values |= bound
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
            validator = self._validators.get(parameter.name)
            if validator is None:
                validator = self._validators[parameter.name] = validator_for(parameter.schema, self._schemas)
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
        if parameter.location == "body" and self._body:
            if self._body.encoding == "text" and is_bytes(given):
                upload = as_upload(given)
                return upload, upload.content.decode(errors="replace")
            if self._body.encoding == "multipart" and isinstance(given, Mapping):
                parts = {name: self._plain(self._part(name), member) for name, member in given.items()}
                return {name: part[0] for name, part in parts.items()}, {name: part[1] for name, part in parts.items()}
        value = as_json(given, parameter.schema, self._schemas)
        return value, value

    def _part(self, name: str) -> Parameter:
        return (self._body and self._body.fields.get(name)) or Parameter(name, name, "field", False, {})

    def _is_file(self, parameter: Parameter, given: Any) -> bool:
        """In a multipart body, bytes are a file whatever the schema says, unless it asks for base64."""
        if parameter.binary or parameter.location != "field" or not self._body or self._body.encoding != "multipart":
            return parameter.binary and given is not None
        first = given[0] if type(given) in (list, tuple) and given else given
        return is_bytes(first) and not is_base64(self._schemas.resolve(parameter.schema))

    def _complete(self, values: Json, faults: list[str], validate: bool, *, quote: bool) -> None:
        body = self._body
        has_body = body is None or body.required or any(self.by_name[name].location == "field" for name in values)
        for parameter in self._needed:
            if parameter.name in values or (parameter.location == "field" and not has_body):
                continue
            if parameter.default is not None:
                values[parameter.name] = parameter.default
            elif validate or parameter.location == "path":
                faults.append(f"{parameter.name}: is required")
        if body and body.rules and has_body and validate and not faults:
            fields = {
                p.wire_name: values[p.name] for p in self.by_name.values() if p.location == "field" and p.name in values
            }
            fields = {
                name: "file" if self._is_file(self._part(name), value) else value for name, value in fields.items()
            }
            faults += faults_in("the body", fields, validator_for(body.rules, self._schemas), quote=quote)

    def _unknown(self, name: str, bound: Mapping[str, Any]) -> str:
        open_names = [known for known in self.by_name if known not in bound]
        renamed = [known for known in open_names if self.by_name[known].wire_name == name]
        listed = f" (there are {', '.join(open_names)})" if 0 < len(open_names) <= 12 else ""
        hint = f" (did you mean {renamed[0]!r}?)" if renamed else did_you_mean(str(name), open_names) or listed
        return f"{name!r:.80}: is not an argument{hint}"

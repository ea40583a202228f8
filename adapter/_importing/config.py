"""The config file: what it may hold, and reading it. It holds no secret, only the names of variables."""

import dataclasses
import os
import re
import tomllib
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from adapter._text import variable_name
from adapter.errors import PluginImportError, did_you_mean
from adapter.limits import Limits

_AS_VARIABLE = 'give the name of an environment variable, as in { env = "API_TOKEN" }, and never the secret itself'
_BARE_KEY = re.compile(r"[\w-]+", re.ASCII)
_PLACE = re.compile(r"\(at line (\d+), column (\d+)\)$")
_SPACES_AND_QUOTES = ("Zs", "Cf", "Pi", "Pf")
_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|session|signature", re.IGNORECASE)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, given: Any) -> Any:
        _check_keys(given, cls.model_fields)
        return given


def _check_keys(table: Any, known: Collection[str]) -> None:
    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    for key in table:
        if key not in known:
            hint = did_you_mean(key, known) or f": the keys are {', '.join(known)}"
            raise ValueError(f"there is no key {key!r}{hint}")


class Variable(_Table):
    """A value that is in the environment."""

    env: str


def _variable(given: Any) -> Variable:
    if not isinstance(given, dict):
        raise ValueError(_AS_VARIABLE)
    return Variable.model_validate(given)


def _text_or_variable(given: Any) -> str | Variable:
    if isinstance(given, dict):
        return Variable.model_validate(given)
    if not isinstance(given, str):
        raise ValueError('it must be text, or a variable such as { env = "NAME" }')
    return given


def _without_login(address: str | Variable) -> str | Variable:
    if isinstance(address, str) and urlsplit(address).password:
        raise ValueError(f"it holds a password: {_AS_VARIABLE}")
    return address


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


Secret = Annotated[Variable, PlainValidator(_variable)]
Text = Annotated[str | Variable, PlainValidator(_text_or_variable)]
Address = Annotated[Text, AfterValidator(_without_login)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]


class OAuthClient(_Table):
    """The arguments of `OAuth`."""

    client_id: Text
    client_secret: Secret | None = None
    scopes: Texts | None = None
    token_url: str | None = None
    authorization_url: str | None = None
    client_auth: Literal["basic", "body"] | None = None
    issuer: str | None = None
    token_params: dict[str, Texts] | None = None
    authorization_params: dict[str, Texts] | None = None


class BasicLogin(_Table):
    username: Text
    password: Secret


def _credential(given: Any) -> "Credential":
    if isinstance(given, dict) and "env" not in given:
        if given.keys() & BasicLogin.model_fields:
            return BasicLogin.model_validate(given)
        if given.keys() & OAuthClient.model_fields:
            return OAuthClient.model_validate(given)
    return _variable(given)


Credential = Annotated[Variable | OAuthClient | BasicLogin, PlainValidator(_credential)]


def _by_scheme(given: Any) -> Any:
    """A credential that names no scheme is filed under the empty name."""
    if not isinstance(given, dict):
        raise ValueError(_AS_VARIABLE)
    if any(isinstance(given.get(key), str) for key in ("env", "username")) or "client_id" in given:
        return {"": given}
    return given


def _without_secrets(headers: dict[str, str | Variable]) -> dict[str, str | Variable]:
    for name, value in headers.items():
        if isinstance(value, str) and _SECRET_NAME.search(name):
            raise ValueError(f"{name} looks like a secret: {_AS_VARIABLE}")
    return headers


def _limits(given: Any) -> Limits:
    kinds = {field.name: field.type for field in dataclasses.fields(Limits)}
    _check_keys(given, kinds)
    for name, value in given.items():
        if type(value) not in (int, kinds[name]):
            raise ValueError(f"{name} must be a {'whole ' if kinds[name] is int else ''}number")
    return Limits(**given)


def _consequential(given: Any) -> dict[str, bool]:
    if isinstance(given, bool):
        return {"*": given}
    if isinstance(given, dict) and all(isinstance(answer, bool) for answer in given.values()):
        return given
    globs = _as_list(given)
    if isinstance(globs, list) and all(isinstance(glob, str) for glob in globs):
        return dict.fromkeys(globs, True)
    raise ValueError('it must be true, false, a list of globs, or a table such as { "search*" = false }')


def _verify(given: Any) -> bool | str:
    if not isinstance(given, bool | str):
        raise ValueError("it must be true, false, or the path of a file of certificates")
    return given


def _paging(given: Any) -> Any:
    if given is not False and not isinstance(given, dict):
        raise ValueError("it must be a table, or false")
    return given


class ToolTable(_Table):
    """`[plugins.NAME.tools.TOOL]`."""

    name: str | None = None
    description: str | None = None
    fields: Texts | None = None
    paging: Annotated[dict[str, Any] | Literal[False], PlainValidator(_paging)] | None = None
    slashes: Texts | None = None


class PluginTable(_Table):
    """`[plugins.NAME]`: a source, and the options of the import functions."""

    source: Address
    name: str | None = None
    base_url: Address | None = None
    overlays: Texts = []
    credentials: Annotated[dict[str, Credential], BeforeValidator(_by_scheme)] = {}
    anonymous: bool = False
    headers: Annotated[dict[str, Text], AfterValidator(_without_secrets)] = {}
    cookies: bool = False
    include: Texts = ["*"]
    exclude: Texts = []
    consequential: Annotated[dict[str, bool], PlainValidator(_consequential)] = {}
    bind: dict[str, Any] = {}
    limits: Annotated[Limits, PlainValidator(_limits)] = Limits()
    verify: Annotated[bool | str, PlainValidator(_verify)] = True
    root: str | None = None
    tools: dict[str, ToolTable] = {}


class McpTable(_Table):
    """`[mcp]`: who may use `adapter mcp --http`."""

    issuer: str | None = None
    audience: str | None = None
    url: str | None = None
    scopes: Texts = []
    user_claim: str = "sub"
    client_id: Text | None = None
    client_secret: Secret | None = None
    allowed_origins: Texts = []
    database: Address | None = None
    key: Secret | None = None
    reload_seconds: float = Field(30, gt=0)

    @model_validator(mode="after")
    def _names_both_ends(self) -> Self:
        if (self.issuer is None) != (self.audience is None):
            raise ValueError("give both `issuer` and `audience`, or neither")
        return self


class _File(_Table):
    version: Literal[1] = 1
    plugins: dict[str, PluginTable] = Field(min_length=1)
    mcp: McpTable | None = None


@dataclasses.dataclass(frozen=True)
class Config:
    """A config file that has been read and checked."""

    path: Path
    plugins: dict[str, PluginTable]
    mcp: McpTable | None

    def value(self, given: str | Variable, *place: str) -> str:
        """Text as it is, or a variable's value. `place` is its keys, for the error when the variable is not set."""
        if isinstance(given, str):
            return given
        if not os.environ.get(given.env):
            raise self.error(place, f"the environment variable {variable_name(given.env)} is not set")
        return os.environ[given.env]

    def file(self, path: str) -> Path:
        """A path in the file is relative to the file."""
        return self.path.parent / Path(path).expanduser()

    def error(self, place: tuple[str, ...], cause: str) -> PluginImportError:
        return _invalid(self.path, _at(place, cause))


def read_config(path: str | os.PathLike[str]) -> Config:
    """Raises `PluginImportError`, which names the place of each mistake."""
    file = Path(os.path.abspath(os.path.expanduser(path)))
    try:
        text = file.read_text("utf-8-sig")
        checked = _File.model_validate(tomllib.loads(text))
    except OSError as error:
        raise _invalid(file, error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        raise _invalid(file, "it is not UTF-8 text: save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise _not_toml(file, text, error) from None
    except ValidationError as error:
        # pydantic's own message quotes the value, which may be a secret that was written there by mistake.
        faults = [_at(fault["loc"], _reason(fault)) for fault in error.errors()]
        raise _invalid(file, "; ".join(faults)) from None
    return Config(file, checked.plugins, checked.mcp)


def _not_toml(file: Path, text: str, error: tomllib.TOMLDecodeError) -> PluginImportError:
    """Text that was copied from a page brings characters which look right, or cannot be seen."""
    if place := _PLACE.search(str(error)):
        line, column = int(place[1]), int(place[2])
        rest = text.split("\n")[line - 1][column - 1 :]
        if rest.startswith("```"):
            return _invalid(file, "it has a Markdown fence: remove that", line)
        if rest and not rest[0].isascii() and unicodedata.category(rest[0]) in _SPACES_AND_QUOTES:
            name = unicodedata.name(rest[0]).lower()
            return _invalid(file, f"it has a {name} at column {column}, where TOML needs plain spaces and quotes", line)
    return _invalid(file, f"it is not valid TOML: {error}")


def _reason(fault: Any) -> str:
    if fault["type"] == "missing":
        return "it is missing"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return str(fault["msg"]).replace("Input", "it", 1).replace("dictionary", "table")


def _at(place: tuple[str | int, ...], cause: str) -> str:
    keys = [str(key) if _BARE_KEY.fullmatch(str(key)) else f'"{key}"' for key in place if key != ""]
    return f"{'.'.join(keys)}: {cause}" if keys else cause


def _invalid(file: Path, cause: str, line: int | None = None) -> PluginImportError:
    return PluginImportError(str(file), cause, line=line, code="invalid_config")

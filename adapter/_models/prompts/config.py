"""A prompt function's description, variables and settings, as Semantic Kernel's releases write them."""

from __future__ import annotations

from typing import Any

from pydantic import AliasChoices, BaseModel, Field, field_validator, model_validator

from adapter._models.prompts.template import as_text


def _folded(key: object) -> str:
    return str(key).lower().replace("_", "")


class _Lenient(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False, alias_generator=_folded):
    """Keys are read whatever their case, as .NET reads them, and `null` is the same as none."""

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        members = {key: value for key, value in given.items() if value is not None}
        return {_folded(key): value for key, value in members.items()} | {"written": list(map(str, members))}


class _Settings(_Lenient):
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    response_format: dict[str, Any] | None = None
    stop: list[str] | str = Field([], validation_alias=AliasChoices("stopsequences", "stop"))
    written: list[str] = Field([], exclude=True)

    @field_validator("response_format", mode="before")
    @classmethod
    def _as_object(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    @property
    def ignored(self) -> list[str]:
        known = {"stopsequences", *map(_folded, type(self).model_fields)}
        return [key for key in self.written if _folded(key) not in known]


class _Variable(_Lenient):
    name: str
    description: str = ""
    default: Any = Field(None, validation_alias=AliasChoices("defaultvalue", "default"))
    is_required: bool = Field(True, validation_alias=AliasChoices("isrequired", "required"))


class _Input(_Lenient):
    parameters: list[_Variable] = []


class PromptConfig(_Lenient):
    """A `config.json`, or a YAML file, which also holds the `name` and the `template`."""

    name: str = ""
    template: str = ""
    template_format: str = "semantic-kernel"
    description: str = ""
    settings: _Settings = Field(
        _Settings.model_construct(), validation_alias=AliasChoices("completion", "executionsettings")
    )
    input: _Input = _Input.model_construct()
    input_variables: list[_Variable] = []

    @field_validator("settings", mode="before")
    @classmethod
    def _choose_service(cls, given: Any) -> Any:
        """Settings that are listed by service: the default's, or else the first's."""
        is_listed = isinstance(given, dict) and given and all(isinstance(each, dict) for each in given.values())
        if not is_listed or "responseformat" in map(_folded, given):
            return given
        return next((each for key, each in given.items() if _folded(key) == "default"), next(iter(given.values())))

    @property
    def parameters(self) -> dict[str, str]:
        return {each.name: each.description for each in self._variables}

    @property
    def defaults(self) -> dict[str, str]:
        optional = (each for each in self._variables if each.default is not None or not each.is_required)
        return {each.name: "" if each.default is None else as_text(each.default) for each in optional}

    @property
    def _variables(self) -> list[_Variable]:
        return self.input.parameters or self.input_variables

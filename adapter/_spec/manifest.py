"""Plugin manifests: ChatGPT's `ai-plugin.json`, and Microsoft 365 Copilot's."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from adapter._spec.document import Json, list_of, object_of, text_of
from adapter._spec.model import Scheme
from adapter._spec.security import AUTHORIZATION
from adapter.errors import PluginImportError

_SIDE_EFFECTS = frozenset({"resourcestateupdate", "dataexport"})
_STATES = {"reasoning": "When calling it:", "responding": "When using its result:"}
Lowered = Annotated[str, BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Source(NamedTuple):
    """Where a manifest's description is: at a URL, which may be relative, or inline."""

    url: str
    inline: str = ""


class ManifestAuth(_Part):
    type: Lowered = "none"
    authorization_type: Lowered = "bearer"
    client_url: str = ""
    """The login page."""
    authorization_url: str = ""
    """The token endpoint, despite its name."""
    authorization_content_type: Lowered = ""
    scope: str | list[str] = ""


class ManifestApi(_Part):
    type: str = "openapi"
    url: str


class _Described(_Part):
    """What both kinds of manifest say about their plugin."""

    name_for_human: str = ""
    """The name to show to people."""
    description_for_human: str = ""
    """What the plugin does, for people."""
    description_for_model: str = ""
    """What the plugin does and when to use it, for a model."""


class Manifest(_Described):
    """A ChatGPT plugin's manifest. Keys that it does not know are kept."""

    schema_version: str = "v1"
    """The version of the manifest's format."""
    name_for_model: str = ""
    """The name to show to a model."""
    auth: ManifestAuth = ManifestAuth.model_construct()
    """How callers prove who they are."""
    api: ManifestApi
    """Where its OpenAPI description is."""
    logo_url: str = ""
    """The address of its logo."""
    contact_email: str = ""
    """Where to write to its makers."""
    legal_info_url: str = ""
    """The address of its terms."""

    @property
    def name(self) -> str:
        """The name that the plugin is given."""
        return self.name_for_model or self.name_for_human

    @property
    def sources(self) -> list[Source]:
        """Where each of its descriptions is."""
        return [Source(self.api.url)]

    @property
    def scheme(self) -> Scheme | None:
        """The security scheme called `manifest`, if the plugin asks for a secret."""
        auth = self.auth
        if auth.type in ("none", ""):
            return None
        if auth.type != "oauth":
            return Scheme(
                "manifest", "header", AUTHORIZATION, "Basic" if auth.authorization_type == "basic" else "Bearer"
            )
        return Scheme(
            "manifest",
            "header",
            AUTHORIZATION,
            "Bearer",
            authorization_url=auth.client_url,
            token_url=auth.authorization_url,
            scopes=tuple(auth.scope.split() if isinstance(auth.scope, str) else auth.scope),
            token_encoding="json" if "json" in auth.authorization_content_type else "form",
        )


class CopilotSpec(_Part):
    url: str = ""
    api_description: str = ""


class CopilotRuntime(_Part):
    type: Lowered
    auth: ManifestAuth = ManifestAuth.model_construct()
    spec: CopilotSpec = CopilotSpec.model_construct()
    run_for_functions: list[str] = ["*"]


class CopilotFunction(_Part):
    name: str
    description: str = ""
    capabilities: dict[str, Any] = {}
    states: dict[str, Any] = {}

    @property
    def asks_consent(self) -> bool:
        """Whether it wants a confirmation, or declares that it changes something or sends data elsewhere."""
        confirmation = self.capabilities.get("confirmation")
        if isinstance(confirmation, dict) and str(confirmation.get("type")).lower() != "none":
            return True
        handling = list_of(object_of(self.capabilities, "security_info"), "data_handling")
        return any(str(kind).lower() in _SIDE_EFFECTS for kind in handling)

    @property
    def guidance(self) -> str:
        """What its `states` tell a model."""
        paragraphs = []
        for state, heading in _STATES.items():
            if lines := _lines_of(object_of(self.states, state)):
                paragraphs.append(f"{heading} {' '.join(lines)}")
        return "\n\n".join(paragraphs)


def _lines_of(state: Json) -> list[str]:
    lines = []
    for key in ("description", "instructions", "examples"):
        lines += list_of(state, key) or [text_of(state, key)]
    return [line.strip() for line in lines if isinstance(line, str) and line.strip()]


class CopilotManifest(_Described):
    """A Microsoft 365 Copilot plugin's manifest. Only its OpenAPI runtimes give tools."""

    schema_version: str = ""
    """The version of the manifest's format."""
    namespace: str = ""
    """The name that keeps its functions apart from those of other plugins."""
    functions: list[CopilotFunction] = []
    """The operations that are offered. With none listed, all are."""
    runtimes: list[CopilotRuntime]
    """The services that run its functions."""

    @property
    def name(self) -> str:
        """The name that the plugin is given."""
        return self.namespace or self.name_for_human

    @property
    def sources(self) -> list[Source]:
        """Where each of its descriptions is."""
        return [Source(runtime.spec.url, runtime.spec.api_description) for runtime in self._openapi_runtimes]

    @property
    def scheme(self) -> None:
        """Its secrets are in Microsoft's vault; the description's own schemes say where they go."""

    def function(self, source: int, operation_id: str) -> CopilotFunction | None:
        """The function that an operation of the `source`th description is, or None if the manifest leaves it out."""
        if not any(fnmatchcase(operation_id, glob) for glob in self._openapi_runtimes[source].run_for_functions):
            return None
        listed = self.functions or [CopilotFunction(name=operation_id)]
        return next((function for function in listed if function.name == operation_id), None)

    @property
    def _openapi_runtimes(self) -> list[CopilotRuntime]:
        return [runtime for runtime in self.runtimes if runtime.type == "openapi"]


def read_manifest(root: Json, source: str) -> Manifest | CopilotManifest:
    """Raises `PluginImportError`, naming each key that is wrong."""
    try:
        manifest = CopilotManifest.model_validate(root) if "runtimes" in root else Manifest.model_validate(root)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10])
        raise PluginImportError(source, f"the manifest is not valid: {faults}", code="invalid_manifest") from error
    if not manifest.sources or not all(entry.url.strip() or entry.inline for entry in manifest.sources):
        raise PluginImportError(
            source, "the manifest names no OpenAPI description", code="manifest_without_description"
        )
    return manifest

"""Faults in a ChatGPT or Microsoft 365 Copilot manifest."""

import re
from collections.abc import Iterator

from adapter._spec.api import Api
from adapter._spec.document import Json, object_of, text_of
from adapter._spec.manifest import CopilotManifest, Manifest
from adapter.errors import did_you_mean
from adapter.testing._lint.findings import Fault

_NEEDED = (
    "schema_version",
    "name_for_human",
    "name_for_model",
    "description_for_human",
    "description_for_model",
    "auth",
)
_FOR_A_LISTING = ("logo_url", "contact_email", "legal_info_url")
_COPILOT_NEEDS = ("schema_version", "name_for_human", "description_for_human")
_LONGEST = {"name_for_human": 50, "name_for_model": 50, "description_for_human": 120, "description_for_model": 8000}
_AUTH_TYPES = ("none", "user_http", "service_http", "oauth")


def manifest_faults(manifest: Manifest | CopilotManifest, apis: tuple[Api, ...]) -> Iterator[Fault]:
    given = manifest.model_dump(exclude_unset=True)
    needed = _NEEDED if isinstance(manifest, Manifest) else _COPILOT_NEEDS
    for key in needed:
        if not given.get(key):
            yield _error(key, _blank(key, given), "Fill it in.")
    if isinstance(manifest, Manifest):
        yield from _texts(manifest, given)
        yield from _misspelt_keys(manifest, given)
        yield from _auth(manifest, object_of(given, "auth"))
        if manifest.auth.type == "none":
            yield from _missing_auth(apis)
    elif all(runtime.type == "openapi" for runtime in manifest.runtimes):
        yield from _functions(manifest, apis)


def _error(key: str, message: str, fix: str) -> Fault:
    return Fault("error", "manifest", f"/{key}", None, message, fix)


def _advice(key: str, message: str, fix: str) -> Fault:
    return _error(key, message, fix)._replace(level="advice")


def _blank(key: str, given: Json) -> str:
    return f"`{key}` is {'empty' if key in given else 'missing'}."


def _texts(manifest: Manifest, given: Json) -> Iterator[Fault]:
    for key in _FOR_A_LISTING:
        if not text_of(given, key):
            yield _advice(key, _blank(key, given), "Fill it in: hosts show it to users.")
    for key, longest in _LONGEST.items():
        if (length := len(text_of(given, key))) > longest:
            yield _advice(key, f"`{key}` has {length:,} characters, and ChatGPT's limit is {longest:,}.", "Shorten it.")
    if not re.fullmatch(r"[A-Za-z0-9_-]*", manifest.name_for_model):
        message = f"{manifest.name_for_model!r} cannot be part of a tool's name."
        yield _advice("name_for_model", message, "Use only ASCII letters, digits and underscores.")
    if manifest.contact_email.strip() and not re.search(r"\S@\S+\.\S", manifest.contact_email):
        yield _advice("contact_email", f"{manifest.contact_email!r:.80} is no e-mail address.", "Give one.")
    if manifest.api.type.lower() != "openapi":
        yield _error("api/type", f"{manifest.api.type!r:.80} is no type of API.", "Write `openapi`.")


def _misspelt_keys(manifest: Manifest, given: Json) -> Iterator[Fault]:
    absent = [key for key in Manifest.model_fields if key not in given]
    for key in manifest.model_extra or ():
        if hint := did_you_mean(key, absent):
            yield Fault("advice", "manifest", "", key, f"`{key}` is no key of a manifest{hint}.", "Correct its name.")


def _auth(manifest: Manifest, given: Json) -> Iterator[Fault]:
    auth = manifest.auth
    if given and given.get("type") not in _AUTH_TYPES:
        yield _error("auth/type", f"{given.get('type')!r:.80} is no type of `auth`.", f"Use {', '.join(_AUTH_TYPES)}.")
    if auth.type.endswith("_http") and given.get("authorization_type") not in ("bearer", "basic"):
        yield _error("auth/authorization_type", "It does not say how the token is sent.", "Write `bearer` or `basic`.")
    if auth.type == "oauth":
        for key, meaning in (("client_url", "the login page"), ("authorization_url", "the token endpoint")):
            if not text_of(given, key):
                yield _error(f"auth/{key}", f"OAuth needs `{key}`.", f"Give the URL of {meaning}.")


def _missing_auth(apis: tuple[Api, ...]) -> Iterator[Fault]:
    for api in apis:
        for operation in api.operations:
            if operation.security and all(operation.security):
                route = f"{operation.method} {operation.path}"
                message = f"`auth` is `none`, but the description asks for a credential on {route}."
                yield _advice("auth/type", message, "Make the two agree: a host that follows the manifest sends none.")
                return


def _functions(manifest: CopilotManifest, apis: tuple[Api, ...]) -> Iterator[Fault]:
    ids = {operation.operation_id or "" for api in apis for operation in api.operations}
    for index, function in enumerate(manifest.functions):
        if function.name not in ids:
            message = f"No operation has the operationId {function.name!r}{did_you_mean(function.name, ids)}."
            yield _error(f"functions/{index}/name", message, "Name an operation of the description, or remove it.")

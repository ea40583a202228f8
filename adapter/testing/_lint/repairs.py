"""What the importer had to repair, each with the fix that makes the repair needless."""

from collections.abc import Iterator

from adapter._spec.api import Api
from adapter._spec.pointers import keys_of
from adapter._spec.problems import Problem
from adapter.testing._lint.findings import Fault, Level

_AS_A_LIST = "Write it as a list."
_AS_A_NUMBER = "Write a number, without quotes."
_AS_A_SCHEMA = "Write a schema, such as `{{type: string}}`."
_AS_MEANT = "Write {subject!r}."
_DEFINED = "Define what it refers to, or correct the reference."
_TYPES_AGREE = "Make the values and the `type` agree."
_STANDARD = "Write it as the OpenAPI specification describes, so that every program reads it the same way."
FIXES = {
    "mended_encoding": "Save the file as UTF-8, without control characters.",
    "unknown_version": 'Start the description with its version, such as `openapi: "3.1.0"`.',
    "not_a_list": _AS_A_LIST,
    "no_operations": "Describe at least one operation under `paths`.",
    "other_description": "Check that description too, by its own URL.",
    "unmatched_overlay_target": "Correct the action's target, or remove the action.",
    "ref_not_text": "Write the reference as text, in quotes.",
    "dangling_ref": _DEFINED,
    "circular_ref": _DEFINED,
    "misspelt_ref": _AS_MEANT,
    "constraint_beside_ref": "Put the `$ref` and the constraint into an `allOf`.",
    "unreadable_document": "Publish the document that it refers to, or copy that part into this one.",
    "server_without_scheme": "Start the URL with https://.",
    "server_bind_address": "Name the address that clients call, or give a relative URL.",
    "undefined_scheme": "Define {subject!r} among the security schemes, or remove it here.",
    "unplaced_secret": "Give it a `type`, and for an apiKey also `in` and `name`.",
    "repeated_path": "Give the path once, with all of its operations.",
    "repeated_operation": "Keep one of them.",
    "repeated_operation_id": "Give each operation its own operationId.",
    "misspelt_method": _AS_MEANT,
    "unknown_method": "Use an HTTP method in lower case, or start the name with `x-`.",
    "unreadable_path": "Write it as a mapping from each method to its operation.",
    "unreadable_operation": "Write it as a mapping, with `responses` in it.",
    "path_without_slash": "Start the path with a slash.",
    "query_in_path": "Take the query out of the path, and declare its parts as `in: query`.",
    "misspelt_placeholder": _AS_MEANT,
    "undeclared_placeholder": "Declare {subject} as a parameter with `in: path` and `required: true`.",
    "unplaced_parameter": "Put {{{subject}}} in the path, or change the parameter's `in`.",
    "unreadable_parameter": "Write each parameter as a mapping, with `name` and `in`.",
    "unnamed_parameter": "Give it a `name`.",
    "forbidden_name": "Use only letters, digits and hyphens in the name.",
    "unknown_location": "Set `in` to path, query, header or cookie.",
    "unknown_style": "Use a style that its location allows, or remove it.",
    "swagger_body": "Describe the body in `requestBody`.",
    "schema_outside_content": "Put it under `content` and a media type, such as application/json.",
    "name_as_schema": _AS_A_SCHEMA,
    "not_a_schema": _AS_A_SCHEMA,
    "unknown_type": "Use string, integer, number, boolean, array or object.",
    "misspelt_type": "Write {subject!r}, and keep any detail in `format`.",
    "type_against_choices": "Remove the `type`, as each choice has its own.",
    "unusable_list": _AS_A_LIST,
    "items_as_list": "Give `items` one schema. For several shapes use `oneOf`.",
    "properties_not_a_mapping": "Write it as a mapping from each property's name to its schema.",
    "keyword_among_properties": "Move it out of `properties`, to stand beside it.",
    "required_in_property": "Remove it, and put the property's name in the object's `required` list.",
    "misspelt_required": "Write {subject!r}. To other programs these are two names.",
    "required_not_allowed": "Add {subject!r} to `properties`, or take it out of `required`.",
    "unusable_bound": _AS_A_NUMBER,
    "bound_as_text": _AS_A_NUMBER,
    "enum_on_array": "Move `enum` into `items`.",
    "enum_against_type": _TYPES_AGREE,
    "enum_converted": _TYPES_AGREE,
    "repeated_enum_value": "List each value once.",
    "unfit_default": "Give a default that the schema allows, or remove it.",
    "slashed_pattern": "Remove the slashes and any flags: a pattern is the bare expression.",
    "unportable_pattern": "Keep to the syntax that JavaScript and Python share.",
}
"""By the problem's code."""
_ALLOWED = frozenset(
    {"no_operations", "unportable_pattern", "constraint_beside_ref", "other_description", "unmatched_overlay_target"}
)
"""The standard does not forbid these."""


def repairs(api: Api) -> Iterator[Fault]:
    for problem in api.document.problems():
        level: Level = "advice" if problem.code in _ALLOWED else "error"
        fix = FIXES.get(problem.code, _STANDARD).format(subject=problem.subject)
        yield Fault(level, problem.kind, problem.pointer, None, _as_sentence(problem), fix)


def _as_sentence(problem: Problem) -> str:
    """A problem's message is about its place, unless it starts with the value there."""
    message = problem.message.removesuffix(": read so")
    if not message[0].isalpha():
        return f"{message}."
    keys = keys_of(problem.pointer)
    return f"`{keys[-1]}` {message}." if keys else f"The file {message}."

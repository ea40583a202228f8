"""Every kind of fault that the import repairs or skips in a description."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """A fault in a description, and what the import did about it."""

    pointer: str
    """Its place, as a JSON pointer. The whole document is `""`."""
    message: str
    """What is wrong there and how it was read, in words that may change between releases."""
    kind: Literal["repaired", "skipped"] = "repaired"
    """Whether the faulty part is used after a repair, or was left out."""
    code: str = field(default="other", compare=False)
    """The kind of fault, such as `misspelt_type`, for programs to test."""
    subject: str = field(default="", compare=False)
    """The name or value that the repair settled on, or else the one at fault. Many codes have none."""

    def __str__(self) -> str:
        return f"{self.pointer or '/'}: {self.message}"


# In a message, `given` is what the description says and `subject` is `Problem.subject`.
_REPAIRED = {
    # The file
    "mended_encoding": "holds control characters or wrongly encoded text, which was mended",
    "unknown_version": "is {subject}, so OpenAPI 3 is assumed",
    "not_a_list": "is not a list, so it was read as one",
    # References
    "ref_not_text": "is not text, so it was ignored",
    "dangling_ref": "{subject!r} leads nowhere, so nothing is known of what it stands for",
    "misspelt_ref": "{given!r} leads nowhere, so it was read as {subject!r}",
    "circular_ref": "only refers to itself, so it was ignored",
    "constraint_beside_ref": "stands beside a `$ref`, where this version of OpenAPI ignores it",
    # Servers and security
    "server_without_scheme": "names no scheme, so it was read as {subject!r}",
    "server_bind_address": "names {given}, which a server listens on but no client can call, so {subject!r} is used",
    "undefined_scheme": "names the scheme {subject!r}, which is not defined, so it was ignored",
    # Paths and operations
    "repeated_path": "is given more than once, so the operations of each were kept",
    "misspelt_method": "is no HTTP method, so it was read as {subject!r}",
    "repeated_operation_id": "is used twice, so this tool is {subject!r}",
    "path_without_slash": "does not start with a slash, so one was added",
    "query_in_path": "has a query in its path: what no parameter declares is sent as it is written",
    "misspelt_placeholder": "writes {given!r} in its path, which was read as {subject!r}",
    "undeclared_placeholder": "has {{{subject}}} in its path but no such path parameter: one was added",
    # Parameters and bodies
    "unknown_location": "does not say where {subject!r} goes: the path if that has it, else the query",
    "unknown_style": "{given!r:.40} is no style for a parameter in this place, so {subject!r} is used",
    "swagger_body": "is Swagger 2's way to describe a body, and was read so",
    "schema_outside_content": "is outside `content`, so it was read as a JSON body",
    # Schemas
    "name_as_schema": "is a name, so it was read as the type {subject!r}",
    "not_a_schema": "is no schema, so any value is accepted",
    "unknown_type": "{subject} is no JSON type, so any value is accepted",
    "misspelt_type": "{given!r} is no JSON type, so it was read as {subject!r}",
    "type_against_choices": "is {subject!r}, which none of the choices beside it can be, so it was ignored",
    "unusable_list": "is not a list of {subject}, so it was ignored",
    "items_as_list": "is a list, so each item may fit any schema in it",
    "properties_not_a_mapping": "is not a mapping of names to schemas, so it was ignored",
    "keyword_among_properties": "is a keyword among the properties, so it was ignored",
    "required_in_property": "belongs in the parent's list of names, and was read so",
    "misspelt_required": "names {given!r}, but the property is {subject!r}: read so",
    "required_not_allowed": "names {subject!r}, which is not allowed, so it was ignored",
    "unusable_bound": "{given!r:.60} is no usable bound, so it was ignored",
    "bound_as_text": "is text, so it was read as a number",
    "enum_on_array": "lists single values for an array, so it was applied to the items",
    "enum_against_type": "has no value of type {subject}, so the type was ignored",
    "enum_converted": "has values that are not of type {subject}, which were converted",
    "repeated_enum_value": "lists a value more than once, so the repeats were dropped",
    "unfit_default": "{given!r:.60} does not fit its own schema, so it was ignored",
    "slashed_pattern": "is wrapped in slashes, which were not read as part of it",
    "unportable_pattern": "is not a portable regular expression, so it is left to the server",
}
_SKIPPED = {
    "no_operations": "has no operations, so there are no tools",
    "unreadable_document": "{subject!r} could not be read: {given}",
    "other_description": "is shown on one page with {subject}, which was not imported",
    "unmatched_overlay_target": "matches nothing for {subject}, so {given} changed nothing",
    "unreadable_path": "holds no operations that can be read, so it was skipped",
    "unreadable_operation": "is no operation that can be read, so it was skipped",
    "unknown_method": "looks like an operation but is no HTTP method, so it was skipped",
    "repeated_operation": "has {subject!r} more than once, so only the last was kept",
    "unreadable_parameter": "has an entry that cannot be read: left out",
    "unnamed_parameter": "is a parameter with no name, so it was left out",
    "forbidden_name": "has the {given} {subject!r}, a name that HTTP forbids: left out",
    "unplaced_parameter": "has no place in its path for the parameter {subject!r}: left out",
    "unplaced_secret": "does not say where its secret goes, so it was left out",
}
CODES = frozenset({*_REPAIRED, *_SKIPPED})


def problem_for(code: str, subject: str = "", given: object = None) -> Problem:
    """The problem that a code stands for, placed at the whole document."""
    if code in _SKIPPED:
        return Problem("", _SKIPPED[code].format(subject=subject, given=given), "skipped", code, subject)
    return Problem("", _REPAIRED[code].format(subject=subject, given=given), "repaired", code, subject)

"""What the importer had to repair, each with the fix that makes the repair needless."""

import re
from collections.abc import Iterator

from adapter._spec.api import Api
from adapter.testing._lint.findings import Fault, Level

_FIXES: list[tuple[str, Level, str]] = [
    (
        r"belongs in the parent's list",
        "error",
        "Remove it, and put the property's name in the object's `required` list.",
    ),
    (
        r"names '.*', but the property is ('.*'):",
        "error",
        r"Write \1. To other programs these are two names.",
    ),
    (r"names ('.*'), which is not allowed", "error", r"Add \1 to `properties`, or take it out of `required`."),
    (r"names the scheme ('.*'), which", "error", r"Define \1 among the security schemes, or remove it here."),
    (r"leads nowhere, so it was read as ('.*')", "error", r"Write \1."),
    (r"leads nowhere|only refers to itself", "error", "Define what it refers to, or correct the reference."),
    (r"could not be read", "error", "Publish the document that it refers to, or copy that part into this one."),
    (r"is no JSON type, so it was read as ('.*')", "error", r"Write \1, and keep any detail in `format`."),
    (r"is no JSON type", "error", "Use string, integer, number, boolean, array or object."),
    (r"has a query in its path", "error", "Take the query out of the path, and declare its parts as `in: query`."),
    (r"does not start with a slash", "error", "Start the path with a slash."),
    (r"which was read as ('\{.*\}')", "error", r"Write \1."),
    (r"has \{(.*)\} in its path but no", "error", r"Declare \1 as a parameter with `in: path` and `required: true`."),
    (
        r"no place in its path for the parameter '(.*)'",
        "error",
        r"Put {\1} in the path, or change the parameter's `in`.",
    ),
    (r"does not say where its secret goes", "error", "Give it a `type`, and for an apiKey also `in` and `name`."),
    (r"does not say where '.*' goes", "error", "Set `in` to path, query, header or cookie."),
    (r"has no operations", "advice", "Describe at least one operation under `paths`."),
    (r"is used twice", "error", "Give each operation its own operationId."),
    (r"control characters or wrongly encoded", "error", "Save the file as UTF-8, without control characters."),
    (r"OpenAPI 3 is assumed", "error", 'Start the description with its version, such as `openapi: "3.1.0"`.'),
    (
        r"is not a mapping of names to schemas",
        "error",
        "Write it as a mapping from each property's name to its schema.",
    ),
    (r"is a keyword among the properties", "error", "Move it out of `properties`, to stand beside it."),
    (r"is a name, so|is no schema", "error", "Write a schema, such as `{type: string}`."),
    (r"does not fit its own schema", "error", "Give a default that the schema allows, or remove it."),
    (r"is wrapped in slashes", "error", "Remove the slashes and any flags: a pattern is the bare expression."),
    (r"is not a portable regular", "advice", "Keep to the syntax that JavaScript and Python share."),
    (r"lists single values for an array", "error", "Move `enum` into `items`."),
    (r"has no value of type|has values that are not of type", "error", "Make the values and the `type` agree."),
    (r"is no usable bound|is text, so it was read as a number", "error", "Write a number, without quotes."),
    (r"is a list, so each item", "error", "Give `items` one schema. For several shapes use `oneOf`."),
    (r"is not a list|is one name", "error", "Write it as a list."),
    (r"is Swagger 2's way", "error", "Describe the body in `requestBody`."),
    (r"is outside `content`", "error", "Put it under `content` and a media type, such as application/json."),
    (r"is no style for", "error", "Use a style that its location allows, or remove it."),
    (r"names no scheme", "error", "Start the URL with https://."),
    (r"is a parameter with no name", "error", "Give it a `name`."),
    (r"a name that HTTP forbids", "error", "Use only letters, digits and hyphens in the name."),
    (r"", "error", "Write it as the OpenAPI specification describes, so that every program reads it the same way."),
]


def repairs(api: Api) -> Iterator[Fault]:
    for problem in api.document.problems():
        found = ((match, level, fix) for text, level, fix in _FIXES if (match := re.search(text, problem.message)))
        match, level, fix = next(found)
        subject = problem.pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~")
        starts_with_value = not problem.message[0].isalpha()
        message = (
            problem.message if starts_with_value else f"{f'`{subject}`' if subject else 'The file'} {problem.message}"
        )
        yield Fault(
            level, problem.kind, problem.pointer, None, message.removesuffix(": read so") + ".", match.expand(fix)
        )

"""A pattern is kept when Python can compile it, unless it was escaped twice."""

import random
import re
import warnings

from adapter import import_plugin_from_spec

PIECES = [*"()[]{}^$|*+?-\\,:a z019Z.d", "a-z", "0-9", "{1,", "2}", "{2}", "(?:", "[^", r"\w", r"\u0020", r"\uFFFD"]
AWKWARD = ["[z-a]", "a{2,1}", "a{1,0}", r"[\uFFFD-\u0020]", r"[\w-a]", "[^]", "(?<=a*)b", "a{9999999999}", ")(", "^*"]


def compiles(pattern):
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def test_only_the_patterns_that_compile_are_kept():
    chance = random.Random(0)
    patterns = AWKWARD + ["".join(chance.choices(PIECES, k=chance.randint(1, 7))) for _ in range(3000)]
    parameters = [{"name": f"p{n}", "in": "query", "schema": {"pattern": each}} for n, each in enumerate(patterns)]
    (tool,) = import_plugin_from_spec({"openapi": "3.0.3", "paths": {"/a": {"get": {"parameters": parameters}}}}).tools
    kept = [parameter.schema["pattern"] for parameter in tool.parameters if "pattern" in parameter.schema]
    assert kept == [each for each in patterns if compiles(each) and not re.search(r"(?<!\\)\\\\[dw]", each)]


def test_a_pattern_that_was_escaped_twice_refuses_nothing():
    slug = {"name": "slug", "in": "query", "schema": {"type": "string", "pattern": r"^[\\w-]+$"}}
    plugin = import_plugin_from_spec({"openapi": "3.0.3", "paths": {"/a": {"get": {"parameters": [slug]}}}})
    (tool,) = plugin.tools
    assert tool.check({"slug": "flags-prod"}) == {"slug": "flags-prod"}
    assert "unportable_pattern" in [problem.code for problem in plugin.problems]

"""Outcomes for programs: as JSON, and as JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree import ElementTree

from adapter._spec.document import Json
from adapter.testing._contract.mismatches import printable
from adapter.testing._live.outcomes import Outcome

FORMAT_VERSION = 1


def totals(outcomes: Sequence[Outcome]) -> dict[str, int]:
    counts: Counter[str] = Counter(outcome.status for outcome in outcomes)
    by_status = {status: counts[status] for status in ("passed", "failed", "skipped")}
    return by_status | {"requests": sum(outcome.requests for outcome in outcomes)}


def shared_advice(outcomes: Sequence[Outcome]) -> dict[str, list[str]]:
    """Each piece of advice once, with the names of the operations that it is for, the commonest first."""
    names: dict[str, list[str]] = {}
    for outcome in outcomes:
        for advice in outcome.advice:
            names.setdefault(advice, []).append(outcome.name)
    return dict(sorted(names.items(), key=lambda entry: -len(entry[1])))


def as_json(outcomes: Sequence[Outcome]) -> Json:
    advice = [{"message": message, "operations": names} for message, names in shared_advice(outcomes).items()]
    operations = [asdict(outcome) for outcome in outcomes]
    for operation in operations:
        del operation["advice"]
    return {"version": FORMAT_VERSION, **totals(outcomes), "advice": advice, "operations": operations}


def as_junit(name: str, outcomes: Sequence[Outcome]) -> bytes:
    counts = totals(outcomes)
    root = ElementTree.Element("testsuites")
    numbers = {"tests": len(outcomes), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in numbers.items()}, name=printable(name))
    for outcome in outcomes:
        route = printable(f"{outcome.method} {outcome.path}")
        case = ElementTree.SubElement(suite, "testcase", classname=route, name=outcome.name)
        if outcome.failures:
            first = outcome.failures[0]
            message = printable(f"{first.place}: expected {first.expected}, got {first.got}")
            details = printable("\n\n".join(map(str, outcome.failures)))
            ElementTree.SubElement(case, "failure", message=message).text = details
        elif outcome.status == "skipped":
            ElementTree.SubElement(case, "skipped", message=printable(outcome.reason))
        if outcome.notes:
            ElementTree.SubElement(case, "system-out").text = printable("\n".join(outcome.notes))
    if advice := shared_advice(outcomes):
        lines = [f"{message} {', '.join(names)}" for message, names in advice.items()]
        ElementTree.SubElement(suite, "system-out").text = printable("\n".join(lines))
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written + b"\n"

"""More intents to fit on, made from the labelled ones and from the descriptions. None is ever counted in a score."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from labelled import Labelled, fold_of, read_line

from adapter import ArgumentError
from adapter._planning.reading.slots import slots_of
from adapter._planning.words import opening, spaced

DESCRIBED_FOR_EACH_API = 14
FORMS = ("with {label} ", "{label} ", "for {label} ", ", {label} ", "and set {label} to ", "where the {label} is ")
CHANGES = ("mark {thing} as {flag}", "make {thing} {flag}", "set {thing} to {flag}", "{thing} should be {flag}")
FLAG_FORMS = {
    ("GET", False): ("show the {flag} {thing}", "which {thing} are {flag}?", "{thing} that are {flag}"),
    ("DELETE", False): ("delete the {flag} {thing}", "remove all {thing} that are {flag}"),
    ("PATCH", True): CHANGES,
    ("PUT", True): CHANGES,
}
OPENINGS = ("", "", "", "please ", "can you ", "I want to ")


def derived(catalogues, intents, chance):
    requests = [each for each in intents if each.tools]
    yield from misplaced(requests, chance)
    yield from after_prohibitions(intents, chance)
    yield from with_other_texts(requests, chance)
    yield from about_flags(catalogues, chance)
    yield from described(catalogues, requests, chance)


def misplaced(requests, chance):
    """Requests put to another API."""
    for each in chance.sample(requests, len(requests) // 12):
        other = chance.choice(requests)
        if other.api != each.api and fold_of(other.api) == fold_of(each.api):
            yield replace(each, api=other.api, kind="other", tools=(), spans=(), arguments={})


def after_prohibitions(intents, chance):
    prohibitions = defaultdict(list)
    for each in intents:
        if each.kind == "forbid":
            prohibitions[each.api, each.language].append(each.text.rstrip(".!。"))
    for each in intents:
        if each.tools and prohibitions[each.api, each.language] and chance.random() < 0.04:
            yield rewritten(each, 0, 0, chance.choice(prohibitions[each.api, each.language]) + ", ")


def with_other_texts(requests, chance):
    """A quoted text loses its quotes, and any other is swapped for one from another intent."""
    texts = defaultdict(list)
    for each in requests:
        for start, end, _, _ in free_texts(each):
            texts[each.language, is_long(each.text[start:end])].append(each.text[start:end])
    for each in requests:
        for start, end, _, text in free_texts(each)[-2:]:
            if each.text[start - 1 : start] in ('"', "「", "“") and each.text[end : end + 1] in ('"', "」", "”"):
                yield rewritten(rewritten(each, end, end + 1, ""), start - 1, start, "")
            elif is_long(text) or chance.random() < 0.3:
                yield rewritten(each, start, end, chance.choice(texts[each.language, is_long(text)]))


def free_texts(each):
    return [
        (start, end, name, value)
        for start, end, name, value in each.spans
        if each.arguments.get(name) == each.text[start:end] and not re.search(r"[\d@/]", value)
    ]


def is_long(text):
    return " " in text or (len(text) > 3 and text > "\u3000")


def rewritten(each, start, end, text):
    """The intent with `text` in place of a stretch that is one whole value, or no part of any."""
    shift = len(text) - (end - start)
    spans = []
    for first, last, name, value in each.spans:
        if first >= end:
            spans.append((first + shift, last + shift, name, value))
        elif first == start:
            spans.append((first, last + shift, name, text))
        else:
            spans.append((first, last, name, value))
    return replace(each, text=each.text[:start] + text + each.text[end:], spans=tuple(spans))


def about_flags(catalogues, chance):
    """Flags and their opposites, which are few among the labelled intents."""
    for api, tools in catalogues.items():
        flags = [(n, slot) for n, tool in enumerate(tools) for slot in slots_of(tool) if slot.type == "boolean"]
        flags = [(n, slot) for n, slot in flags if re.fullmatch(r"(is )?[a-z]{3,}(ed|e|ic|al|en)", slot.label)]
        for number, slot in chance.sample(flags, min(len(flags), 5)):
            tool, label = tools[number], slot.label.removeprefix("is ")
            needed = [each for each in slots_of(tool) if each.parameter.required and each.name != slot.name]
            steps = re.findall(r"/([a-z]+)(?=/|$)", tool.path)
            if not steps or len(needed) > 1 or not all(each.is_id for each in needed):
                continue
            thing = (
                f"{steps[-1].removesuffix('s')} [{chance.randint(1, 99)}]{{{needed[0].name}}}" if needed else steps[-1]
            )
            forms = FLAG_FORMS.get((tool.method, bool(needed)), ())
            for value in (True, False) if forms else ():
                words = (
                    label
                    if value
                    else chance.choice([f"not {label}", f"un{label}" if label.endswith("ed") else f"non-{label}"])
                )
                text = chance.choice(forms).format(thing=thing, flag=f"[{words}]{{{slot.name}={value}}}")
                with suppress(ArgumentError):
                    yield read_line(f"en | {tool.method} {tool.path} | {text}", api, tools)


def described(catalogues, requests, chance):
    """Requests in the words of a description. They are stiff, but reach many more operations and parameters."""
    values = defaultdict(list)
    for each in requests:
        for _, _, name, value in each.spans:
            if name and each.language == "en" and value in each.text:
                values[spaced(name).lower().rpartition(" ")[2]].append(value)
    for api, tools in catalogues.items():
        for number in chance.sample(range(len(tools)), min(len(tools) // 2, DESCRIBED_FOR_EACH_API)):
            summary = opening(tools[number].description, 200).partition(". ")[0].rstrip(".").lower()
            if re.fullmatch(r"[a-z]+(?: [a-z]+){1,7}", summary):
                text = chance.choice(OPENINGS) + re.sub(
                    r"^(\w+[^s ])s | by id$", lambda m: f"{m[1]} " if m[1] else "", summary
                )
                yield with_values(Labelled(api, "en", text, tools=(number,)), tools[number], values, chance)


def with_values(each, tool, values, chance):
    slots = slots_of(tool)
    optional = [slot for slot in slots if not slot.parameter.required]
    stated = [slot for slot in slots if slot.parameter.required and chance.random() < 0.9][:3]
    stated += chance.sample(optional, min(len(optional), chance.choice([0, 1, 1, 2])))
    text, spans = each.text, []
    for slot in chance.sample(stated, len(stated)):
        if found := words_for(slot, values, chance):
            lead, words, value = found
            text = f"{text} {lead}".replace(" ,", ",")
            spans.append((len(text), len(text) + len(words), slot.name, value))
            text += words
    return replace(each, text=text, spans=tuple(spans))


def words_for(slot, values, chance):
    """What leads up to a value, its words, and the value."""
    if slot.type == "boolean":
        label = re.sub("^(?:is|include|enable) | enabled$", "", slot.label)
        on, off = chance.choice(
            [("{}", "not {}"), ("with {}", "without {}"), ("{} on", "{} off"), ("enable {}", "disable {}")]
        )
        value = chance.random() < 0.5
        return ", ", (on if value else off).format(label), str(value)
    lead = chance.choice(FORMS).format(label=slot.label)
    if slot.parameter.location == "path" and slot.is_id:
        lead = f"{chance.choice(['for', 'in', 'of'])} {slot.label.rpartition(' ')[0] or slot.owner.removesuffix('s')} "
    if slot.choices:
        value, words = chance.choice(slot.choices)
        return lead, words, value
    known = values[slot.label.rpartition(" ")[2]] if slot.type == "string" else [str(chance.randint(1, 90))]
    if not known:
        return None
    value = chance.choice(known)
    return lead, value, value

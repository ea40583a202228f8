"""More intents to fit on, made from the labelled ones. None is ever counted in a score."""

import re
from collections import defaultdict
from dataclasses import replace

from adapter._planning.words import spaced, terms


def derived(catalogues, intents, chance):
    requests = [each for each in intents if each.tools]
    yield from misplaced(requests, chance)
    yield from misplaced_writes(catalogues, requests, chance)
    yield from after_prohibitions(intents, chance)
    yield from with_other_texts(requests, chance)


def misplaced(requests, chance):
    """Requests put to another API."""
    for each in chance.sample(requests, len(requests) // 30):
        other = chance.choice(requests)
        if other.api != each.api and not other.api.startswith("plugins_"):
            yield replace(each, api=other.api, kind="other", tools=(), spans=(), arguments={})


def misplaced_writes(catalogues, requests, chance):
    """Changes to an item, put to an app that has no such kind of item. These must never look sure."""
    apps = sorted({each.api for each in requests if each.api.startswith("app_")})
    known = {api: set(terms(" ".join(f"{t.path} {t.description}" for t in catalogues[api]))) for api in apps}
    for each in requests:
        tool, other = catalogues[each.api][each.tools[0]], chance.choice(apps)
        things = set(terms(spaced(re.sub(r"{.*?}", "", tool.path)))) & set(terms(each.text))
        is_for_an_item = each.api in known and tool.path.endswith("}") and things and things.isdisjoint(known[other])
        if is_for_an_item and chance.random() < {"DELETE": 1, "GET": 0.1}.get(tool.method, 0.3):
            yield replace(each, api=other, kind="other", tools=(), spans=(), arguments={})


def after_prohibitions(intents, chance):
    prohibitions = defaultdict(list)
    for each in intents:
        if each.kind == "forbid":
            prohibitions[each.api, each.language].append(each.text.rstrip(".!。"))
    for each in intents:
        if each.tools and prohibitions[each.api, each.language] and chance.random() < 0.02:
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
            elif chance.random() < (0.6 if is_long(text) else 0.15):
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

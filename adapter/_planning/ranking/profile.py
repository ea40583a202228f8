"""A tool as the ranking sees it: a few short texts and an action."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from adapter._planning.ranking.actions import Action, action_of
from adapter._planning.ranking.implied import implied_requests
from adapter._planning.words import spaced

if TYPE_CHECKING:
    from adapter._tools.tool import Tool

_LONGEST = 400
_MOST_PARAMETERS = 12
_HEADING_END = re.compile(r"(?<=\w)\n\n")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|\]\([^()\s]{0,300}\)|[*`#\[]")


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    parameters: str
    """Their names."""
    plugin: str
    """The plugin's description."""
    examples: tuple[str, ...]
    implied: tuple[str, ...]
    """Requests that follow from its path and fields."""
    keywords: str
    action: Action
    plain_action: Action
    """The same where its method or its name says so, and not only its description."""
    nesting: int
    """How many things its path names above its own. Of two like tools, the one nested deeper is less often meant."""

    @property
    def requests(self) -> tuple[str, ...]:
        return *self.examples, *self.implied

    @property
    def views(self) -> list[str]:
        """The texts that are embedded."""
        return [text for text in (self.name, self.description, self.parameters, *self.requests) if text]


def profile_of(tool: Tool, examples: Sequence[str] = (), *, with_parameters: bool = True) -> Profile:
    name = spaced(tool.name) or tool.name
    description = opening(tool.description) or name
    parameters = list(tool.parameters) if with_parameters else []
    details = [f"{spaced(parameter.name)} {opening(parameter.description)}" for parameter in parameters]
    action = action_of(tool.method, name, description)
    implied = implied_requests(tool, action, description, with_parameters=with_parameters)
    return Profile(
        name=name,
        description=description,
        parameters=", ".join(spaced(parameter.name) for parameter in parameters[:_MOST_PARAMETERS]),
        plugin=opening(tool.plugin_description),
        examples=tuple(examples),
        implied=tuple(implied),
        keywords=" ".join([name, description, *details, *examples]),
        action=action,
        plain_action=action if action is action_of(tool.method, name, "") else Action.UNKNOWN,
        nesting=max(0, (tool.path or "").count("{") - 1),
    )


def opening(description: str | None) -> str:
    """The start of a description as plain text. It says what the thing is, and the rest says how to use it."""
    text = _HEADING_END.sub(". ", (description or "")[: 3 * _LONGEST])
    return " ".join(_MARKUP.sub("", text).split())[:_LONGEST]

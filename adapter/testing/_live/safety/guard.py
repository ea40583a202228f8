"""Turning made-up arguments into ones that can harm nothing.

In every request, no address is a real one, and no switch asks for a write. In a write, besides, no id or name is that
of an item which the run did not make, and no switch asks for more than the one item.
"""

from collections.abc import Container
from string import digits
from typing import Any, Literal, NamedTuple

from adapter._spec.api import SAFE_METHODS
from adapter._spec.document import Json
from adapter._tools.arguments import OMIT
from adapter.testing._live.addresses import without_hosts, without_people
from adapter.testing._live.fields import Field
from adapter.testing._live.outcomes import Untestable
from adapter.testing._live.resources.endpoints import Endpoint
from adapter.testing._live.safety import switches
from adapter.testing._live.safety.items import Item, is_envelope
from adapter.testing._live.safety.marks import Mark, Marks
from adapter.testing._live.words import folded, is_form_of, is_id_name, stem, word_set, words
from adapter.testing._samples.scalars import PLAIN_TEXT

Marking = Literal["all", "names", "taken"]
"""Which texts of a write are made unique: all, those that may identify an item, or only names that are in use."""

_NAMING = word_set("name username title slug login handle email key code label sku isbn number path filename url")
_OTHER_PARTIES = word_set(
    "owner assignee reviewer member collaborator user team group org organization account parent destination recipient"
)
_OF_TIME = ("date", "date-time", "time")
_OF_ANY_ITEM = word_set("user login full display external reference serial file")


class Unsafe(Exception):
    """This one request may not be sent, though others to the operation may."""


class Guarded(NamedTuple):
    """Arguments that may be sent."""

    arguments: Json
    own: dict[str, Field]
    """The fields that describe the item itself, as they are sent, by folded name."""
    marks: dict[str, Mark]
    """The marks among them."""


class Guard:
    """Guards one request.

    Args:
        settled: The arguments that already hold the id of a known item.
        target: The item that a write changes.
        varied: The field that the request is about, as it was before it was varied.
        may_repeat: The server has shown that a value which is in use harms nothing, so `varied` need not be unique.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        marks: Marks,
        settled: Container[str],
        marking: Marking = "names",
        target: Item | None = None,
        varied: Field | None = None,
        may_repeat: bool = True,
    ) -> None:
        self._endpoint, self._marks, self._settled = endpoint, marks, settled
        self._marking, self._target, self._varied, self._may_repeat = marking, target, varied, may_repeat
        self._writes = endpoint.action != "reads"
        self._is_safe_read = not self._writes and endpoint.tool.method in SAFE_METHODS
        self._guarded = Guarded({}, {}, {})

    def apply(self, arguments: Json) -> Guarded:
        """Raises `Unsafe` where the varied field must stay as it is, and `Untestable` where no request is safe."""
        tool = self._endpoint.tool
        if self._varied and self._is_pinned(self._varied):
            raise Unsafe
        for parameter in tool.parameters:
            if parameter.name in self._settled:
                self._guarded.arguments[parameter.name] = arguments[parameter.name]
            elif parameter.name in arguments:
                self._put(parameter.name, self._rewritten(Field.of(parameter, arguments[parameter.name], tool.schemas)))
            elif self._writes and not parameter.required:
                self._overrule_default(Field.of(parameter, None, tool.schemas))
        if self._is_safe_read and tool._writes(self._guarded.arguments):
            raise Untestable("with these arguments it would write")
        return self._guarded

    def _overrule_default(self, absent: Field) -> None:
        """Leaving a switch out is not harmless where its default is not."""
        field = absent._replace(value=absent.shape.get("default"))
        if field.value is not None and self._is_switch(field):
            self._put(field.parameter.name, self._harmless(field))

    def _put(self, name: str, value: Any) -> None:
        if value is not OMIT:
            self._guarded.arguments[name] = value

    def _rewritten(self, field: Field) -> Any:
        try:
            value = self._container(field) if isinstance(field.value, dict | list) else self._scalar(field)
        except Untestable:
            if field.required or self._is_switch(field):
                raise
            value = OMIT
        if self._writes and value is not OMIT and self._is_own(field):
            self._guarded.own[folded(field.name)] = field._replace(value=value)
        return value

    def _container(self, field: Field) -> Any:
        is_optional = not field.required
        if is_optional and self._writes and (self._is_id(field) or self._endpoint.action == "deletes"):
            return OMIT
        kept = {}
        for child in field.children():
            value = self._rewritten(child)
            if value is not OMIT:
                kept[child.path[-1]] = value
        return _rebuilt(field, kept)

    def _scalar(self, field: Field) -> Any:
        if field.value is None or isinstance(field.value, bytes):
            return field.value
        if self._varied and field.path == self._varied.path:
            return self._varied_scalar(field)
        if self._is_switch(field):
            return self._harmless(field)
        if not self._writes:
            return self._without_addresses(field)
        return self._written_scalar(field)

    def _written_scalar(self, field: Field) -> Any:
        if self._endpoint.action == "deletes" and not field.required:
            return OMIT
        if self._is_key(field) or self._is_id(field) or self._names_another(field):
            return self._id(field)
        field = field._replace(value=self._without_addresses(field))
        if self._is_name(field):
            return self._name(field)
        if self._needs_mark(field):
            return self._marked(field, self._marks.mark(field))
        return field.value

    def _needs_mark(self, field: Field) -> bool:
        """Any text that is only made up does, since some item may be called just that."""
        if not isinstance(field.value, str):
            return False
        is_made_up = field.value.lstrip(digits).startswith(PLAIN_TEXT)
        is_asked_for = self._marking == "all" and field.parameter.location != "header"
        return is_made_up or is_asked_for

    def _varied_scalar(self, field: Field) -> Any:
        """It must arrive as it is, or the request would not show what it is meant to."""
        if self._without_addresses(field) != field.value:
            raise Unsafe
        if not self._writes or field.options:
            return field.value
        if isinstance(field.value, str) and (mark := self._marks.mark(field, keep_length=True)):
            return self._marked(field, mark)
        if self._may_name_another(field):
            raise Unsafe
        return field.value

    def _may_name_another(self, field: Field) -> bool:
        if self._is_name(field):
            return not self._may_repeat or not self._marks.is_free(field.value)
        return not self._may_repeat and isinstance(field.value, str)

    def _without_addresses(self, field: Field) -> Any:
        if not isinstance(field.value, str):
            return field.value
        text = without_hosts("" if field.options else field.name, field.value, field.shape.get("format", ""))
        if self._writes:
            text = without_people(field.name, text)
        if text != field.value and not field.allows(text) and field.allows(field.value):
            raise Untestable(f"{field.label} must be a real address, which the server might call")
        return text

    def _harmless(self, field: Field) -> Any:
        if self._is_safe_read:
            return switches.harmless_for_read(field, self._endpoint.tool)
        return self._without_addresses(field._replace(value=switches.harmless_for_write(field)))

    def _id(self, field: Field) -> Any:
        """The id of the item that is changed, or none, or one that no item has."""
        if self._target and self._is_key(field):
            named = field.parameter._replace(wire_name=field.name, schema=field.schema)
            if (own := self._target.id_for(named, field.schemas)) is not None:
                return own
        if not field.required and (self._target or self._is_id(field) or not self._is_key(field)):
            return OMIT
        if mark := self._marks.mark(field._replace(value=self._without_addresses(field))):
            return self._marked(field, mark)
        raise Untestable(f"no value of {field.label} is sure to be unused: fix one with --value or values=")

    def _name(self, field: Field) -> Any:
        if self._marking == "taken" and self._marks.is_free(field.value):
            return field.value
        if mark := self._marks.mark(field):
            return self._marked(field, mark)
        if (rare := self._marks.rare(field)) is not None:
            return self._without_addresses(field._replace(value=rare))
        if len(field.options) == 1:
            return field.value
        raise Untestable(f"every value tried for {field.label} is that of another item")

    def _marked(self, field: Field, mark: Mark | None) -> Any:
        if mark is None:
            return field.value
        if self._is_own(field):
            self._guarded.marks[folded(field.name)] = mark._replace(field=field.name)
        return mark.value

    def _is_pinned(self, field: Field) -> bool:
        """Whether another value, or none, might make the call touch something else."""
        if self._is_switch(field):
            return True
        if not self._writes:
            return False
        return self._is_key(field) or self._is_id(field) or self._names_another(field)

    def _is_switch(self, field: Field) -> bool:
        if self._writes:
            return switches.is_write_switch(field)
        if self._is_safe_read:
            return switches.is_read_switch(field, self._endpoint.tool)
        return switches.speaks_of_harm(field)

    def _is_own(self, field: Field) -> bool:
        """Whether it describes the item itself, and not something that the item holds."""
        if field.parameter.location not in ("field", "body", "query") or not field.name:
            return False
        above = [step for step in field.path[:-1] if isinstance(step, str)]
        if field.parameter.location == "body":
            above = above[1:]
        return all(is_envelope(folded(step), self._endpoint.nouns) for step in above)

    def _is_key(self, field: Field) -> bool:
        """Whether a server may look for the item by it."""
        if not self._is_own(field) or type(field.value) not in (str, int):
            return False
        keys = self._endpoint.resources.key_names(self._endpoint.item_kind)
        return folded(field.name) in keys or self._is_path(field)

    def _is_path(self, field: Field) -> bool:
        """Whether it would rename the item that the path names. The test might then not find that again."""
        reference = self._endpoint.target
        if self._target is None or reference is None or not isinstance(field.value, str):
            return False
        in_path = self._target.id_for(reference.parameter, field.schemas)
        return bool(self._target.fields.get(folded(field.name)) == in_path)

    def _is_id(self, field: Field) -> bool:
        """`owner_id`, or a number or a UUID that is named as a collection is: `labels: [1]`."""
        if is_id_name(field.name):
            return not field.options
        if type(field.value) is not int and field.shape.get("format") != "uuid":
            return False
        noun = stem(" ".join(words(field.name)))
        return noun in ("parent", "owner") or self._endpoint.resources.kind_called(noun) is not None

    def _names_another(self, field: Field) -> bool:
        """`new_owner`, `assignee` or `team_name`: a text by which the server may look up another item."""
        if not isinstance(field.value, str) or field.options or field.shape.get("format") in _OF_TIME:
            return False
        name = words(field.name)
        if len(name) > 1 and name[-1] in _NAMING:
            name = name[:-1]
        if not name or self._is_name(field) or is_form_of(name[-1], self._endpoint.nouns):
            return False
        return name[-1].removesuffix("s") in _OTHER_PARTIES or self._is_other_resource(stem(name[-1]))

    def _is_other_resource(self, noun: str) -> bool:
        """A `note` may just as well be a few words, so a noun counts only where the API has items to look up by it."""
        kind = self._endpoint.resources.kind_called(noun)
        return kind is not None and "{}" not in kind and bool(self._endpoint.resources.at((*kind, "{}")))

    def _is_name(self, field: Field) -> bool:
        """`name` and `book_title` name a book, but `country_code` does not."""
        name = words(field.name)
        if type(field.value) not in (str, int) or not name:
            return False
        owner = "".join(name[:-1])
        return name[-1] in _NAMING and (not owner or owner in _OF_ANY_ITEM or is_form_of(owner, self._endpoint.nouns))


def _rebuilt(field: Field, kept: dict[Any, Any]) -> Any:
    """An object or a list with only these members. An optional one that has lost them all is left out."""
    if field.value and not kept and not field.required:
        return OMIT
    return kept if isinstance(field.value, dict) else list(kept.values())

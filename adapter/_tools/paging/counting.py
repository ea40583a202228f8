"""The next page where the reply does not point at it: by number, by offset, or after the last item's id."""

from typing import Any

from adapter._tools.paging.detection import Detector
from adapter._tools.paging.envelope import Envelope, id_of, member_at, whole_number
from adapter._tools.paging.position import Chance, Position, Step
from adapter._tools.paging.styles import Paging


class Counter:
    """Works out the step from one page that has items."""

    def __init__(self, detector: Detector, paging: Paging, reply: Envelope, position: Position) -> None:
        self._paging, self._reply, self._position = paging, reply, position
        self._items = reply.items or []
        self._input, self._size_input = detector.input_named(paging.parameter or ""), detector.size_input()
        self._first = self._described_first() if paging.first is None else paging.first

    def step(self, given: Any) -> Step | None:
        """`given` is what this page was asked for with. None where it is sure that no page follows."""
        if self._paging.style == "last_id":
            step, before = Step(self._last_id()), self._position.count
        elif self._paging.style == "offset":
            step, before = self._by_offset(self._current(given))
        else:
            step, before = self._by_number(self._current(given))
        chance = self._chance(before)
        if chance is None or step.value is None:
            return None
        return step._replace(chance=chance)

    def _last_id(self) -> Any:
        member = self._paging.next
        goes_backwards = self._input is not None and self._input.key == "endingbefore"
        item = self._items[0 if goes_backwards else -1]
        return member_at(item, tuple(member.split("."))) if member else id_of(item)

    def _described_first(self) -> int | None:
        schema = self._input.schema if self._input else {}
        default = whole_number(schema.get("default"))
        if default in (0, 1):
            return default
        return 1 if schema.get("minimum") == 1 else None

    def _current(self, given: Any) -> int:
        """This page's number or offset. Where nothing tells, it is taken as 0: that can repeat, but cannot skip."""
        if (number := whole_number(given)) is not None:
            return number
        if self._paging.first is not None or self._input is None:
            return self._first or 0
        echo = self._reply.echo_of(self._input.key)
        if echo is not None and echo <= 1:
            return echo
        return 0 if self._reply.is_page_zero else self._first or 0

    def _by_offset(self, offset: int) -> tuple[Step, int]:
        """The step, and at least how many items come before this page."""
        first = self._first
        if first is None:  # Where it may count from 1, the fewer items are assumed, which at worst costs a request.
            is_an_index = self._input is not None and "index" in self._input.key
            first = 1 if is_an_index or self._position.count == offset - 1 else 0
        following = offset + len(self._items)
        return Step(following, may_repeat=following == 1), max(offset - first, 0)

    def _by_number(self, number: int) -> tuple[Step, int]:
        position, step = self._position, Step(number + 1, may_repeat=number == 0)
        earlier_pages = number - (1 if self._first is None else self._first)
        if earlier_pages <= position.pages:
            return step, position.count
        return step, earlier_pages * (self._reply.page_size or max(position.size, len(self._items)))

    def _chance(self, before: int) -> Chance | None:
        reply, so_far = self._reply, before + len(self._items)
        if reply.has_more:
            return Chance.CERTAIN
        if reply.total is not None and reply.total >= so_far and not self._total_may_be_of_the_page():
            return Chance.CERTAIN if reply.total > so_far else self._chance_at_total()
        if reply.page_count is not None and before == self._position.count:
            return Chance.CERTAIN if reply.page_count > self._position.pages + 1 else None
        return self._chance_by_size(so_far)

    def _chance_at_total(self) -> Chance | None:
        """A bare `total` that equals a round first page may count only that page."""
        is_round_first_page = not self._position.pages and self._reply.at("total") == len(self._items)
        return Chance.SLIGHT if is_round_first_page and len(self._items) % 10 == 0 else None

    def _total_may_be_of_the_page(self) -> bool:
        """Some servers count only what they send. That shows where a first page is exactly as large as was asked."""
        size = self._size_input
        if size is None or self._position.pages or self._reply.total != len(self._items):
            return False
        return (size.value_in(self._position.arguments) or size.schema.get("default")) == len(self._items)

    def _chance_by_size(self, so_far: int) -> Chance:
        if (self._reply.rough_total or 0) > so_far or not self._is_short():
            return Chance.FAIR
        return Chance.SLIGHT

    def _is_short(self) -> bool:
        """A page may be shorter than was asked for only because the server caps the size, and then it is full."""
        length, size, stated = len(self._items), self._size_input, self._reply.page_size
        if self._position.size:
            return length < self._position.size
        asked = whole_number(size.value_in(self._position.arguments)) if size else None
        if stated and stated != asked:
            return length < stated
        default = whole_number(size.schema.get("default")) if size else None
        if default is None:
            return False
        return length < min(default, asked or default) and length % 5 != 0  # Caps are round numbers.

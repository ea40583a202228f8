"""The one pause of the garbage collector, which only a large description or a large JSON text gets."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

MANY_BYTES, MANY_TOOLS = 2**20, 200


@contextmanager
def paused_collector(*, is_large: bool) -> Iterator[None]:
    """Building a million containers sets off collections that find nothing, and take a third of the time or more."""
    # If it is off already, another thread has paused it or the host wants it so, and it is theirs to turn on.
    pauses = is_large and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()

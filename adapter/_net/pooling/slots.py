"""Bounding the calls that threads have in flight, in a way that Ctrl-C cannot upset."""

import threading
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue

from adapter._net.messages import Deadline

_LOOK_AGAIN_AFTER = 0.1
_MOST_WAKE_UPS = 100


class Slots:
    """Like a semaphore, but a slot is also free once its holder is gone.

    KeyboardInterrupt can come between any two instructions, so no `finally` is sure to give a slot back.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._holders: set[weakref.ref[object]] = set()
        self._lock = threading.Lock()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()

    def acquire(self, holder: object, deadline: Deadline) -> None:
        """Wait for a slot. Raises `LimitExceeded` at the deadline."""
        while True:
            with self._lock:
                if len(self._holders) < self._count:
                    self._holders.add(weakref.ref(holder, self._holders.discard))
                    return
            with suppress(Empty):
                self._wake_ups.get(timeout=min(deadline.remaining(), _LOOK_AGAIN_AFTER))

    def release(self, holder: object) -> None:
        """Free the holder's slot, if it has one."""
        self._holders.discard(weakref.ref(holder))
        if self._wake_ups.qsize() < _MOST_WAKE_UPS:
            self._wake_ups.put(None)

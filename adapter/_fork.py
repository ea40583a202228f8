"""What a forked process must not share with its parent: connections, locks, threads and event loops."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use.

    The parent's value stays referenced in a child, so that no finalizer ends a session that the parent still uses.
    Processes are told apart by their id, since servers that fork in C, such as uWSGI, run no at-fork hook.

    Args:
        make: Makes the value. Threads that race for the first use may each call it, and all get the same one.
    """

    __slots__ = ("_make", "_values")

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        """This process's value."""
        process = os.getpid()
        if process not in self._values:
            return self._values.setdefault(process, self._make())
        return self._values[process]

    def peek(self) -> T | None:
        """This process's value, if it has made one."""
        return self._values.get(os.getpid())

    def pop(self) -> T | None:
        """Forget this process's value and return it, to be closed. The next `get` makes another."""
        return self._values.pop(os.getpid(), None)

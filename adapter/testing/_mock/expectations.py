"""Telling an error that a test expected from one that the code under test swallowed."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.case import _AssertRaisesContext
from unittest.mock import patch


@contextmanager
def recording_expected(expected: list[BaseException]) -> Iterator[None]:
    """Within the block, add to `expected` each error that `pytest.raises` or `assertRaises` accepts."""
    with ExitStack() as stack:
        stack.enter_context(_recording(_AssertRaisesContext, expected))
        if expecter := getattr(sys.modules.get("pytest"), "RaisesExc", None):
            stack.enter_context(_recording(expecter, expected))
        yield


def _recording(expecter: Any, expected: list[BaseException]) -> AbstractContextManager[Any]:
    leave = expecter.__exit__

    def leave_and_record(context: Any, kind: Any, error: BaseException, traceback: Any) -> Any:
        __tracebackhide__ = True
        was_expected = leave(context, kind, error, traceback)
        if was_expected:
            expected.append(error)
        return was_expected

    return patch.object(expecter, "__exit__", leave_and_record)

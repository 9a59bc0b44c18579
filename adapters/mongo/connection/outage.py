"""While the database is known to be down, no call waits for it.

The drivers would let each call wait out timeouts of its own, and Motor would do that for a few
calls at a time. A server has one database, so this is the state of the whole process.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from entities.errors import Unavailable

NOT_ANSWERING = "The database is not answering. Try again shortly."

_calls: dict["Call", None] = {}
"""The calls in progress, oldest first."""
_is_known = False
_successes = 0


class Call:
    """Wraps each use of the database. Calls can nest, as in a transaction."""

    __slots__ = ("_earlier", "interruptions", "task")

    def __enter__(self) -> None:
        if _is_known:
            raise Unavailable(NOT_ANSWERING)
        task = asyncio.current_task()
        assert task
        self.task, self._earlier, self.interruptions = task, task.cancelling(), 0
        _calls[self] = None

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        global _successes
        del _calls[self]
        if error is None:
            _successes += 1
        for _ in range(self.interruptions):
            self.task.uncancel()
        # On Python 3.11, PyMongo drops a cancellation that coincides with a reply, so it is raised
        # again here. One that came before the call is being cleaned up after, and is left alone.
        if self.task.cancelling() > self._earlier:
            if error is None or isinstance(error, Exception):
                raise asyncio.CancelledError
        elif self.interruptions and isinstance(error, asyncio.CancelledError):
            raise Unavailable(NOT_ANSWERING) from None


def successes() -> int:
    return _successes


@contextmanager
def refusing_calls() -> Iterator[None]:
    global _is_known
    _is_known = True
    try:
        yield
    finally:
        _is_known = False


def interrupt_calls() -> None:
    """Ends each task's innermost call with `Unavailable`. Its clean-up may then wait in turn."""
    for call in {each.task: each for each in _calls}.values():
        call.interruptions += call.task.cancel()

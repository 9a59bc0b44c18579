"""Translates the drivers' failures into the errors that callers see."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError, WriteConcernError

from entities.errors import Unavailable

# The server is shutting down, changing its primary or out of disk.
_OUTAGE_CODES = {91, 189, 262, 10107, 11600, 11601, 11602, 13435, 13436, 14031}


class Contended(Unavailable):
    """A transaction lost to another one, and can be run again."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        with _cancellable():
            yield
    except PyMongoError as error:
        if isinstance(error, OperationFailure) and error.has_error_label(
            "TransientTransactionError"
        ):
            raise Contended("Too many changes to this record at once. Try again.") from error
        if isinstance(error, ConnectionFailure | WriteConcernError) or (
            isinstance(error, OperationFailure) and error.code in _OUTAGE_CODES
        ):
            raise Unavailable("The database is not answering. Try again shortly.") from error
        raise


@contextmanager
def _cancellable() -> Iterator[None]:
    """On Python 3.11, PyMongo drops a cancellation that coincides with a reply, so it is raised
    again here. One that came before the call is being cleaned up after, and is left alone."""
    task = asyncio.current_task()
    assert task
    earlier = task.cancelling()
    try:
        yield
    except Exception:
        if task.cancelling() <= earlier:
            raise
    if task.cancelling() > earlier:
        raise asyncio.CancelledError

"""Translates the drivers' failures into the errors that callers see."""

from collections.abc import Iterator
from contextlib import contextmanager

from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError, WriteConcernError

from adapters.mongo.connection.outage import NOT_ANSWERING, Call
from entities.errors import Unavailable

# The server is shutting down or changing its primary.
_OUTAGE_CODES = {91, 189, 262, 10107, 11600, 11601, 11602, 13435, 13436}
_OUT_OF_DISK = 14031
_CONTENDED = "TransientTransactionError"
ACCESS_CODES = (13, 18)
"""The user lacks a right, or cannot sign in."""


class Contended(Unavailable):
    """A transaction conflicted with another one, and can be retried."""


class AccessRefused(Unavailable):
    """The database is reachable, but refuses this server's user."""


def cause_of(error: Exception) -> str:
    """Without the settings and the list of members that the driver appends."""
    return str(error).split(", Timeout:")[0].split(" (configured timeouts")[0]


@contextmanager
def translated() -> Iterator[None]:
    try:
        with Call():
            yield
    except PyMongoError as error:
        code = error.code if isinstance(error, OperationFailure) else None
        if isinstance(error, OperationFailure) and error.has_error_label(_CONTENDED):
            raise Contended("Too many changes to this record at once. Try again.") from error
        if code == _OUT_OF_DISK:
            raise Unavailable(
                "The database's disk is too full. MongoDB needs 500 MB free to build an index."
            ) from error
        if code in ACCESS_CODES:
            raise AccessRefused(
                f"MongoDB refused the user in FLEETGRAPH_MONGO_URL (code {code}). The "
                "server's operator must check its password, and that it has the readWrite role."
            ) from error
        if isinstance(error, ConnectionFailure | WriteConcernError) or code in _OUTAGE_CODES:
            raise Unavailable(NOT_ANSWERING) from error
        raise

"""How a command ends. Scripts depend on these numbers."""

from enum import IntEnum


class ExitCode(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    TIMEOUT = 3
    DIFFERENCES = 4
    NOT_ALLOWED = 5
    PROBLEMS = 6
    UNSEEN = 7
    WAITING = 8
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class TimedOut(Exception):
    """A wait timed out. What it waited for may still happen."""

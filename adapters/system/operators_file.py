"""The errors of a YAML file that a setting names, in words for the server's start."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from entities.errors import BadInput, StartupError


@contextmanager
def stopping_the_start(
    noun: str, path: Path, variable: str, place: Callable[[str], str] = str
) -> Iterator[None]:
    """`place` words the path of a violation."""
    try:
        yield
    except OSError as error:
        raise StartupError(
            f"Cannot read the {noun} {path}: {error.strerror}. Check {variable}."
        ) from None
    except UnicodeError:
        raise StartupError(f"The {noun} {path} is not UTF-8 text. Save it as UTF-8.") from None
    except BadInput as error:
        faults = "".join(f"\n  {place(v.path) or 'the file'} {v.message}" for v in error.violations)
        raise StartupError(f"The {noun} {path} cannot be used:{faults}") from None

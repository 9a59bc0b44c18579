"""What a gateway keeps on disk, so that it can start while the server is down."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import structlog
from filelock import FileLock, Timeout

from adapters.system.private_files import private_directory, write_private
from entities.base import Model
from entities.errors import StartupError

log = structlog.get_logger()

M = TypeVar("M", bound=Model)


class State:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, name: str, model: type[M]) -> M | None:
        path = self._directory / f"{name}.json"
        try:
            return model.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            log.warning("a state file is damaged, and is ignored", path=str(path))
            return None

    def write(self, name: str, value: Model) -> None:
        """A full disk must not stop the gateway, or leave it an old plan to start from."""
        path = self._directory / f"{name}.json"
        try:
            write_private(path, value.model_dump_json().encode())
        except OSError as error:
            log.warning("cannot save a state file", path=str(path), cause=error.strerror)
            with suppress(OSError):
                path.unlink()

    def erase(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


@contextmanager
def exclusive_state(directory: Path) -> Iterator[State]:
    lock = FileLock(private_directory(directory) / "lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StartupError("This gateway is already running on this machine.") from None
    try:
        yield State(directory)
    finally:
        lock.release()

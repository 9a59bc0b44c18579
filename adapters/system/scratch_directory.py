"""Private temporary directories that do not outlast a killed server for long."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_SECONDS_TO_LOCK = 60


@contextmanager
def scratch_directory(prefix: str) -> Iterator[Path]:
    """It is locked while it is in use."""
    with ExitStack() as stack:
        directory = Path(tempfile.mkdtemp(prefix=prefix))
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        lock = os.open(directory, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield directory


def remove_abandoned(prefix: str) -> None:
    """Those that a power cut, or the killing of a whole container, left behind."""
    for directory in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError):
            lock = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                found = os.fstat(lock)
                if found.st_uid == os.getuid() and time.time() - found.st_mtime > _SECONDS_TO_LOCK:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(directory)
            finally:
                os.close(lock)

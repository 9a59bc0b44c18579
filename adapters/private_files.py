"""Files and directories that only their owner can read."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write_private(path: Path, content: bytes) -> None:
    """Replace `path` with a 0600 file. A crash leaves the old content or the new, never a part."""
    with private_draft(path) as file:
        file.write(content)


@contextmanager
def private_draft(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """A 0600 file that becomes `path` if the block ends well. May raise `FileExistsError`."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        if replace or not _linked(draft, path):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _sync_directory(path.parent)


def private_directory(path: Path) -> Path:
    """Create `path` with mode 0700, or close it to other users if it exists."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if stat.S_IMODE(path.stat().st_mode) & 0o077:
        path.chmod(0o700)
    return path


def _linked(draft: Path, path: Path) -> bool:
    """Unlike a rename, a link never replaces a file. Some network file systems have none."""
    try:
        path.hardlink_to(draft)
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        return False
    return True


def _sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

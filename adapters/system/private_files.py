"""Files and directories that only their owner can read."""

import errno
import fcntl
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DRAFT_SUFFIX = ".fleetgraph-draft"
_OPEN_FILES = Path("/proc/self/fd")
_LOCKED_WITHIN_SECONDS = 60


def write_private(path: Path, content: bytes) -> None:
    """Replace `path` with a 0600 file. A crash leaves the old content or the new, never a part."""
    with private_draft(path) as file:
        file.write(content)


@contextmanager
def private_draft(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """A 0600 file that becomes `path` if the block ends well. May raise `FileExistsError`.

    Where the system allows, it has no name until then, so a killed process leaves nothing.
    Elsewhere the next write into that folder removes it.
    """
    _remove_abandoned_drafts(path.parent)
    draft = path.parent / f".{secrets.token_hex(8)}{_DRAFT_SUFFIX}"
    unnamed = _open_unnamed(path.parent)
    descriptor = unnamed or os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(descriptor)
            if unnamed:
                # Only with a descriptor does Python call linkat, which follows the link.
                os.link(f"{_OPEN_FILES}/{descriptor}", draft, src_dir_fd=descriptor)
            if replace or not _linked(draft, path):
                draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _sync_directory(path.parent)


def private_directory(path: Path) -> Path:
    """Create `path` with mode 0700, or close it to other users. Not for a user's own folder."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if stat.S_IMODE(path.stat().st_mode) & 0o077:
        path.chmod(0o700)
    return path


def _open_unnamed(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, 0o600)
    return None


def _remove_abandoned_drafts(folder: Path) -> None:
    """A writer locks its draft before the first byte, and the lock ends with its process."""
    for draft in folder.glob(f".*{_DRAFT_SUFFIX}"):
        with suppress(OSError), ExitStack() as stack:
            descriptor = os.open(draft, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            found = os.fstat(descriptor)
            if found.st_size or time.time() - found.st_mtime > _LOCKED_WITHIN_SECONDS:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()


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

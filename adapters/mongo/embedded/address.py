"""The path by which clients reach mongod's socket.

A socket's path holds about 100 bytes, and drivers split a URL's host at commas and colons. Where
the real path will not do, clients get a link to it in a private temporary directory.
"""

import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from adapters.system.private_files import write_private

SOCKET = "mongod.sock"
_RECORD = "address"
_LINK_PREFIX = "fleetgraph-"
_USABLE = re.compile(r"[A-Za-z0-9_./-]{1,100}")


def running_url(directory: Path) -> str | None:
    """The URL of the mongod that serves `directory` now, for the user who started it."""
    with suppress(OSError):
        address = _recorded(directory)
        # A copied directory carries the original's record.
        if address.samefile(directory / SOCKET) and is_listening(address):
            return url_of(address)
    return None


def url_of(address: Path) -> str:
    return f"mongodb://{quote(str(address), safe='')}/?directConnection=true"


def is_listening(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(address)) == 0


@contextmanager
def published_address(directory: Path) -> Iterator[Path]:
    _withdraw(directory)
    address = directory / SOCKET
    if not _USABLE.fullmatch(str(address)):
        address = _short_link(address)
    try:
        write_private(directory / _RECORD, bytes(address))
        yield address
    finally:
        _withdraw(directory)


def keep_fresh(address: Path) -> None:
    """Touch the link, because systems delete temporary files that look unused."""
    if address.is_symlink():
        os.utime(address, follow_symlinks=False)
        os.utime(address.parent)


def _short_link(target: Path) -> Path:
    base = tempfile.gettempdir()
    if not _USABLE.fullmatch(f"{base}/{_LINK_PREFIX}12345678/{SOCKET}"):
        base = "/tmp"
    link = Path(tempfile.mkdtemp(prefix=_LINK_PREFIX, dir=base)) / SOCKET
    link.symlink_to(target)
    return link


def _recorded(directory: Path) -> Path:
    return Path(os.fsdecode((directory / _RECORD).read_bytes()))


def _withdraw(directory: Path) -> None:
    with suppress(OSError):
        link = _recorded(directory)
        if link.readlink() == directory / SOCKET:
            link.unlink()
            link.parent.rmdir()
    (directory / _RECORD).unlink(missing_ok=True)

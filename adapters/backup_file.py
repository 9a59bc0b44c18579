"""The format of a backup, written and read a frame at a time.

"fleetgraph backup 1\\n"
frames: a type byte, a 32-bit length, and that many bytes
    B  a collection's name, a zero byte, and zlib-compressed BSON documents
    M  the manifest, which is the last frame
the SHA-256 of everything above
a signature of that checksum under the key ring, to the end of the file
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from entities.errors import StartupError

_VERSION = 1
_FIRST_LINE = re.compile(rb"fleetgraph backup (\d{1,9})\n")
_HEAD = struct.Struct(">cI")
_BATCH, _MANIFEST = b"B", b"M"
_LARGEST_FRAME = 48 * 1024 * 1024
"""MongoDB's largest message."""
_LONGEST_SIGNATURE = 1024


@dataclass(frozen=True)
class Ending:
    manifest: bytes
    checksum: str
    signature: bytes


class BackupWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hash = file, hashlib.sha256()
        self._write(f"fleetgraph backup {_VERSION}\n".encode())

    def add(self, collection: str, documents: bytes, *, is_compressible: bool = True) -> None:
        packed = zlib.compress(documents, 1 if is_compressible else 0)
        self._frame(_BATCH, collection.encode() + b"\0" + packed)

    def finish(self, manifest: bytes, sign: Callable[[str], bytes]) -> None:
        self._frame(_MANIFEST, manifest)
        self._file.write(self._hash.digest() + sign(self._hash.hexdigest()))

    def _frame(self, kind: bytes, content: bytes) -> None:
        self._write(_HEAD.pack(kind, len(content)))
        self._write(content)

    def _write(self, content: bytes) -> None:
        self._hash.update(content)
        self._file.write(content)


class BackupReader:
    """Making one reads the whole file, and refuses it unless its checksum is right."""

    ending: Ending

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self.name = file, name
        for _ in self._frames():
            pass

    def batches(self) -> Iterator[tuple[str, bytes]]:
        """Reads the file again, and fails at the latest at its end if it has changed."""
        checked = self.ending
        for frame in self._frames():
            name, _, compressed = frame.partition(b"\0")
            try:
                batch = name.decode(), zlib.decompressobj().decompress(compressed, _LARGEST_FRAME)
            except (zlib.error, UnicodeError):
                raise self.damaged("it changed while it was read") from None
            yield batch
        if self.ending != checked:
            raise self.damaged("it changed while it was read")

    def damaged(self, how: str) -> StartupError:
        return StartupError(f"The backup {self.name} is damaged: {how}. Use another copy.")

    def _frames(self) -> Iterator[bytes]:
        self._file.seek(0)
        checksum = hashlib.sha256(self._first_line())
        while True:
            head = self._read(_HEAD.size)
            kind, length = _HEAD.unpack(head)
            if kind not in (_BATCH, _MANIFEST) or length > _LARGEST_FRAME:
                raise self.damaged("a part of it is unreadable")
            content = self._read(length)
            checksum.update(head)
            checksum.update(content)
            if kind == _MANIFEST:
                break
            yield content
        if self._read(checksum.digest_size) != checksum.digest():
            raise self.damaged("its checksum is wrong")
        self.ending = Ending(content, checksum.hexdigest(), self._file.read(_LONGEST_SIGNATURE))

    def _first_line(self) -> bytes:
        if (version := version_of(self._file)) is None:
            raise StartupError(f"{self.name} is not a file that `fleetgraph backup` wrote.")
        if version != str(_VERSION):
            raise StartupError(
                f"{self.name} is a backup of version {version}, and this fleetgraph reads version "
                f"{_VERSION}. Restore it with the fleetgraph that wrote it."
            )
        return f"fleetgraph backup {version}\n".encode()

    def _read(self, length: int) -> bytes:
        content = self._file.read(length)
        if len(content) < length:
            raise self.damaged("it is cut short")
        return content


def version_of(file: BinaryIO) -> str | None:
    """None for a file that is no backup."""
    found = _FIRST_LINE.fullmatch(file.readline(64))
    return found[1].decode() if found else None

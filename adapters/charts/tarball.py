"""Reads and writes the `.tgz` of a chart, in memory, with paths as Helm understands them."""

import gzip
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from adapters.charts import limits
from entities.charts.chart import ChartError

_BLOCK = tarfile.BLOCKSIZE
_PAX_PATH = re.compile(rb"^[0-9]{1,9} path=(.*)$", re.MULTILINE)
_MAX_PATH = 1024


@dataclass
class Allowance:
    """Counts what a chart and the archives inside it have unpacked, to enforce the limits."""

    size: int = 0
    entries: int = 0
    max_size: int = field(default_factory=lambda: limits.UNPACKED_BYTES)
    max_entries: int = field(default_factory=lambda: limits.ARCHIVE_ENTRIES)

    def spend(self, size: int) -> None:
        self.size += size
        self.entries += 1
        if self.size > self.max_size or self.entries > self.max_entries:
            raise ChartError(
                f"the chart unpacks to more than {self.max_size // limits.MIB} MiB or "
                f"{self.max_entries:,} files; leave out what it does not need"
            )


def unpack(archive: bytes, label: str, allowance: Allowance) -> dict[str, bytes]:
    """The files by their path below the chart's folder. Links are empty files, as in Helm."""
    files: dict[str, bytes] = {}
    try:
        for name, content in _entries(archive, allowance):
            path = _path_in_chart(name, label)
            if files.setdefault(path, content) != content:
                raise ChartError(f"{label} holds {shown(path)} twice; package it again")
    except (tarfile.TarError, OSError, EOFError, ValueError, zlib.error):
        raise ChartError(
            f"{label} is damaged or not a gzipped tar file; publish one made by `helm package`"
        ) from None
    return files


def pack(folder: str, files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    packed = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar,
    ):
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def shown(path: str) -> str:
    """A path from an archive, fit for a message."""
    return re.sub(r"[^\w./+-]", "?", path[-200:], flags=re.ASCII)


def _entries(archive: bytes, allowance: Allowance) -> Iterator[tuple[str, bytes]]:
    # Not `tarfile.open`: it reads extended headers of any size, in quadratic time before 3.11.10.
    stream = gzip.GzipFile(fileobj=io.BytesIO(archive))
    long_name = b""
    while (block := stream.read(_BLOCK)).strip(b"\0"):
        entry = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        is_empty = entry.isdir() or entry.issym() or entry.islnk() or entry.isdev()
        size = 0 if is_empty else entry.size
        if size < 0 or entry.type == tarfile.GNUTYPE_SPARSE:
            raise tarfile.ReadError
        allowance.spend(size)
        if len(content := stream.read(size)) < size:
            raise EOFError
        stream.read(-size % _BLOCK)
        if entry.type == tarfile.GNUTYPE_LONGNAME:
            long_name = content.partition(b"\0")[0]
        elif entry.type == tarfile.XHDTYPE:
            long_name = found[1] if (found := _PAX_PATH.search(content)) else b""
        elif entry.type not in (tarfile.XGLTYPE, tarfile.GNUTYPE_LONGLINK):
            if not entry.isdir():
                yield long_name.decode(errors="replace") or entry.name, content
            long_name = b""


def _path_in_chart(name: str, label: str) -> str:
    below_folder = name.partition("\\" if "\\" in name else "/")[2][: _MAX_PATH + 1]
    path = posixpath.normpath(below_folder.replace("\\", "/"))
    if len(below_folder) > _MAX_PATH or re.search(r"^(/|\.\.|\.$|[A-Za-z]:/)|\0", path):
        raise ChartError(
            f"{label} holds {shown(name)}, which is not a usable path inside the chart's folder; "
            "package it with `helm package`"
        )
    return path

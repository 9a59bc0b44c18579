"""Raises the revision in a snapshot file, so that no client of the restored etcd misses a change.

A watch from a revision that etcd has not reached waits in silence. One from a compacted revision
fails, and its client lists again. etcd starts at its last compaction's revision if no key is
newer, so recording a compaction far ahead does both. `etcdutl snapshot restore --bump-revision`
has the same effect, but etcd 3.4 and k3s's restore lack it.

A snapshot is a bbolt file followed by its SHA-256. The compaction is two keys of the bucket `meta`.
That bucket is rewritten as one new page at the end of the file; no key of the cluster moves.
"""

import hashlib
import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

_PAGE = struct.Struct("<QHHI")  # id, flags, elements, further pages
_META = struct.Struct("<IIIIQQQQQ")
_LEAF_ELEMENT = struct.Struct("<IIII")  # flags, offset of the key, key size, value size
_BRANCH_ELEMENT = struct.Struct("<IIQ")  # offset of the key, key size, page
_BUCKET = struct.Struct("<QQ")  # root page or 0 if the page follows, sequence
_NUMBER = struct.Struct("<Q")
_MAGIC, _FORMAT, _BRANCH, _LEAF, _IS_BUCKET = 0xED0CDAED, 2, 1, 2, 1
_COMPACTION_KEYS = (b"finishedCompactRev", b"scheduledCompactRev")
_DIGEST_BYTES, _CHUNK_BYTES, _MAX_DEPTH = 32, 2**20, 8


class UnknownLayout(Exception):
    """The file is not a snapshot as etcd 3.4 to 3.6 write them."""


class _Meta(NamedTuple):
    magic: int
    format: int
    page_size: int
    flags: int
    root: int
    sequence: int
    free_list: int
    pages: int
    transaction: int


class _Entry(NamedTuple):
    flags: int
    key: bytes
    value_at: int
    value_size: int


def raise_revision(snapshot: IO[bytes], revision: int) -> None:
    """Changes the file in place. `revision` must be above every revision in it."""
    try:
        _record_compaction(snapshot, revision)
    except (struct.error, OverflowError) as error:
        raise UnknownLayout("a page of it lies outside the file") from error
    snapshot.seek(0)
    digest = hashlib.sha256()
    while chunk := snapshot.read(_CHUNK_BYTES):
        digest.update(chunk)
    snapshot.write(digest.digest())
    snapshot.flush()


def _record_compaction(file: IO[bytes], revision: int) -> None:
    meta = _current_meta(file)
    size, end = meta.page_size, meta.pages * meta.page_size
    if file.seek(0, os.SEEK_END) < end + _DIGEST_BYTES:
        raise UnknownLayout("it is shorter than its header says")
    buckets = _entries(file, size, meta.root * size)
    bucket = next((each for each in buckets if each.key == b"meta"), None)
    if bucket is None or bucket.flags != _IS_BUCKET:
        raise UnknownLayout("it has no bucket `meta`")
    root, _ = _BUCKET.unpack(_read(file, bucket.value_at, _BUCKET.size))
    entries = _entries(file, size, root * size if root else bucket.value_at + _BUCKET.size)
    values = {each.key: _read(file, each.value_at, each.value_size) for each in entries}
    values |= dict.fromkeys(_COMPACTION_KEYS, struct.pack(">QcQ", revision, b"_", 0))

    file.truncate(end)
    _write(file, end, _leaf_page(meta.pages, values).ljust(size, b"\0"))
    _write(file, bucket.value_at, _NUMBER.pack(meta.pages))
    # bbolt writes each transaction's header to the page that its number's parity names.
    for transaction in (meta.transaction + 1, meta.transaction + 2):
        header = _META.pack(*meta._replace(pages=meta.pages + 1, transaction=transaction))
        _write(file, transaction % 2 * size + _PAGE.size, header + _checksum(header))


def _current_meta(file: IO[bytes]) -> _Meta:
    if (first := _meta_at(file, 0)) is None:
        raise UnknownLayout("it does not begin as a bbolt database does")
    second = _meta_at(file, first.page_size)
    return second if second and second.transaction > first.transaction else first


def _meta_at(file: IO[bytes], page_at: int) -> _Meta | None:
    header = _read(file, page_at + _PAGE.size, _META.size)
    meta = _Meta(*_META.unpack(header))
    is_intact = file.read(_NUMBER.size) == _checksum(header)
    return meta if is_intact and (meta.magic, meta.format) == (_MAGIC, _FORMAT) else None


def _entries(file: IO[bytes], page_size: int, page_at: int, depth: int = 0) -> Iterator[_Entry]:
    """Those of the tree whose root page starts at that offset."""
    _, flags, count, _ = _PAGE.unpack(_read(file, page_at, _PAGE.size))
    if flags not in (_BRANCH, _LEAF) or depth > _MAX_DEPTH:
        raise UnknownLayout("a page of it is neither a branch nor a leaf")
    for index in range(count):
        at = page_at + _PAGE.size + index * _LEAF_ELEMENT.size
        element = _read(file, at, _LEAF_ELEMENT.size)
        if flags == _BRANCH:
            *_, child = _BRANCH_ELEMENT.unpack(element)
            yield from _entries(file, page_size, child * page_size, depth + 1)
        else:
            kind, offset, key_size, value_size = _LEAF_ELEMENT.unpack(element)
            key = _read(file, at + offset, key_size)
            yield _Entry(kind, key, at + offset + key_size, value_size)


def _leaf_page(page_id: int, values: dict[bytes, bytes]) -> bytes:
    elements, data = b"", b""
    for index, (key, value) in enumerate(sorted(values.items())):
        offset = (len(values) - index) * _LEAF_ELEMENT.size + len(data)
        elements += _LEAF_ELEMENT.pack(0, offset, len(key), len(value))
        data += key + value
    return _PAGE.pack(page_id, _LEAF, len(values), 0) + elements + data


def _checksum(header: bytes) -> bytes:
    """FNV-1a, of 64 bits."""
    value = 0xCBF29CE484222325
    for byte in header:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return _NUMBER.pack(value)


def _read(file: IO[bytes], at: int, size: int) -> bytes:
    file.seek(at)
    return file.read(min(size, _CHUNK_BYTES))


def _write(file: IO[bytes], at: int, data: bytes) -> None:
    file.seek(at)
    file.write(data)

"""A snapshot as chunks, each compressed and sealed by itself, and the checksum that ends it."""

import hashlib
import secrets
import zlib

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from entities.cluster_backups.backup import DamagedBackup
from entities.records.record import NONCE_BYTES

CHUNK_BYTES = 2**19
"""Each thread that handles chunks holds on to the memory of several."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def new_chunk_key() -> str:
    return secrets.token_hex(32)


class ChunkCipher:
    """A chunk opens only under the name that it was sealed with, so none can be moved."""

    def __init__(self, key: str) -> None:
        self._cipher = AESGCM(bytes.fromhex(key))

    def seal(self, name: str, plain: bytes) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, zlib.compress(plain, 1), name.encode())

    def open(self, name: str, sealed: bytes) -> bytes:
        nonce, data = sealed[:NONCE_BYTES], memoryview(sealed)[NONCE_BYTES:]
        try:
            return zlib.decompress(self._cipher.decrypt(nonce, data, name.encode()))
        except (InvalidTag, ValueError):
            raise DamagedBackup(f"its chunk {name} was altered") from None


class SnapshotChecksum:
    """etcd ends a snapshot with the SHA-256 of the rest."""

    def __init__(self) -> None:
        self.size = 0
        self._hash, self._tail = hashlib.sha256(), b""

    def add(self, part: bytes) -> None:
        self.size += len(part)
        held = memoryview(self._tail + part)
        self._hash.update(held[:-_CHECKSUM_BYTES])
        self._tail = bytes(held[-_CHECKSUM_BYTES:])

    def require_right(self) -> None:
        if self.size <= _CHECKSUM_BYTES or self._hash.digest() != self._tail:
            raise DamagedBackup("the snapshot does not match its checksum")

"""Writing a snapshot as sealed chunks, and reading it back. One chunk is in memory at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import dataclass
from pathlib import Path

from adapters.backup_chunks import ChunkStore
from adapters.cloud import Clouds
from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.backup_chunks import DatabaseChunks, Room
from adapters.mongo.store import Store
from entities.base import Long
from entities.cluster_backups.backup import BackupSecrets, ClusterBackup, DamagedBackup
from entities.cluster_backups.chunks import CHUNK_BYTES, ChunkCipher, SnapshotChecksum
from services.clouds.sites import CloudSites
from services.cluster_backups.buckets import chunks_in_bucket
from services.cluster_backups.space import Space, space_of


@dataclass(frozen=True)
class BackupStorage:
    """Its methods raise `DamagedBackup`, or another `OutsideError` if the place refuses."""

    store: Store
    keys: KeyRing
    clouds: Clouds
    max_database_bytes: int

    async def chunks_of(self, backup: ClusterBackup) -> ChunkStore:
        if backup.bucket:
            return await chunks_in_bucket(
                CloudSites(self.store, self.clouds), backup, backup.bucket
            )

        async def find_room() -> Room:
            return (await self.space(backup.account_name)).room

        return DatabaseChunks(self.store, backup.id, find_room)

    async def space(self, account: str) -> Space:
        return await space_of(self.store, account, self.max_database_bytes)

    def secrets_of(self, backup: ClusterBackup) -> BackupSecrets:
        try:
            secrets = self.keys.open(backup, BackupSecrets)
        except BrokenSeal:
            raise DamagedBackup("no key of the server's ring opens it") from None
        if secrets is None:
            raise DamagedBackup("it was never taken")
        return secrets

    async def write(self, backup: ClusterBackup, parts: AsyncIterable[bytes]) -> None:
        """Notes the chunks and sizes in this copy of the record."""
        assert backup.snapshot
        stored, chunks = backup.snapshot, await self.chunks_of(backup)
        cipher, checksum = ChunkCipher(self.secrets_of(backup).chunk_key), SnapshotChecksum()
        count = stored_bytes = 0

        def seal(name: str, plain: bytes) -> bytes:
            checksum.add(plain)
            return cipher.seal(name, plain)

        async for plain in _in_chunks(parts):
            name = stored.chunk_name(count)
            sealed = await asyncio.to_thread(seal, name, plain)
            await chunks.put(name, sealed)
            count, stored_bytes = count + 1, stored_bytes + len(sealed)
        checksum.require_right()
        stored.chunks = count
        backup.size_bytes, backup.stored_bytes = Long(checksum.size), Long(stored_bytes)

    async def read(self, backup: ClusterBackup) -> AsyncGenerator[bytes]:
        """The snapshot as etcd sent it, checksum included. Damage shows only when it is reached,
        so `verify` before acting on a part."""
        cipher, checksum = ChunkCipher(self.secrets_of(backup).chunk_key), SnapshotChecksum()
        if (stored := backup.snapshot) is None:
            raise DamagedBackup("it was never taken")
        chunks = await self.chunks_of(backup)

        def opened(name: str, sealed: bytes) -> bytes:
            checksum.add(plain := cipher.open(name, sealed))
            return plain

        for name in map(stored.chunk_name, range(stored.chunks)):
            if (sealed := await chunks.get(name)) is None:
                raise DamagedBackup(f"its chunk {name} is missing")
            yield await asyncio.to_thread(opened, name, sealed)
        checksum.require_right()

    async def verify(self, backup: ClusterBackup) -> None:
        async for _ in self.read(backup):
            pass

    async def save_as(self, backup: ClusterBackup, path: Path) -> None:
        """Verifies it too. The file holds the cluster's Secrets in the clear."""
        path.touch(mode=0o600)  # noqa: ASYNC240
        with path.open("wb") as file:
            async for part in self.read(backup):
                await asyncio.to_thread(file.write, part)


async def _in_chunks(parts: AsyncIterable[bytes]) -> AsyncGenerator[bytes]:
    held: list[bytes] = []
    size = 0
    async for part in parts:
        held.append(part)
        if (size := size + len(part)) >= CHUNK_BYTES:
            chunk, held, size = b"".join(held), [], 0
            yield chunk
    if size:
        yield b"".join(held)

"""Where the sealed chunks of a cluster's backup are kept."""

from typing import Protocol


class ChunkStore(Protocol):
    """For one backup. Each call can be repeated, and raises an `OutsideError` if it is refused."""

    async def put(self, name: str, data: bytes) -> None:
        """`name` has only letters, digits and hyphens, and `data` is at most about 512 KiB."""

    async def get(self, name: str) -> bytes | None: ...

    async def delete_all(self) -> None:
        """Also the chunks of attempts that never finished."""

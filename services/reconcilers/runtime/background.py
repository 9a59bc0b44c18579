"""Work on a record that carries on while a change to the record restarts its reconciler."""

import asyncio
from typing import Protocol

from adapters.system.tasks import stop


class Work(Protocol):
    async def run(self) -> None: ...


class Background:
    """Holds one task. The controller stops it unless the next run follows at once, under the same
    lease. That run decides whether the work still suits the record."""

    def __init__(self) -> None:
        self._running: tuple[Work, asyncio.Future[object]] | None = None

    @property
    def work(self) -> Work | None:
        return self._running[0] if self._running and not self._running[1].done() else None

    async def start(self, work: Work) -> None:
        await self.stop()
        task: asyncio.Future[object] = asyncio.ensure_future(work.run())
        self._running = work, task

    async def wait(self) -> None:
        """Raises what the work raised. Cancelling this leaves the work running."""
        if self._running:
            task = self._running[1]
            await asyncio.wait([task])
            task.result()

    async def stop(self) -> None:
        if self._running:
            await stop(self._running[1])
            self._running = None

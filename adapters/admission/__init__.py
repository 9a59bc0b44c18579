"""Admission plugins, over gRPC."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from adapters.admission.endpoint import Endpoint

if TYPE_CHECKING:
    from adapters.admission.session import PluginConnection

__all__ = ["AdmissionPlugins", "Endpoint"]

_BACKGROUND_SESSIONS = 16


class AdmissionPlugins:
    def __init__(self, endpoints: Iterable[Endpoint] = ()) -> None:
        self.registered: Mapping[str, Endpoint] = {each.name: each for each in endpoints}
        self._turns = {name: asyncio.Semaphore(_BACKGROUND_SESSIONS) for name in self.registered}
        self._open: set[PluginConnection] = set()

    @asynccontextmanager
    async def session(self, name: str) -> AsyncIterator["PluginConnection"]:
        # No child process uses gRPC, and its fork handlers would hold up the start of each one.
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        # Imported here, so that a server without plugins never pays for gRPC.
        from adapters.admission.session import PluginConnection

        session = PluginConnection(self.registered[name])
        self._open.add(session)
        try:
            yield session
        finally:
            self._open.discard(session)
            await session.close()

    @asynccontextmanager
    async def background_session(self, name: str) -> AsyncIterator["PluginConnection"]:
        """These take turns, so that a fleet's worth of them cannot swamp a plugin."""
        async with self._turns[name], self.session(name) as session:
            yield session

    async def close(self) -> None:
        for session in list(self._open):
            await session.close()

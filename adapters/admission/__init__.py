"""Admission plugins, over gRPC."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from adapters.admission.endpoint import Endpoint

if TYPE_CHECKING:
    from adapters.admission.connection import PluginConnection

__all__ = ["AdmissionPlugins", "Endpoint"]

_BACKGROUND_CONNECTIONS = 16


class AdmissionPlugins:
    def __init__(self, endpoints: Iterable[Endpoint] = ()) -> None:
        self.registered: Mapping[str, Endpoint] = {each.name: each for each in endpoints}
        self._limits = {
            name: asyncio.Semaphore(_BACKGROUND_CONNECTIONS) for name in self.registered
        }
        self._open: set[PluginConnection] = set()

    @asynccontextmanager
    async def connect(self, name: str) -> AsyncIterator["PluginConnection"]:
        # No child process uses gRPC, and its fork handlers would hold up the start of each one.
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        # Imported here, so that a server without plugins never loads gRPC.
        from adapters.admission.connection import PluginConnection

        connection = PluginConnection(self.registered[name])
        self._open.add(connection)
        try:
            yield connection
        finally:
            self._open.discard(connection)
            await connection.close()

    @asynccontextmanager
    async def connect_in_background(self, name: str) -> AsyncIterator["PluginConnection"]:
        """Only a few are open at once, so that a large fleet cannot overload a plugin."""
        async with self._limits[name], self.connect(name) as connection:
            yield connection

    async def close(self) -> None:
        for connection in list(self._open):
            await connection.close()

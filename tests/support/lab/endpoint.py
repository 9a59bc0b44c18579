"""A cloud's stable address, as a load balancer on the lab's router."""

import asyncio
from contextlib import closing, suppress

from entities.clouds.cloud import API_PORT
from tests.support.lab.network import splice


class Endpoint:
    def __init__(self, network):
        self._network = network
        self._targets = []
        self._clients = {}
        """The target of each open connection."""

    @classmethod
    async def open(cls, network, address, subnet):
        endpoint = cls(network)
        await network.ip(f"address add {address}/32 dev subnet{subnet}")
        await network.serve(endpoint._balance, host=address, port=API_PORT)
        return endpoint

    async def lead_to(self, targets):
        """Connections to any other machine are reset."""

        async def change():
            self._targets = targets
            for client, target in self._clients.items():
                if target not in targets:
                    client.transport.abort()

        await self._network.inside(change())

    async def _balance(self, from_client, to_client):
        with closing(to_client), suppress(OSError, asyncio.CancelledError):
            for target in self._targets:
                try:
                    server = await asyncio.wait_for(asyncio.open_connection(target, API_PORT), 5)
                except OSError:
                    continue
                self._clients[to_client] = target
                try:
                    await splice((from_client, to_client), server)
                finally:
                    del self._clients[to_client]
                return

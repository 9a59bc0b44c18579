"""Agents' tunnels to this replica, and routing to the tunnels of other replicas.

Clients in this process call a relay on loopback. It sends a request down a tunnel of its own if it
has one, and otherwise to the peer relay of a replica that has. That relay's address, certificate
and token are sealed in the connection's record, so only a holder of the key ring can use it or
pose as it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

from adapters.agent import Declined, Relay, Request, Unreachable, dial_relay
from adapters.agent_program.pipes import Pipe
from adapters.agent_program.tunnel import MAX_USER_STREAMS, Link, Tunnel, TunnelError
from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.system.tasks import race
from entities.agents.agent import AGENT_CONNECTIONS, PRESENT_FOR, AgentConnection, needs_upgrade
from entities.base import now
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.errors import StartupError, Unavailable
from entities.records.conditions import Above

NO_AGENT = (
    "no agent is connected; read the log of the Deployment fleetgraph-system/fleetgraph-agent, or "
    "run the commands of infra_getBYOKClusterSetupInstructions again"
)
_FULL = (
    f"the cluster's agent is already serving {MAX_USER_STREAMS} requests of users; close some "
    "watches, logs or sessions"
)
_CHECK_SECONDS = 2
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class PeerListener:
    host: str
    port: int
    advertised_host: str | None


class AgentTunnels:
    def __init__(self, store: Store, keys: KeyRing, peers: PeerListener | None) -> None:
        self._store, self._keys, self._peers = store, keys, peers
        self._tunnels: dict[str, Tunnel] = {}
        """By the ids of their records."""
        self._in_force: dict[str, tuple[int, AgentConnection]] = {}
        """By cluster id: a tunnel of this replica, and the cluster's version when it was read."""
        self._relay, self._peer_relay = Relay(self._route), Relay(self._route_for_peer)

    async def start(self) -> None:
        if peers := self._peers:
            try:
                await self._peer_relay.listen(peers.host, peers.port)
            except OSError as error:
                raise StartupError(
                    f"Cannot listen for other replicas on {peers.host}:{peers.port}: "
                    f"{error.strerror}. Choose another FLEETGRAPH_PEER_PORT."
                ) from None
        await self._relay.listen(_LOOPBACK, 0)

    async def close(self) -> None:
        await self._relay.close()
        await self._peer_relay.close()

    def access(self, cluster: ClusterRecord) -> ClusterAccess:
        """Valid while this process runs, whichever agent is connected and to whichever replica."""
        access = self._relay.access(_LOOPBACK, cluster.account_name, cluster.id)
        return access.model_copy(update={"is_own_listener": True})

    def protocol_for(self, cluster: ClusterRecord) -> asyncio.Protocol:
        """To connect to in memory in place of dialling `access`, for one request without TLS.
        `cluster` must have been checked for that request."""
        return self._relay.protocol_for(partial(self._route_knowing, cluster))

    def advertise(self, connection: AgentConnection, arrived_at: str) -> None:
        """Other replicas can usually reach this one at the address that the agent reached."""
        if self._peers:
            host = self._peers.advertised_host or arrived_at
            access = self._peer_relay.access(host, connection.account_name, connection.cluster_id)
            connection.sealed = self._keys.seal(connection, access)

    async def hold(
        self, connection: AgentConnection, accept: Callable[[], Awaitable[Link]]
    ) -> None:
        """Run a stored connection's tunnel until it breaks or its record is deleted."""
        try:
            tunnel = self._tunnels[connection.id] = Tunnel(await accept())
            await race(tunnel.run(), self._keep_present(connection))
        finally:
            self._tunnels.pop(connection.id, None)
            self._in_force.pop(connection.cluster_id, None)
            with suppress(Unavailable):
                stored = self._store.records(AGENT_CONNECTIONS, connection.account_name)
                await stored.delete({"_id": connection.id})

    async def _keep_present(self, connection: AgentConnection) -> None:
        stored = self._store.records(AGENT_CONNECTIONS, connection.account_name)
        where = {"_id": connection.id}
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            # No request is routed during a database outage, so the tunnel can stay open.
            with suppress(Unavailable):
                if (current := await stored.get(where)) is None:
                    raise TunnelError("its token was replaced, or its cluster no longer uses it")
                if current.expires_at - now() < PRESENT_FOR * 2 / 3:
                    await stored.set(where, {"expiresAt": now() + PRESENT_FOR})

    async def _route(self, request: Request) -> Pipe:
        return await self._route_among(await self._connections(request), request)

    async def _route_knowing(self, cluster: ClusterRecord, request: Request) -> Pipe:
        """Whatever withdraws an agent's token also changes its cluster. So a tunnel that was in
        force at this version of the cluster still is, and its record need not be read again."""
        if request.cluster_id != cluster.id or cluster.marked_for_deletion:
            raise Unreachable(NO_AGENT)
        version, held = self._in_force.get(cluster.id, (None, None))
        if held and version == cluster.record_version and held.id in self._tunnels:
            return self._open(held, request)
        connections = await self._connections(request)
        for each in connections:
            if each.id in self._tunnels and each.carries_upgrades:
                self._in_force[cluster.id] = cluster.record_version, each
                break
        return await self._route_among(connections, request)

    async def _route_among(self, connections: list[AgentConnection], request: Request) -> Pipe:
        failure = Unreachable(NO_AGENT)
        for connection in sorted(connections, key=lambda each: each.id not in self._tunnels):
            try:
                if connection.id in self._tunnels:
                    return self._open(connection, request)
                if peer := self._keys.open(connection, ClusterAccess):
                    return await dial_relay(peer, request)
            except Unreachable as error:
                failure = error
        raise failure

    async def _route_for_peer(self, request: Request) -> Pipe:
        for connection in await self._connections(request):
            if connection.id in self._tunnels:
                return self._open(connection, request)
        raise Unreachable(NO_AGENT)

    async def _connections(self, request: Request) -> list[AgentConnection]:
        """Those that can carry it, newest first. Read for each request, so that none is routed
        after a token rotation."""
        live = {"clusterId": request.cluster_id, "refused": False, "expiresAt": Above(now())}
        try:
            found = await self._store.records(AGENT_CONNECTIONS, request.account).all(live)
        except Unavailable:
            raise Unreachable("the server's database is not answering; try again") from None
        able = [each for each in found if each.carries_upgrades or not request.head.upgrade]
        if found and not able:
            raise Declined(HTTPStatus.NOT_IMPLEMENTED, needs_upgrade(found[0].cluster_name))
        return sorted(able, key=lambda each: each.id, reverse=True)

    def _open(self, connection: AgentConnection, request: Request) -> Pipe:
        tunnel = self._tunnels[connection.id]
        if request.is_users and tunnel.is_full_for_users:
            raise Declined(HTTPStatus.TOO_MANY_REQUESTS, _FULL)
        try:
            return tunnel.open(request.head.onward(), for_user=request.is_users)
        except TunnelError as error:
            raise Unreachable(f"{error}; try again") from None

"""The clusters that users are reaching through this process."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from cachetools import TTLCache

from adapters.kubernetes import KubeClient, KubeError
from adapters.kubernetes.forwarded_answers import Answer
from adapters.kubernetes.forwarding import Forwarder, Outgoing, Sessions
from adapters.system.tasks import Tasks, stop
from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.errors import Unavailable
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector, verify_identity
from services.clusters.impersonation import require_impersonation

_KEPT, _KEPT_SECONDS = 2000, 600
_CHECK_SECONDS = 10


@dataclass
class _Upstream:
    made_for: tuple[object, ...]
    forwarder: Forwarder
    impersonates: bool = False
    verified_until: float = 0
    check: asyncio.Future[None] | None = None
    """Requests that arrive together share one."""


class Upstreams:
    def __init__(self, connector: ClusterConnector) -> None:
        self._connector, self._sessions, self._checks = connector, Sessions(), Tasks()
        self._known: TTLCache[str, _Upstream, float] = TTLCache(_KEPT, _KEPT_SECONDS)

    async def close(self) -> None:
        await stop(*self._checks)
        await self._sessions.close()

    @asynccontextmanager
    async def forward(
        self,
        caller: Caller,
        cluster: ClusterRecord,
        outgoing: Outgoing,
        record: Callable[[int | None], None],
    ) -> AsyncIterator[Answer]:
        """`record` is called once if the request may have reached the cluster: with the answer's
        status as soon as that is known, or with None."""
        access = self._connector.access_as(caller, cluster)
        to_agent = partial(self._connector.tunnels.protocol_for, cluster)
        try:
            forwarder = await self._verified(cluster, access)
            answer = None
            try:
                async with forwarder.forward(outgoing, access, to_agent) as answer:
                    record(answer.status)
                    yield answer
            finally:
                if answer is None:
                    record(None)
        except KubeError as error:
            name, cause = cluster.metadata.name, error.without_address
            raise Unavailable(f"Cluster {name!r} cannot be reached: {cause}") from None

    async def _verified(self, cluster: ClusterRecord, as_caller: ClusterAccess) -> Forwarder:
        """Renewed credentials get new connections, and open streams keep theirs."""
        current = cluster.sealed, cluster.through_agent, cluster.cluster_uid
        if (known := self._known.get(cluster.id)) is None or known.made_for != current:
            access = self._connector.access(cluster)
            assert access
            forwarder = Forwarder(access, self._connector.egress, self._sessions)
            known = self._known[cluster.id] = _Upstream(current, forwarder)
        if known.verified_until < time.monotonic():
            if known.check is None or known.check.done():
                known.check = self._checks.start(self._verify(known, cluster, as_caller))
                # Its requests may all have left by the time that it fails.
                known.check.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.shield(known.check)
        return known.forwarder

    async def _verify(
        self, known: _Upstream, cluster: ClusterRecord, as_caller: ClusterAccess
    ) -> None:
        await verify_identity(known.forwarder, cluster)
        if not known.impersonates:
            egress = self._connector.egress
            async with KubeClient(as_caller, egress, request_timeout=_CHECK_SECONDS) as kube:
                await require_impersonation(kube, cluster.metadata.name, as_caller.impersonate)
        known.impersonates = True
        known.verified_until = time.monotonic() + TIMING.proxy_identity

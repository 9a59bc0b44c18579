"""Connecting to a cluster and verifying its identity, and trying new credentials for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from adapters.agent import for_user
from adapters.keys.ring import KeyRing
from adapters.kubernetes import Failure, KubeClient, KubeError, tolerating
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from entities.errors import ApiError, BadInput, Conflict, Forbidden, Unavailable
from entities.kubernetes.masking import Masking
from entities.mirror.mirrored import SOURCES
from services.access.slots import Slots
from services.agents.tunnels import AgentTunnels
from services.hosted_clusters.hosting import require_operator_for_processes
from services.records.feed import RecordFeed

NOT_CONNECTED = (
    "The cluster has no credentials yet, and no agent has connected. Run the commands of "
    "infra_getBYOKClusterSetupInstructions, run `fleetgraph cluster attach`, or give "
    "infra_updateBYOKCluster a kubeconfig."
)
_TRIAL_SECONDS, _LISTING_SECONDS = 10, 45
_CONFIRM = "Use other credentials, or pass confirmDifferentCluster: true to go ahead."
_KEPT = "The stored credentials were kept"
# The cluster has answered, so waiting would not make these credentials work.
_REJECTIONS = (Failure.AUTHENTICATION, Failure.PERMISSION, Failure.TLS)


class DifferentCluster(Conflict):
    def __init__(self, pinned: str, found: str) -> None:
        super().__init__(
            f"The credentials now lead to another cluster: its kube-system namespace has the UID "
            f"{found}, not {pinned}. If it was rebuilt, call infra_updateBYOKCluster with "
            "confirmDifferentCluster: true."
        )


async def verify_identity(kube: KubeClient, cluster: ClusterRecord) -> None:
    if cluster.cluster_uid and (found := await kube.cluster_uid()) != cluster.cluster_uid:
        raise DifferentCluster(cluster.cluster_uid, found)


@dataclass(frozen=True)
class ClusterConnector:
    store: Store
    keys: KeyRing
    egress: EgressPolicy
    tunnels: AgentTunnels
    masking: Masking
    """What the mirror hides of the objects that it reads."""
    feed: RecordFeed
    """Tells a connected cluster of changes to grants."""
    live_reads: Slots = field(
        default_factory=lambda: Slots(200, 50, "reads of logs and manifests at once", "One caller")
    )
    live_streams: Slots = field(
        default_factory=lambda: Slots(1000, 50, "subscriptions to logs", "One caller")
    )
    actions: Slots = field(
        default_factory=lambda: Slots(200, 50, "actions in clusters at once", "One caller")
    )

    def access(self, cluster: ClusterRecord) -> ClusterAccess | None:
        if cluster.through_agent:
            return self.tunnels.access(cluster)
        return self.keys.open(cluster, ClusterAccess)

    def access_as(self, caller: Caller, cluster: ClusterRecord) -> ClusterAccess:
        """For a caller's own requests, which the cluster's RBAC then judges."""
        impersonation = caller.impersonation_in(cluster.metadata.name)
        if (access := self.access(cluster)) is None:
            raise Unavailable(NOT_CONNECTED)
        if access.is_relay:
            access = for_user(access)
        elif access.is_own_listener:
            require_operator_for_processes(caller, "send requests to it")
        return impersonation.applied_to(access)

    @asynccontextmanager
    async def connect(
        self, cluster: ClusterRecord, seconds: float | None = None
    ) -> AsyncIterator[KubeClient]:
        """A client for the length of one request. Its failures become errors for the caller.

        After `seconds`, the block ends with a `TimeoutError`.
        """
        if (access := self.access(cluster)) is None:
            raise Unavailable(NOT_CONNECTED)
        try:
            async with asyncio.timeout(seconds), KubeClient(access, self.egress) as kube:
                await verify_identity(kube, cluster)
                yield kube
        except KubeError as error:
            raise _for_caller(cluster.metadata.name, error) from None

    @asynccontextmanager
    async def listing(self, cluster: ClusterRecord, things: str) -> AsyncIterator[KubeClient]:
        try:
            async with self.connect(cluster, _LISTING_SECONDS) as kube:
                yield kube
        except TimeoutError:
            name = cluster.metadata.name
            raise Unavailable(f"Cluster {name!r} did not list its {things} in time.") from None


@dataclass(frozen=True)
class _Trial:
    error: KubeError | None = None
    cluster_uid: str | None = None
    """None if the credentials may not read it."""


async def require_usable(
    connector: ClusterConnector, cluster: ClusterRecord, access: ClusterAccess, *, any_cluster: bool
) -> None:
    """Credentials that get no answer are accepted if the stored ones do not work either, or if the
    caller gives up the old cluster. The mirror checks the identity before it reads anything."""
    if (stored := connector.access(cluster)) is None and cluster.cluster_uid is None:
        return
    trial = await _tried(connector, access)
    if trial.error is None:
        if cluster.cluster_uid and not any_cluster:
            _require_same_cluster(cluster, trial.cluster_uid)
    elif stored and stored != access and (trial.error.failure in _REJECTIONS or not any_cluster):
        await _require_no_loss(connector, stored, trial.error)


async def _require_no_loss(
    connector: ClusterConnector, stored: ClusterAccess, error: KubeError
) -> None:
    if error.failure not in _REJECTIONS and (await _tried(connector, stored)).error:
        return
    if error.failure is Failure.SERVER:
        raise Unavailable(f"The new credentials could not be tried: {error}. {_KEPT}.")
    raise BadInput.at("kubeconfig", f"does not work: {error}. {_KEPT}")


def _require_same_cluster(cluster: ClusterRecord, found: str | None) -> None:
    if found is None:
        raise Conflict(
            "These credentials may not read the namespace kube-system, so they cannot show "
            f"that they lead to the same cluster. {_CONFIRM}"
        )
    if found != cluster.cluster_uid:
        raise Conflict(
            f"These credentials lead to another cluster than {cluster.metadata.name!r}: its "
            f"kube-system namespace has the UID {found}, not {cluster.cluster_uid}. {_CONFIRM}"
        )


async def _tried(connector: ClusterConnector, access: ClusterAccess) -> _Trial:
    key = ("cluster credentials", access.model_dump_json())
    return await connector.store.slow_call(key, lambda: _try(connector, access))


async def _try(connector: ClusterConnector, access: ClusterAccess) -> _Trial:
    try:
        async with asyncio.timeout(_TRIAL_SECONDS), KubeClient(access, connector.egress) as kube:
            await _list_any_kind(kube)
            with tolerating(Failure.PERMISSION):
                return _Trial(cluster_uid=await kube.cluster_uid())
            return _Trial()
    except TimeoutError:
        return _Trial(KubeError(Failure.TIMEOUT, "the cluster did not answer in time"))
    except KubeError as error:
        return _Trial(error)


async def _list_any_kind(kube: KubeClient) -> None:
    for _, source in SOURCES:
        with tolerating(Failure.PERMISSION):
            await kube.get(source.path, {"limit": 1, **source.selectors})
            return
    raise KubeError(
        Failure.PERMISSION,
        "the credentials may list none of the mirrored kinds; grant that in the cluster's RBAC",
    )


def _for_caller(name: str, error: KubeError) -> ApiError:
    if error.failure is Failure.PERMISSION:
        return Forbidden(f"Cluster {name!r} refused its stored credentials this right: {error}")
    if error.failure in (Failure.CONFLICT, Failure.INVALID):
        return Conflict(f"Cluster {name!r} refused the change: {error}")
    return Unavailable(f"Cluster {name!r} cannot be reached: {error.without_address}")

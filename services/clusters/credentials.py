"""Reaching a cluster with its stored credentials, and only if it is still the same cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from adapters.keys.ring import KeyRing
from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.mongo.store import Store
from entities.clusters.cluster import ClusterRecord
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from entities.errors import ApiError, Conflict, Forbidden, Unavailable
from entities.kubernetes.masking import Masking
from services.agents.tunnels import AgentTunnels

NOT_CONNECTED = (
    "The cluster has no credentials yet, and no agent has connected. Run the commands of "
    "infra_getBYOKClusterSetupInstructions, run `fleetgraph cluster attach`, or give "
    "infra_updateBYOKCluster a kubeconfig."
)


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

    def access(self, cluster: ClusterRecord) -> ClusterAccess | None:
        if cluster.through_agent:
            return self.tunnels.access(cluster)
        return self.keys.open(cluster, ClusterAccess)

    @asynccontextmanager
    async def connect(self, cluster: ClusterRecord) -> AsyncIterator[KubeClient]:
        """A client for the length of one request. Its failures become errors for the caller."""
        if (access := self.access(cluster)) is None:
            raise Unavailable(NOT_CONNECTED)
        try:
            async with KubeClient(access, self.egress) as kube:
                await verify_identity(kube, cluster)
                yield kube
        except KubeError as error:
            raise _for_caller(cluster.metadata.name, error) from None


def _for_caller(name: str, error: KubeError) -> ApiError:
    if error.failure is Failure.PERMISSION:
        return Forbidden(f"Cluster {name!r} refused its stored credentials this right: {error}")
    if error.failure in (Failure.CONFLICT, Failure.INVALID):
        return Conflict(f"Cluster {name!r} refused the change: {error}")
    return Unavailable(f"Cluster {name!r} cannot be reached: {error}")

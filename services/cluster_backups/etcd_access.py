"""Reaching the etcd of a built cluster, wherever it runs, with a certificate made for the call."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from adapters.etcd import EtcdError, etcd_in_pod, etcd_on_loopback
from adapters.etcd.relay_pod import NAMESPACE, relay_pod
from adapters.keys.ring import BrokenSeal
from adapters.kubernetes import KubeClient, KubeError
from entities.access.reach import host_error
from entities.base import text_at
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import KeyPair
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError, OutsideError
from entities.hosted_clusters.objects.workloads import COMPONENT_LABEL
from entities.kubernetes.conditions import is_ready
from entities.records.kind import NAME
from entities.timing import TIMING
from services.built_clusters.pki import issue_access, pki_of
from services.clusters.credentials import ClusterConnector, verify_identity

if TYPE_CHECKING:
    from adapters.etcd.client import EtcdClient

Connection = AbstractAsyncContextManager["EtcdClient"]
_Members = list[Callable[[], Connection]]
_IDENTITY = "/registry/namespaces/kube-system"


class _NoMember(EtcdError):
    def __init__(self) -> None:
        super().__init__("No member of etcd is ready.")


@asynccontextmanager
async def etcd_on_node(
    kube: KubeClient, distribution: Distribution, authority: KeyPair, node_name: str
) -> AsyncIterator["EtcdClient"]:
    """The member on one control-plane machine. `authority` is the PKI's `etcd_ca`."""
    async with AsyncExitStack() as stack:
        pod = f"etcd-{node_name}"
        if distribution is Distribution.K3S:
            pod = await stack.enter_async_context(relay_pod(kube, node_name))
        yield await stack.enter_async_context(etcd_in_pod(kube, NAMESPACE, pod, authority))


@asynccontextmanager
async def current_member(
    connector: ClusterConnector, cluster: BuiltCluster
) -> AsyncIterator["EtcdClient"]:
    """The first member that has a quorum, has caught up, and holds this cluster."""
    failure: OutsideError = _NoMember()
    async with AsyncExitStack() as outer:
        for connect in await _members(connector, cluster, outer):
            is_chosen = False
            try:
                async with connect() as etcd:
                    await require_holds(etcd, cluster.cluster_uid)
                    is_chosen = True
                    yield etcd
                return
            except OutsideError as error:
                if is_chosen:
                    raise
                failure = error
    raise failure


async def answers(connector: ClusterConnector, cluster: BuiltCluster) -> bool:
    """Whether its control plane is alive. Its API server shows that if only the way to etcd is
    barred, as by a host that forbids port-forwards."""
    try:
        async with current_member(connector, cluster):
            return True
    except _NoMember:
        return False
    except (ApiError, OutsideError, BrokenSeal):
        pass
    try:
        async with connector.connect(cluster, TIMING.etcd_call):
            return True
    except (ApiError, OutsideError, BrokenSeal, TimeoutError):
        return False


async def require_holds(etcd: "EtcdClient", cluster_uid: str | None) -> None:
    namespace = await etcd.get(_IDENTITY)
    if namespace is None or (cluster_uid or "").encode() not in namespace:
        raise EtcdError("etcd does not hold this cluster's kube-system namespace.")


async def _members(
    connector: ClusterConnector, cluster: BuiltCluster, stack: AsyncExitStack
) -> _Members:
    authority, hosted = pki_of(connector.keys, cluster).etcd_ca, cluster.status.hosted
    if not (cluster.founded_at and cluster.endpoint):
        raise EtcdError("The cluster's control plane has not come up yet.")
    if cluster.spec.hosted is None:
        return await _on_machines(connector, cluster, authority, stack)
    if hosted is None:
        return []
    if cluster.spec.hosted.host_cluster:
        host, namespace = cluster.spec.hosted.host_cluster, hosted.namespace or ""
        try:
            kube = await _host(connector, cluster.account_name, host, stack)
            pods = await _ready(kube, f"namespaces/{namespace}/pods", f"{COMPONENT_LABEL}=etcd")
        except (ApiError, KubeError) as error:
            raise EtcdError(host_error(host, error)) from None
        return [partial(etcd_in_pod, kube, namespace, pod, authority) for pod in pods]
    ports = (each.port for each in hosted.ports if each.name == "etcd")
    return [partial(etcd_on_loopback, port, authority) for port in ports]


async def _on_machines(
    connector: ClusterConnector, cluster: BuiltCluster, authority: KeyPair, stack: AsyncExitStack
) -> _Members:
    """With a new certificate: the stored one may have expired while the server was down."""
    lifetime = timedelta(seconds=TIMING.backup_timeout)
    access = issue_access(connector.keys, cluster, cluster.endpoint or "", "fleetgraph", lifetime)
    client = KubeClient(access, connector.egress, request_timeout=TIMING.etcd_call)
    kube, distribution = await stack.enter_async_context(client), cluster.spec.distribution
    await verify_identity(kube, cluster)
    if distribution is Distribution.K3S:
        nodes = await _ready(kube, "nodes", "node-role.kubernetes.io/etcd=true")
    else:
        pods = await _ready(kube, f"namespaces/{NAMESPACE}/pods", "component=etcd")
        nodes = [each.removeprefix("etcd-") for each in pods]
    return [partial(etcd_on_node, kube, distribution, authority, node) for node in nodes]


async def _host(
    connector: ClusterConnector, account: str, name: str, stack: AsyncExitStack
) -> KubeClient:
    host = await connector.store.records(CLUSTERS, account).get({NAME: name})
    if host is None or (access := connector.access(host)) is None:
        raise EtcdError("The host cluster is not connected.")
    client = KubeClient(access, connector.egress, request_timeout=TIMING.etcd_call)
    kube = await stack.enter_async_context(client)
    await verify_identity(kube, host)
    return kube


async def _ready(kube: KubeClient, path: str, selector: str) -> list[str]:
    found = kube.items(f"/api/v1/{path}", {"labelSelector": selector})
    return [text_at(each, NAME) async for each in found if is_ready(each)]

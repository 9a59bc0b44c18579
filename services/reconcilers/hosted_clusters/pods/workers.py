"""Makes a hosted cluster ready for workers: their admission, kube-proxy, DNS and a pod network."""

from ipaddress import IPv4Address

from adapters.bootstrap import WorkerAddons
from adapters.kubernetes import KubeClient
from entities.base import Document, value_at
from entities.hosted_clusters.cluster import WORKERS_CHECK, HostedCluster
from entities.hosted_clusters.images import upstream_image
from entities.hosted_clusters.objects.workloads import mirrored
from entities.hosted_clusters.pki import HostedPki
from entities.records.status import CheckMeta
from entities.versions.table import VersionTable
from services.clusters.credentials import ClusterConnector
from services.reconcilers.hosted_clusters.pods import objects
from services.reconcilers.hosted_clusters.pods.access import addresses_of
from services.reconcilers.hosted_clusters.runner import Exposure
from services.reconcilers.runtime.steps import Outcome, passed, waiting

STEP = CheckMeta(
    name=WORKERS_CHECK,
    title="Open to workers",
    description="Installs what joining machines need: their rights, kube-proxy, DNS and flannel.",
)


async def prepare(
    connector: ClusterConnector,
    versions: VersionTable,
    cluster: HostedCluster,
    pki: HostedPki,
    at: Exposure,
) -> None:
    spec = cluster.spec_for(WORKERS_CHECK)
    parts = versions.components_of(spec.version)
    addons = WorkerAddons(
        release=spec.version,
        endpoint=f"https://{at.host}:{at.port}",
        server_ca=pki.authorities.server_ca.certificate,
        pod_cidr=spec.pod_cidr,
        service_cidr=spec.service_cidr,
        dns_domain=spec.dns_domain,
        proxy_image=upstream_image("kube-proxy", spec.version),
        dns_image=(parts or versions.default).coredns_image,
    )
    addresses = await addresses_of(at.host, connector.egress)
    async with connector.connect(cluster) as kube:
        manifests = [_api_endpoints(addresses, at.port), *addons.admission()]
        # A table without the series must not change the DNS of a cluster that runs.
        manifests += [*addons.proxy(), *(addons.dns() if parts else ())]
        manifests += await _pod_network(kube, addons)
        for manifest in manifests:
            await objects.apply(kube, _through_mirrors(cluster, manifest))


def last_outcome(cluster: HostedCluster) -> Outcome:
    """Returns the stored outcome, because a check would dial an API server that may be down."""
    check = cluster.status.checks.get(STEP.name)
    return passed() if check and check.status else waiting()


async def _pod_network(kube: KubeClient, addons: WorkerAddons) -> list[Document]:
    """Installed once, so that users can put another in its place."""
    # Its ConfigMap goes last, and marks the installation as done.
    manifests = sorted(addons.pod_network(), key=lambda each: each["kind"] == "ConfigMap")
    return [] if await kube.find(objects.path_of(manifests[-1])) else manifests


def _api_endpoints(addresses: list[str], port: int) -> Document:
    """Left to itself, the API server would send pods to its own address in the host cluster."""
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {
            "name": "kubernetes",
            "namespace": "default",
            "labels": {"kubernetes.io/service-name": "kubernetes"},
        },
        "addressType": "IPv4",
        # Kubernetes refuses a loopback address, which no worker could use anyway.
        "endpoints": [
            {"addresses": [each], "conditions": {"ready": True}}
            for each in addresses
            if not IPv4Address(each).is_loopback
        ],
        "ports": [{"name": "https", "port": port, "protocol": "TCP"}],
    }


def _through_mirrors(cluster: HostedCluster, manifest: Document) -> Document:
    for kind in ("initContainers", "containers"):
        for container in value_at(manifest, f"spec.template.spec.{kind}") or ():
            container["image"] = mirrored(container["image"], cluster.spec.mirrors())
    return manifest

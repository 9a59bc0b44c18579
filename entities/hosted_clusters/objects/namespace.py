"""A hosted cluster's own namespace, and the Service through which it is reached."""

from entities.base import Document, value_at
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.components import Ports
from entities.hosted_clusters.spec import HostedAccessType

OWNER_LABEL = "fleetgraph.io/hosted-cluster"
COMPONENT_LABEL = "app.kubernetes.io/component"
API_SERVICE = "api"
API_COMPONENT = "kube-apiserver"


def namespace_of(cluster: HostedCluster) -> str:
    """The id separates clusters that share a name across accounts, servers or re-creations."""
    return f"hosted-{cluster.metadata.name[:40].rstrip('-')}-{cluster.id[-12:]}"


def is_owned_by(cluster: HostedCluster, found: Document) -> bool:
    return bool((value_at(found, "metadata.labels") or {}).get(OWNER_LABEL) == cluster.id)


def namespace(cluster: HostedCluster) -> Document:
    labels = _labels(cluster) | {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": namespace_of(cluster), "labels": labels}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def manifest(
    cluster: HostedCluster, api_version: str, kind: str, name: str, **content: object
) -> Document:
    metadata = {"name": name, "namespace": namespace_of(cluster), "labels": _labels(cluster)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def api_service(cluster: HostedCluster, earlier_port: int | None) -> Document:
    """A deleted Service gets its `earlier_port` back, because workers and kubeconfigs use it."""
    access, inner = cluster.spec.hosted.access, Ports().api
    port: Document = {"name": "api", "port": inner, "targetPort": inner}
    spec: Document = {"selector": {COMPONENT_LABEL: API_COMPONENT}, "ports": [port]}
    if access.type is HostedAccessType.LOAD_BALANCER:
        port["port"] = access.port or inner
        spec |= {"type": "LoadBalancer", "loadBalancerSourceRanges": cluster.spec.api_cidrs}
    else:
        spec["type"] = "NodePort"
        if node_port := access.port or earlier_port:
            port["nodePort"] = node_port
    return manifest(cluster, "v1", "Service", API_SERVICE, spec=spec)


def _labels(cluster: HostedCluster) -> dict[str, str]:
    return {"app.kubernetes.io/managed-by": "fleetgraph", OWNER_LABEL: cluster.id}

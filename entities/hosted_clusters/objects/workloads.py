"""What every control plane has in its host: a namespace, an API Service and common pod settings.

The pods meet the `restricted` pod standard.
"""

import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from entities.base import Document, value_at
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.components import Ports
from entities.hosted_clusters.spec import HostedAccessType

FILES = "/etc/fleetgraph"
DATA = "/data"
_USER = 65532
_DIGEST = "fleetgraph.io/digest"
_SPREAD_OVER = ("kubernetes.io/hostname", "topology.kubernetes.io/zone")
DOCKER_HUB = "docker.io"
OWNER_LABEL = "fleetgraph.io/hosted-cluster"
COMPONENT_LABEL = "app.kubernetes.io/component"
API_SERVICE = "api"
API_COMPONENT = "kube-apiserver"


@dataclass(frozen=True, repr=False)
class Workload:
    controller: Document
    """A Deployment or a StatefulSet."""
    secret: Document
    needs: Sequence[Document] = ()
    """Applied before it, like its `secret`."""


def digest(*read_at_start: object) -> str:
    return hashlib.sha256(json.dumps(read_at_start, sort_keys=True).encode()).hexdigest()[:32]


def digest_in(controller: Document) -> object:
    return (value_at(controller, "spec.template.metadata.annotations") or {}).get(_DIGEST)


def restart_patch(controller: Document) -> Document:
    """A patch that restarts the pods with this controller's digest, and changes nothing else."""
    return {"spec": {"template": {"metadata": {"annotations": {_DIGEST: digest_in(controller)}}}}}


def secret(cluster: HostedCluster, name: str, files: Mapping[str, str]) -> Document:
    data = {key: b64encode(text.encode()).decode() for key, text in files.items()}
    return manifest(cluster, "v1", "Secret", name, data=data)


def container(name: str, image: str, command: Sequence[str], *, has_data: bool) -> Document:
    mounts: list[Document] = [{"name": "files", "mountPath": FILES, "readOnly": True}]
    mounts += [{"name": "data", "mountPath": DATA}] if has_data else []
    return {
        "name": name,
        "image": image,
        "command": list(command),
        "volumeMounts": mounts,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def probes(*, live: Document, ready: Document) -> Document:
    """Allows ten minutes to start, and two minutes of failed probes once running."""
    patient = {"timeoutSeconds": 15}
    return {
        "startupProbe": live | patient | {"periodSeconds": 2, "failureThreshold": 300},
        "livenessProbe": live | patient | {"periodSeconds": 15, "failureThreshold": 8},
        "readinessProbe": ready | patient | {"periodSeconds": 2, "failureThreshold": 5},
    }


def pod_template(component: str, secret_name: str, digest: str, **spec: object) -> Document:
    """A new `digest` replaces the pods."""
    labels = {COMPONENT_LABEL: component}
    apart = [
        {"weight": 50, "podAffinityTerm": {"topologyKey": key, "labelSelector": _selector(labels)}}
        for key in _SPREAD_OVER
    ]
    common = {
        "automountServiceAccountToken": False,
        # etcd and k3s read settings from variables that a Service's name can produce.
        "enableServiceLinks": False,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": apart}},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "files", "secret": {"secretName": secret_name, "defaultMode": 0o440}}],
    }
    return {"metadata": {"labels": labels, "annotations": {_DIGEST: digest}}, "spec": common | spec}


def deployment(cluster: HostedCluster, name: str, replicas: int, template: Document) -> Document:
    spec = {
        "replicas": replicas,
        "paused": False,
        "revisionHistoryLimit": 2,
        "selector": _selector(template["metadata"]["labels"]),
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1},
        },
        "template": template,
    }
    return manifest(cluster, "apps/v1", "Deployment", name, spec=spec)


def stateful_set(cluster: HostedCluster, name: str, replicas: int, template: Document) -> Document:
    storage = cluster.spec.hosted.etcd
    claim: Document = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": storage.storage_size}},
    }
    if storage.storage_class_name:
        claim["storageClassName"] = storage.storage_class_name
    spec = {
        "replicas": replicas,
        "serviceName": name,
        # No etcd member is ready until a majority is running.
        "podManagementPolicy": "Parallel",
        "revisionHistoryLimit": 2,
        "selector": _selector(template["metadata"]["labels"]),
        "template": template,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return manifest(cluster, "apps/v1", "StatefulSet", name, spec=spec)


def disruption_budget(cluster: HostedCluster, component: str) -> Document:
    """A drain of the host's nodes takes one pod at a time."""
    spec = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": _selector({COMPONENT_LABEL: component}),
    }
    return manifest(cluster, "policy/v1", "PodDisruptionBudget", component, spec=spec)


def mirrored(image: str, mirrors: Mapping[str, Sequence[str]]) -> str:
    """The image's name at the first mirror of its registry, if there is one.

    The name is rewritten because we cannot configure the container runtime of the host's nodes.
    """
    registry, slash, rest = image.partition("/")
    if not (slash and ("." in registry or ":" in registry or registry == "localhost")):
        registry, rest = DOCKER_HUB, image
    if registry == DOCKER_HUB and "/" not in rest:
        rest = f"library/{rest}"
    urls = mirrors.get(registry) or mirrors.get("*")
    if not urls or (mirror := urlsplit(urls[0])).netloc == registry:
        return image
    folders = [each for each in mirror.path.split("/") if each]
    # `/v2` is the registry's API, and no part of a name.
    return "/".join([mirror.netloc, *(folders[1:] if folders[:1] == ["v2"] else folders), rest])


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
    if cluster.is_restoring:
        # The snapshot is received by an init container.
        spec["publishNotReadyAddresses"] = True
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


def _selector(labels: Mapping[str, str]) -> Document:
    return {"matchLabels": dict(labels)}

"""The objects of one simulated cluster, with the bulk that real ones have."""

from collections.abc import Callable
from uuid import NAMESPACE_DNS, uuid5

from benchmarks.seeding import claim_object
from entities.base import Document
from entities.mirror.kinds import ATTACHMENTS, CLAIMS, NAMESPACES, NODES, PODS, SERVICES, VOLUMES
from entities.mirror.mirrored import SOURCES
from services.reconcilers.domains.ingresses import IngressDomains

CLUSTER = "@cluster@"
"""Stands for eight digits that differ from cluster to cluster."""
FEWEST = 20
_SINCE = "2025-03-01T08:00:00Z"
_DRIVER = "ebs.csi.aws.com"
_INGRESSES = 3
_DEPLOYMENTS = "/apis/apps/v1/deployments"


def objects_by_path(count: int) -> dict[str, list[Document]]:
    """`count` objects of the mirrored kinds, about two fifths of them pods."""
    makers: dict[str, tuple[Callable[[int], Document], int]] = {
        NAMESPACES.path: (namespace, count // 20),
        NODES.path: (_node, count // 20),
        SERVICES.path: (_service, count // 10),
        CLAIMS.path: (_claim, count // 10),
        VOLUMES.path: (_volume, count // 10),
        ATTACHMENTS.path: (_attachment, count // 10),
        _DEPLOYMENTS: (_deployment, count // 10),
        IngressDomains.source.path: (_ingress, _INGRESSES),
    }
    makers[PODS.path] = pod, count - sum(share for _, share in makers.values())
    made = {path: list(map(make, range(share))) for path, (make, share) in makers.items()}
    return {source.path: [] for _, source in SOURCES} | made


def namespace(number: int) -> Document:
    name = f"team-{number}" if number else "kube-system"
    return _object(name, None, {"finalizers": ["kubernetes"]}, {"phase": "Active"})


def pod(number: int, restarts: int = 0) -> Document:
    image = f"registry.test/shop/app-{number % 20}:1.42.0"
    amounts = {"cpu": "250m", "memory": "512Mi"}
    container = {
        "name": "app",
        "image": image,
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(8)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": amounts, "limits": amounts},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
        "volumeMounts": [{"name": "kube-api-access", "mountPath": "/var/run/secrets"}],
    }
    spec = {
        "containers": [container],
        "nodeName": "node-0",
        "restartPolicy": "Always",
        "serviceAccountName": "default",
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [{"name": "kube-api-access", "projected": {"defaultMode": 420}}],
    }
    address = f"10.42.{number // 250}.{number % 250 + 1}"
    running = {"running": {"startedAt": _SINCE}}
    status = {
        "phase": "Running",
        "conditions": _conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "containerStatuses": [
            {
                "name": "app",
                "image": image,
                "ready": True,
                "restartCount": restarts,
                "state": running,
            }
        ],
        "hostIP": "10.0.0.1",
        "podIP": address,
        "podIPs": [{"ip": address}],
        "qosClass": "Guaranteed",
        "startTime": _SINCE,
    }
    return _object(f"app-7d9c6b5f4-{number:05}", "shop", spec, status)


def _deployment(number: int) -> Document:
    labels = {"app.kubernetes.io/name": f"app-{number}"}
    template = {"metadata": {"labels": labels}, "spec": pod(number)["spec"]}
    spec = {"replicas": 4, "selector": {"matchLabels": labels}, "template": template}
    counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    status = dict.fromkeys(counts, 4) | {"conditions": _conditions("Available", "Progressing")}
    return _object(f"app-{number}", "shop", spec, status)


def _node(number: int) -> Document:
    amounts = {"cpu": "8", "memory": "32386520Ki", "pods": "110", "ephemeral-storage": "80Gi"}
    status = {
        "addresses": [{"type": "InternalIP", "address": f"10.0.0.{number % 250 + 1}"}],
        "allocatable": amounts,
        "capacity": amounts,
        "conditions": _conditions("Ready"),
        "images": [{"names": [f"registry.test/shop/app-{n}:1.42.0"]} for n in range(20)],
        "nodeInfo": {
            "architecture": "amd64",
            "containerRuntimeVersion": "containerd://2.1.4",
            "kernelVersion": "6.8.0",
            "kubeletVersion": "v1.34.1",
            "operatingSystem": "linux",
            "osImage": "Ubuntu 24.04 LTS",
        },
    }
    return _object(f"node-{number}", None, {"podCIDR": f"10.42.{number % 250}.0/24"}, status)


def _service(number: int) -> Document:
    address = f"10.43.{number // 250}.{number % 250 + 1}"
    spec = {
        "type": "ClusterIP",
        "clusterIP": address,
        "clusterIPs": [address],
        "ports": [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}],
        "selector": {"app.kubernetes.io/name": f"app-{number}"},
    }
    return _object(f"app-{number}", "shop", spec, {"loadBalancer": {}})


def _claim(number: int) -> Document:
    claim = claim_object(number)
    return _object(f"data-{number}", "shop", claim["spec"], claim["status"])


def _volume(number: int) -> Document:
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "20Gi"},
        "claimRef": {"kind": CLAIMS.name, "name": f"data-{number}", "namespace": "shop"},
        "csi": {"driver": _DRIVER, "fsType": "ext4", "volumeHandle": f"vol-{number:017x}"},
        "persistentVolumeReclaimPolicy": "Delete",
        "storageClassName": "gp3",
        "volumeMode": "Filesystem",
    }
    return _object(f"pvc-{number}", None, spec, {"phase": "Bound"})


def _attachment(number: int) -> Document:
    source = {"persistentVolumeName": f"pvc-{number}"}
    spec = {"attacher": _DRIVER, "nodeName": "node-0", "source": source}
    return _object(f"csi-{number:064x}", None, spec, {"attached": True})


def _ingress(number: int) -> Document:
    spec = {"rules": [{"host": f"app-{number}.c{CLUSTER}.example.test"}]}
    return _object(f"app-{number}", "shop", spec, {"loadBalancer": {}})


def _conditions(*types: str) -> list[Document]:
    return [{"type": each, "status": "True", "lastTransitionTime": _SINCE} for each in types]


def _object(name: str, within: str | None, spec: Document, status: Document) -> Document:
    owners = [
        {"manager": "kubelet", "time": _SINCE, "fieldsV1": {f"f:{key}": {} for key in part}}
        for part in (spec, status)
    ]
    metadata = {
        "name": name,
        "uid": CLUSTER + str(uuid5(NAMESPACE_DNS, f"{name} {sorted(spec)}"))[8:],
        "resourceVersion": "1",
        "creationTimestamp": _SINCE,
        "labels": {"app.kubernetes.io/name": name[:20], "team": "shop", "tier": "backend"},
        "managedFields": owners,
    }
    placed = {"namespace": within} if within else {}
    return {"metadata": metadata | placed, "spec": spec, "status": status}

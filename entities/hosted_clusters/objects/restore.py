"""The pods that fill the volumes of a hosted etcd from a snapshot, one for each member.

Each receives the snapshot behind the API server's Service, and unpacks it with etcd's own image.
"""

import re

from entities.base import Document
from entities.hosted_clusters.cluster import Component, HostedCluster
from entities.hosted_clusters.components import PROGRAMS, Ports
from entities.hosted_clusters.objects import upstream, workloads
from entities.hosted_clusters.objects.workloads import API_COMPONENT, DATA, FILES, mirrored
from entities.hosted_clusters.pki import LOOPBACK

NAME = "restore"
RECEIVE = "receive"
"""The container that waits for the snapshot."""
RECORD_VERSION = "fleetgraph.io/record-version"
PYTHON_IMAGE = "python:3.13-slim"
_SNAPSHOT, _ETCD_DATA = f"{DATA}/snapshot.db", f"{DATA}/etcd"
# Kubernetes' images of these series may lack etcdutl, and etcdctl 3.6 no longer restores.
_BEFORE_ETCDUTL = re.compile(r":v?3\.[45]\.")


def secret(cluster: HostedCluster, program: str, identity: str) -> Document:
    return workloads.secret(cluster, NAME, {"receive.py": program, "receiver.pem": identity})


def claim(cluster: HostedCluster, member: str) -> Document:
    """As its StatefulSet would make it, which then takes it over by its name."""
    stateful_set = workloads.stateful_set(
        cluster, PROGRAMS[Component.ETCD], 1, {"metadata": {"labels": {}}}
    )
    (template,) = stateful_set["spec"]["volumeClaimTemplates"]
    kind, name = "PersistentVolumeClaim", _claim_name(member)
    return workloads.manifest(cluster, "v1", kind, name, spec=template["spec"])


def pod(cluster: HostedCluster, member: str) -> Document:
    python, port = mirrored(PYTHON_IMAGE, cluster.spec.mirrors()), str(Ports().api)
    receive = ["python3", f"{FILES}/receive.py", f"{FILES}/receiver.pem", "0.0.0.0", port]
    clean_up = ["python3", "-c", "import os, sys; os.remove(sys.argv[1])", _SNAPSHOT]
    # With the API server's label, its Service leads here.
    template = workloads.pod_template(
        API_COMPONENT,
        NAME,
        "",
        restartPolicy="Never",
        terminationGracePeriodSeconds=1,
        # etcdctl resolves the member's name, which has no record while etcd is down.
        hostAliases=[{"ip": LOOPBACK, "hostnames": [upstream.etcd_hosts(cluster)[member]]}],
        initContainers=[
            _container(RECEIVE, python, [*receive, _SNAPSHOT, _ETCD_DATA]),
            _unpack(cluster, member),
        ],
        containers=[_container("clean-up", python, clean_up)],
    )
    data = {"name": "data", "persistentVolumeClaim": {"claimName": _claim_name(member)}}
    template["spec"]["volumes"].append(data)
    found = workloads.manifest(cluster, "v1", "Pod", f"{NAME}-{member}", spec=template["spec"])
    found["metadata"]["labels"] |= template["metadata"]["labels"]
    found["metadata"]["annotations"] = {RECORD_VERSION: str(cluster.record_version)}
    return found


def _unpack(cluster: HostedCluster, member: str) -> Document:
    image = cluster.spec.hosted.etcd.image
    assert image
    peers = {
        name: f"https://{host}:{Ports().etcd_peer}"
        for name, host in upstream.etcd_hosts(cluster).items()
    }
    command = [
        "etcdctl" if _BEFORE_ETCDUTL.search(image) else "etcdutl",
        *("snapshot", "restore", _SNAPSHOT),
        f"--data-dir={_ETCD_DATA}",
        f"--name={member}",
        f"--initial-advertise-peer-urls={peers[member]}",
        f"--initial-cluster={','.join(f'{name}={url}' for name, url in peers.items())}",
    ]
    return _container("unpack", mirrored(image, cluster.spec.mirrors()), command)


def _container(name: str, image: str, command: list[str]) -> Document:
    requests = {"cpu": "50m", "memory": "128Mi"}
    container = workloads.container(name, image, command, has_data=True)
    return container | {"resources": {"requests": requests}}


def _claim_name(member: str) -> str:
    return f"data-{member}"

"""One k3s server without an agent, on one volume, under the cluster's own authorities."""

import json
from datetime import timedelta
from ipaddress import IPv4Network

from entities.base import Document, now
from entities.built_clusters.pki import ClusterPki, k3s_key_files
from entities.hosted_clusters.cluster import Component, HostedCluster
from entities.hosted_clusters.components import Ports
from entities.hosted_clusters.objects import workloads
from entities.hosted_clusters.objects.workloads import (
    API_COMPONENT,
    DATA,
    FILES,
    Workload,
    mirrored,
)

# k3s renews its own certificates, but only at a start within 120 days of their end.
RESTART_EVERY = timedelta(days=90)

NAME = "k3s"
_STATE = f"{DATA}/k3s"
# Its arguments are the two folders and the files. k3s refuses keys newer than its database's.
_PLACE_KEYS = """set -eu
from=$1 to=$2
shift 2
umask 077
mkdir -p "$to/etcd"
for file in "$@"; do
  if [ ! -e "$to/$file" ]; then
    cat "$from/$(echo "$file" | tr / _)" >"$to/.new"
    mv "$to/.new" "$to/$file"
  fi
done
"""


def workload(
    cluster: HostedCluster, pki: ClusterPki, host: str, address: str, port: int
) -> Workload:
    """`host` and `port` are the endpoint, and `address` is the IP address of `host`."""
    keys, planned = k3s_key_files(pki), cluster.spec_for(Component.API_SERVER).hosted.api_server
    assert planned.image
    image = mirrored(planned.image, cluster.spec.mirrors())
    config = json.dumps(_config(cluster, pki, host, address, port))
    files = {name.replace("/", "_"): text for name, text in keys.items()} | {"config.yaml": config}
    place = ["sh", "-c", _PLACE_KEYS, "keys", FILES, f"{_STATE}/server/tls", *keys]
    starts = (now() - cluster.creation_time) // RESTART_EVERY
    template = workloads.pod_template(
        API_COMPONENT,
        NAME,
        workloads.digest(starts, config),
        initContainers=[workloads.container("keys", image, place, has_data=True)],
        containers=[_server(image)],
    )
    controller = workloads.stateful_set(cluster, NAME, 1, template)
    return Workload(controller, workloads.secret(cluster, NAME, files))


def _server(image: str) -> Document:
    command = ["k3s", "server", "--config", f"{FILES}/config.yaml"]
    server = workloads.container(NAME, image, command, has_data=True)
    server["securityContext"]["readOnlyRootFilesystem"] = False
    # Even without an agent, k3s keeps a node password in /etc/rancher/node before it starts its API
    # server, and only root could create that folder in the image.
    server["volumeMounts"].append(
        {"name": "data", "mountPath": "/etc/rancher", "subPath": "rancher"}
    )
    # Its API server refuses anonymous callers, even at /readyz.
    ready = ["kubectl", f"--kubeconfig={DATA}/kubeconfig", "get", "--raw=/readyz"]
    return server | {
        "env": [{"name": "HOME", "value": DATA}],
        "ports": [{"name": "api", "containerPort": Ports().api}],
        "resources": {"requests": {"cpu": "200m", "memory": "512Mi"}},
        **workloads.probes(
            live={"tcpSocket": {"port": Ports().api}}, ready={"exec": {"command": ready}}
        ),
    }


def _config(
    cluster: HostedCluster, pki: ClusterPki, host: str, address: str, port: int
) -> Document:
    spec = cluster.spec
    return {
        "data-dir": _STATE,
        "write-kubeconfig": f"{DATA}/kubeconfig",
        "token": pki.server_token,
        "agent-token": pki.agent_token,
        "tls-san": sorted({host, address}),
        "advertise-address": address,
        "advertise-port": port,
        "cluster-cidr": spec.pod_cidr,
        "service-cidr": spec.service_cidr,
        "cluster-dns": str(IPv4Network(spec.service_cidr)[10]),
        "cluster-domain": spec.dns_domain,
        "flannel-backend": "wireguard-native",
        "disable-agent": True,
        **({"disable": cluster.disabled_addons} if cluster.disabled_addons else {}),
        # Without an agent, it reaches pods and Services only through its workers' tunnels.
        "egress-selector-mode": "cluster",
    }

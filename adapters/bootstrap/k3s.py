"""The files that configure a k3s node."""

from hashlib import sha256
from ipaddress import IPv4Network

from adapters.bootstrap.node_boot import Mirrors, NodeBoot, NodeRole
from adapters.bootstrap.package_files import Files, as_json
from entities.base import Document
from entities.built_clusters.pki import ClusterPki, k3s_key_files

_CONFIG = "/etc/rancher/k3s"
_TLS = "/var/lib/rancher/k3s/server/tls"
_FLANNEL_CONFIG = f"{_CONFIG}/flannel.json"
# k3s's own, and an MTU. Otherwise an AWS node sends 9001 bytes to regions that take 1500 or 1460.
_FLANNEL_BACKEND = {"Type": "wireguard", "PersistentKeepaliveInterval": 25, "MTU": 1460}


def public_files(boot: NodeBoot) -> Files:
    config: Document = {
        "node-name": boot.node_name,
        "node-label": boot.first_labels,
        "node-taint": [
            f"{taint.key}{f'={taint.value}' if taint.value else ''}:{taint.effect}"
            for taint in boot.first_taints
        ],
        "flannel-conf": _FLANNEL_CONFIG,
    }
    if boot.role == NodeRole.FIRST:
        config["cluster-init"] = True
    else:
        config["server"] = f"https://{boot.api_address}"
    if boot.role != NodeRole.WORKER:
        config |= _server_settings(boot)
    if boot.gpu:
        config["default-runtime"] = "nvidia"
    files = {
        f"{_CONFIG}/config.yaml": as_json({key: v for key, v in config.items() if v}),
        _FLANNEL_CONFIG: as_json({"Network": boot.pod_cidr, "Backend": _FLANNEL_BACKEND}),
    }
    return files | mirror_files(boot.registry_mirrors)


def mirror_files(mirrors: Mirrors) -> Files:
    entries = {host: {"endpoint": list(urls)} for host, urls in mirrors.items()}
    return {f"{_CONFIG}/registries.yaml": as_json({"mirrors": entries})} if entries else {}


def token_prefix(server_ca: str) -> str:
    """The hash lets a node check the server before it sends the password."""
    return f"K10{sha256(server_ca.encode()).hexdigest()}::"


def secret_files(
    boot: NodeBoot, pki: ClusterPki, token: str | None, address: str, kubelet_flags: dict[str, str]
) -> Files:
    pinned = token_prefix(pki.server_ca.certificate)
    config: Document = {"node-ip": address}
    if kubelet_flags:
        config["kubelet-arg"] = [f"{name}={value}" for name, value in kubelet_flags.items()]
    if boot.remote:
        config["node-external-ip"] = address
    if boot.role == NodeRole.WORKER:
        config["token"] = f"{pinned}{token}"
    else:
        config["token"] = f"{pinned}server:{pki.server_token}"
        config["agent-token"] = pki.agent_token
        config["advertise-address"] = address
    files = {f"{_CONFIG}/config.yaml.d/50-join.yaml": as_json(config)}
    # Later servers fetch the keys from the cluster.
    keys = k3s_key_files(pki) if boot.role == NodeRole.FIRST else {}
    return files | {f"{_TLS}/{path}": text for path, text in keys.items()}


def _server_settings(boot: NodeBoot) -> Document:
    return {
        "tls-san": [boot.endpoint],
        "cluster-cidr": boot.pod_cidr,
        "service-cidr": boot.service_cidr,
        "cluster-dns": str(IPv4Network(boot.service_cidr)[10]),
        "cluster-domain": boot.dns_domain,
        "disable": list(boot.disabled_addons),
        "flannel-backend": "wireguard-native",
        "flannel-external-ip": True,
        # A remote node reaches servers only through the endpoint, so it cannot keep a tunnel to
        # each. They dial its kubelet instead.
        "egress-selector-mode": "disabled",
    }

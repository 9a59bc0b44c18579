"""What each component of a hosted control plane runs, whether as a pod or as a process.

A runtime says in a `Layout` where files lie and which addresses are used, and gets a `Definition`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from entities.hosted_clusters.cluster import Component, HostedClusterSpec
from entities.hosted_clusters.image_tags import tag_numbers
from entities.hosted_clusters.pki import FRONT_PROXY_USER, LOOPBACK, HostedPki, Leaf
from entities.versions.version import parsed

PROGRAMS = {
    Component.ETCD: "etcd",
    Component.API_SERVER: "kube-apiserver",
    Component.CONTROLLER_MANAGER: "kube-controller-manager",
    Component.SCHEDULER: "kube-scheduler",
}


@dataclass(frozen=True)
class Ports:
    api: int = 6443
    etcd: int = 2379
    etcd_peer: int = 2380
    controller_manager: int = 10257
    scheduler: int = 10259
    etcd_health: int | None = 2381
    """Plain HTTP, for a kubelet's probes. Without it, a probe needs `Leaf.ETCD_CLIENT`."""


@dataclass(frozen=True)
class Layout:
    files: str
    """The directory that holds a component's `Definition.files`."""
    etcd_data: str
    listen: str
    api_url: str
    """Where the controller manager and the scheduler reach the API server."""
    etcd_members: Mapping[str, str]
    """Each member's name and host."""
    own_member: tuple[str, str]
    """The name and host of the member that runs the definition; in a pod, with `$(VAR)`."""
    ports: Ports = field(default_factory=Ports)
    advertise_address: str | None = None
    """With `ports.api`, the endpoint of the Service `kubernetes`. Without it, none is written."""
    elects_leaders: bool = True


@dataclass(frozen=True)
class Probe:
    port: int
    ready_path: str
    live_path: str
    is_https: bool = True


@dataclass(frozen=True)
class Definition:
    component: Component
    program: str
    image: str | None
    replicas: int
    flags: tuple[str, ...]
    files: Mapping[str, str] = field(repr=False)
    """Text by file name. Most of it is secret."""
    ports: Mapping[str, int]
    probe: Probe


class _Draft:
    """Collects flags, and with them the files that they name."""

    def __init__(self, spec: HostedClusterSpec, pki: HostedPki, layout: Layout) -> None:
        self.spec, self.pki, self.layout = spec, pki, layout
        self.flags: list[str] = []
        self.files: dict[str, str] = {}

    def set(self, flags: Mapping[str, object]) -> None:
        self.flags += [f"--{name}={value}" for name, value in flags.items()]

    def file(self, name: str, text: str) -> str:
        self.files[name] = text
        return f"{self.layout.files}/{name}"

    def show(self, leaf: Leaf, certificate_flag: str, key_flag: str) -> None:
        pair = self.pki.leaf(leaf)
        certificate, key = (
            self.file(f"{leaf}.crt", pair.certificate),
            self.file(f"{leaf}.key", pair.key),
        )
        self.set({certificate_flag: certificate, key_flag: key})

    def cluster_ca(self) -> str:
        return self.file("ca.crt", self.pki.authorities.server_ca.certificate)

    def etcd_ca(self) -> str:
        return self.file("etcd-ca.crt", self.pki.authorities.etcd_ca.certificate)

    def token_key(self) -> str:
        return self.file("sa.key", self.pki.authorities.service_account_key)

    def serve(self, leaf: Leaf, port: int) -> None:
        self.show(leaf, "tls-cert-file", "tls-private-key-file")
        self.set({"bind-address": self.layout.listen, "secure-port": port, "profiling": "false"})

    def join(self, leaf: Leaf) -> None:
        """Give it a kubeconfig for the API server, and set its leader election."""
        access = self.pki.authorities.access_with(self.pki.leaf(leaf), self.layout.api_url)
        kubeconfig = self.file("kubeconfig", access.to_kubeconfig())
        self.set({"kubeconfig": kubeconfig, "leader-elect": json.dumps(self.layout.elects_leaders)})


def define(
    component: Component, spec: HostedClusterSpec, pki: HostedPki, layout: Layout
) -> Definition:
    draft, planned = _Draft(spec, pki, layout), spec.hosted.of(component)
    ports, probe = {
        Component.ETCD: _etcd,
        Component.API_SERVER: _api_server,
        Component.CONTROLLER_MANAGER: _controller_manager,
        Component.SCHEDULER: _scheduler,
    }[component](draft)
    program, flags = PROGRAMS[component], tuple(draft.flags)
    return Definition(
        component, program, planned.image, planned.replicas, flags, draft.files, ports, probe
    )


_Listening = tuple[dict[str, int], Probe]


def _etcd(draft: _Draft) -> _Listening:
    layout, ports = draft.layout, draft.layout.ports
    name, host = layout.own_member
    peers = (f"{n}=https://{h}:{ports.etcd_peer}" for n, h in layout.etcd_members.items())
    draft.set(
        {
            "name": name,
            "data-dir": layout.etcd_data,
            "listen-client-urls": f"https://{layout.listen}:{ports.etcd}",
            "advertise-client-urls": f"https://{host}:{ports.etcd}",
            "listen-peer-urls": f"https://{layout.listen}:{ports.etcd_peer}",
            "initial-advertise-peer-urls": f"https://{host}:{ports.etcd_peer}",
            "initial-cluster": ",".join(peers),
            "client-cert-auth": "true",
            "trusted-ca-file": draft.etcd_ca(),
            "peer-client-cert-auth": "true",
            "peer-trusted-ca-file": draft.etcd_ca(),
        }
    )
    is_modern = _has_modern_etcd(draft.spec)
    if not is_modern:
        draft.set({"snapshot-count": 10_000})
    draft.show(Leaf.ETCD, "cert-file", "key-file")
    draft.show(Leaf.ETCD, "peer-cert-file", "peer-key-file")
    if len(layout.etcd_members) > 1:
        # A peer dials from its pod's address, which no certificate can name in advance.
        prefix = "" if is_modern else "experimental-"
        draft.set({f"{prefix}peer-skip-client-san-verification": "true"})
    listening = {"etcd": ports.etcd, "etcd-peer": ports.etcd_peer}
    if ports.etcd_health is None:
        return listening, Probe(ports.etcd, "/health", "/health")
    draft.set({"listen-metrics-urls": f"http://{layout.listen}:{ports.etcd_health}"})
    probe = Probe(ports.etcd_health, "/health", "/health?serializable=true", is_https=False)
    return listening | {"etcd-health": ports.etcd_health}, probe


def _has_modern_etcd(spec: HostedClusterSpec) -> bool:
    """etcd 3.7 has no experimental flags. 3.6 takes either form, and keeps the one it had."""
    if spec.hosted.etcd.image is None:
        return False
    numbers = tag_numbers(spec.hosted.etcd.image)
    # An image of the user's own may be numbered in another way.
    return numbers >= (3, 7) if numbers[:1] == (3,) else parsed(spec.version).minor >= 37


def _api_server(draft: _Draft) -> _Listening:
    spec, layout, ports = draft.spec, draft.layout, draft.layout.ports
    members = (f"https://{host}:{ports.etcd}" for host in layout.etcd_members.values())
    front_proxy_ca = draft.pki.authorities.front_proxy_ca.certificate
    draft.serve(Leaf.API_SERVER, ports.api)
    draft.show(Leaf.ETCD_CLIENT, "etcd-certfile", "etcd-keyfile")
    draft.show(Leaf.KUBELET_CLIENT, "kubelet-client-certificate", "kubelet-client-key")
    draft.show(Leaf.FRONT_PROXY_CLIENT, "proxy-client-cert-file", "proxy-client-key-file")
    draft.set(
        {
            "advertise-address": layout.advertise_address or LOOPBACK,
            "endpoint-reconciler-type": "lease" if layout.advertise_address else "none",
            "etcd-servers": ",".join(members),
            "etcd-cafile": draft.etcd_ca(),
            "client-ca-file": draft.cluster_ca(),
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "enable-bootstrap-token-auth": "true",
            "allow-privileged": "true",
            "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
            "service-cluster-ip-range": spec.service_cidr,
            "service-account-issuer": f"https://kubernetes.default.svc.{spec.dns_domain}",
            "service-account-key-file": draft.token_key(),
            "service-account-signing-key-file": draft.token_key(),
            "requestheader-client-ca-file": draft.file("front-proxy-ca.crt", front_proxy_ca),
            "requestheader-allowed-names": FRONT_PROXY_USER,
            "requestheader-username-headers": "X-Remote-User",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
            # No kube-proxy serves the cluster's Service addresses where this runs.
            "enable-aggregator-routing": "true",
            # Otherwise open watches hold up its exit for a minute.
            "shutdown-watch-termination-grace-period": "2s",
        }
    )
    return {"api": ports.api}, Probe(ports.api, "/readyz", "/livez?exclude=etcd")


def _controller_manager(draft: _Draft) -> _Listening:
    spec, port = draft.spec, draft.layout.ports.controller_manager
    draft.serve(Leaf.CONTROLLER_MANAGER, port)
    draft.join(Leaf.CONTROLLER_MANAGER)
    draft.set(
        {
            "controllers": "*,bootstrap-signer-controller,token-cleaner-controller",
            "use-service-account-credentials": "true",
            "service-account-private-key-file": draft.token_key(),
            "root-ca-file": draft.cluster_ca(),
            "cluster-signing-cert-file": draft.cluster_ca(),
            "cluster-signing-key-file": draft.file("ca.key", draft.pki.authorities.server_ca.key),
            "allocate-node-cidrs": "true",
            "cluster-cidr": spec.pod_cidr,
            "service-cluster-ip-range": spec.service_cidr,
            # Otherwise it creates its default directory, which is under /usr.
            "flex-volume-plugin-dir": draft.layout.files,
            # At the default rate, making an account for each controller takes most of its start.
            "kube-api-qps": 100,
            "kube-api-burst": 200,
        }
    )
    return {"controllers": port}, Probe(port, "/healthz", "/healthz")


def _scheduler(draft: _Draft) -> _Listening:
    port = draft.layout.ports.scheduler
    draft.serve(Leaf.SCHEDULER, port)
    draft.join(Leaf.SCHEDULER)
    return {"scheduler": port}, Probe(port, "/readyz", "/livez")

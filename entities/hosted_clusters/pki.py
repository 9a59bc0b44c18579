"""The certificates of a hosted control plane's components, under the cluster's authorities."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from ipaddress import IPv4Network

from entities.base import Model, now
from entities.built_clusters.pki import ClusterPki, KeyPair, issue_leaf
from entities.hosted_clusters.cluster import HostedClusterSpec

LIFETIME = timedelta(days=365)
RENEW_BEFORE = timedelta(days=120)
LOOPBACK = "127.0.0.1"
FRONT_PROXY_USER = "front-proxy-client"


class Leaf(StrEnum):
    """Each is also the stem of its files' names."""

    ETCD = "etcd"
    """Every member serves with it, and shows it to its peers."""
    ETCD_CLIENT = "etcd-client"
    API_SERVER = "apiserver"
    KUBELET_CLIENT = "kubelet-client"
    FRONT_PROXY_CLIENT = "front-proxy-client"
    CONTROLLER_MANAGER = "controller-manager"
    SCHEDULER = "scheduler"


class IssuedLeaf(KeyPair):
    names: list[str]
    expires_at: datetime


class Leaves(Model):
    """Store it only sealed."""

    issued: dict[Leaf, IssuedLeaf]


@dataclass(frozen=True)
class HostedPki:
    authorities: ClusterPki
    """`server_ca` signs the API server's clients too, and `etcd_ca` signs etcd's peers."""
    leaves: Leaves

    def leaf(self, leaf: Leaf) -> KeyPair:
        return self.leaves.issued[leaf]

    @property
    def expires_at(self) -> datetime:
        return min(each.expires_at for each in self.leaves.issued.values())


@dataclass(frozen=True)
class _Request:
    signer: KeyPair
    user: str
    names: Sequence[str] = ()
    group: str | None = None
    is_client: bool = True


def current_leaves(
    authorities: ClusterPki,
    known: Leaves | None,
    spec: HostedClusterSpec,
    api_names: Sequence[str],
    etcd_names: Sequence[str],
) -> Leaves:
    """`known`, with a new certificate for each that is missing, due, not yet valid, or for other
    names."""
    local = (LOOPBACK, "localhost")
    api = sorted({*local, *api_names, *_inner_names(spec)})
    cluster, etcd = authorities.server_ca, authorities.etcd_ca
    requests = {
        Leaf.ETCD: _Request(etcd, "etcd", sorted({*local, *etcd_names})),
        Leaf.ETCD_CLIENT: _Request(etcd, "kube-apiserver-etcd-client"),
        Leaf.API_SERVER: _Request(cluster, "kube-apiserver", api, is_client=False),
        Leaf.KUBELET_CLIENT: _Request(cluster, "kube-apiserver", group="system:masters"),
        Leaf.FRONT_PROXY_CLIENT: _Request(authorities.front_proxy_ca, FRONT_PROXY_USER),
        Leaf.CONTROLLER_MANAGER: _Request(cluster, "system:kube-controller-manager", local),
        Leaf.SCHEDULER: _Request(cluster, "system:kube-scheduler", local),
    }
    issued = known.issued if known else {}
    return Leaves(issued={k: _current(issued.get(k), each) for k, each in requests.items()})


def _current(known: IssuedLeaf | None, request: _Request) -> IssuedLeaf:
    names = list(request.names)
    moment, lifetime = now().replace(microsecond=0), LIFETIME
    if known and known.is_not_yet_valid:
        # Never shorten the expiry, in case it is the current clock that is wrong.
        lifetime = max(lifetime, known.expires_at - moment)
    elif known and known.names == names and moment < known.expires_at - RENEW_BEFORE:
        return known
    pair = issue_leaf(
        request.signer,
        request.user,
        lifetime,
        group=request.group,
        names=names,
        is_client=request.is_client,
    )
    return IssuedLeaf(
        certificate=pair.certificate, key=pair.key, names=names, expires_at=moment + lifetime
    )


def _inner_names(spec: HostedClusterSpec) -> list[str]:
    """The API server's address and DNS names inside the cluster."""
    service = "kubernetes.default.svc"
    address = str(IPv4Network(spec.service_cidr)[1])
    return [address, "kubernetes", "kubernetes.default", service, f"{service}.{spec.dns_domain}"]

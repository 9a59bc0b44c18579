"""Storing a built cluster's PKI, and issuing client certificates from it."""

from collections.abc import Sequence
from datetime import timedelta

from adapters.keys.ring import BrokenSeal, KeyRing
from entities.built_clusters.cluster import (
    BuiltCluster,
)
from entities.built_clusters.distribution import Distribution
from entities.built_clusters.pki import ClusterPki
from entities.clusters.kinds import CLUSTER_LEAVES, CLUSTER_PKI
from entities.clusters.kubeconfig import ClusterAccess
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.pki import HostedPki, Leaves, current_leaves


def give_pki(keys: KeyRing, cluster: BuiltCluster) -> None:
    seal_pki(keys, cluster, ClusterPki.generate())


def backdate_authorities(keys: KeyRing, cluster: BuiltCluster) -> None:
    """Reissue, in this copy of the record, the CA certificates that are not yet valid.

    Not for a k3s server that has them already: it keeps its copy, and its join tokens pin the text.
    """
    stored = pki_of(keys, cluster)
    if (valid := stored.valid_now()) != stored:
        seal_pki(keys, cluster, valid)
        # The server's own credentials contain a copy of the CA.
        cluster.access_issued_at = None


def seal_pki(keys: KeyRing, cluster: BuiltCluster, pki: ClusterPki) -> None:
    cluster.sealed_pki = keys.seal_bytes(pki.model_dump_json().encode(), _binding(cluster))


def pki_of(keys: KeyRing, cluster: BuiltCluster) -> ClusterPki:
    if cluster.sealed_pki is None:
        raise BrokenSeal(f"{_binding(cluster)} is missing")
    return ClusterPki.model_validate_json(keys.open_bytes(cluster.sealed_pki, _binding(cluster)))


def issue_access(
    keys: KeyRing, cluster: BuiltCluster, endpoint: str, user: str, lifetime: timedelta
) -> ClusterAccess:
    access = pki_of(keys, cluster).access(cluster.spec.distribution, endpoint, user, lifetime)
    access.is_own_listener = cluster.runs_as_processes
    return access


def hosted_pki_of(keys: KeyRing, cluster: HostedCluster) -> HostedPki | None:
    if cluster.sealed_leaves is None:
        return None
    plain = keys.open_bytes(cluster.sealed_leaves, _leaves_binding(cluster))
    return HostedPki(pki_of(keys, cluster), Leaves.model_validate_json(plain))


def renew_leaves(
    keys: KeyRing, cluster: HostedCluster, api_names: Sequence[str], etcd_names: Sequence[str]
) -> HostedPki:
    """Reissue, in this copy of the record, certificates that are missing, due or not yet valid."""
    if cluster.spec.distribution is not Distribution.K3S or cluster.sealed_leaves is None:
        backdate_authorities(keys, cluster)
    stored = hosted_pki_of(keys, cluster)
    authorities, known = pki_of(keys, cluster), stored.leaves if stored else None
    leaves = current_leaves(authorities, known, cluster.spec, api_names, etcd_names)
    if leaves != known:
        plain = leaves.model_dump_json().encode()
        cluster.sealed_leaves = keys.seal_bytes(plain, _leaves_binding(cluster))
    return HostedPki(authorities, leaves)


def _leaves_binding(cluster: HostedCluster) -> str:
    return CLUSTER_LEAVES.binding(cluster.account_name, cluster.id)


def _binding(cluster: BuiltCluster) -> str:
    return CLUSTER_PKI.binding(cluster.account_name, cluster.id)

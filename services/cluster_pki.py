"""Keeping a managed cluster's keys, and issuing ways in with them."""

from datetime import timedelta

from adapters.key_ring import BrokenSeal
from entities.cluster_pki import ClusterPki
from entities.kubeconfig import ClusterAccess
from entities.managed_cluster import BuiltCluster
from services.backend import Backend


def give_pki(backend: Backend, cluster: BuiltCluster) -> None:
    plain = ClusterPki.generate().model_dump_json().encode()
    cluster.sealed_pki = backend.keys.seal_bytes(plain, _binding(cluster))


def pki_of(backend: Backend, cluster: BuiltCluster) -> ClusterPki:
    if cluster.sealed_pki is None:
        raise BrokenSeal(f"{_binding(cluster)} is missing")
    return ClusterPki.model_validate_json(
        backend.keys.open_bytes(cluster.sealed_pki, _binding(cluster))
    )


def issue_access(
    backend: Backend, cluster: BuiltCluster, endpoint: str, user: str, lifetime: timedelta
) -> ClusterAccess:
    return pki_of(backend, cluster).access(cluster.spec.distribution, endpoint, user, lifetime)


def _binding(cluster: BuiltCluster) -> str:
    return f"{cluster.account_name}/{cluster.id}/pki"

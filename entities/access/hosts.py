"""Member grants on a cluster that hosts others.

A hosted cluster's keys are Secrets in its host. So a member grant for the whole of a host has to
cover all that it hosts, or it gives nothing on the host.
"""

from collections import defaultdict
from collections.abc import Iterable

from entities.access.accounts import Role
from entities.access.grants import Grant
from entities.base import Document, value_at
from entities.hosted_clusters.cluster import HOST_CLUSTER
from entities.records.kind import NAME

_LABELS = "metadata.labels"
COVERAGE_PATHS = (NAME, _LABELS, HOST_CLUSTER)
"""What these functions need of each of the account's clusters."""


def reached_clusters(grant: Grant, clusters: Iterable[Document]) -> set[str]:
    """Those in which it gives its role."""
    covered, withheld = _coverage(grant, clusters)
    return covered - withheld.keys()


def withheld_hosts(grant: Grant, clusters: Iterable[Document]) -> dict[str, list[str]]:
    """The hosts that it covers in vain, each with the hosted clusters that it leaves out."""
    return _coverage(grant, clusters)[1]


def _coverage(grant: Grant, clusters: Iterable[Document]) -> tuple[set[str], dict[str, list[str]]]:
    covered, host_of = set(), {}
    for cluster in clusters:
        name = value_at(cluster, NAME)
        if grant.covers(name, value_at(cluster, _LABELS)):
            covered.add(name)
        if host := value_at(cluster, HOST_CLUSTER):
            host_of[name] = host
    withheld = defaultdict(list)
    if opens_secrets(grant):
        for left_out in sorted(host_of.keys() - covered):
            host = left_out
            # A host may itself be hosted.
            while (host := host_of.get(host, "")) in covered:
                withheld[host].append(left_out)
    return covered, dict(withheld)


def opens_secrets(grant: Grant) -> bool:
    """Whether its holders read every Secret of its clusters."""
    return grant.spec.role is Role.MEMBER and not grant.spec.namespaces

"""The clusters in which grants give their roles."""

from collections import defaultdict
from collections.abc import Iterable

from entities.access.grants import EVERY_CLUSTER, Grant, Right
from entities.access.hosts import opens_secrets, reached_clusters, withheld_hosts
from entities.base import Document, value_at
from entities.hosted_clusters.cluster import HOST_CLUSTER
from entities.labels import label_terms, parse_selector
from entities.records.kind import NAME


class Coverage:
    """An account's clusters, indexed so that a grant costs only as much as it covers."""

    def __init__(self, clusters: Iterable[Document]) -> None:
        """Each has the `COVERAGE_PATHS`."""
        self._clusters = {value_at(each, NAME): each for each in clusters}
        self._hosted = {name for name, it in self._clusters.items() if value_at(it, HOST_CLUSTER)}
        self._by_term: defaultdict[str, set[str]] = defaultdict(set)
        for name, cluster in self._clusters.items():
            for term in label_terms(value_at(cluster, "metadata.labels")):
                self._by_term[term].add(name)
        self._reached: dict[tuple[object, ...], set[str]] = {}

    def __len__(self) -> int:
        return len(self._clusters)

    def __contains__(self, cluster: str) -> bool:
        return cluster in self._clusters

    def clusters_of(self, grant: Grant) -> set[str]:
        where = grant.spec.cluster_selector, opens_secrets(grant), *grant.spec.cluster_names
        if where not in self._reached:
            self._reached[where] = reached_clusters(grant, self._concerned(grant))
        return self._reached[where]

    def rights_of(self, grants: Iterable[Grant]) -> frozenset[Right]:
        return frozenset(
            right
            for grant in grants
            for cluster in self.clusters_of(grant)
            for right in grant.rights_in(cluster)
        )

    def withheld_hosts(self, grant: Grant) -> dict[str, list[str]]:
        return withheld_hosts(grant, self._concerned(grant))

    def _concerned(self, grant: Grant) -> list[Document]:
        """At least those that it covers, and the hosted ones that can withhold their hosts."""
        selector = grant.spec.cluster_selector
        if selector is None:
            names = self._clusters.keys() & grant.spec.cluster_names
        else:
            names = set(self._clusters) if selector == EVERY_CLUSTER else self._labelled(selector)
        hosted = self._hosted if opens_secrets(grant) else set()
        return [self._clusters[name] for name in names | hosted]

    def _labelled(self, selector: str) -> set[str]:
        required = (each.terms for each in parse_selector(selector) if not each.negated)
        having = [
            {it for term in terms for it in self._by_term.get(term, ())} for terms in required
        ]
        return min(having, key=len) if having else set(self._clusters)

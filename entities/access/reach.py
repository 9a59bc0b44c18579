"""The clusters and namespaces that a guest's grants show, as a query for each kind."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from entities.access.grants import Right
from entities.base import Document
from entities.records.conditions import In, any_of
from entities.records.kind import Kind
from entities.records.visibility import InCluster

NOTHING: Document = {"_id": In(())}


@dataclass(frozen=True)
class Reach:
    whole: frozenset[str]
    """The clusters that it holds whole."""
    namespaces: Mapping[str, frozenset[str]]
    """By cluster, for the others."""

    @classmethod
    def of(cls, rights: Iterable[Right]) -> Self:
        whole, parts = set(), defaultdict(set)
        for each in rights:
            if each.namespace is None:
                whole.add(each.cluster)
            else:
                parts[each.cluster].add(each.namespace)
        namespaces = {name: frozenset(held) for name, held in parts.items() if name not in whole}
        return cls(frozenset(whole), namespaces)

    def query(self, kind: Kind[Any]) -> Document:
        if not isinstance(shown := kind.visibility, InCluster):
            return NOTHING
        clusters = self.whole.union(self.namespaces) if shown.with_any_namespace else self.whole
        branches: list[Document] = [{shown.cluster: In(sorted(clusters))}] if clusters else []
        if shown.namespace:
            alike = defaultdict(list)
            for cluster, held in sorted(self.namespaces.items()):
                alike[held].append(cluster)
            branches += [
                {shown.cluster: In(names), shown.namespace: In(sorted(held))}
                for held, names in alike.items()
            ]
        if not branches:
            return NOTHING
        return shown.only | (any_of(*branches) if branches[1:] else branches[0])

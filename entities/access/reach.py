"""The clusters and namespaces that a guest's grants show, as a query for each kind."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

from entities.access.accounts import Role
from entities.access.grants import Right
from entities.base import Document
from entities.records.conditions import In, any_of
from entities.records.kind import Kind
from entities.records.record import MASK
from entities.records.visibility import InCluster

T = TypeVar("T")

NOTHING: Document = {"_id": In(())}
CAUSE_WITHHELD = "The cause is shown only to those who hold the whole cluster."
_HOST = "Host cluster"
_HOST_ERROR = re.compile(rf"{_HOST} '([^']+)': .*", re.DOTALL)


def host_error(host: str, cause: object) -> str:
    """A hosted cluster's report of an error in its host, in the form that `Reach` finds."""
    return f"{_HOST} {host!r}: {cause}"


@dataclass(frozen=True)
class Reach:
    whole: frozenset[str]
    """The clusters that it holds whole."""
    namespaces: Mapping[str, frozenset[str]]
    """By cluster, for the others."""
    as_member: frozenset[str] = frozenset()
    """Those of `whole` in which it is a member."""

    @classmethod
    def of(cls, rights: Iterable[Right]) -> Self:
        whole, as_member, parts = set(), set(), defaultdict(set)
        for each in rights:
            if each.namespace is None:
                whole.add(each.cluster)
                if each.role.includes(Role.MEMBER):
                    as_member.add(each.cluster)
            else:
                parts[each.cluster].add(each.namespace)
        namespaces = {name: frozenset(held) for name, held in parts.items() if name not in whole}
        return cls(frozenset(whole), namespaces, frozenset(as_member))

    def query(self, kind: Kind[Any]) -> Document:
        """No two of its alternatives share a cluster, so lists can read each on its own."""
        if not isinstance(shown := kind.visibility, InCluster):
            return NOTHING
        clusters = self.whole.union(self.namespaces) if shown.with_any_namespace else self.whole
        exempt = self.as_member if shown.unless_member else frozenset()
        clusters -= exempt
        branches: list[Document] = [{shown.cluster: _among(clusters)}] if clusters else []
        if shown.namespace:
            alike = defaultdict(list)
            for cluster, held in sorted(self.namespaces.items()):
                alike[held].append(cluster)
            branches += [
                {shown.cluster: _among(names), shown.namespace: _among(held)}
                for held, names in alike.items()
            ]
        branches = [each | shown.unless_member for each in branches]
        branches += [{shown.cluster: _among(exempt)}] if exempt else []
        if not branches:
            return NOTHING
        return shown.only | (any_of(*branches) if branches[1:] else branches[0])

    def name_or_mask(self, cluster: str) -> str:
        return cluster if cluster in self.whole or cluster in self.namespaces else MASK

    def without_host_errors(self, value: T) -> T:
        """A copy of some messages. The cause of a `host_error` may hold the host's name, address
        or objects, so it needs the whole of the host."""
        if isinstance(value, dict):
            return cast("T", {key: self.without_host_errors(it) for key, it in value.items()})
        if isinstance(value, list):
            return cast("T", [self.without_host_errors(each) for each in value])
        if isinstance(value, str):
            return cast("T", _HOST_ERROR.sub(self._shown_error, value))
        return value

    def _shown_error(self, found: re.Match[str]) -> str:
        if (host := found[1]) in self.whole:
            return found[0]
        return host_error(self.name_or_mask(host), CAUSE_WITHHELD)


def _among(names: Iterable[str]) -> In:
    """In order, so that equal rights share their cached counts, and quick to look a name up in."""
    return In(dict.fromkeys(sorted(names)))

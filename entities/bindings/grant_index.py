"""Finds the grants that need bindings in one cluster, without trying each of an account's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from entities.access.grants import Grant
from entities.access.hosts import opens_secrets


class GrantIndex:
    def __init__(self, grants: Iterable[Grant]) -> None:
        # The members of a whole cluster share a binding that is always there.
        self._grants = [each for each in grants if not (opens_secrets(each) or each.has_expired())]
        self._by_name: defaultdict[str, list[Grant]] = defaultdict(list)
        self._by_selector: defaultdict[str, list[Grant]] = defaultdict(list)
        for grant in self._grants:
            if grant.spec.cluster_selector is not None:
                self._by_selector[grant.spec.cluster_selector].append(grant)
            for name in grant.spec.cluster_names:
                self._by_name[name].append(grant)

    def __len__(self) -> int:
        return len(self._grants)

    def covering(self, cluster: str, labels: Mapping[str, str] | None) -> list[Grant]:
        """Some may have expired since the index was made."""
        selecting = (it for it in self._by_selector.values() if it[0].covers(cluster, labels))
        return [*self._by_name.get(cluster, ()), *(grant for alike in selecting for grant in alike)]

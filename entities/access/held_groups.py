"""Comparing a caller's rights with the groups that something else has in a cluster."""

from collections.abc import Iterable

from entities.access.accounts import Role
from entities.access.impersonation import PREFIX
from entities.access.rules import Scope


def held_groups(scope: Scope, cluster: str, groups: Iterable[str]) -> list[str]:
    """Those of `groups` that give nothing beyond the scope's own rights."""

    def is_held(group: str) -> bool:
        role, _, namespace = group.removeprefix(PREFIX).partition(":")
        return scope.role_on(cluster, namespace or None).includes(Role(role))

    return list(filter(is_held, groups))


def acts_somewhere_in(scope: Scope, cluster: str) -> bool:
    """Whether a grant makes it a member of the cluster, or of any of its namespaces."""
    return any(each.cluster == cluster and each.role is Role.MEMBER for each in scope.rights)

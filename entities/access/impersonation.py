"""Who a caller is inside a cluster.

The groups are worked out for each request, so a right ends at once, whether or not its binding
has been removed yet. Every name has a prefix, so that none can be one of Kubernetes' own.
"""

from collections.abc import Iterable
from urllib.parse import quote

from entities.access.accounts import Role
from entities.access.grants import Right
from entities.base import Model
from entities.clusters.kubeconfig import ClusterAccess

PREFIX = "fleetgraph:"


class Impersonation(Model):
    user: str
    groups: list[str]

    def applied_to(self, access: ClusterAccess) -> ClusterAccess:
        """It replaces any impersonation that the cluster's own kubeconfig asks for."""
        return access.model_copy(
            update={
                "impersonate": self.user,
                "impersonate_groups": self.groups,
                "impersonate_uid": None,
                "impersonate_extra": None,
            }
        )


def user_name(user_id: str) -> str:
    """Escaped, since an issuer may put anything in a subject and this goes into a header."""
    return PREFIX + quote(user_id, safe=":/#@|+")


def group_name(role: Role, namespace: str | None) -> str:
    """`fleetgraph:member` for a whole cluster, and `fleetgraph:member:shop` for a namespace."""
    return f"{PREFIX}{role}:{namespace}" if namespace else f"{PREFIX}{role}"


def viewer_namespaces(rights: Iterable[Right]) -> set[str | None]:
    """Those that have a group of viewers. None is the whole cluster."""
    return {each.namespace for each in rights if each.role is Role.VIEWER}


def member_namespaces(rights: Iterable[Right]) -> set[str]:
    """Those that have a group of members."""
    return {each.namespace for each in rights if each.role is Role.MEMBER and each.namespace}


def groups_showing(namespace: str) -> set[str]:
    """Those of a limited identity that let it see a namespace."""
    own = (group_name(role, namespace) for role in (Role.VIEWER, Role.MEMBER))
    return {group_name(Role.VIEWER, None), *own}

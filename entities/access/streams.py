"""Whether an open request to a cluster may go on after its caller's rights have changed."""

from collections.abc import Collection

from entities.access.accounts import Role
from entities.access.impersonation import group_name


def still_covers(groups: Collection[str], at_start: Collection[str], namespace: str | None) -> bool:
    """The widest group that it had for the request's namespace must remain, or a wider one. If it
    had none, only the cluster's own bindings allowed the request, and any group may matter."""
    widest_first = [
        group_name(role, place)
        for role in (Role.MEMBER, Role.VIEWER)
        for place in (None, namespace)
    ]
    for rank, group in enumerate(widest_first):
        if group in at_start:
            return any(each in groups for each in widest_first[: rank + 1])
    return widest_first[0] in groups or set(at_start) <= set(groups)

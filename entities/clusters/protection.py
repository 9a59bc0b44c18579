"""Deletion protection, and who may lift it. These rules hold for every kind of cluster."""

from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.errors import Conflict, Forbidden


def record_protection(
    caller: Caller, cluster: ClusterRecord, *, was_protected: bool, asked: bool | None
) -> None:
    """Check a change of `cluster.deletion_protection`, and note who set it.

    `asked` is the caller's own input, which an admission plugin may have overridden. Protection
    that a plugin set, or that was stored without its subject, is lifted by admins only.
    """
    if cluster.deletion_protection == was_protected:
        return
    if cluster.deletion_protection:
        cluster.protected_by = caller.author if asked else None
        return
    name = cluster.metadata.name
    if asked is not False:
        raise Forbidden(
            f"An admission plugin tried to lift the deletion protection of the cluster {name!r}, "
            "which only a caller may do. Remove that plugin from spec.plugins, or correct it."
        )
    if not caller.may_lift_protection(name, cluster.protected_by):
        raise Forbidden(
            f"Only {_who_may_lift(cluster)} may lift the deletion protection of the cluster "
            f"{name!r}. Ask for that, or leave deletionProtection out."
        )
    cluster.protected_by = None


def require_unprotected(cluster: ClusterRecord, update_field: str) -> None:
    if cluster.deletion_protection:
        raise Conflict(
            f"The cluster {cluster.metadata.name!r} is protected. First {_who_may_lift(cluster)} "
            f"must set deletionProtection: false with {update_field}."
        )


def _who_may_lift(cluster: ClusterRecord) -> str:
    setter = cluster.protected_by
    return f"an admin or {setter.user_name!r}" if setter else "an admin"

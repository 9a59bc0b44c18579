"""The parts of a cluster in which a problem could go unnoticed."""

from collections.abc import Sequence

from entities.base import Document, value_at
from entities.clusters.cluster import is_online, is_stale
from entities.problems.report import Unseen, UnseenCause
from entities.problems.trouble import iso
from entities.records.kind import NAME

_WITHHOLDING = ("PERMISSION", "NOT_FOUND")


def unseen_in(cluster: Document, checks: Sequence[str]) -> list[Unseen]:
    """It quotes no check's words, so whoever holds a namespace may read it."""
    name = value_at(cluster, NAME)
    if not is_online(last := cluster.get("lastOnlineAt")):
        reason = f"It last answered at {iso(last)}." if last else "It has never answered."
        return [
            Unseen(
                cluster_name=name, cause=UnseenCause.OFFLINE, resources=list(checks), reason=reason
            )
        ]
    if not is_stale(cluster, checks):
        return []
    stale = [each for each in checks if is_stale(cluster, [each])]
    withheld = [
        it for it in stale if value_at(cluster, f"status.checks.{it}.reason") in _WITHHOLDING
    ]
    behind = [each for each in stale if each not in withheld]
    parts = (
        (UnseenCause.WITHHELD, withheld, "It withholds {}. Its checks say how to grant them."),
        (UnseenCause.BEHIND, behind, "The mirror is behind for {}."),
    )
    return [
        Unseen(
            cluster_name=name, cause=cause, resources=these, reason=words.format(", ".join(these))
        )
        for cause, these, words in parts
        if these
    ]

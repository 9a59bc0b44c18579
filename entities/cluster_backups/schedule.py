"""When a cluster's next backup is due, which of its backups are kept, and how they stand."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from entities.base import Id, Model
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.distribution import Distribution
from entities.cluster_backups.backup import BackupReason, BackupState
from entities.cluster_backups.settings import BackupPolicy, BackupStatus
from entities.problems.trouble import iso
from entities.timing import TIMING

FAILURES_KEPT = 4
OVERDUE_AFTER = timedelta(hours=1)
NO_ETCD = "A hosted k3s cluster keeps its state in SQLite, which cannot be backed up."


class BackupSummary(Model):
    """The fields of a `ClusterBackup` that these rules need. They take lists, newest first."""

    id: Id
    reason: BackupReason
    state: BackupState
    creation_time: datetime
    taken_at: datetime | None = None
    message: str | None = None
    key: str | None = None


def policy_of(cluster: BuiltCluster) -> BackupPolicy:
    return BackupPolicy.of(cluster.spec.backups, expires=cluster.expires_at is not None)


def has_etcd(cluster: BuiltCluster) -> bool:
    return not (cluster.spec.hosted and cluster.spec.distribution is Distribution.K3S)


def why_off(cluster: BuiltCluster) -> str | None:
    """Why a cluster is not backed up unasked."""
    if not has_etcd(cluster):
        return NO_ETCD
    if policy_of(cluster).is_enabled:
        return None
    if cluster.spec.backups and cluster.spec.backups.enabled is False:
        return "spec.backups.enabled is false."
    return "The cluster has an expiry, and spec.backups.enabled is not set."


def surplus(backups: Sequence[BackupSummary], keep: int) -> list[Id]:
    """Scheduled backups count apart from the others, so that neither displaces the other. A backup
    is displaced only by a newer good one, and the newest proven one only by another."""
    good = [each for each in backups if each.state.is_good]
    scheduled = [each for each in good if each.reason is BackupReason.SCHEDULE]
    others = [each for each in good if each.reason is not BackupReason.SCHEDULE]
    failed = [each for each in backups if each.state is BackupState.FAILED]
    proven = _newest_proven(backups)
    old = (*scheduled[keep:], *others[keep:], *failed[FAILURES_KEPT:])
    return [each.id for each in old if each is not proven]


def retry_at(backups: Sequence[BackupSummary]) -> datetime | None:
    """If the newest has failed. Each failure in a row makes the pause four times as long."""
    if not (failures := _failures(backups)):
        return None
    pause = TIMING.backup_retry * 4 ** (min(len(failures), FAILURES_KEPT) - 1)
    return failures[0].creation_time + timedelta(seconds=pause)


def standing(
    cluster: BuiltCluster, backups: Sequence[BackupSummary], moment: datetime
) -> BackupStatus:
    good = next((each for each in backups if each.state.is_good), None)
    proven = _newest_proven(backups)
    status = BackupStatus(
        off_because=why_off(cluster),
        last_good_id=good.id if good else None,
        last_good_at=good.taken_at if good else None,
        last_proven_at=proven.taken_at if proven else None,
    )
    if status.off_because or not cluster.founded_at:
        return status
    known = cluster.status.backups or BackupStatus()
    since = status.scheduled_since = min(known.scheduled_since or moment, moment)
    due = since + timedelta(seconds=TIMING.backup_first)
    # One that a wrong clock dated ahead must not hold back the next.
    if good and good.creation_time <= moment:
        due = max(due, good.creation_time + policy_of(cluster).interval)
    status.next_at = _retry_in_reach(backups, moment) or due
    if failures := _failures(backups):
        status.problem = f"The latest backup failed. {failures[0].message}"
        status.problem_since = known.problem_since or failures[-1].creation_time
    elif moment > due + OVERDUE_AFTER:
        status.problem = f"A backup has been due since {iso(due)}."
        status.problem_since = due + OVERDUE_AFTER
    return status


def _retry_in_reach(backups: Sequence[BackupSummary], moment: datetime) -> datetime | None:
    is_ahead = bool(backups) and backups[0].creation_time > moment
    return None if is_ahead else retry_at(backups)


def _failures(backups: Sequence[BackupSummary]) -> list[BackupSummary]:
    """Those since the last good one."""
    since_good = takewhile(lambda each: not each.state.is_good, backups)
    return [each for each in since_good if each.state is BackupState.FAILED]


def _newest_proven(backups: Sequence[BackupSummary]) -> BackupSummary | None:
    return next((each for each in backups if each.state is BackupState.PROVEN), None)

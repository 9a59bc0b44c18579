"""How much of the database an account's backups may take, and which of them make room."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from entities.base import Id
from entities.cluster_backups.backup import BackupReason, BackupState
from entities.cluster_backups.schedule import BackupSummary


class StoredBackup(BackupSummary):
    """A good one, in the database."""

    cluster_id: Id
    stored_bytes: int = 0


def share(limit: int, of_others: int) -> int:
    """Of one account among several: half of what the others leave, so none can take it all."""
    return max(limit - max(of_others, 0), 0) // 2


def spare(backups: Sequence[StoredBackup], in_use: Collection[Id]) -> list[StoredBackup]:
    """Those that may make room, the first to go first: scheduled ones before others, and from
    the longest history. Each cluster keeps its newest, and its newest proven one."""
    histories: dict[Id, list[StoredBackup]] = defaultdict(list)
    for each in sorted(backups, key=lambda it: it.id, reverse=True):
        histories[each.cluster_id].append(each)
    order = []
    for history in histories.values():
        proven = next((it for it in history if it.state is BackupState.PROVEN), None)
        order += [
            ((each.reason is not BackupReason.SCHEDULE, -place, each.id), each)
            for place, each in enumerate(history)
            if place and each is not proven and each.id not in in_use
        ]
    return [each for _, each in sorted(order, key=lambda it: it[0])]

"""An account's room for backups in the database.

A new backup may count on the room of older ones, but they go only once it is good.
"""

from dataclasses import dataclass

from adapters.mongo.backup_chunks import Room, stored_bytes
from adapters.mongo.store import Store
from entities.access.accounts import ACCOUNTS
from entities.base import Id
from entities.built_clusters.cluster import BUILT_CLUSTERS, RESTORING
from entities.cluster_backups.backup import CLUSTER_BACKUPS, IN_DATABASE, BackupState
from entities.cluster_backups.space import StoredBackup, share, spare
from entities.records.conditions import In

_FIELDS = [field.alias or name for name, field in StoredBackup.model_fields.items()]


@dataclass(frozen=True)
class Space:
    limit: int
    share: int
    used: int
    spare: list[StoredBackup]

    @property
    def room(self) -> Room:
        freeable = sum(each.stored_bytes for each in self.spare)
        return Room(own=self.share - self.used + freeable, total=self.limit + freeable)

    @property
    def excess(self) -> list[Id]:
        """The backups that must go for the account to be within its share."""
        over, found = self.used - self.share, []
        for each in self.spare:
            if over > 0:
                found.append(each.id)
                over -= each.stored_bytes
        return found


async def space_of(store: Store, account: str, limit: int) -> Space:
    good = In([each for each in BackupState if each.is_good])
    found = await store.records(CLUSTER_BACKUPS, account).documents(
        {"location": IN_DATABASE, "state": good}, [*_FIELDS, "markedForDeletion"]
    )
    own = [StoredBackup.model_validate(each) for each in found if not each["markedForDeletion"]]
    allowed = limit
    if len(await store.across_accounts(ACCOUNTS, {}, ("_id",))) > 1:
        held = sum(each.get("storedBytes", 0) for each in found)
        allowed = share(limit, await stored_bytes(store) - held)
    used = sum(each.stored_bytes for each in own)
    return Space(limit, allowed, used, spare(own, await _of_restores(store, account)))


async def _of_restores(store: Store, account: str) -> set[Id]:
    """Those that an unfinished restore loads, or that would undo it."""
    found = await store.records(BUILT_CLUSTERS, account).documents(RESTORING, ["restore"])
    return {each["restore"].get(name) for each in found for name in ("backupId", "undoBackupId")}

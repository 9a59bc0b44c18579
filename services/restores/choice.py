"""Which backup a restore takes, and whether it is whole."""

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.built_clusters.cluster import BuiltCluster
from entities.cluster_backups.backup import (
    CLUSTER_BACKUPS,
    BackupReason,
    BackupState,
    ClusterBackup,
    DamagedBackup,
)
from entities.errors import Conflict, NotFound, OutsideError, Unavailable
from entities.records.conditions import In
from entities.records.kind import NAME
from services.cluster_backups.storage import BackupStorage

_READ_AT_ONCE_BYTES = 64 * 2**20
_LIST = "infra_listClusterBackups lists them"


async def choose_backup(
    store: Store, caller: Caller, name: str, cluster: BuiltCluster | None, asked: str | None
) -> ClusterBackup:
    """`asked` is a backup's id or name. `cluster` is None for one that was deleted."""
    backups = store.records(CLUSTER_BACKUPS, caller.scope)
    where = {"clusterName": name, "markedForDeletion": False}
    if asked is None:
        good = where | {"state": In([each for each in BackupState if each.is_good])}
        found = await backups.documents(
            good | ({"clusterId": cluster.id} if cluster else {}), ["_id", "reason"]
        )
        if not found:
            state = "has" if cluster else "does not exist, and has"
            raise NotFound(f"The cluster {name!r} {state} no good backup.")
        # Repeating a restore must not undo it.
        asked = max(found, key=lambda it: (it["reason"] != BackupReason.RESTORE, it["_id"]))["_id"]
    backup = await backups.get(where | {"_id": asked}) or await backups.get(where | {NAME: asked})
    if backup is None:
        raise NotFound(f"The cluster {name!r} has no backup {asked!r}; {_LIST}.")
    if not backup.state.is_good:
        state = "is still being taken" if backup.state is BackupState.PENDING else "failed"
        raise Conflict(f"The backup {backup.metadata.name} {state}. Name another; {_LIST}.")
    if cluster and backup.cluster_id != cluster.id:
        raise Conflict(
            f"The backup {backup.metadata.name} is of an earlier cluster named {name!r}, which had "
            "other keys. To revive that one, first delete the present one."
        )
    return backup


async def require_intact(storage: BackupStorage, backup: ClusterBackup) -> None:
    """A large one would outlast the request, so only the restore's first step reads it."""
    name = backup.metadata.name
    try:
        storage.secrets_of(backup)
        if (backup.size_bytes or 0) <= _READ_AT_ONCE_BYTES:
            await storage.verify(backup)
    except DamagedBackup as error:
        raise Conflict(f"{error} Nothing was changed. Name another than {name}; {_LIST}.") from None
    except OutsideError as error:
        raise Unavailable(f"The backup {name} cannot be read: {error}") from None

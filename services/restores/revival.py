"""Creates a deleted cluster again from a backup, under the rules for any new cluster."""

from entities.access.rules import Caller
from entities.base import Document, now
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.inputs import ClusterIn
from entities.cluster_backups.backup import ClusterBackup
from entities.errors import BadInput, Conflict, LimitExceeded, NotFound
from entities.node_pools.inputs import NodePoolIn
from entities.records.kind import NAME
from entities.restores.spec import new_restore, put_back, unlike_backup
from services.backend import Backend
from services.built_clusters.changes import builder_for, create_cluster
from services.built_clusters.pki import seal_pki
from services.cluster_backups.retention import hand_to_revived
from services.node_pools.changes import create_pool
from services.records import records


async def revive(backend: Backend, caller: Caller, backup: ClusterBackup) -> BuiltCluster:
    """In one transaction, so that its reconciler never sees it without its restore."""
    builder = builder_for(BuiltCluster.model_validate(backup.saved_cluster).spec.cloud_provider)
    saved: BuiltCluster = builder.kind.model.model_validate(backup.saved_cluster)
    restore = new_restore(backend.versions, backup, saved.restore)
    restore.has_begun = True
    put_back(saved, restore)
    await _create(backend, caller, builder.as_input(saved))
    before: BuiltCluster = await records.load(
        backend.store, caller, builder.kind, {NAME: backup.cluster_name}
    )
    if changed := unlike_backup(before.spec, saved.spec):
        raise Conflict(
            f"An admission plugin changed {', '.join(changed)}, which the backup depends on. The "
            "cluster was not revived."
        )
    after = before.model_copy(deep=True)
    seal_pki(backend.keys, after, backend.backup_storage.secrets_of(backup).pki)
    after.cluster_uid = backup.cluster_uid
    after.disabled_addons, after.member_namespaces = saved.disabled_addons, saved.member_namespaces
    for pool in backup.saved_pools:
        restore.left_out += await _create_pool(backend, caller, backup.cluster_name, pool)
    restore.message = " ".join([restore.message, *restore.left_out])
    after.restore = restore
    await backend.store.records(builder.kind, caller.scope).save(before, after)
    await hand_to_revived(backend.store, backup.cluster_id, after)
    return after


async def _create(backend: Backend, caller: Caller, wanted: ClusterIn) -> None:
    wanted.paused = False
    if wanted.expires_at and wanted.expires_at <= now():
        wanted.expires_at = None
    registered = backend.admission.registered
    wanted.spec.plugins = [each for each in wanted.spec.plugins or () if each.name in registered]
    try:
        await create_cluster(backend, caller, wanted)
    except BadInput as error:
        raise Conflict(f"The cluster cannot be created as the backup has it. {error}") from None


async def _create_pool(
    backend: Backend, caller: Caller, cluster_name: str, pool: Document
) -> list[str]:
    """Returns why not. A pool that no longer fits must not keep the cluster from coming back."""
    wanted = NodePoolIn.model_validate(pool)
    try:
        await create_pool(backend, caller, cluster_name, wanted)
    except (BadInput, LimitExceeded, NotFound) as error:
        return [f"The node pool {wanted.metadata.name!r} was not created again. {error}"]
    return []

"""Asking for a restore. The cluster's reconciler carries it out."""

from dataclasses import replace

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.admission.definition import Definition
from entities.base import Document
from entities.built_clusters.cluster import (
    BUILT_CLUSTERS,
    MANAGED_CLUSTERS,
    BuiltCluster,
    Cluster,
    ClusterPhase,
)
from entities.built_clusters.inputs import ClusterIn
from entities.clusters.cluster import CLUSTERS, is_online
from entities.errors import Conflict, Unsupported
from entities.events.event import AuditAction
from entities.machines.local_volumes import CONSENT
from entities.machines.machine import Members
from entities.records.kind import NAME
from entities.restores.restore import NOT_BROUGHT_BACK, ClusterRestore
from entities.restores.spec import new_restore, put_back
from services.admission.review import admit
from services.backend import Backend
from services.built_clusters.changes import builder_for
from services.hosted_clusters.hosting import require_may_install, require_operator_for_processes
from services.machines.life_cycle import control_plane_of
from services.records import records
from services.restores.choice import choose_backup, require_intact
from services.restores.machines import require_endable
from services.restores.revival import revive


async def restore_cluster(
    backend: Backend,
    caller: Caller,
    name: str,
    backup_id: str | None,
    *,
    destroy_volumes: bool,
    skip_backup: bool,
) -> Document:
    caller.require(Action.RESTORE_CLUSTER, name)
    seen = await _load(backend.store, caller, name)
    await require_intact(
        backend.backup_storage,
        chosen := await choose_backup(backend.store, caller, name, seen, backup_id),
    )

    async def request(tx: Store) -> Document:
        bound = replace(backend, store=tx)
        before = await _load(tx, caller, name)
        backup = await choose_backup(tx, caller, name, before, chosen.id)
        if before is None:
            after = await revive(bound, caller, backup)
        else:
            restore = new_restore(backend.versions, backup, before.restore)
            restore.may_destroy_volumes, restore.skips_backup = destroy_volumes, skip_backup
            after = await _begin(bound, caller, before, restore)
        notes = [f"From the backup {backup.metadata.name}.", NOT_BROUGHT_BACK]
        notes += [CONSENT] if destroy_volumes else []
        notes += ["Without a backup of what is there."] if skip_backup else []
        subject, action = after.document(), AuditAction.RESTORE
        await records.audit(tx, caller, action, MANAGED_CLUSTERS, subject, message=" ".join(notes))
        return subject

    return await backend.store.transaction(request)


async def _load(store: Store, caller: Caller, name: str) -> BuiltCluster | None:
    key = {NAME: name}
    if not await store.records(CLUSTERS, caller.scope).documents(key, [NAME]):
        return None
    if (found := await store.records(BUILT_CLUSTERS, caller.scope).get(key)) is None:
        raise Unsupported(
            f"The cluster {name!r} is attached. Only managed and hosted clusters can be restored; "
            "to revive a deleted one of that name, first detach this one."
        )
    if found.marked_for_deletion:
        raise Conflict(
            f"The cluster {name!r} is being deleted. Wait until it is gone; a restore then "
            "revives it."
        )
    cluster: BuiltCluster = await records.load(
        store, caller, builder_for(found.spec.cloud_provider).kind, key
    )
    return cluster


async def _begin(
    backend: Backend, caller: Caller, before: BuiltCluster, restore: ClusterRestore
) -> BuiltCluster:
    await _require_allowed(backend.store, caller, before)
    if isinstance(before, Cluster):
        await require_endable(backend.connector, before, restore)
    if restore.version != before.spec.version and before.spec.plugins:
        await _require_admitted(backend, caller, before, restore)
    after = before.model_copy(update={"restore": restore}, deep=True).revised(caller.author)
    if after.status.phase is ClusterPhase.FAILED:
        after.status.enter(ClusterPhase.PROVISIONING, "A restore was requested.")
    kind = builder_for(before.spec.cloud_provider).kind
    await backend.store.records(kind, caller.scope).save(before, after)
    return after


async def _require_allowed(tx: Store, caller: Caller, cluster: BuiltCluster) -> None:
    name, hosted = cluster.metadata.name, cluster.spec.hosted
    if hosted and hosted.host_cluster:
        await require_may_install(tx, caller, hosted.host_cluster)
    elif hosted:
        require_operator_for_processes(caller, "restore it")
    if cluster.paused:
        raise Conflict(
            f"The cluster {name!r} is paused, so nothing of it is replaced. First set "
            "paused: false with infra_updateCluster."
        )
    if cluster.deletion_protection and await _is_running(tx, cluster):
        raise Conflict(
            f"The cluster {name!r} is protected and running, and a restore discards its present "
            "state. First set deletionProtection: false with infra_updateCluster."
        )


async def _is_running(tx: Store, cluster: BuiltCluster) -> bool:
    if not (cluster.founded_at and is_online(cluster.last_online_at)):
        return False
    if isinstance(cluster, Cluster):
        return Members(await control_plane_of(tx, cluster)).can_have_quorum
    return True


async def _require_admitted(
    backend: Backend, caller: Caller, before: BuiltCluster, restore: ClusterRestore
) -> None:
    """Plugins may veto the change of version. The backup decides it, so they cannot patch it."""
    builder, after = builder_for(before.spec.cloud_provider), before.model_copy(deep=True)
    put_back(after, restore)
    wanted = builder.as_input(after)

    async def check(_: ClusterIn) -> tuple[None, ClusterIn]:
        return None, wanted

    old = Definition.stored(before, builder.as_input(before))
    await admit(backend.store, backend.admission, old, old.changed_by(caller, wanted), check)

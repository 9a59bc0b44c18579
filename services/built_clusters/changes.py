"""Creating, changing and retrying the clusters that the server builds, in a cloud or hosted.

A transaction may run several times, so admission plugins are asked before it begins. An update is
then written only if the cluster is still at the version that they saw. Within a caller's own
transaction, they are asked through `Store.slow_call`.
"""

from dataclasses import replace
from typing import Any

from adapters.hosted_processes import PORT_IN_USE
from adapters.mongo.store import Store
from entities.access.quotas import Resource
from entities.access.rules import Action, Caller
from entities.admission.definition import Definition
from entities.admission.plugin import PLUGINS_PATH, faults_of_choice, with_mandatory
from entities.base import Document, now
from entities.built_clusters.cluster import (
    BUILT_CLUSTERS,
    MANAGED_CLUSTERS,
    BuiltCluster,
    Cluster,
    ClusterPhase,
)
from entities.built_clusters.inputs import CANNOT_CHANGE, MAX_PLUGINS, ClusterIn
from entities.built_clusters.upgrade import ClusterUpgradeState
from entities.clouds.providers import CloudProvider
from entities.clusters.cluster import record_protection
from entities.errors import BadInput, Conflict
from entities.events.event import AuditAction
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.records.kind import NAME, Kind
from entities.registry import RecordKind
from entities.vpns.vpn import DEFAULT_VPN
from services.access.quotas import nodes_of, require_room
from services.admission.review import admit, register
from services.backend import Backend
from services.built_clusters.builder import ClusterBuilder
from services.built_clusters.deletion import delete_cluster
from services.clouds.moving import cluster_with_secret, follow_cluster
from services.clouds.planned_resources import planned_resources
from services.cluster_backups.buckets import take_bucket
from services.hosted_clusters.builder import HOSTED_BUILDER
from services.managed_clusters import reading
from services.managed_clusters.builder import CLOUD_BUILDER
from services.managed_clusters.reading import status_of
from services.managed_clusters.upgrades import retry_upgrade
from services.records import records
from services.records.kinds import KindService, Write, expiry_after
from services.vpns.changes import join_vpn

_ADMISSIONS = 3


def builder_for(provider: CloudProvider) -> ClusterBuilder[Any]:
    return HOSTED_BUILDER if provider is CloudProvider.HOSTED else CLOUD_BUILDER


async def create_cluster(backend: Backend, caller: Caller, wanted: ClusterIn) -> Document:
    caller.require(Action.CREATE_CLUSTER)
    wanted.require_supported()
    builder = builder_for(wanted.spec.cloud_provider)

    async def check(patched: ClusterIn) -> tuple[BuiltCluster, ClusterIn]:
        cluster = await builder.new(backend, caller, patched)
        cluster.global_vpn = patched.global_vpn or DEFAULT_VPN
        record_protection(caller, cluster, was_protected=False, asked=wanted.deletion_protection)
        return cluster, builder.as_input(cluster)

    filled = builder.with_defaults(backend.versions, _with_plugins(backend, wanted, None))
    filled.global_vpn = filled.global_vpn or DEFAULT_VPN
    planned, _ = await admit(
        backend.store, backend.admission, None, Definition.new(caller, filled), check
    )

    async def create(tx: Store) -> Document:
        cluster = planned.model_copy(deep=True)
        await require_room(backend.quotas, tx, caller, Resource.CLUSTERS)
        await require_room(backend.quotas, tx, caller, Resource.NODES, nodes_of(cluster))
        await builder.hold(backend, tx, caller, cluster)
        await take_bucket(replace(backend.cloud_sites, store=tx), caller, None, cluster)
        await join_vpn(backend.keys, tx, caller, cluster, cluster.global_vpn)
        created = await records.create(tx, caller, builder.kind, cluster)
        await register(tx, backend.admission, builder, cluster)
        return created

    return await backend.store.transaction(create)


async def update_cluster(
    backend: Backend, caller: Caller, wanted: ClusterIn, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_CLUSTER, wanted.metadata.name)
    wanted.require_supported()
    update = _Update(backend, caller, wanted, expected_version)
    for _ in range(_ADMISSIONS):
        if updated := await update.attempt():
            return updated
    raise Conflict(
        f"The cluster {wanted.metadata.name!r} kept changing while its admission plugins were "
        "asked. Read it again and repeat your change."
    )


class _Update:
    def __init__(
        self, backend: Backend, caller: Caller, wanted: ClusterIn, expected_version: int | None
    ) -> None:
        self._backend, self._caller, self._wanted = backend, caller, wanted
        self._expected_version = expected_version
        self._builder = builder_for(wanted.spec.cloud_provider)

    async def attempt(self) -> Document | None:
        """None if a concurrent change came between the plugins' approval and the write."""
        backend, caller, builder = self._backend, self._caller, self._builder
        seen = await self._load(backend.store)
        admitted = await self._admit(seen)

        async def write(tx: Store) -> Document | None:
            # Read again, because reconcilers write without raising the version.
            before = await self._load(tx)
            has_moved = (before.id, before.record_version) != (seen.id, seen.record_version)
            wanted = _with_plugins(backend, self._wanted, before) if has_moved else admitted
            if has_moved and wanted.spec.plugins:
                return None
            after = await self._changed(replace(backend, store=tx), before, wanted)
            await take_bucket(replace(backend.cloud_sites, store=tx), caller, before, after)
            updated = await records.update(tx, caller, builder.kind, before, after)
            if isinstance(before, Cluster) and isinstance(after, Cluster):
                await follow_cluster(tx, caller, before, after)
            await register(tx, backend.admission, builder, type(after).model_validate(updated))
            return updated

        return await backend.store.transaction(write)

    async def _load(self, store: Store) -> BuiltCluster:
        caller, key = self._caller, {NAME: self._wanted.metadata.name}
        found = await records.load_for_update(
            store, caller, BUILT_CLUSTERS, key, self._expected_version
        )
        if builder_for(found.spec.cloud_provider) is not self._builder:
            raise BadInput.at("cluster.spec.cloudProvider", CANNOT_CHANGE)
        cluster: BuiltCluster = await records.load(store, caller, self._builder.kind, key)
        return cluster

    async def _admit(self, before: BuiltCluster) -> ClusterIn:
        wanted = _with_plugins(self._backend, self._wanted, before)
        if not wanted.spec.plugins:
            return wanted

        async def check(patched: ClusterIn) -> tuple[None, ClusterIn]:
            return None, self._builder.as_input(await self._changed(self._backend, before, patched))

        old = Definition.stored(before, self._builder.as_input(before))
        new = old.changed_by(self._caller, wanted)
        _, patched = await admit(self._backend.store, self._backend.admission, old, new, check)
        return patched

    async def _changed(
        self, backend: Backend, before: BuiltCluster, wanted: ClusterIn
    ) -> BuiltCluster:
        moves = wanted.global_vpn and wanted.global_vpn != before.global_vpn
        faults = BadInput.at("cluster.globalVPN", CANNOT_CHANGE).violations if moves else ()
        try:
            if isinstance(before, Cluster):
                before = await cluster_with_secret(
                    backend.cloud_sites, self._caller, before, wanted
                )
            after: BuiltCluster = await self._builder.changed(backend, self._caller, before, wanted)
        except BadInput as error:
            raise BadInput([*error.violations, *faults]) from None
        BadInput.raise_for(faults)
        if before.is_restoring and (after.spec.version, after.upgrade) != (
            before.spec.version,
            before.upgrade,
        ):
            raise Conflict(
                f"The cluster {before.metadata.name!r} is being restored. Change its version or "
                "its machines once that is done."
            )
        was_protected, asked = before.deletion_protection, self._wanted.deletion_protection
        record_protection(self._caller, after, was_protected=was_protected, asked=asked)
        if was_protected and not after.deletion_protection:
            _require_not_overdue(after)
        return after


async def retry_cluster(store: Store, caller: Caller, name: str) -> Document:
    caller.require(Action.RETRY_CLUSTER, name)

    async def retry(tx: Store) -> Document:
        is_hosted = await tx.records(HOSTED_CLUSTERS, caller.scope).documents({NAME: name}, [NAME])
        kind: Kind[Any] = HOSTED_CLUSTERS if is_hosted else MANAGED_CLUSTERS
        before = await records.load_for_update(tx, caller, kind, {NAME: name}, None)
        after: BuiltCluster = before.model_copy(deep=True).revised(caller.author)
        if isinstance(after, Cluster):
            await reading.retry_parts(tx, before)
            await retry_upgrade(tx, after)
            after.replaced_at = None
        elif any(check.reason == PORT_IN_USE for check in after.status.checks.values()):
            after.status.hosted = None
        if after.upgrade and after.upgrade.state is ClusterUpgradeState.FAILED:
            # So that nobody takes the last attempt's failure for this one's.
            after.upgrade.state = ClusterUpgradeState.RUNNING
        if after.status.phase is ClusterPhase.FAILED:
            after.status.enter(ClusterPhase.PROVISIONING, "Trying again.")
        await tx.records(kind, caller.scope).save(before, after)
        await records.audit(tx, caller, AuditAction.RETRY, MANAGED_CLUSTERS, after.document())
        return after.document()

    return await store.transaction(retry)


def _require_not_overdue(cluster: BuiltCluster) -> None:
    expiry = cluster.expires_at
    if expiry and expiry != cluster.held_expiry and expiry <= now():
        raise BadInput.at(
            "cluster.expiresAt",
            "has passed, so the cluster would be deleted as soon as its protection is lifted; "
            "give a later time in the same update, or ttlSeconds: 0 for never",
        )


def _with_plugins(backend: Backend, wanted: ClusterIn, before: BuiltCluster | None) -> ClusterIn:
    """With every plugin that the cluster is to have."""
    registered, current = backend.admission.registered, before.spec.plugins if before else []
    listed = current if wanted.spec.plugins is None else wanted.spec.plugins
    BadInput.raise_for(faults_of_choice(listed, current, registered))
    if len(plugins := with_mandatory(listed, current, registered)) > MAX_PLUGINS:
        raise BadInput.at(PLUGINS_PATH, f"may have at most {MAX_PLUGINS}, with the mandatory ones")
    spec = wanted.spec.model_copy(update={"plugins": plugins})
    return wanted.model_copy(update={"spec": spec})


async def _apply_manifest(it: Write, before: BuiltCluster) -> None:
    wanted: ClusterIn = it.wanted
    if seconds := wanted.ttl_seconds:
        expiry = expiry_after(before, before.expires_at, seconds, "ttlSeconds")
        wanted.ttl_seconds, wanted.expires_at = None, expiry
    await update_cluster(it.backend, it.caller, wanted, None)


SERVICE = KindService(
    RecordKind.CLUSTER,
    create=lambda it: create_cluster(it.backend, it.caller, it.wanted),
    update=_apply_manifest,
    delete=lambda it: delete_cluster(
        it.backend.store, it.backend.processes, it.caller, it.name, cascade=False, force=False
    ),
    cloud_resources=planned_resources,
    status_of=status_of,
)

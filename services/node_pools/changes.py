"""Creating, changing and deleting node pools."""

from dataclasses import replace

from adapters.mongo.store import Store
from entities.access.quotas import Resource
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Unsupported, violations_under
from entities.events.event import AuditAction
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.machines.local_volumes import CONSENT
from entities.node_pools.inputs import NodePoolIn
from entities.node_pools.pool import NODE_POOLS, NodePool, NodePoolFailure
from entities.records.kind import NAME
from entities.registry import RecordKind
from services.access.quotas import require_room
from services.backend import Backend
from services.clouds.moving import follow_pool, pool_with_secret
from services.clouds.planned_resources import planned_resources
from services.clouds.sites import hold_secret
from services.clusters.membership import hold_cluster
from services.managed_clusters.upgrades import end_consent
from services.node_pools.plan import design_pool, require_right_to_choose
from services.node_pools.reshaping import reshape, reshapes
from services.records import listing, records
from services.records.kinds import KindService, Write
from services.records.listing import ListRequest

_SPEC = "pool.spec"


def pool_key(cluster_name: str, name: str) -> Document:
    return {"clusterName": cluster_name, NAME: name}


async def list_pools(
    store: Store, caller: Caller, cluster_name: str, request: ListRequest
) -> Document:
    await records.get(store, caller, CLUSTERS, {NAME: cluster_name})
    return await listing.page(store, caller, NODE_POOLS, request, {"clusterName": cluster_name})


def console_tail(caller: Caller, failure: Document) -> str | None:
    may_read = caller.may(Action.READ_BOOT_LOGS)
    return NodePoolFailure.model_validate(failure).console if may_read else None


async def managed_cluster(store: Store, caller: Caller, name: str) -> Cluster:
    """One that is not being deleted."""
    await records.load_for_update(store, caller, CLUSTERS, {NAME: name}, None)
    cluster = await store.records(MANAGED_CLUSTERS, caller.scope).get({NAME: name})
    if await store.records(HOSTED_CLUSTERS, caller.scope).documents({NAME: name}, [NAME]):
        raise Unsupported(
            f"The cluster {name!r} is hosted, so it has no cloud to make machines in. With a "
            "hostCluster, infra_getJoinCommand adds machines of your own."
        )
    if cluster is None:
        raise Unsupported(
            f"The cluster {name!r} is attached, so its machines are not managed here. Node pools "
            "need a cluster from infra_createCluster."
        )
    return cluster


async def create_pool(
    backend: Backend, caller: Caller, cluster_name: str, wanted: NodePoolIn
) -> Document:
    caller.require(Action.CHANGE_NODES, cluster_name)
    wanted.check()
    cluster = await managed_cluster(backend.store, caller, cluster_name)
    with violations_under(_SPEC):
        pool = await design_pool(backend.cloud_sites, caller, cluster, wanted)

    async def create(tx: Store) -> Document:
        await require_room(backend.quotas, tx, caller, Resource.NODES, pool.spec.max_count)
        if (await hold_cluster(tx, caller, cluster_name)).id != cluster.id:
            raise records.missing(CLUSTERS, caller.account, {NAME: cluster_name})
        await hold_secret(tx, caller, pool.place.secret_name)
        return await records.create(tx, caller, NODE_POOLS, pool)

    return await backend.store.transaction(create)


async def update_pool(
    backend: Backend, caller: Caller, cluster_name: str, wanted: NodePoolIn, expected: int | None
) -> Document:
    caller.require(Action.CHANGE_NODES, cluster_name)
    wanted.check()

    async def update(tx: Store) -> Document:
        key = pool_key(cluster_name, wanted.metadata.name)
        before = await records.load_for_update(tx, caller, NODE_POOLS, key, expected)
        after = await _moved(replace(backend, store=tx), caller, before, wanted.spec.secret_name)
        if faults := [*wanted.spec.changes_to(after)] or [*wanted.spec.misplaced()]:
            raise BadInput(faults).under(_SPEC)
        if reshapes(wanted.spec, after):
            cluster = await managed_cluster(tx, caller, cluster_name)
            new_image = None if wanted.spec.image == after.template.image else wanted.spec.image
            require_right_to_choose(caller, cluster, after.place, new_image)
            with violations_under(_SPEC):
                await reshape(replace(backend, store=tx).cloud_sites, after, wanted.spec)
            await end_consent(tx, cluster, after)
        wanted.apply_to(after)
        after.scaling.failed_attempts, after.scaling.replacement_failure = 0, None
        growth = after.spec.max_count - before.spec.max_count
        # Machines that were kept above the old maximum are counted already.
        counted = min(max(0, growth), before.scaling.kept_over_max)
        after.scaling.kept_over_max -= counted
        await require_room(backend.quotas, tx, caller, Resource.NODES, growth - counted)
        return await records.update(tx, caller, NODE_POOLS, before, after)

    return await backend.store.transaction(update)


async def _moved(backend: Backend, caller: Caller, pool: NodePool, secret: str | None) -> NodePool:
    """A copy to store, with that secret. Its machines and its site are moved at once."""
    if not secret or secret == pool.place.secret_name:
        return pool.model_copy(deep=True)
    cluster = await managed_cluster(backend.store, caller, pool.cluster_name)
    moved = await pool_with_secret(backend.cloud_sites, caller, cluster, pool, secret)
    await follow_pool(backend.store, caller, cluster, pool, secret)
    return moved


async def delete_pool(
    store: Store, caller: Caller, cluster_name: str, name: str, *, destroy_volumes: bool
) -> bool:
    """Consent can also be given later, for a pool that has kept machines."""
    caller.require(Action.CHANGE_NODES, cluster_name)

    async def mark(tx: Store) -> None:
        pools = tx.records(NODE_POOLS, caller.scope)
        if (before := await pools.get(pool_key(cluster_name, name))) is None:
            return
        after = before.model_copy(update={"marked_for_deletion": True})
        after.may_destroy_volumes |= destroy_volumes
        if after != before:
            after, message = after.revised(caller.author), CONSENT if destroy_volumes else ""
            await pools.save(before, after)
            subject = after.document()
            await records.audit(
                tx, caller, AuditAction.DELETE, NODE_POOLS, subject, message=message
            )

    await store.transaction(mark)
    return True


async def _apply_manifest(it: Write, before: NodePool) -> None:
    it.caller.require(Action.CHANGE_NODES, before.cluster_name)
    wanted: NodePoolIn = it.wanted
    after = before.model_copy(deep=True)
    wanted.apply_to(after)
    # An update with nothing new would still retry a pool that has failed.
    faults = [*wanted.spec.changes_to(before), *wanted.spec.misplaced()]
    if after != before or faults or reshapes(wanted.spec, before):
        await update_pool(it.backend, it.caller, before.cluster_name, wanted, None)


SERVICE = KindService(
    RecordKind.NODE_POOL,
    create=lambda it: create_pool(it.backend, it.caller, it.step.cluster_name, it.wanted),
    update=_apply_manifest,
    delete=lambda it: delete_pool(
        it.backend.store, it.caller, it.key["clusterName"], it.name, destroy_volumes=False
    ),
    cloud_resources=planned_resources,
)

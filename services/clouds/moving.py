"""Moving a cluster or a pool to another provider secret of the same cloud account.

Nothing changes in the cloud. One transaction rewrites every place that names the old secret, and
raises the version of all the cluster's sites, so that no run goes on with half of the old state.
"""

from collections.abc import Collection, Sequence

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.inputs import ClusterIn
from entities.built_clusters.spec import ManagedSpec
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.moving import moved_place, moved_sites
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.clouds.site import SITES, Place
from entities.cluster_backups.backup import ClusterBackup
from entities.errors import BadInput, Unavailable
from entities.machines.machine import MACHINES, Machine
from entities.node_pools.pool import NODE_POOLS, NodePool
from entities.records.kind import NAME
from entities.records.record import SYSTEM
from services.clouds.sites import (
    CloudSites,
    account_of,
    hold_secret,
    hold_sites,
    secret_at,
    sites_of,
)
from services.cluster_backups.revising import revise_backups
from services.records import records


async def cluster_with_secret(
    cloud_sites: CloudSites, caller: Caller, cluster: Cluster, wanted: ClusterIn
) -> Cluster:
    """The cluster with the secret that the request names. `follow_cluster` moves the rest."""
    place = cluster.place()
    block = wanted.spec.blocks.get(place.provider)
    if block is None or (name := value_at(block.document(), block.SECRET)) == place.secret_name:
        return cluster
    path = f"cluster.spec.{place.provider}.{block.SECRET}"
    secret = await _checked_secret(cloud_sites, caller, cluster, place, name, path)
    return cluster.model_copy(update={"spec": _spec_with_secret(cluster.spec, secret)}, deep=True)


async def pool_with_secret(
    cloud_sites: CloudSites, caller: Caller, cluster: Cluster, pool: NodePool, name: str
) -> NodePool:
    """As `cluster_with_secret`, for `follow_pool`."""
    path = "pool.spec.secretName"
    return _with_secret(
        pool, await _checked_secret(cloud_sites, caller, cluster, pool.place, name, path)
    )


async def follow_cluster(tx: Store, caller: Caller, before: Cluster, after: Cluster) -> None:
    """Whatever of the cluster used its old secret, in any region, takes the new one."""
    old, name = before.place().secret_name, after.place().secret_name
    if old == name:
        return
    secret, account = await hold_secret(tx, caller, name), before.account_name
    with_old = before.contents() | {"place.secretName": old}
    for pool in await tx.records(NODE_POOLS, account).all(with_old):
        await records.update(tx, caller, NODE_POOLS, pool, _with_secret(pool, secret))
    machines = await tx.records(MACHINES, account).all(before.contents())
    await _move_machines(tx, [it for it in machines if it.spec.place.secret_name == old], name)
    places = [each.place for each in await sites_of(tx, before) if each.place.secret_name == old]
    await _move_sites(tx, before, places, name, staying=())

    def follow(backup: ClusterBackup) -> None:
        if saved := backup.saved_cluster:
            spec = _spec_with_secret(ManagedSpec.model_validate(saved["spec"]), secret)
            saved["spec"] = spec.document()
        _move_saved_pools(backup.saved_pools, old, name)

    await revise_backups(tx, before, follow)


async def follow_pool(
    tx: Store, caller: Caller, cluster: Cluster, before: NodePool, name: str
) -> None:
    await hold_secret(tx, caller, name)
    machines = await tx.records(MACHINES, cluster.account_name).all(cluster.contents())
    pools = await tx.records(NODE_POOLS, cluster.account_name).all(cluster.contents())
    own = [each for each in machines if each.pool_name == before.metadata.name]
    await _move_machines(tx, own, name)
    staying = [
        cluster.place(),
        *(each.place for each in pools if each.id != before.id),
        *(each.spec.place for each in machines if each.pool_name != before.metadata.name),
    ]
    await _move_sites(tx, cluster, [before.place], name, staying)

    def follow(backup: ClusterBackup) -> None:
        saved = [it for it in backup.saved_pools if value_at(it, NAME) == before.metadata.name]
        _move_saved_pools(saved, before.place.secret_name, name)

    await revise_backups(tx, cluster, follow)


def _move_saved_pools(pools: Sequence[Document], old: str, name: str) -> None:
    """A revival creates them again from their specs, when the old secret may be gone."""
    for pool in pools:
        if pool["spec"]["secretName"] == old:
            pool["spec"]["secretName"] = name


def _spec_with_secret(spec: ManagedSpec, secret: CloudProviderSecret) -> ManagedSpec:
    moved, name = spec.model_copy(deep=True), secret.metadata.name
    moved.control_plane.place = moved_place(spec.control_plane.place, name)
    moved.block.show_secret(name, secret.block)
    return moved


def _with_secret(pool: NodePool, secret: CloudProviderSecret) -> NodePool:
    moved, name = pool.model_copy(deep=True), secret.metadata.name
    moved.place = moved.template.place = moved_place(pool.place, name)
    moved.spec.secret_name = name
    moved.spec.block.show_secret(name, secret.block)
    return moved


async def _move_machines(tx: Store, machines: Sequence[Machine], name: str) -> None:
    for before in machines:
        after = before.model_copy(deep=True)
        after.spec.place = moved_place(before.spec.place, name)
        await tx.records(MACHINES, before.account_name).save(before, after.revised(SYSTEM))


async def _move_sites(
    tx: Store, cluster: Cluster, places: Sequence[Place], name: str, staying: Collection[Place]
) -> None:
    stored = tx.records(SITES, cluster.account_name)
    before = {each.id: each for each in await hold_sites(tx, cluster)}
    after = list(before.values())
    for place in places:
        after = moved_sites(after, place, name, is_still_used=place in staying)
    for gone in before.keys() - {each.id for each in after}:
        await stored.delete({"_id": gone})
    for site in after:
        if site.id in before:
            await stored.save(before[site.id], site.revised(SYSTEM))
        else:
            await stored.insert(site)


async def _checked_secret(
    cloud_sites: CloudSites, caller: Caller, cluster: Cluster, place: Place, name: str, path: str
) -> CloudProviderSecret:
    caller.require(Action.USE_PROVIDER_SECRET)
    store = cloud_sites.store
    secret = await store.records(PROVIDER_SECRETS, caller.scope).get({NAME: name})
    if secret is None or secret.cloud_provider_name != place.provider:
        raise BadInput.at(
            path,
            f"there is no provider secret {name!r} for {place.provider}; "
            "create it with infra_createProviderSecret",
        )
    sites = [it for it in await sites_of(store, cluster) if it.place == place]
    try:
        found = await _signed_in_account(cloud_sites, secret)
        known = next((each.cloud_account for each in sites), None) or await _signed_in_account(
            cloud_sites, await secret_at(store, cluster.account_name, place)
        )
    except CloudError as error:
        if error.failure is CloudFailure.TRANSIENT:
            raise Unavailable(f"The provider secret could not be checked: {error}") from None
        raise BadInput.at(path, f"cannot be taken: {error}") from None
    if found != known:
        raise BadInput.at(
            path, f"leads to {found}, but the machines are in {known}; choose a secret for that"
        )
    return secret


async def _signed_in_account(cloud_sites: CloudSites, secret: CloudProviderSecret) -> str:
    account, store = account_of(cloud_sites.clouds, secret), cloud_sites.store
    check = await store.slow_call(("cloud credentials", account), account.check)
    if not check.ok:
        failure = CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS
        raise CloudError(failure, f"{secret.metadata.name!r} cannot sign in: {check.reason}")
    return await store.slow_call(("cloud account", account), account.id)

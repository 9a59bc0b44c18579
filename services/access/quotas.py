"""Keeping accounts within their quotas.

Use is counted from the records, so there is no counter to drift. Transactions that add to one
quota lock it: of two that counted the same records, one runs again.
"""

from adapters.mongo.store import Store
from adapters.mongo.summary import tally
from adapters.mongo.transactions.locks import take_lock
from entities.access.accounts import ACCOUNTS
from entities.access.quotas import Quota, Quotas, QuotasIn, Resource
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import MANAGED_CLUSTERS, BuiltCluster, Cluster
from entities.built_clusters.spec import AvailabilityMode
from entities.clusters.cluster import CLUSTERS
from entities.errors import LimitExceeded
from entities.node_pools.pool import NODE_POOLS
from entities.vpns.device import VPN_DEVICES
from services.records import records

_REMEDIES = {
    Resource.CLUSTERS: "Delete a cluster",
    Resource.NODES: "Pools count with their maxCount, and control-plane machines too. Lower one",
    Resource.DEVICES: "Delete a device, such as an expired one",
}


async def require_room(
    defaults: QuotasIn, tx: Store, caller: Caller, resource: Resource, more: int = 1
) -> None:
    """Call it before `tx` writes anything of the change: an apply carries on after a refusal."""
    account = caller.whole_account
    if more <= 0 or (limit := (await _limits(defaults, tx, account))[resource]) is None:
        return
    await _lock(tx, account, resource)
    if (used := await _used(tx, account, resource)) + more > limit:
        # The figures count records that a guest cannot see.
        use = "too little left of its quota of"
        if caller.scope.reach is None:
            use = f"{used} of its quota of {limit}"
        raise LimitExceeded(
            f"Account {account!r} has {use} {resource}, and this needs {more} more. "
            f"{_REMEDIES[resource]}, or ask an operator for a higher quota."
        )


async def lock_quotas(defaults: QuotasIn, tx: Store, account: str) -> None:
    """For a long transaction, which would otherwise lose the lock to every short one."""
    for resource, limit in (await _limits(defaults, tx, account)).items():
        if limit is not None:
            await _lock(tx, account, resource)


def nodes_of(cluster: BuiltCluster) -> int:
    """A hosted control plane has no machines."""
    return cluster.spec.availability_mode.machines if isinstance(cluster, Cluster) else 0


async def get_quotas(store: Store, defaults: QuotasIn, caller: Caller) -> Document:
    caller.require(Action.READ_QUOTAS)
    account = caller.whole_account
    quotas = {
        resource.value: Quota(used=await _used(store, account, resource), limit=limit)
        for resource, limit in (await _limits(defaults, store, account)).items()
    }
    return Quotas(**quotas).document()


async def set_quotas(
    store: Store, defaults: QuotasIn, caller: Caller, wanted: QuotasIn
) -> Document:
    caller.require(Action.MANAGE_ACCOUNTS)

    async def update(tx: Store) -> None:
        before = await records.load(tx, caller, ACCOUNTS, {"name": caller.account})
        after = before.model_copy(update={"quotas": wanted})
        await records.update(tx, caller, ACCOUNTS, before, after)

    await store.transaction(update)
    return await get_quotas(store, defaults, caller)


async def _limits(defaults: QuotasIn, store: Store, account: str) -> dict[Resource, int | None]:
    found = await store.records(ACCOUNTS, account).get({"name": account})
    own = found.quotas if found else QuotasIn()
    return {each: (defaults if own.of(each) is None else own).of(each) for each in Resource}


async def _lock(tx: Store, account: str, resource: Resource) -> None:
    await take_lock(tx, f"quota/{account}/{resource}")


async def _used(store: Store, account: str, resource: Resource) -> int:
    """What is being deleted counts until it is gone."""
    if resource is Resource.NODES:
        sums = {"most": "spec.maxCount", "over": "scaling.keptOverMax"}
        pools = await tally(store, NODE_POOLS, account, {}, sums)
        planes = await tally(store, MANAGED_CLUSTERS, account, {"mode": "spec.availabilityMode"})
        machines = [AvailabilityMode(row["mode"]).machines * row["count"] for row in planes]
        return sum([*(row["most"] + row["over"] for row in pools), *machines])
    kind = CLUSTERS if resource is Resource.CLUSTERS else VPN_DEVICES
    return sum(row["count"] for row in await tally(store, kind, account, {}))

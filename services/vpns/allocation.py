"""Allocating a VPN's addresses to devices, and its blocks to clusters.

Unique indexes prevent duplicates: if transactions choose the same value, one commits and the others
retry. If all took the lowest, only one would succeed in each round. So only a request's first
attempt takes the lowest, and retries choose at random among many.
"""

import asyncio
import random
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from weakref import WeakValueDictionary

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import taken_values
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.records.kind import NAME
from entities.records.record import SYSTEM
from entities.vpns.vpn import CLUSTER_BLOCKS, VPN_NAME, VPNS, ClusterBlock, GlobalVPN
from services.records import records

_AT_ONCE = 8
_CHOICES_ON_RETRY = 512
_queues: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


def choose(free: Iterator[str], caller: Caller, member: str) -> str | None:
    """`member` says what the choice is for, as one request may make several."""
    is_retry = next(_attempts(caller.request_id, caller.account, member)) > 0
    candidates = list(islice(free, _CHOICES_ON_RETRY if is_retry else 1))
    return random.choice(candidates) if candidates else None


def queue_of(account: str) -> asyncio.Semaphore:
    """Limits an account's concurrent allocations. Time in the queue is not retry time."""
    return _queues.setdefault(account, asyncio.Semaphore(_AT_ONCE))


@lru_cache(maxsize=10_000)
def _attempts(request_id: str, account: str, member: str) -> Iterator[int]:
    """Counted by request, because the transaction that is repeated may be a caller's outer one."""
    return count()


async def claim_block(tx: Store, caller: Caller, vpn: GlobalVPN, cluster: ClusterRecord) -> str:
    """A block that no waiting cluster needs, or the empty string."""
    left = await serve_waiting_clusters(tx, vpn)
    block = choose(left, caller, f"cluster {cluster.metadata.name}") or ""
    if block:
        await _record_claim(tx, vpn, cluster, block)
    return block


async def hand_out_blocks(store: Store, cluster: ClusterRecord) -> None:
    """Give the free blocks of this cluster's VPN to the clusters that wait for one."""

    async def hand_out(tx: Store) -> None:
        if vpn := await tx.records(VPNS, cluster.account_name).get({NAME: cluster.global_vpn}):
            await serve_waiting_clusters(tx, vpn)

    await store.transaction(hand_out)


async def serve_waiting_clusters(tx: Store, vpn: GlobalVPN) -> Iterator[str]:
    """Give free blocks to the clusters that wait for one, oldest first. Returns the rest."""
    account, name = vpn.account_name, vpn.metadata.name
    taken = await taken_values(tx, CLUSTER_BLOCKS, account, {VPN_NAME: name}, "cidr")
    free = vpn.plan.free_blocks(taken)
    if len(taken) == len(vpn.plan.block_offsets):
        return iter(())
    waiting = await tx.records(CLUSTERS, account).documents(
        {"globalVPN": name, "clusterSvcCIDR": "", "markedForDeletion": False}, ["_id"]
    )
    server = Caller(SYSTEM, account, Role.ADMIN)
    oldest_first = sorted(each["_id"] for each in waiting)
    for cluster_id, block in zip(oldest_first, free, strict=False):
        before = await records.load(tx, server, CLUSTERS, {"_id": cluster_id})
        await _record_claim(tx, vpn, before, block)
        # A new version restarts the cluster's mirror, which gives its Services their addresses.
        after = before.model_copy(update={"cluster_svc_cidr": block})
        await records.update(tx, server, CLUSTERS, before, after)
    return free


async def _record_claim(tx: Store, vpn: GlobalVPN, cluster: ClusterRecord, block: str) -> None:
    claim = ClusterBlock(
        account_name=vpn.account_name,
        display_name=block,
        created_by=SYSTEM,
        global_vpn_name=vpn.metadata.name,
        cidr=block,
        cluster_name=cluster.metadata.name,
        cluster_id=cluster.id,
    )
    await tx.records(CLUSTER_BLOCKS, vpn.account_name).insert(claim)

"""Deletes a built cluster when its time is up. One that hosts others waits for them to go."""

import asyncio
import math
from datetime import timedelta
from typing import Any

from adapters.mongo.store import Store
from entities.access import Caller, Role
from entities.base import now
from entities.errors import InUse
from entities.managed_cluster import BUILT_CLUSTERS, BuiltCluster
from entities.record import SYSTEM
from services.managed_cluster_deletion import begin_deletion
from services.reconcilers.job import Job
from services.reconcilers.managed_cluster.clock import count_down

IN_USE_SECONDS = 30.0


async def expire_if_due(job: Job[Any]) -> bool:
    """Whether its deletion has begun."""
    if _seconds_left(job.record) > 0:
        return False
    try:
        await job.act(lambda tx: _expire(tx, job.record))
    except InUse:
        return False
    return True


async def expire_when_due(job: Job[Any]) -> None:
    await count_down(lambda: _seconds_left(job.record))
    while not await expire_if_due(job):  # noqa: ASYNC110
        await asyncio.sleep(IN_USE_SECONDS)


def _seconds_left(cluster: BuiltCluster) -> float:
    if cluster.expires_at is None or cluster.deletion_protection:
        return math.inf
    if cluster.expires_at == cluster.held_expiry:
        return math.inf
    return (cluster.expires_at - now()) / timedelta(seconds=1)


async def _expire(tx: Store, cluster: BuiltCluster) -> None:
    system = Caller(SYSTEM, cluster.account_name, Role.MEMBER)
    if stored := await tx.records(BUILT_CLUSTERS, system.account).get({"_id": cluster.id}):
        await begin_deletion(tx, system, stored, "The cluster has expired.")

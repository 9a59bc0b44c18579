"""Deletes a built cluster when its time is up. One that hosts others waits for them to go."""

import asyncio
import math
from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog

from adapters.kubernetes import KubeClient, KubeError
from adapters.mongo.store import Store
from adapters.system.tasks import count_down
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS, BuiltCluster
from entities.built_clusters.pki import CLOCK_SKEW
from entities.errors import InUse
from entities.records.record import SYSTEM
from entities.timing import TIMING
from services.built_clusters.deletion import begin_deletion
from services.clusters.credentials import ClusterConnector
from services.reconcilers.runtime.job import Job

log = structlog.get_logger()

_REQUEST_SECONDS = 5


async def expire_if_due(connector: ClusterConnector, job: Job[Any]) -> bool:
    """Whether its deletion has begun."""
    if _seconds_left(job.record) > 0 or await _is_early_by_its_clock(connector, job.record):
        return False
    try:
        await job.act(lambda tx: _expire(tx, job.record))
    except InUse:
        return False
    return True


async def expire_when_due(connector: ClusterConnector, job: Job[Any]) -> None:
    while True:
        await count_down(lambda: _seconds_left(job.record))
        if await expire_if_due(connector, job):
            return
        await asyncio.sleep(TIMING.cluster_expiry_retry)


async def _is_early_by_its_clock(connector: ClusterConnector, cluster: BuiltCluster) -> bool:
    """The server's own clock may be ahead. A cluster that does not answer expires anyway."""
    if not (cluster.founded_at and (access := connector.access(cluster))):
        return False
    its_time = None
    with suppress(KubeError):
        async with KubeClient(access, connector.egress, request_timeout=_REQUEST_SECONDS) as kube:
            its_time = await kube.clock()
    if its_time and cluster.expires_at and its_time < cluster.expires_at - CLOCK_SKEW:
        log.warning("an expiry waits, as the cluster's clock is behind", cluster=cluster.id)
        return True
    return False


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

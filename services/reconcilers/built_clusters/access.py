"""The server's access to a built cluster: a short-lived certificate that it renews."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from adapters.system.tasks import count_down, race
from entities.base import now
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.pki import CLOCK_SKEW
from entities.timing import TIMING
from services.built_clusters.pki import issue_access
from services.clusters.credentials import ClusterConnector
from services.reconcilers.mirror.reconcile import keep_mirrored
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Steps

LIFETIME = timedelta(hours=24)
_USER = "fleetgraph"


async def stay_connected(
    connector: ClusterConnector,
    job: Job[Any],
    steps: Steps,
    has_endpoint: asyncio.Event,
    is_booting: Callable[[], bool],
) -> None:
    """The mirror switches to a renewed certificate without a relist."""
    cluster: BuiltCluster = job.record
    await has_endpoint.wait()
    while True:
        renew_access(connector, cluster)
        await job.publish()
        access = connector.access(cluster)
        assert access
        await race(
            keep_mirrored(connector, job, steps, access, is_booting),
            count_down(partial(_seconds_left, cluster, access.server, cluster.access_issued_at)),
        )


def renew_access(connector: ClusterConnector, cluster: BuiltCluster) -> None:
    """In the working copy, if it is due."""
    access = connector.access(cluster)
    server = access.server if access else None
    if cluster.endpoint and _seconds_left(cluster, server, cluster.access_issued_at) <= 0:
        access = issue_access(connector.keys, cluster, cluster.endpoint, _USER, LIFETIME)
        cluster.sealed, cluster.access_issued_at = connector.keys.seal(cluster, access), now()


def _seconds_left(cluster: BuiltCluster, server: str | None, issued_at: datetime | None) -> float:
    """Time left on the certificate issued then. Zero if it was replaced or is not yet valid."""
    is_current = (server, issued_at) == (cluster.endpoint, cluster.access_issued_at)
    if issued_at is None or not is_current or now() < issued_at - CLOCK_SKEW:
        return 0
    return TIMING.cluster_access_renewal - (now() - issued_at).total_seconds()

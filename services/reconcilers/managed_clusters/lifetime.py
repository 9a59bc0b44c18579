"""Keeps a managed cluster's `certificatesExpireAt`, and reports a k3s that must be restarted."""

import asyncio
from contextlib import suppress
from datetime import datetime

from entities.base import now
from entities.built_clusters.cluster import Cluster
from entities.built_clusters.distribution import Distribution
from entities.errors import ApiError
from entities.machines.outdated import certificates_end
from entities.timing import TIMING
from entities.versions.k3s_certificates import RENEWED, WARNING, renewal_trouble, reported_ends
from services.clusters.credentials import ClusterConnector
from services.machines.life_cycle import machines_of
from services.reconcilers.runtime.job import Job

_EVENTS = "/api/v1/namespaces/default/events"


async def follow_certificates(connector: ClusterConnector, job: Job[Cluster]) -> None:
    """Until cancelled. While a k3s cluster does not answer, what was last known stays."""
    cluster = job.record
    while True:
        if cluster.founded_at:
            with suppress(ApiError):
                await _review(connector, cluster)
                await job.publish()
        is_known = cluster.certificates_expire_at is not None
        await asyncio.sleep(TIMING.certificate_review if is_known else TIMING.cluster_settled_poll)


async def _review(connector: ClusterConnector, cluster: Cluster) -> None:
    machines = await machines_of(connector.store, cluster, {"markedForDeletion": False})
    joined = {each.metadata.name: each for each in machines if each.joined_at}
    ends = {name: certificates_end(it) for name, it in joined.items() if it.is_control_plane}
    if cluster.spec.distribution is Distribution.K3S:
        reported = await _reported_by_k3s(connector, cluster)
        ends |= {name: end for name, end in reported.items() if name in joined}
        cluster.certificate_trouble = renewal_trouble(ends, now())
    cluster.certificates_expire_at = min(ends.values(), default=None)


async def _reported_by_k3s(connector: ClusterConnector, cluster: Cluster) -> dict[str, datetime]:
    async with connector.listing(cluster, "events") as kube:
        events = [
            each
            for reason in (WARNING, RENEWED)
            async for each in kube.items(_EVENTS, {"fieldSelector": f"reason={reason}"})
        ]
    return reported_ends(events)

"""Brings a hosted control plane up, keeps it up, and takes it down."""

from entities.hosted_cluster import HostedCluster
from services.backend import Backend
from services.reconcilers.job import Job


async def reconcile_hosted(backend: Backend, job: Job[HostedCluster]) -> float | None:
    return None

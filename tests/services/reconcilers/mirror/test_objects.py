"""Pages handed straight to the mirror's sink."""

import asyncio
from dataclasses import dataclass, field

from adapters.mongo.reconciling.leases import Leases, lease_key
from entities.clusters.cluster import CLUSTERS
from entities.kubernetes.masking import Masking
from entities.mirror.kinds import PODS
from services.reconcilers.mirror import objects
from services.reconcilers.runtime.job import Job
from tests.support.api.operations import create_cluster
from tests.support.seeding import pod


@dataclass(frozen=True)
class NotedMasking(Masking):
    steps: list[str] = field(default_factory=list)

    def value(self, key, value):
        self.steps.append(value)
        asyncio.get_running_loop().call_soon(self.steps.append, "other work")
        return value


async def test_other_work_runs_between_objects_that_are_slow_to_mask(api, backend, timing):
    timing(mirror_blocking=0)
    await create_cluster(api, "c")
    cluster = await backend.store.records(CLUSTERS, api.account).get({})
    leases, masking = Leases(backend.store, 600), NotedMasking()
    job = Job(CLUSTERS, cluster, await leases.acquire(lease_key(CLUSTERS, cluster.id)))
    sink = objects.MirroredObjects(backend.store, job, PODS, masking)

    await sink.take_page([pod(name, uid=name, annotations={"note": name}) for name in "ab"])
    await leases.release_all()

    assert masking.steps == ["a", "other work", "b", "other work"]

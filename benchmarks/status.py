"""Times `unhealthy` in fleets of several sizes. Run as `python -m benchmarks.status`."""

import argparse
import asyncio
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pymongo

from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.store import Store
from benchmarks.database import throwaway_database
from benchmarks.seeding import seed_clusters
from entities.access.accounts import DEFAULT_ACCOUNT, Role
from entities.access.rules import Scope
from entities.base import Document
from entities.clusters.cluster import BYOKCluster
from entities.mirror.descriptor import MirroredKind, MirroredRecord
from entities.mirror.kinds import PODS
from entities.mirror.observation import Observation
from entities.problems.report import Place
from entities.registry import KINDS
from entities.workloads.kinds import WORKLOADS
from services.problems.finding import find_problems

_FLEETS = ((10_000, 100), (100_000, 100), (100_000, 10_000))
"""Pods, and how many of them crash."""
_PODS_OF_A_CLUSTER, _REPLICAS, _RUNS, _BATCH = 1000, 5, 15, 1000
_SEEDING_SECONDS = 3600
_SEEDED: tuple[MirroredKind[Any], ...] = (PODS, WORKLOADS)


def _deployment(number: int, _is_crashing: bool) -> Document:
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), _REPLICAS)
    metadata = {"name": f"app{number // _REPLICAS}", "namespace": "shop"}
    return {"metadata": metadata, "spec": {"replicas": _REPLICAS}, "status": counts}


def _pod(number: int, is_crashing: bool) -> Document:
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": f"app{number // _REPLICAS}"}
    main: Document = {"name": "main", "ready": not is_crashing, "restartCount": 57 * is_crashing}
    if is_crashing:
        main["state"] = {"terminated": {"exitCode": 1}}
    metadata = {"name": f"pod{number}", "namespace": "shop"}
    return {
        "metadata": metadata | {"ownerReferences": [owner | {"controller": True}]},
        "spec": {"containers": [{"name": "main", "image": "shop:1"}]},
        "status": {"phase": "Running", "containerStatuses": [main]},
    }


def _records(
    kind: MirroredKind[Any], clusters: Sequence[BYOKCluster], pods: int, crashing: int
) -> Iterator[MirroredRecord]:
    make, step = (_pod, 1) if kind is PODS else (_deployment, _REPLICAS)
    for number in range(0, pods, step):
        seen = Observation.of(kind, make(number, number // _REPLICAS % (pods // crashing) == 0))
        assert seen
        yield seen.record(clusters[number // _PODS_OF_A_CLUSTER], None)


async def _median_ms(store: Store, place: Place) -> float:
    times = []
    for _ in range(_RUNS):
        began = time.perf_counter()
        await find_problems(store, Scope(DEFAULT_ACCOUNT, Role.VIEWER), place, 100)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


async def measure(pods: int, crashing: int) -> str:
    async with throwaway_database() as database:
        store = database.store
        clusters = await seed_clusters(store, pods // _PODS_OF_A_CLUSTER)
        with pymongo.timeout(_SEEDING_SECONDS):
            for kind in _SEEDED:
                records = _records(kind, clusters, pods, crashing)
                while batch := list(islice(records, _BATCH)):
                    await store.records(kind, DEFAULT_ACCOUNT).replace(batch)
            await ensure_indexes(store.database, KINDS)
        fleet, one = [await _median_ms(store, Place(each)) for each in (None, "cluster-0")]
    return f"| {pods:,} | {crashing:,} | {fleet:.0f} ms | {one:.0f} ms |\n"


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.status", description=__doc__).parse_args()
    sys.stdout.write("| Pods | Crashing | The fleet | One cluster |\n|---|---|---|---|\n")
    for pods, crashing in _FLEETS:
        sys.stdout.write(asyncio.run(measure(pods, crashing)))
        sys.stdout.flush()


if __name__ == "__main__":
    main()

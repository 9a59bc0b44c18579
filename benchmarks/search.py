"""Times searches by name and grouped counts. Run as `python -m benchmarks.search`.

It calls the services in this process, so the figures are without HTTP and GraphQL.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import pymongo

from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.store import Store
from benchmarks.database import throwaway_database
from benchmarks.seeding import seed_clusters
from entities.access.accounts import DEFAULT_ACCOUNT, Role
from entities.access.grants import Right
from entities.access.rules import Caller
from entities.base import Document
from entities.clusters.cluster import BYOKCluster
from entities.labels import label_terms
from entities.mirror.kinds import PODS
from entities.mirror.observation import Observation
from entities.records.kind import LABEL_TERMS
from entities.records.paging import CursorPaginationIn
from entities.records.record import SYSTEM, new_id
from entities.registry import KINDS
from entities.search.by_name import NameSearch
from entities.search.counts import COUNTABLE, DEFAULT_GROUPS
from services.search import by_name, counts

_CLUSTERS, _NAMESPACES, _ROUNDS, _SEEDING_SECONDS = 100, 20, 7, 3600
_APPS = ("checkout", "search", "identity", "reports", "gateway", "mailer", "ledger")
_MEMBER = Caller(SYSTEM, DEFAULT_ACCOUNT, Role.MEMBER)
_Case = Callable[[], Awaitable[object]]


def _pods(cluster: BYOKCluster, count: int) -> Iterator[Document]:
    """Copies of one record, as making each from its model would take most of the run."""
    spec = {"nodeName": "worker-1", "containers": [{"name": "main", "image": "example/app:1"}]}
    raw = {"metadata": {"name": "pod"}, "spec": spec, "status": {"phase": "Running"}}
    observed = Observation.of(PODS, raw)
    assert observed
    record, chance = observed.record(cluster, None).document(), random.Random(0)
    for number in range(count):
        app, id_ = chance.choice(_APPS), new_id()
        name, labels = f"{app}-{chance.getrandbits(60):015x}", {"app": app}
        place = {"name": name, "namespace": f"team-{chance.randrange(_NAMESPACES)}"}
        yield record | {
            "_id": id_,
            "id": id_,
            "displayName": name,
            "clusterName": f"cluster-{number % _CLUSTERS}",
            "metadata": record["metadata"] | place | {"labels": labels},
            LABEL_TERMS: label_terms(labels),
        }


def _cases(store: Store) -> dict[str, _Case]:
    def search(text: str, caller: Caller = _MEMBER, *, total: bool = False, **more: str) -> _Case:
        page = CursorPaginationIn(first=20)
        wanted = NameSearch.model_validate({"text": text, "pagination": page, **more})
        return partial(by_name.search, store, caller, wanted, count=total)

    def count(*by: str, labels: tuple[str, ...] = (), cached: bool = False) -> _Case:
        pods = next(each for each in COUNTABLE if each.kind.stored is PODS)
        request = counts.CountRequest(by, labels, None, None, DEFAULT_GROUPS)
        return lambda: counts.count(
            store if cached else Store(store.database), _MEMBER, pods, request
        )

    rights = {Right(f"cluster-{at}", None, Role.VIEWER) for at in range(10)}
    rights |= {Right(f"cluster-{at}", "team-1", Role.VIEWER) for at in range(10, _CLUSTERS)}
    guest = replace(_MEMBER, role=Role.GUEST, rights=frozenset(rights))
    return {
        "Search for a text in the clusters' names": search("cluster"),
        "Search for a text in one pod of seven": search("checkout"),
        "Search for a text in no name": search("absent"),
        "The same in one namespace": search("absent", namespace="team-1"),
        "A text in one pod of seven, with `totalCount`": search("checkout", total=True),
        "The same without, as a guest of 10 clusters and 90 namespaces": search("checkout", guest),
        "Count by cluster and namespace": count("clusterName", "namespace"),
        "Count by status and a label": count("displayStatus", labels=("app",)),
        "The same while no pod changes": count("displayStatus", labels=("app",), cached=True),
    }


async def _median_ms(case: _Case) -> float:
    seconds = []
    for _ in range(_ROUNDS):
        began = time.perf_counter()
        await case()
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


async def measure(pods: int) -> dict[str, float]:
    async with throwaway_database() as database:
        store = database.store
        with pymongo.timeout(_SEEDING_SECONDS):
            documents = _pods((await seed_clusters(store, _CLUSTERS))[0], pods)
            while batch := list(islice(documents, 5000)):
                await store.collection(PODS).insert_many(batch)
            await ensure_indexes(store.database, KINDS)
        return {name: await _median_ms(case) for name, case in _cases(store).items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("pods", type=int, nargs="*", default=[10_000, 100_000])
    sizes = parser.parse_args().pods
    columns = [asyncio.run(measure(each)) for each in sizes]
    rows = [["Median", *(f"{each:,} pods" for each in sizes)], ["---"] * (len(sizes) + 1)]
    rows += [[name, *(f"{each[name]:.0f} ms" for each in columns)] for name in columns[0]]
    sys.stdout.write("".join(f"| {' | '.join(row)} |\n" for row in rows))


if __name__ == "__main__":
    main()

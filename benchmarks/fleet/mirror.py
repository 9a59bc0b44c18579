"""Measures the mirror: its first sync, its rest, its delay, and a relist."""

import asyncio
import random
import statistics
import time

from benchmarks.fleet.environment import Environment, Failed, cluster_name
from benchmarks.fleet.usage import usage
from entities.base import Document
from entities.domains.domain import DOMAINS
from entities.events.event import AUDIT
from entities.mirror.mirrored import MIRRORED_KINDS
from entities.vpns.service_address import SERVICE_ADDRESSES

CHANGES_A_SECOND = 20
POLL_SECONDS = 0.01
_ATTACHING_AT_ONCE = 4
_ATTACH = """mutation ($name: String!, $kubeconfig: String!) {
  infra_createBYOKCluster(cluster: {
    displayName: $name, metadata: {name: $name}, visibility: {mode: private}
    kubeconfig: $kubeconfig
  }) { id }
}"""
_READY = """{
  infra_listBYOKClusters(search: {isReady: {matchType: exact, exact: true}}) { totalCount }
}"""
_STALE = "{ infra_listNodes(pagination: {first: 1}) { staleClusters } }"
_RESTARTS = """query ($cluster: String!, $name: String!) {
  infra_getPod(clusterName: $cluster, namespace: "shop", name: $name) { status { restarts } }
}"""


async def first_sync(environment: Environment, clusters: int, objects: int) -> Document:
    waiting = enumerate(await environment.order("kubeconfigs"))

    async def attach() -> None:
        for number, kubeconfig in waiting:
            await environment.ask(_ATTACH, name=cluster_name(number), kubeconfig=kubeconfig)

    async def unready() -> int:
        return int(clusters - (await environment.ask(_READY))["totalCount"])

    with usage(environment) as figures:
        await asyncio.gather(*(attach() for _ in range(_ATTACHING_AT_ONCE)))
        await environment.wait_out("clusters are not ready", unready, every=0.5)
    database = environment.database.store.database
    stored = sum([await database[kind.collection].count_documents({}) for kind in MIRRORED_KINDS])
    if stored != clusters * objects:
        raise Failed(f"{stored} objects were mirrored, not {clusters * objects}.")
    return figures


async def rest(environment: Environment, seconds: float) -> Document:
    before = await environment.order("counts")
    with usage(environment) as figures:
        await asyncio.sleep(seconds)
    after = await environment.order("counts")
    if stale := (await environment.ask(_STALE))["staleClusters"]:
        raise Failed(f"{len(stale)} clusters went stale while nothing happened.")
    return figures | {"watchesRenewed": after["timeouts"] - before["timeouts"]}


async def delays(environment: Environment, clusters: int, changes: int) -> Document:
    """Changes are made on a schedule, so a slow one does not hold the next ones back."""

    async def delay(turn: int) -> float:
        await asyncio.sleep(turn / CHANGES_A_SECOND)
        number = random.randrange(clusters)
        change = await environment.order("change", cluster=number)

        async def missing() -> int:
            pod = await environment.ask(
                _RESTARTS, cluster=cluster_name(number), name=change["name"]
            )
            return int(pod["status"]["restarts"] < change["restarts"])

        await environment.wait_out("change does not show", missing, every=POLL_SECONDS)
        return float(time.monotonic() - change["at"])

    with usage(environment) as figures:
        taken = await asyncio.gather(*map(delay, range(changes)))
    cuts = statistics.quantiles(taken, n=100, method="inclusive")
    return figures | {"p50Seconds": cuts[49], "p99Seconds": cuts[98], "maxSeconds": max(taken)}


async def relist(environment: Environment) -> Document:
    """Every watch gets a 410 at once. A new watch shows that its list has been dealt with."""

    async def unwatched() -> int:
        counts = await environment.order("counts")
        return int(counts["collections"] - counts["watches"])

    await environment.wait_out("kinds are not watched", unwatched, every=0.25)
    timeline = environment.database.store.database[AUDIT.collection]
    before, entries = await _revisions(environment), await timeline.count_documents({})
    with usage(environment) as figures:
        expired = await environment.order("expire")
        await environment.wait_out("kinds are not watched again", unwatched, every=0.25)
    after = await _revisions(environment)
    return figures | {
        "lists": (await environment.order("counts"))["lists"] - expired["lists"],
        "writes": sum(abs(after.get(id_, 0) - before.get(id_, 0)) for id_ in before | after),
        "timelineEntries": await timeline.count_documents({}) - entries,
    }


async def _revisions(environment: Environment) -> dict[str, int]:
    """Every write of a record raises its revision. Clusters are left out for their heartbeats."""
    return {
        each["_id"]: each["revision"]
        for kind in (*MIRRORED_KINDS, DOMAINS, SERVICE_ADDRESSES)
        for each in await environment.database.store.across_accounts(kind, {}, ("revision",))
    }

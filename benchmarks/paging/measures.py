"""Measures pages, counts and searches, and checks each answer."""

from dataclasses import dataclass

from benchmarks.database import BenchDatabase
from benchmarks.paging.costs import Cost, Probe, median, require, steady_costs
from benchmarks.paging.requests import ORDERS, PAGE_SIZE, named_like, page_after, request
from benchmarks.served import Served
from entities.access.accounts import DEFAULT_ACCOUNT
from entities.mirror.kinds import CLAIMS
from entities.records.record import new_id

PLACES = ("short", "first", "middle", "last")
"""The first page of the short list, then three of the long one."""
_REPEATS = 3


@dataclass(frozen=True)
class Fleet:
    database: BenchDatabase
    server: Served
    records: int

    def probe(self, request: bytes) -> Probe:
        assert self.database.pid
        return Probe(self.server, self.database.pid, request)


async def page_costs(short: Fleet, long: Fleet) -> dict[str, dict[str, Cost]]:
    probes = {}
    for order in ORDERS:
        first = request({"orderBy": order})
        middle = await page_after(long.database, order, long.records // 2)
        last = await page_after(long.database, order, long.records - PAGE_SIZE)
        each = [short.probe(first), *map(long.probe, (first, middle, last))]
        for place, probe in zip(PLACES, each, strict=True):
            _, page = await probe.run()
            found = len(page["edges"]), page["pageInfo"]["hasNextPage"]
            require(f"The {place} page by {order}", found, (PAGE_SIZE, place != "last"))
            probes[order, place] = probe
    costs = await steady_costs(probes)
    return {order: {place: costs[order, place] for place in PLACES} for order in ORDERS}


async def count_costs(fleet: Fleet) -> dict[str, Cost]:
    """Another process writes, as another replica would."""
    probe = fleet.probe(request({}, count=True))
    stored = fleet.database.store.records(CLAIMS, DEFAULT_ACCOUNT)
    (claim,) = await stored.all({}, limit=1)

    async def polled(expected: int) -> Cost:
        cost, page = await probe.run()
        require("totalCount", page["totalCount"], expected)
        return cost

    # The server compiles the query here, so that the first count is measured alone.
    await fleet.probe(request({}, {"labels": "team=absent"}, count=True)).run()
    first = await polled(fleet.records)
    steady = await steady_costs({"counted": probe, "plain": fleet.probe(request({}))})
    updated, deleted = [], []
    for _ in range(_REPEATS):
        await stored.replace([claim.model_copy(update={"status": None})])
        updated.append(await polled(fleet.records))
        await stored.delete({"_id": claim.id})
        deleted.append(await polled(fleet.records - 1))
        claim = claim.model_copy(update={"id": new_id()})
        await stored.insert(claim)
        await polled(fleet.records)
    return {
        "without totalCount": steady["plain"],
        "first totalCount": first,
        "repeated totalCount": steady["counted"],
        "after a change of status": median(updated),
        "after a deletion": median(deleted),
    }


async def search_costs(fleet: Fleet) -> dict[str, Cost]:
    searches = {
        "a name regex that matches nothing": named_like("no-such.*claim"),
        "a name that nothing has": {"text": {"matchType": "exact", "exact": "absent"}},
        "a label that nothing has": {"labels": "team=absent"},
    }
    costs = {}
    for name, search in searches.items():
        probe = fleet.probe(request({"orderBy": "updateTime"}, search, count=True))
        runs = [await probe.run() for _ in range(_REPEATS)]
        require(f"The total for {name}", runs[-1][1]["totalCount"], 0)
        costs[name] = median([cost for cost, _ in runs])
    return costs

"""Measures pages, counts and searches, and checks each answer."""

from dataclasses import dataclass, replace

from adapters.oidc import Issuers
from benchmarks.database import BenchDatabase
from benchmarks.paging.costs import Cost, Probe, median, require, steady_costs
from benchmarks.paging.requests import ORDERS, PAGE_SIZE, named_like, page_after, request
from benchmarks.served import Served
from entities.access.accounts import DEFAULT_ACCOUNT, Role, TokenIn
from entities.access.grant_inputs import GrantIn
from entities.base import Document
from entities.mirror.kinds import CLAIMS
from entities.records.record import new_id
from services.access.tokens import LOCAL_OPERATOR, create_token
from services.grants.changes import create_grant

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


async def guest_costs(fleet: Fleet) -> dict[str, Cost]:
    """Of the same request by guests, for whom most of the list is hidden."""
    grants: dict[str, Document] = {
        "one cluster": {"clusterNames": ["cluster-0"]},
        "one namespace of every cluster": {"clusterSelector": "*", "namespaces": ["search"]},
        "a namespace without claims": {"clusterSelector": "*", "namespaces": ["empty"]},
    }
    store, probes = fleet.database.store, {}
    for number, (held, where) in enumerate(grants.items()):
        name = f"guest-{number}"
        spec = {"subjects": [name], "role": "viewer"} | where
        grant = {"displayName": name, "metadata": {"name": name}, "spec": spec}
        await create_grant(store, Issuers(), LOCAL_OPERATOR, GrantIn.model_validate(grant))
        token = await create_token(store, LOCAL_OPERATOR, TokenIn(name=name, role=Role.GUEST))
        as_guest = replace(fleet, server=replace(fleet.server, token=token["secret"]))
        probe = probes[f"a guest with {held}"] = as_guest.probe(request({}))
        _, page = await probe.run()
        expected = 0 if where.get("namespaces") == ["empty"] else PAGE_SIZE
        require(f"The page for {held}", len(page["edges"]), expected)
    return await steady_costs(probes)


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

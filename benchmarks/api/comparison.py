"""One whole run: seed, start the servers, check that they agree, and measure."""

import random
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict

import orjson

from benchmarks.api.contenders import Contender, started
from benchmarks.api.equality import require_equal
from benchmarks.api.load import connected
from benchmarks.api.report import Report
from benchmarks.api.rounds import Pace, Rounds, blaming
from benchmarks.api.versions import hardware, versions
from benchmarks.api.workloads import Claim, Workload, page_query
from benchmarks.database import throwaway_database
from benchmarks.seeding import seed_fleet
from benchmarks.served import Served


async def compare(
    contenders: Sequence[Contender],
    workloads: Sequence[Workload],
    pace: Pace,
    records: int,
    mongo_url: str | None,
) -> Report:
    """The first contender is one of ours: it makes the indexes and gives the reference answers."""
    async with AsyncExitStack() as stack:
        _say(f"Seeding {records:,} claims")
        database = await stack.enter_async_context(throwaway_database(mongo_url))
        await seed_fleet(database.store, records)
        servers = {}
        for contender in contenders:
            _say(f"Starting {contender.title}")
            servers[contender] = await stack.enter_async_context(started(contender, database))
        with blaming(contenders[0]):
            claims = await _listed_claims(servers[contenders[0]])
        _say("Comparing answers")
        # A cold workload asks the same as its unchanged twin.
        for workload in {(each.page_size, each.fields): each for each in workloads}.values():
            for request in workload.sample(claims, random.Random(0)):
                require_equal(await _answers(servers, request))
        results, start = {}, time.monotonic()
        for workload in workloads:
            _say(f"Measuring: {workload.title}")
            results[workload.name] = await Rounds(database, servers, claims, workload, pace).run()
        _say(f"Measured in {time.monotonic() - start:.0f} s")
        return Report(
            settings={"records": len(claims), **asdict(pace)},
            hardware=hardware(),
            versions=await versions(contenders, database),
            results=results,
        )


async def _listed_claims(server: Served) -> list[Claim]:
    query, after = page_query("clusterName metadata { name namespace }"), None
    claims: list[Claim] = []
    async with connected(server, 1) as (connection,):
        while True:
            request = {"query": query, "variables": {"pq": {"first": 1000, "after": after}}}
            answer = orjson.loads(await connection.ask(orjson.dumps(request)))
            page = answer["data"]["infra_listPVCs"]
            for edge in page["edges"]:
                key = {"clusterName": edge["node"]["clusterName"], **edge["node"]["metadata"]}
                claims.append(Claim(key, edge["cursor"]))
            if not page["pageInfo"]["hasNextPage"]:
                return claims
            after = page["pageInfo"]["endCursor"]


async def _answers(servers: Mapping[Contender, Served], request: bytes) -> dict[str, bytes]:
    answers = {}
    for contender, server in servers.items():
        with blaming(contender):
            async with connected(server, 1) as (connection,):
                answers[contender.title] = await connection.ask(request)
                # By now ours has kept the records, and Mercurius has compiled the query.
                answers[f"{contender.title}, asked again,"] = await connection.ask(request)
    return answers


def _say(progress: str) -> None:
    sys.stderr.write(f"{progress}\n")

import os
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web

from benchmarks.api.contenders import CONTENDERS
from benchmarks.api.load import BadAnswer
from benchmarks.api.rounds import Pace, Rounds
from benchmarks.api.workloads import WORKLOADS, Claim
from benchmarks.database import throwaway_database
from benchmarks.served import Served, free_port
from entities.mirror.kinds import CLAIMS

CLAIMS_BY_NUMBER = [Claim({}, str(number)) for number in range(50)]
PACE = Pace(rounds=3, seconds=0.01, warm_up=0, concurrency=1)
COLD = WORKLOADS["page20-cold"]


@pytest.fixture(scope="module")
async def database(mongo_url):
    async with throwaway_database(mongo_url) as made:
        await made.store.database[CLAIMS.collection].insert_one({"revision": 1})
        # Other tests keep this mongod busy, and a turn would wait for it.
        yield replace(made, pid=None)


@asynccontextmanager
async def answering(handler):
    application, port = web.Application(), free_port()
    application.router.add_post("/graphql", handler)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield Served(port, os.getpid(), Path(os.devnull))
    finally:
        await runner.cleanup()


async def test_a_cold_workload_never_asks_a_server_twice_for_one_revision_of_a_record(
    database, monkeypatch
):
    monkeypatch.setattr("benchmarks.api.rounds._LOOKS_FOR_QUIET", 0)
    reads = []

    async def note(request):
        start = int((await request.json())["variables"]["pq"]["after"] or -1)
        revision = (await database.store.database[CLAIMS.collection].find_one())["revision"]
        reads.extend((request.host, number, revision) for number in range(start, start + 22))
        return web.json_response({"data": {"list": {}}})

    async with answering(note) as one, answering(note) as other:
        servers = {CONTENDERS["pymongo"]: one, CONTENDERS["motor"]: other}
        figures = await Rounds(database, servers, CLAIMS_BY_NUMBER, COLD, PACE).run()

    assert len(set(reads)) == len(reads) > 2 * len(CLAIMS_BY_NUMBER)
    warming_up = len(servers)
    assert sum(each.requests for each in figures.values()) == len(reads) / 22 - warming_up


async def test_an_error_in_a_measured_turn_ends_the_run_and_names_the_server(database, monkeypatch):
    monkeypatch.setattr("benchmarks.api.rounds._LOOKS_FOR_QUIET", 0)
    answers = iter([{"data": {"list": {}}}])

    async def fail_after_warming_up(_):
        return web.json_response(next(answers, {"errors": [{"message": "Out of order"}]}))

    async with answering(fail_after_warming_up) as server:
        rounds = Rounds(database, {CONTENDERS["apollo"]: server}, CLAIMS_BY_NUMBER, COLD, PACE)
        with pytest.raises(BadAnswer, match=r"Apollo Server failed: .*Out of order"):
            await rounds.run()

"""MongoDB is killed, frozen or out of disk space under a server that has callers."""

import asyncio
import json
import signal
import statistics
import time
from collections import Counter

import httpx
import pytest

from entities.timing import TIMING
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.api.waits import WAIT
from tests.support.components.replica_set import ReplicaSet
from tests.support.components.server import Server
from tests.support.components.sockets import CHANGES, connected
from tests.support.waiting import eventually
from tests.system.chaos.breakable_database import Embedded, External, server_on
from tests.system.chaos.outage_callers import (
    LIST,
    OK,
    UNAVAILABLE,
    Writers,
    one_of_each,
    outcome,
    socket_url,
)

pytestmark = pytest.mark.slow

CASES = [
    ("frozen", Embedded, "motor"),
    pytest.param("frozen", External, "pymongo", marks=pytest.mark.full),
    pytest.param("killed", Embedded, "pymongo", marks=pytest.mark.full),
    pytest.param("killed", External, "motor", marks=pytest.mark.full),
    pytest.param("full", Embedded, "motor", marks=pytest.mark.full),
    pytest.param("full", External, "pymongo", marks=pytest.mark.full),
]
DOWN = "the database is down"
LONGER_THAN_A_LEASE = 18
CALLERS = 150
"""More than the drivers have threads or connections."""


async def is_ready(server):
    return (await server.api.http.get("/readyz")).status_code == 200


async def timed(work):
    began = time.monotonic()
    return await work, time.monotonic() - began


async def open_session(server):
    async with server.new_client() as browser:
        response = await browser.post("/auth/session", json={"token": server.token})
    return "; ".join(f"{name}={value}" for name, value in response.cookies.items())


def complaints(server):
    lines = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    return [line for line in lines if line["level"] in ("warning", "error")]


async def many_queries(server):
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    options = {"base_url": server.url, "limits": limits, "timeout": 120, "trust_env": False}
    async with httpx.AsyncClient(**options) as http:
        # Requests that name one account would share a read of their token.
        callers = [Api(http, server.token, f"team-{number}") for number in range(CALLERS)]
        return set(map(outcome, await asyncio.gather(*(each.post(LIST) for each in callers))))


async def until_out_of_space(database, writers):
    """A full disk fails only once mongod has used the space that it had set aside."""
    writers.are_bulky = True
    first = database.process()
    await eventually(lambda: not first.is_running(), 180)
    writers.are_bulky = False


@pytest.mark.parametrize(("fault", "kind", "driver"), CASES)
async def test_requests_are_refused_at_once_and_everything_goes_on_afterwards(
    fault, kind, driver, tmp_path, mongod_path, control_plane, at_full_size, figure
):
    async with (
        server_on(kind, tmp_path, mongod_path, driver, small_disk=fault == "full") as (server, db),
        connected(socket_url(server), server.api) as subscriber,
        Writers(server.api).at_work() as writers,
        server.new_client() as patient,
    ):
        api, session = server.api, await open_session(server)
        patient.timeout = None
        await ops.create_cluster(api, "idle")
        await ops.attach(api, "before", control_plane.kubeconfig)
        changes = await subscriber.subscribe(CHANGES, kind="BYOKCluster", name="after")
        idle = {"kind": "BYOKCluster", "name": "idle", "until": "DELETED", "seconds": 600}
        long_poll = asyncio.ensure_future(Api(patient, api.token).one(WAIT, **idle))
        await api.call(WAIT, **idle | {"seconds": 1})
        await eventually(lambda: writers.have_passed(dict.fromkeys(writers.counted, 0)))

        async with getattr(db, fault)():
            if fault == "full":
                await until_out_of_space(db, writers)
            began = time.monotonic()
            first = asyncio.gather(one_of_each(server, session), many_queries(server))
            (each_kind, of_many), first_seconds = await timed(first)
            assert each_kind == dict.fromkeys(each_kind, UNAVAILABLE)
            assert of_many == {UNAVAILABLE}
            assert not await is_ready(server)
            assert (await api.http.get("/healthz")).status_code == 200

            await eventually(lambda: DOWN in server.output)
            assert await one_of_each(server, session) == each_kind
            # If each waited for a timeout, these would take over eight minutes.
            async with asyncio.timeout(120):
                later = [await timed(api.post(LIST)) for _ in range(100)]
            assert {outcome(response) for response, _ in later} == {UNAVAILABLE}
            assert all(response.headers["Retry-After"] for response, _ in later)
            if at_full_size:
                await asyncio.sleep(began + LONGER_THAN_A_LEASE - time.monotonic())
            counted = dict(writers.counted)

        _, ready_seconds = await timed(eventually(lambda: is_ready(server), 180))
        _, write_seconds = await timed(eventually(lambda: writers.have_passed(counted), 180))
        assert await writers.lost() == set()
        assert writers.outcomes.keys() == {OK, UNAVAILABLE}

        after = await ops.attach(api, "after", control_plane.kubeconfig)
        assert (await subscriber.next(changes))["name"] == "after"
        assert not long_poll.done()
        await api.call(ops.DELETE_CLUSTER, name="idle")
        assert (await long_poll)["outcome"] == "REACHED"
        if at_full_size:
            moment = after["lastOnlineAt"]
            await ops.cluster_when(api, "before", lambda it: it["lastOnlineAt"] > moment)

        logged = complaints(server)
        assert [line for line in logged if "exception" in line] == []
        # Each attempt to start mongod has a line, and they grow rarer.
        repeats = Counter(line["event"] for line in logged if "restart" not in line["event"])
        assert max(repeats.values()) <= 4, logged
        if (fault, kind) == ("full", Embedded):
            assert any("is full" in line.get("reason", "") for line in logged), logged

    later_seconds = statistics.median(seconds for _, seconds in later)
    figure("first requests refused after", f"{first_seconds:.1f} s")
    figure("later ones, median", f"{later_seconds * 1000:.0f} ms")
    figure("ready again after", f"{ready_seconds:.1f} s")
    figure("every writer going again after", f"{ready_seconds + write_seconds:.1f} s")
    figure("acknowledged mutations, none lost", writers.outcomes[OK])
    figure("warnings and errors logged", len(logged))
    if at_full_size:
        assert writers.longest < 15
        assert later_seconds < 0.5
        assert write_seconds < 20


@pytest.mark.full
async def test_a_short_gap_or_a_pause_of_the_whole_machine_is_no_outage(tmp_path, mongod_path):
    async with (
        server_on(External, tmp_path, mongod_path, "motor") as (server, database),
        Writers(server.api).at_work() as writers,
    ):
        for seconds, others in ((2, []), (2, []), (8, [server.process])):
            for process in others:
                process.send_signal(signal.SIGSTOP)
            async with database.frozen():
                await asyncio.sleep(seconds)
                counted = dict(writers.counted)
            for process in others:
                process.send_signal(signal.SIGCONT)
            await eventually(lambda counted=counted: writers.have_passed(counted))
            await asyncio.sleep(1)
        assert writers.outcomes.keys() == {OK}
        assert complaints(server) == []


@pytest.mark.full
async def test_an_election_is_no_outage(tmp_path, mongod_path, figure):
    async with (
        ReplicaSet(tmp_path / "set", mongod_path) as mongo,
        Server(tmp_path / "server", {"FLEETGRAPH_MONGO_URL": mongo.url}) as server,
        Writers(server.api).at_work() as writers,
    ):
        await (await mongo.primary()).kill()
        _, seconds = await timed(mongo.primary())
        counted = dict(writers.counted)
        await eventually(lambda: writers.have_passed(counted), 180)
        figure("without a primary for", f"{seconds:.1f} s")
        assert seconds > TIMING.database_outage
        assert DOWN not in server.output

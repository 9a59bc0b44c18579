"""A server under a steady mixed load holds no more at the end than it did early on."""

import asyncio
import json
import secrets
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import asdict, replace

import httpx
import pytest

from adapters.mongo.connection.client import open_database
from benchmarks.fleet import simulator
from benchmarks.served import ROOT, cpu_seconds, served
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.events.event import AUDIT
from entities.registry import KINDS
from tests.support.api import vpns
from tests.support.api.operations import detach_all
from tests.support.api.releases import App
from tests.support.components.server import Server
from tests.support.waiting import eventually, free_port
from tests.system.chaos.patient_api import PatientApi
from tests.system.chaos.soak.gauges import MIB, NOISE, Reading, growth
from tests.system.chaos.soak.load import SIMULATED_CLUSTERS, Load

pytestmark = pytest.mark.slow

MINUTES = 20
EARLY, LATE = range(5, 8), range(MINUTES - 3, MINUTES)
"""The minutes that are compared. The allocator settles during the first five."""
_OBJECTS = 300


@asynccontextmanager
async def simulated_clusters():
    """Yields a way to command them, and their kubeconfigs. The last has a wrong token."""
    port, control_port = free_port(), free_port()
    numbers = map(str, (SIMULATED_CLUSTERS, _OBJECTS, port, control_port))
    command, env = [sys.executable, "-m", simulator.__name__, *numbers], {"PYTHONPATH": str(ROOT)}
    async with (
        served("simulator", command, control_port, env, ready=simulator.READY) as running,
        httpx.AsyncClient(base_url=running.url, trust_env=False, timeout=60) as http,
    ):

        async def order(name, **parameters):
            return (await http.post(f"/{name}", params=parameters)).json()

        *sound, last = await order("kubeconfigs")
        yield order, [*sound, last.replace(parse_kubeconfig(last, None).token, "wrong")]


class Soak:
    def __init__(self, server, database, *surroundings):
        self.server, self._database, self._surroundings = server, database, surroundings
        self.pid = server.process.pid

    @asynccontextmanager
    async def load(self):
        """Afterwards no cluster is attached and no client is connected."""
        order, kubeconfigs, cluster, repository = self._surroundings
        async with self.server.new_client() as http:
            api = PatientApi(http, self.server.token)
            port = self.server.env["FLEETGRAPH_METRICS_PORT"]
            load = Load(api, order, kubeconfigs, port, App(api, cluster, repository))
            await load.attach()
            yield load
            await detach_all(api)
        await eventually(self._is_empty)

    async def _is_empty(self):
        counts = {k.collection: await self._count(k) for k in KINDS if k is not AUDIT}
        # The account, the operator's token and link, and the VPN.
        assert max(counts.values()) == 1, counts
        assert not counts["clusters"]
        return True

    def _count(self, kind):
        return self._database[kind.collection].count_documents({})

    async def at_rest(self):
        """What is held once that has stood still for a moment."""

        async def steady():
            first = Reading.of(self.pid).held
            await asyncio.sleep(0.5)
            return first == Reading.of(self.pid).held and first

        return await eventually(steady)

    async def returns_to(self, level):
        def has_returned():
            held = Reading.of(self.pid).held
            assert all(held[name] <= level[name] for name in level), (level, held)
            return held

        return await eventually(has_returned)


@pytest.fixture
async def soak(mongo_url, tmp_path, other_control_plane, chart_repo):
    name = f"soak_{secrets.token_hex(4)}"
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/{name}?"),
        "FLEETGRAPH_METRICS_PORT": str(free_port()),
        "FLEETGRAPH_LOG_REQUESTS": "true",
    }
    async with (
        simulated_clusters() as simulated,
        Server(tmp_path / "server", env) as server,
        open_database(mongo_url, "pymongo", name) as database,
    ):
        async with server.new_client() as http:
            await vpns.create_vpn(PatientApi(http, server.token))
        yield Soak(server, database, *simulated, other_control_plane, chart_repo)


@pytest.mark.full
async def test_memory_and_descriptors_stay_flat(soak, at_full_size, figure, tmp_path):
    async with soak.load() as load:
        await load.repeat(1)
    level = await soak.at_rest()

    async with soak.load() as load:
        if at_full_size:
            await load.fill_caches()
            cpu = cpu_seconds(soak.pid)
            minutes = await read_during(load.keep_up(MINUTES * 60), soak.pid, tmp_path / "readings")
            figure(
                "server's share of a core", f"{(cpu_seconds(soak.pid) - cpu) / MINUTES / 60:.0%}"
            )
        else:
            await load.repeat(2)

    figure("rounds", ", ".join(f"{n} {name}" for name, n in load.done.items()).replace("_", " "))
    figure("at rest, before and after", f"{level}, {await soak.returns_to(level)}")
    assert "Traceback" not in soak.server.output
    if at_full_size:
        by_minute = [Reading.median(each).resident_bytes / MIB for each in minutes[:MINUTES]]
        figure("resident MiB by minute", " ".join(f"{each:.1f}" for each in by_minute))
        early, late = (
            Reading.median([each for minute in window for each in minutes[minute]])
            for window in (EARLY, LATE)
        )
        figure("minutes 6 to 8", early)
        figure("minutes 18 to 20", late)
        assert not growth(early, late)


async def read_during(work, pid, path):
    """Each minute's readings. They also go to `path`, for following a run."""
    working, began, minutes = asyncio.ensure_future(work), time.monotonic(), []
    with path.open("w", buffering=1) as file:
        while not working.done():
            seconds, reading = time.monotonic() - began, Reading.of(pid)
            if seconds >= 60 * len(minutes):
                minutes.append([])
            minutes[-1].append(reading)
            print(json.dumps({"seconds": round(seconds)} | asdict(reading)), file=file)
            await asyncio.wait([working], timeout=2)
    await working
    return minutes


@pytest.mark.parametrize("gauge", asdict(NOISE))
def test_a_rise_beyond_the_noise_is_growth(gauge):
    level, noise = Reading(0, 0, 0, 0, 0), getattr(NOISE, gauge)
    assert growth(level, NOISE) == {}
    assert growth(level, replace(level, **{gauge: noise + 1})) == {gauge: noise + 1}

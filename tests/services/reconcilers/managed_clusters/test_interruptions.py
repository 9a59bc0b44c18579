"""A server that crashes again and again while it builds and deletes a cluster with a pool.

The fatal call takes effect and is never answered. The next server has only the database.
"""

import asyncio
import re
import threading
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urlsplit

import pytest
from cachetools import cached

from adapters.aws import AwsCloud
from adapters.aws.sessions import Sessions
from adapters.cloud import Clouds
from adapters.gcp import GcpCloud
from adapters.gcp.project import ProjectApi
from adapters.mongo.reconciling.leases import Leases
from adapters.system.tasks import stop
from services.reconcilers.supervisor import reconcilers, supervise
from tests.support.api import node_pools
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    ORPHANS,
    UPDATE,
    change,
    managed_input,
)
from tests.support.aws.account import Account
from tests.support.gcp.fixtures import SimulatedGcp
from tests.support.simulated_nodes.cloud import REGIONS, SimulatedFleet
from tests.support.timing import override_timing

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

_READ = re.compile(r"(Describe|Get|List)\w+|compute\.\w+\.(get|list|aggregatedList)\w*")
_STATE = """{
  clusters: infra_listClusters(pagination: {}) { edges { node { status { isReady checks } } } }
  machines: infra_listMachines(pagination: {}) { edges { node { status { isReady checks } } } }
}"""


@dataclass(frozen=True)
class Call:
    """Reads of one name count as one call. Writes differ by their subject and their answer."""

    name: str
    subject: object = None
    was_accepted: bool = True

    @property
    def is_read(self):
        return bool(_READ.fullmatch(self.name))


@dataclass
class Stage:
    """The building or the deletion of one cluster."""

    is_fatal: object
    calls: set = field(default_factory=set)
    crashes: set = field(default_factory=set)
    existed: set = field(default_factory=set)


class MortalServer:
    """Stands in for `reconciling`, and sits between the reconcilers and the simulated clouds."""

    def __init__(self):
        self.cloud, self.stage = None, Stage(lambda call: False)
        self._loop, self._lock = asyncio.get_running_loop(), threading.Lock()
        self._crashed, self._runs = asyncio.Event(), set()
        self._is_dead = False

    def relay(self, cloud, subject, serve, status_of):
        """The answer to one request, or None if its sender does not live to read it."""
        with self._lock:
            if self._is_dead:
                return None
            known, stage = len(cloud.faults.calls), self.stage
            answer = serve()
            for name in cloud.faults.calls[known:]:
                call = Call(name)
                if not call.is_read:
                    call = Call(name, subject, status_of(answer) == 200)
                stage.calls.add(call)
                stage.existed |= contents(cloud)
                if stage.is_fatal(call) and call not in stage.crashes:
                    stage.crashes.add(call)
                    self._is_dead = True
                    self._loop.call_soon_threadsafe(self._crash)
                    return None
            return answer

    @asynccontextmanager
    async def reconciling(self, backend):
        lives = asyncio.ensure_future(self._keep_restarting(backend))
        try:
            yield
        finally:
            await stop(lives)

    async def _keep_restarting(self, backend):
        while True:
            clouds = [
                AwsCloud(self.cloud.aws.url, None),
                GcpCloud(self.cloud.gcp.url, backend.connector.egress),
            ]
            own = Clouds(backend.keys, clouds, backend.cloud_sites.clouds.installation_id)
            fresh = replace(backend, cloud_sites=replace(backend.cloud_sites, clouds=own))
            mortal = [
                replace(each, reconcile=partial(self._run, each.reconcile))
                for each in reconcilers(fresh)
            ]
            leases = Leases(fresh.store, 15)
            life = asyncio.ensure_future(supervise(fresh.store, fresh.feed, leases, mortal))
            try:
                await self._crashed.wait()
            finally:
                await stop(life)
            self._crashed.clear()
            self._is_dead = False

    async def _run(self, reconcile, job):
        if self._crashed.is_set():
            await asyncio.Future()
        self._runs.add(run := asyncio.current_task())
        run.add_done_callback(self._runs.discard)
        return await reconcile(job)

    def _crash(self):
        """At once: an orderly stop would leave time to store that the call has failed."""
        self._crashed.set()
        for run in self._runs:
            run.cancel()


@pytest.fixture
async def mortal(mongo_url, tmp_path_factory, monkeypatch):
    server, answer, respond = MortalServer(), Account.answer, SimulatedGcp.respond

    def as_aws(account, call):
        # A join secret's text may differ each time that it is given.
        subject = re.sub(rb'"Value": "[^"]*"', b"", call.body)
        serve = partial(answer, account, call)
        return server.relay(server.cloud.aws, subject, serve, lambda it: it[0])

    def as_gcp(cloud, request):
        subject = urlsplit(request.target).path, request.body
        return server.relay(cloud, subject, partial(respond, cloud, request), lambda it: it.status)

    # The SDKs' clients hold no state of the server's, and are slow to make after each crash.
    reused = cached({}, key=lambda _, *arguments: arguments)(Sessions._new_client)
    monkeypatch.setattr(Sessions, "_new_client", reused)
    by_key = cached({}, key=lambda project: project.key)(ProjectApi._load_clients)
    monkeypatch.setattr(ProjectApi, "_load_clients", by_key)
    monkeypatch.setattr(Account, "answer", as_aws)
    monkeypatch.setattr(SimulatedGcp, "respond", as_gcp)
    monkeypatch.setattr("tests.support.api.in_process.reconciling", server.reconciling)
    server.cloud = SimulatedFleet(mongo_url, tmp_path_factory.mktemp("fleet"))
    async with server.cloud:
        yield server


def contents(cloud):
    """The type and id of everything. Google's ids are paths, which a successor would share."""
    found = {tuple(re.split("[ /]", each)[-2:]) for each in cloud.leftovers() if " " not in each}
    found |= {tuple(each.split(" ", 1)) for each in cloud.leftovers() if " " in each}
    return found | {("running", each.id) for each in cloud.instances()}


def by_type(resources):
    return Counter(kind for kind, _ in resources)


def by_name(calls):
    return Counter(each.name for each in calls if each.was_accepted)


async def statuses(api):
    pages = (await api.call(_STATE)).values()
    return [edge["node"]["status"] for page in pages for edge in page["edges"]]


async def live_once(server, name, provider, mode, is_fatal):
    """Its two stages, and what the cloud held in between."""
    fleet, members = server.cloud, 3 if mode == "HA" else 1
    api, cloud, spec = fleet.api, getattr(fleet, provider), {"availabilityMode": mode}

    async def is_up():
        found = await statuses(api)
        assert [each["isReady"] for each in found] == [True] * (members + 2), found
        assert [len(targets) for targets in cloud.endpoints().values()] == [members]
        assert all(site.status.is_ready for site in await fleet.sites(name))
        return True

    async def is_gone():
        assert await statuses(api) == []
        return True

    # A crash within a mutation stores nothing, so the crashes begin after the last one.
    await api.call(CREATE, c=managed_input(name, provider, spec, paused=True))
    block = node_pools.on_gcp() if provider == "gcp" else node_pools.on_demand(gpu=False)
    pool = node_pools.pool_input("web", 1, 1, **{provider: block})
    await api.call(node_pools.CREATE, cluster=name, pool=pool)
    with override_timing(cloud_visibility=600):
        # However long a restart takes, it must not use up a new instance's time to be listed.
        building = server.stage = Stage(is_fatal)
        await api.call(UPDATE, c=change(name, provider, spec, paused=False))
        await fleet.until(is_up, timeout=300)
    whole = by_type(contents(cloud))
    assert whole["running"] == members + 1

    deleting = server.stage = Stage(is_fatal)
    await api.call(DELETE, name=name, cascade=True)
    await fleet.until(is_gone, timeout=300)
    server.stage = Stage(lambda call: False)
    assert cloud.leftovers() == []
    assert await api.one(ORPHANS, secret=provider, region=REGIONS[provider]) == []
    return (building, deleting), (whole, by_type(building.existed | deleting.existed))


@pytest.mark.parametrize("mode", ["dev", "HA"])
@pytest.mark.parametrize("provider", ["aws", "gcp"])
async def test_a_crash_after_every_call_leaves_no_duplicate_and_no_leftover(mortal, provider, mode):
    def live(name, is_fatal):
        return live_once(mortal, name, provider, mode, is_fatal)

    undisturbed, expected = await live("calm", lambda call: False)
    # Apart, because some reads only ever follow a write that was answered.
    after_writes, held = await live("writes", lambda call: not call.is_read)
    assert held == expected
    after_reads, held = await live("reads", lambda call: call.is_read)
    assert held == expected

    assert all(stage.crashes for stage in (*after_writes, *after_reads))
    lives = [after_writes, after_reads]

    def never_fatal():
        missed = Counter()
        for calm, *others in zip(undisturbed, *lives, strict=True):
            missed += by_name(calm.calls) - by_name(set().union(*(e.crashes for e in others)))
        return missed

    # One crash can spare the server a later call, such as the poll of an operation that it forgot.
    if missed := never_fatal():
        after_the_rest, held = await live("rest", lambda call: call.name in missed)
        assert held == expected
        lives.append(after_the_rest)
    assert never_fatal() == Counter()

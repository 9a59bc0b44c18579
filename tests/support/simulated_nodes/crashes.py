"""Reconcilers that crash after each step: whenever a write has changed a machine's phase, which
machines there are, or how far an upgrade has come. The next ones have only the database."""

import asyncio
from contextlib import asynccontextmanager

from adapters.mongo.reconciling.leases import Leases
from adapters.system.tasks import stop
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.machines.machine import MACHINES
from services.reconcilers.runtime.job import Job
from services.reconcilers.supervisor import reconcilers, supervise

_WATCHED = {"clusters", "machines", "node_pools"}


class CrashingReconcilers:
    def __init__(self, monkeypatch):
        self.crashes, self.most_machines = 0, 0
        self._account = self._seen = None
        self._crashed = asyncio.Event()
        write = Job.write

        async def mortal_write(job, change):
            await self._unless_crashed()
            result = await write(job, change)
            if self._account and job._kind.collection in _WATCHED:
                await self._crash_after_a_step()
            await self._unless_crashed()
            return result

        monkeypatch.setattr(Job, "write", mortal_write)
        monkeypatch.setattr("tests.support.api.in_process.reconciling", self._reconciling)

    async def begin(self, account):
        self._account = account
        self._seen = await self._state()

    def end(self):
        self._account = None

    async def _unless_crashed(self):
        if self._crashed.is_set():
            await asyncio.Future()

    async def _crash_after_a_step(self):
        if (state := await self._state()) != self._seen:
            self._seen = state
            self.crashes += not self._crashed.is_set()
            self._crashed.set()

    async def _state(self):
        account = self._account
        machines = await self._store.records(MACHINES, account).all({})
        upgrades = [
            it.upgrade for it in await self._store.records(MANAGED_CLUSTERS, account).all({})
        ]
        self.most_machines = max(self.most_machines, len(machines))
        return (
            {(it.id, it.phase, it.marked_for_deletion, it.holds_secret) for it in machines},
            [
                (it.state, it.is_backed_up, it.has_control_plane, it.pool_name)
                for it in upgrades
                if it
            ],
        )

    @asynccontextmanager
    async def _reconciling(self, backend):
        self._store = backend.store
        lives = asyncio.ensure_future(self._keep_restarting(backend))
        try:
            yield
        finally:
            await stop(lives)

    async def _keep_restarting(self, backend):
        while True:
            leases = Leases(backend.store, 15)
            work = supervise(backend.store, backend.feed, leases, reconcilers(backend))
            life = asyncio.ensure_future(work)
            try:
                await self._crashed.wait()
            finally:
                await stop(life)
            self._crashed.clear()

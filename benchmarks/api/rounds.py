"""Measures one workload: every server warms up, then they take turns, round after round."""

import asyncio
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import length_hint

from benchmarks.api.contenders import Contender
from benchmarks.api.figures import Figures, Sample
from benchmarks.api.load import BadAnswer, connected, drive
from benchmarks.api.workloads import Claim, Workload
from benchmarks.database import BenchDatabase
from benchmarks.served import Served, cpu_seconds, rss_bytes
from entities.mirror.kinds import CLAIMS

_QUIET_SECONDS = 0.05
_QUIET_SHARE = 0.1
_LOOKS_FOR_QUIET = 100
_WARM_UP_SHARE_WITHOUT_JIT = 0.15


@dataclass(frozen=True)
class Pace:
    rounds: int
    seconds: float
    warm_up: float
    concurrency: int


@contextmanager
def blaming(contender: Contender) -> Iterator[None]:
    try:
        yield
    except BadAnswer as error:
        raise BadAnswer(f"{contender.title} failed: {error}") from None


class Rounds:
    def __init__(
        self,
        database: BenchDatabase,
        servers: Mapping[Contender, Served],
        claims: Sequence[Claim],
        workload: Workload,
        pace: Pace,
    ) -> None:
        self._database, self._servers, self._claims = database, servers, claims
        self._workload, self._pace = workload, pace
        # Seeded alike, so that every server is asked the same.
        self._chance = {each: random.Random(workload.name) for each in servers}
        self._pass: dict[Contender, Iterator[bytes]] = {each: iter(()) for each in servers}
        self._has_read = set(servers)
        """The servers that may have read a record since the revisions last rose."""

    async def run(self) -> dict[str, Figures]:
        order = list(self._servers)
        for contender in order:
            with blaming(contender):
                await self._warm_up(contender)
        samples: dict[Contender, list[Sample]] = {each: [] for each in order}
        for _ in range(self._pace.rounds):
            for contender in order:
                with blaming(contender):
                    samples[contender].append(await self._turn(contender))
            order.append(order.pop(0))
        return {contender.name: Figures.of(each) for contender, each in samples.items()}

    async def _warm_up(self, contender: Contender) -> None:
        workload, pace = self._workload, self._pace
        seconds = pace.warm_up * (1 if contender.runs_on_node else _WARM_UP_SHARE_WITHOUT_JIT)
        async with connected(self._servers[contender], pace.concurrency) as connections:
            if contender.is_ours and workload.page_size and not workload.is_cold:
                await drive(connections, iter(workload.every_page(self._claims)), math.inf)
            await drive(connections, workload.endless(self._claims, random.Random(0)), seconds)

    async def _turn(self, contender: Contender) -> Sample:
        server, database = self._servers[contender], self._database.pid
        sample = Sample(database_cpu=0 if database else None)
        while sample.seconds < self._pace.seconds:
            requests = await self._requests(contender)
            await self._until_quiet()
            async with connected(
                server, self._pace.concurrency, settle=_QUIET_SECONDS
            ) as connections:
                database_before = cpu_seconds(database) if database else 0
                server_before, start = cpu_seconds(server.pid), time.perf_counter()
                left = self._pace.seconds - sample.seconds
                sample.latencies += await drive(connections, requests, left)
                sample.seconds += time.perf_counter() - start
                sample.server_cpu += cpu_seconds(server.pid) - server_before
                if database and sample.database_cpu is not None:
                    sample.database_cpu += cpu_seconds(database) - database_before
        sample.rss_bytes = rss_bytes(server.pid)
        return sample

    async def _requests(self, contender: Contender) -> Iterator[bytes]:
        """A cold workload comes in passes, which a server takes up where its last turn ended."""
        chance = self._chance[contender]
        if not self._workload.is_cold:
            return self._workload.endless(self._claims, chance)
        if not length_hint(self._pass[contender]):
            # The peers keep no records, so every read of theirs is cold.
            if contender.is_ours and contender in self._has_read:
                await self._raise_revisions()
            self._pass[contender] = iter(self._workload.each_record_once(self._claims, chance))
        self._has_read.add(contender)
        return self._pass[contender]

    async def _raise_revisions(self) -> None:
        stored = self._database.store.database[CLAIMS.collection]
        await stored.update_many({}, {"$inc": {"revision": 1}})
        self._has_read.clear()

    async def _until_quiet(self) -> None:
        """Work left over from a write or from another server's turn must not count in this one."""
        pids = [each.pid for each in self._servers.values()]
        pids += [self._database.pid] if self._database.pid else []
        for _ in range(_LOOKS_FOR_QUIET):
            before = sum(map(cpu_seconds, pids))
            await asyncio.sleep(_QUIET_SECONDS)
            if sum(map(cpu_seconds, pids)) - before < _QUIET_SECONDS * _QUIET_SHARE:
                return

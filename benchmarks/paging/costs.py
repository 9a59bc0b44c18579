"""What a request costs the server and the database together."""

import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import orjson

from benchmarks.api.load import BadAnswer, connected
from benchmarks.served import Served, cpu_seconds
from entities.base import Document

K = TypeVar("K")

_ROUNDS = 7
_REQUESTS = 25


@dataclass(frozen=True)
class Cost:
    server_ms: float
    database_ms: float
    latency_ms: float

    @property
    def cpu_ms(self) -> float:
        return self.server_ms + self.database_ms


@dataclass(frozen=True)
class Probe:
    server: Served
    mongod: int
    request: bytes

    async def run(self, times: int = 1) -> tuple[Cost, Document]:
        """The mean cost, one request at a time, and the last page."""
        async with connected(self.server, 1, settle=0.005) as (connection,):
            before = self._clocks()
            for _ in range(times):
                body = await connection.ask(self.request)
            spent = [(b - a) * 1000 / times for a, b in zip(before, self._clocks(), strict=True)]
        return Cost(*spent), orjson.loads(body)["data"]["infra_listPVCs"]

    def _clocks(self) -> tuple[float, float, float]:
        return cpu_seconds(self.server.pid), cpu_seconds(self.mongod), time.perf_counter()


async def steady_costs(probes: Mapping[K, Probe]) -> dict[K, Cost]:
    """Medians of rounds in which the probes take turns, after one round to warm up."""
    rounds = [
        {key: (await probe.run(_REQUESTS))[0] for key, probe in probes.items()}
        for _ in range(1 + _ROUNDS)
    ]
    return {key: median([each[key] for each in rounds[1:]]) for key in probes}


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*(vars(each).values() for each in costs), strict=True)))


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BadAnswer(f"{what} was {found}, not {expected}")

"""From what each round counted to medians and ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Self, TypeAlias


@dataclass
class Sample:
    """One server's turn in one round."""

    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    server_cpu: float = 0
    database_cpu: float | None = 0
    rss_bytes: int = 0


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    rounds: list[float]

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(median(values), min(values), max(values), list(values))


@dataclass(frozen=True)
class Figures:
    """One server on one workload."""

    requests: int
    server_cpu_ms: Spread
    database_cpu_ms: Spread | None
    requests_per_cpu_second: Spread
    requests_per_second: Spread
    p99_ms: Spread
    rss_mb: Spread

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        counted = [(each, len(each.latencies)) for each in samples]
        database = [1000 * s.database_cpu / n for s, n in counted if s.database_cpu is not None]
        return cls(
            requests=sum(n for _, n in counted),
            server_cpu_ms=Spread.of([1000 * s.server_cpu / n for s, n in counted]),
            database_cpu_ms=Spread.of(database) if database else None,
            requests_per_cpu_second=Spread.of([n / s.server_cpu for s, n in counted]),
            requests_per_second=Spread.of([n / s.seconds for s, n in counted]),
            p99_ms=Spread.of([1000 * percentile(s.latencies, 99) for s in samples]),
            rss_mb=Spread.of([s.rss_bytes / 1e6 for s in samples]),
        )

    def ratios_to(self, peer: Self) -> dict[str, float]:
        """Each median divided by the peer's."""
        return {
            name: own.median / other.median
            for name, own in vars(self).items()
            if isinstance(own, Spread) and (other := getattr(peer, name)) and other.median
        }


Results: TypeAlias = Mapping[str, Mapping[str, Figures]]
"""By workload, then by server."""


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is one of the values."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def speedup(results: Results, workload: str, server: str, peer: str) -> float | None:
    """In requests per second of server CPU. None unless both were measured."""
    measured = results.get(workload, {})
    if server not in measured or peer not in measured:
        return None
    return measured[server].ratios_to(measured[peer])["requests_per_cpu_second"]

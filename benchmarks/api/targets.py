"""The speed that fleetgraph is held to, in requests per second of server CPU."""

from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.api.contenders import CONTENDERS
from benchmarks.api.figures import Results, speedup

_TARGETS = (
    ("get", "strawberry", 10.0),
    ("page100", "strawberry", 10.0),
    ("page20", "strawberry", 10.0),
    ("page100", "mercurius", 3.0),
    ("page100-cold", "mercurius", 1.0),
    ("page20", "mercurius", 1.0),
    ("get", "mercurius", 0.5),
)


@dataclass(frozen=True)
class Verdict:
    workload: str
    peer: str
    at_least: float
    ratios: dict[str, float]
    """By driver."""
    is_met: bool


def drivers_by_speed(results: Results) -> list[str]:
    """The first is judged on every target: a server runs on one driver for all of its work."""

    def speed(driver: str) -> float:
        return geometric_mean(
            row[driver].requests_per_cpu_second.median for row in results.values()
        )

    measured = next(iter(results.values()))
    return sorted((name for name in measured if CONTENDERS[name].is_ours), key=speed, reverse=True)


def verdicts(results: Results) -> list[Verdict]:
    """For the targets whose workload and peer were measured."""
    drivers, found = drivers_by_speed(results), []
    for workload, peer, at_least in _TARGETS:
        ratios = {d: ratio for d in drivers if (ratio := speedup(results, workload, d, peer))}
        if ratios:
            found.append(Verdict(workload, peer, at_least, ratios, ratios[drivers[0]] >= at_least))
    return found

"""What a server process holds, and whether that has grown."""

import statistics
from dataclasses import asdict, dataclass, fields

import psutil

MIB = 2**20


@dataclass(frozen=True)
class Reading:
    resident_bytes: int
    descriptors: int
    database_connections: int
    """Among the descriptors. Their pool grows to the busiest moment so far."""
    threads: int
    children: int

    @classmethod
    def of(cls, pid):
        process = psutil.Process(pid)
        return cls(
            process.memory_info().rss,
            process.num_fds(),
            len(process.net_connections("unix")),
            process.num_threads(),
            len(process.children(recursive=True)),
        )

    @classmethod
    def median(cls, readings):
        columns = ([getattr(each, field.name) for each in readings] for field in fields(cls))
        return cls(*map(statistics.median_low, columns))

    @property
    def held(self):
        """What an idle server must come back to exactly."""
        return {
            "descriptors": self.descriptors - self.database_connections,
            "children": self.children,
        }


NOISE = Reading(
    resident_bytes=4 * MIB, descriptors=10, database_connections=8, threads=2, children=0
)
"""How far the medians of two windows may differ under the same load."""


def growth(earlier, later):
    """By name, each gauge that rose by more than its noise."""
    before, after = asdict(earlier), asdict(later)
    rises = {name: after[name] - before[name] for name in before}
    return {name: rise for name, rise in rises.items() if rise > getattr(NOISE, name)}

"""The time and CPU that a stretch of the run took, and the server's memory at its end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.fleet.environment import Environment
from benchmarks.served import cpu_seconds, rss_bytes
from entities.base import Document


@contextmanager
def usage(environment: Environment) -> Iterator[Document]:
    """The figures are filled in when the block ends."""
    assert environment.database.pid
    pids = {
        "server": environment.server.pid,
        "database": environment.database.pid,
        "simulator": environment.simulator.pid,
    }
    before, started = {name: cpu_seconds(pid) for name, pid in pids.items()}, time.monotonic()
    figures: Document = {}
    yield figures
    figures["seconds"] = time.monotonic() - started
    figures |= {f"{name}CpuSeconds": cpu_seconds(pid) - before[name] for name, pid in pids.items()}
    figures["serverBytes"] = rss_bytes(environment.server.pid)

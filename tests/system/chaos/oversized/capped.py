"""A server that cannot take more than `MEMORY_CAP`, and what each refusal costs it."""

import os
import re
import resource
import sys
import time
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.components.server import Server
from tests.support.requirements import require

MIB = 2**20
MEMORY_CAP = 1024 * MIB
"""Of all writable memory, touched or not. An allocation beyond it fails."""


@dataclass(frozen=True)
class Limit:
    build: Callable
    """Makes the input of a size."""
    just_past: int
    far_past: int | None
    says: str
    """A pattern for the refusal, which shows that this limit was the reason."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    load_factor: float
    """Runnable threads for each core, and at least 1."""

    def is_within(self, seconds):
        """On a machine that has a core to spare, that is by the clock."""
        return self.cpu_seconds < seconds and self.seconds < seconds * self.load_factor

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU"


@asynccontextmanager
async def capped_server(directory, mongod_path):
    require(sys.platform == "linux", "Capping a running process's memory needs Linux.")
    settings = {"FLEETGRAPH_MONGOD_PATH": str(mongod_path), "FLEETGRAPH_LOG_FORMAT": "json"}
    server = Server(directory, settings)
    # Agents are let in only where the public address is https, as behind a proxy.
    server.env["FLEETGRAPH_PUBLIC_URL"] = f"https://127.0.0.1:{server.port}"
    async with server:
        # Only now, so that the database does not inherit it.
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield server


async def measured(server, exchange):
    """What `exchange()` returns, and its `Cost`."""
    process, files = psutil.Process(server.process.pid), Path(f"/proc/{server.process.pid}")
    (files / "clear_refs").write_text("5")  # Starts the peak afresh.
    began, cpu = time.monotonic(), sum(process.cpu_times()[:2])
    answer = await exchange()
    seconds, cpu = time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu
    peak = int(re.search(r"VmHWM:\s*(\d+)", (files / "status").read_text())[1]) * 1024
    return answer, Cost(seconds, cpu, peak, max(1, os.getloadavg()[0] / os.cpu_count()))

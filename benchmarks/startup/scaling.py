"""Throughput of a query that costs the server much and the database nothing."""

import time
from itertools import repeat

import orjson
import psutil

from benchmarks.api.load import connected, drive
from benchmarks.served import cpu_seconds, rss_bytes
from benchmarks.startup.starts import Installation
from entities.base import Document

CONNECTIONS = 8
_WARM_UP_SECONDS = 1
_HEAVY = orjson.dumps({"query": "{ __schema { types { kind fields { type { kind name } } } } }"})


async def throughput(installation: Installation, workers: int, seconds: float) -> Document:
    """The first of the figures for each process is that of the one that was started."""
    began = time.perf_counter()
    async with (
        installation.serving(workers) as server,
        connected(server, CONNECTIONS) as connections,
    ):
        ready = time.perf_counter() - began
        children = psutil.Process(server.pid).children()
        pids = [
            server.pid,
            *(each.pid for each in children if "app.server.workers.main" in each.cmdline()),
        ]
        await drive(connections, repeat(_HEAVY), _WARM_UP_SECONDS)
        before, began = [cpu_seconds(pid) for pid in pids], time.perf_counter()
        answered = len(await drive(connections, repeat(_HEAVY), seconds))
        elapsed = time.perf_counter() - began
        used = [cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)]
        return {
            "workers": workers,
            "readySeconds": ready,
            "perSecond": answered / elapsed,
            "cores": [each / elapsed for each in used],
            "bytes": [rss_bytes(pid) for pid in pids],
        }

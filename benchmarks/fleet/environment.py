"""A database, a server and the simulator, and the calls that the benchmark makes to them."""

import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from benchmarks.database import BenchDatabase, throwaway_database
from benchmarks.fleet import simulator
from benchmarks.served import ROOT, Served, free_port, served, served_fleetgraph
from entities.base import Document

_PATIENCE_SECONDS = 90


class Failed(Exception):
    """The run cannot give true figures."""


async def graphql(
    http: aiohttp.ClientSession, url: str, token: str, query: str, /, **variables: object
) -> Any:
    """The value of the query's one root field."""
    async with http.post(
        f"{url}/graphql",
        json={"query": query, "variables": variables},
        headers={"Authorization": f"Bearer {token}"},
    ) as response:
        answer: Document = await response.json()
    if "errors" in answer:
        raise Failed(f"The server refused a request: {answer['errors'][0]['message']}")
    return next(iter(answer["data"].values()))


@dataclass(frozen=True)
class Environment:
    database: BenchDatabase
    server: Served
    simulator: Served
    http: aiohttp.ClientSession

    async def ask(self, query: str, **variables: object) -> Any:
        return await graphql(self.http, self.server.url, self.server.token, query, **variables)

    async def order(self, name: str, **parameters: int) -> Any:
        async with self.http.post(f"{self.simulator.url}/{name}", params=parameters) as response:
            return await response.json()

    async def wait_out(self, what: str, count: Callable[[], Awaitable[int]], every: float) -> None:
        """Until `count` is 0. It fails once that has stopped falling."""
        fewest, since = math.inf, time.monotonic()
        while (left := await count()) > 0:
            if left < fewest:
                fewest, since = left, time.monotonic()
            elif time.monotonic() - since > _PATIENCE_SECONDS:
                ending = self.server.log.read_text()[-2000:]
                raise Failed(f"{left} {what}. The server's log ends:\n{ending}")
            await asyncio.sleep(every)


def cluster_name(number: int) -> str:
    return f"cluster-{number}"


@asynccontextmanager
async def open_environment(
    clusters: int, objects: int, driver: str | None
) -> AsyncIterator[Environment]:
    simulator.allow_many_connections()
    port, control_port = free_port(), free_port()
    numbers = map(str, (clusters, objects, port, control_port))
    command = [sys.executable, "-m", simulator.__name__, *numbers]
    importable, loopback = {"PYTHONPATH": str(ROOT)}, {"FLEETGRAPH_EGRESS_ALLOW": "127.0.0.1/32"}
    async with (
        throwaway_database() as database,
        served("simulator", command, control_port, importable, ready=simulator.READY) as simulated,
        served_fleetgraph(database, driver=driver, env=loopback) as server,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        yield Environment(database, server, simulated, http)

"""Warm starts, timed from before the exec to the first answered query."""

import secrets
import statistics
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import orjson
import psutil

from adapters.mongo.connection.client import open_database
from adapters.mongo.embedded import running_url
from adapters.mongo.store import Store
from app.server.data_directory import DataDirectory
from benchmarks.api.load import BadAnswer, connected
from benchmarks.seeding import seed_fleet
from benchmarks.served import Served, cpu_seconds, free_port, rss_bytes, served
from entities.base import Document

CLAIMS = 10_000
QUERIES = 200
_PAGE = """query ($cluster: String!, $first: Int) {
  infra_listPVCs(clusterName: $cluster, pq: {first: $first}) {
    totalCount
    edges { node { id metadata { name namespace labels } spec { volumeName } status { phase } } }
  }
}"""


class Installation:
    """A data directory, with the embedded database unless `mongo_url` names another."""

    def __init__(self, directory: Path, mongo_url: str | None = None) -> None:
        self._directory, self._mongo_url = DataDirectory.at(directory), mongo_url
        self._token = secrets.token_hex()
        self._clusters: list[str] = []

    @asynccontextmanager
    async def serving(self, workers: int = 1) -> AsyncIterator[Served]:
        port = free_port()
        command = [str(Path(sys.executable).with_name("fleetgraph")), "serve"]
        command += [f"--port={port}", f"--data-dir={self._directory.path}", f"--workers={workers}"]
        env: Mapping[str, str] = {
            "FLEETGRAPH_BOOTSTRAP_TOKEN": self._token,
            "FLEETGRAPH_MONGO_URL": self._mongo_url or "",
        }
        async with served("fleetgraph", command, port, env, ready="is ready") as server:
            yield replace(server, token=self._token)

    async def populate(self) -> None:
        """The first start, which also caches bytecode and installs mongod, and then a fleet."""
        async with self.serving():
            url = self._mongo_url or running_url(self._directory.database)
            assert url
            async with open_database(url, "pymongo") as database:
                clusters = await seed_fleet(Store(database), CLAIMS)
        self._clusters = [each.metadata.name for each in clusters]

    async def warm_starts(self, count: int, database_pid: int | None = None) -> Document:
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            runs = [await self._start(http, database_pid) for _ in range(count)]
        seconds = [each["seconds"] for each in runs]
        return {
            "medianSeconds": statistics.median(seconds),
            "worstSeconds": max(seconds),
            "cpuSeconds": statistics.median(each["cpuSeconds"] for each in runs),
            **{
                name: max(each[name] for each in runs)
                for name in ("readyBytes", "usedBytes", "databaseBytes")
            },
            "runs": runs,
        }

    async def _start(self, http: httpx.AsyncClient, database_pid: int | None) -> Document:
        began = time.perf_counter()
        async with self.serving() as server, connected(server, 1) as (connection,):
            if (await http.get(f"{server.url}/readyz")).status_code != 200:
                raise BadAnswer("it announced itself before /readyz was green")
            await connection.ask(self._page(0))
            run = {
                "seconds": time.perf_counter() - began,
                "cpuSeconds": cpu_seconds(server.pid),
                "readyBytes": rss_bytes(server.pid),
            }
            for number in range(QUERIES):
                await connection.ask(self._page(number))
            family = psutil.Process(server.pid).children()
            pid = next((each.pid for each in family if each.name() == "mongod"), database_pid)
            database_bytes = rss_bytes(pid) if pid else 0
            return run | {"usedBytes": rss_bytes(server.pid), "databaseBytes": database_bytes}

    def _page(self, number: int) -> bytes:
        cluster = self._clusters[number % len(self._clusters)]
        variables = {"cluster": cluster, "first": 100 - number % 80}
        return orjson.dumps({"query": _PAGE, "variables": variables})

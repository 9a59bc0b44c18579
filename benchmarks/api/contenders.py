"""The servers that are measured, and how each is started."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from adapters.toolchain import locate
from app.web_build import NODE, WebBundle
from benchmarks.database import BenchDatabase
from benchmarks.served import ROOT, Served, free_port, served, served_fleetgraph
from entities.access.accounts import Role

PEERS = ROOT / "benchmarks/peers"


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    is_ours: bool = False
    """Then its name is a driver's, and it keeps rendered records."""
    runs_on_node: bool = False


CONTENDERS = {
    each.name: each
    for each in (
        Contender("pymongo", "fleetgraph, PyMongo", is_ours=True),
        Contender("motor", "fleetgraph, Motor", is_ours=True),
        Contender("strawberry", "stock Strawberry"),
        Contender("apollo", "Apollo Server", runs_on_node=True),
        Contender("mercurius", "Mercurius with JIT", runs_on_node=True),
    )
}


class _PeerPackages(WebBundle):
    def __init__(self) -> None:
        super().__init__()
        self.sources = PEERS


async def node_program() -> Path:
    """The pinned series, never the one on PATH: an older V8 would slow the peers."""
    return await locate(replace(NODE, suitable=None))


@asynccontextmanager
async def started(contender: Contender, database: BenchDatabase) -> AsyncIterator[Served]:
    if contender.is_ours:
        async with served_fleetgraph(database, driver=contender.name, role=Role.VIEWER) as server:
            yield server
        return
    if contender.runs_on_node:
        await asyncio.to_thread(_PeerPackages().run)
        command = [str(await node_program()), str(PEERS / f"{contender.name}.js")]
        env = {"NODE_ENV": "production"}
    else:
        command = [sys.executable, "-m", "benchmarks.peers.stock_strawberry"]
        env = {"PYTHONPATH": str(ROOT)}
    port = free_port()
    env |= {"MONGO_URL": database.url, "PORT": str(port)}
    async with served(contender.title, command, port, env) as server:
        yield server

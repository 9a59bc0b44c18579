"""What the figures were measured on."""

import asyncio
import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import orjson
import psutil

from benchmarks.api.contenders import PEERS, Contender, node_program
from benchmarks.database import BenchDatabase

_PYTHON_PACKAGES = ("strawberry-graphql", "graphql-core", "fastapi", "uvicorn", "pymongo", "motor")
_NODE_PACKAGES = ("@apollo/server", "mercurius", "graphql-jit", "fastify", "graphql", "mongodb")


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {system}"


async def versions(contenders: Sequence[Contender], database: BenchDatabase) -> dict[str, str]:
    found = {"MongoDB": database.version, "Python": platform.python_version()}
    found |= {name: version(name) for name in _PYTHON_PACKAGES}
    if any(each.runs_on_node for each in contenders):
        node = await asyncio.create_subprocess_exec(
            await node_program(), "--version", stdout=asyncio.subprocess.PIPE, env={}
        )
        found["Node"] = (await node.communicate())[0].decode().strip().removeprefix("v")
        locked = orjson.loads((PEERS / "package-lock.json").read_bytes())["packages"]
        found |= {name: locked[f"node_modules/{name}"]["version"] for name in _NODE_PACKAGES}
    return found

"""Servers as processes on loopback, and what a process has used."""

import asyncio
import os
import re
import shlex
import signal
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from adapters.system.private_files import write_private
from adapters.system.tethered_process import tethered
from benchmarks.database import BenchDatabase
from entities.access.accounts import Role, TokenIn
from entities.errors import StartupError
from services.access.tokens import LOCAL_OPERATOR, create_token

ROOT = Path(__file__).parents[1]
_START_SECONDS = 300
_INHERITED = re.compile(r"PATH|HOME|TMPDIR|XDG_CACHE_HOME|FLEETGRAPH_CACHE_DIR")
# A file keeps the database's password off the command line.
_WITH_ENVIRONMENT = ("/bin/sh", "-c", '. ./environment && exec "$@"', "sh")


@dataclass(frozen=True)
class Served:
    port: int
    pid: int
    log: Path
    token: str = field(default="", repr=False)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@asynccontextmanager
async def served_fleetgraph(
    database: BenchDatabase,
    *,
    driver: str | None = None,
    role: Role = Role.MEMBER,
    env: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> AsyncIterator[Served]:
    """`fleetgraph serve`, and a token of the default account that is not an operator's."""
    port = free_port()
    program = str(Path(sys.executable).with_name("fleetgraph"))
    command = [program, "serve", "--port", str(port), "--data-dir", "data", *arguments]
    settings = {
        "FLEETGRAPH_MONGO_URL": database.url,
        "FLEETGRAPH_KEY_RING": str(database.directory / "key-ring"),
        **({"FLEETGRAPH_MONGO_DRIVER": driver} if driver else {}),
        **(env or {}),
    }
    async with served("fleetgraph", command, port, settings, ready="is ready") as server:
        token = await create_token(database.store, LOCAL_OPERATOR, TokenIn(name="bench", role=role))
        yield Served(port, server.pid, server.log, token["secret"])


@asynccontextmanager
async def served(
    name: str, command: Sequence[str], port: int, env: Mapping[str, str], *, ready: str = ""
) -> AsyncIterator[Served]:
    """Yields once the program listens and has printed `ready`. It cannot outlive this process."""
    variables = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k)} | dict(env)
    exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        directory = Path(folder)
        write_private(directory / "environment", exports.encode())
        log = directory / "output"
        with log.open("wb") as output:
            async with tethered(
                directory,
                [*_WITH_ENVIRONMENT, *command],
                output=output,
                stop_seconds=30,
                when_orphaned=signal.SIGTERM,
            ) as process:
                deadline = time.monotonic() + _START_SECONDS
                while not (ready in log.read_text() and _is_listening(port)):
                    if process.returncode is not None or time.monotonic() > deadline:
                        raise StartupError(f"{name} did not start. It printed:\n{log.read_text()}")
                    await asyncio.sleep(0.05)
                yield Served(port, process.pid, log)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def cpu_seconds(pid: int) -> float:
    """User and system time of all of a process's threads, without its children."""
    if sys.platform == "linux":
        with suppress(OSError):
            # The id that clock_getcpuclockid(3) gives. It counts nanoseconds; /proc counts 10 ms.
            return time.clock_gettime(~pid << 3 | 2)
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def rss_bytes(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

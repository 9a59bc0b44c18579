"""One run of Helm: at low priority, within limits, and tied to the life of this process.

It uses `subprocess` and polls, because uvloop can neither place a child in a process group nor
start one without copying this process.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

import psutil

from adapters.helm.errors import HelmError
from adapters.helm.workspace import Workspace
from entities.timing import TIMING

MAX_CPU_SECONDS = 120
MAX_MEMORY_BYTES = 2 * 2**30
MAX_OUTPUT_BYTES = 64 * 2**20

_POLL_SECONDS = 0.05
_IDLE_SECONDS = 0.3
_MAX_ERROR_BYTES = 2**18
# Its input closes however this process ends, `kill -9` included. It leads Helm's process group,
# which Ctrl-C does not reach. A session would do that too, but Linux can give each session an equal
# share of the CPU whatever its priority.
_GUARD = "trap '' HUP TERM; read -r _; rm -rf -- \"$1\"; kill -KILL 0"


@dataclass(frozen=True)
class Outcome:
    status: int
    output: bytes
    errors: str


async def run(
    command: Sequence[str], workspace: Workspace, starts: asyncio.Semaphore, timeout: float
) -> Outcome:
    """Holds the semaphore `starts` until the process first blocks."""
    stdout, stderr = workspace.output(), workspace.output()
    with ExitStack() as start:
        await starts.acquire()
        start.callback(starts.release)
        async with _started(command, workspace, stdout, stderr) as process:
            status = await _supervise(process, (stdout, stderr), timeout, start.close)
    if status < 0:
        raise HelmError(f"Helm was ended by signal {-status}; try again", permanent=False)
    stdout.seek(0)
    stderr.seek(max(0, _size(stderr) - _MAX_ERROR_BYTES))
    return Outcome(status, stdout.read(), stderr.read().decode(errors="replace"))


@asynccontextmanager
async def _started(
    command: Sequence[str], workspace: Workspace, stdout: IO[bytes], stderr: IO[bytes]
) -> AsyncIterator[Popen[bytes]]:
    with ExitStack() as stack:
        helm = _spawn(stack, command, workspace, stdout, stderr)
        try:
            yield helm
        finally:
            # On SIGTERM Helm marks the revision as failed. Leaving the stack kills what remains.
            helm.terminate()
            deadline = time.monotonic() + TIMING.helm_stop
            while helm.poll() is None and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)


def _spawn(
    stack: ExitStack,
    command: Sequence[str],
    workspace: Workspace,
    stdout: IO[bytes],
    stderr: IO[bytes],
) -> Popen[bytes]:
    guard = Popen(
        ["/bin/sh", "-c", _GUARD, "sh", str(workspace.home)],
        env={"PATH": os.defpath},
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        process_group=0,
    )
    stack.enter_context(guard)
    stack.callback(guard.kill)
    helm = Popen(
        ["nice", "-n", "10", *command],
        cwd=workspace.home,
        env=workspace.environment(),
        pass_fds=workspace.descriptors,
        stdin=DEVNULL,
        stdout=stdout,
        stderr=stderr,
        process_group=guard.pid,
    )
    stack.enter_context(helm)
    stack.callback(helm.kill)
    return helm


async def _supervise(
    helm: Popen[bytes], outputs: Sequence[IO[bytes]], timeout: float, started: Callable[[], None]
) -> int:
    usage = psutil.Process(helm.pid)
    began = last_busy = time.monotonic()
    cpu = 0.0
    while True:
        status = helm.poll()
        if sum(map(_size, outputs)) > MAX_OUTPUT_BYTES:
            raise _runaway(helm, f"wrote more than {MAX_OUTPUT_BYTES >> 20} MiB")
        if status is not None:
            return status
        now = time.monotonic()
        with suppress(psutil.Error):
            if usage.memory_info().rss > MAX_MEMORY_BYTES:
                raise _runaway(helm, f"used more than {MAX_MEMORY_BYTES >> 20} MiB of memory")
            if (used := sum(usage.cpu_times()[:2])) > cpu:
                cpu, last_busy = used, now
        if cpu > MAX_CPU_SECONDS:
            raise _runaway(helm, f"computed for more than {MAX_CPU_SECONDS} s")
        if now - began > timeout:
            raise HelmError(
                f"Helm did not finish within {timeout:.0f} s and was stopped; check that the "
                "cluster answers",
                permanent=False,
            )
        if now - last_busy > _IDLE_SECONDS or now - began > TIMING.helm_start:
            started()
        await asyncio.sleep(_POLL_SECONDS)


def _runaway(helm: Popen[bytes], excess: str) -> HelmError:
    helm.kill()
    return HelmError(f"Helm {excess} and was stopped; look for a runaway loop in the templates")


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size

"""Keeps one component running: installs its program, starts it, and restarts it when it ends."""

import asyncio
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import structlog

from adapters.hosted_processes.ports import is_free
from adapters.hosted_processes.process import (
    Ownership,
    component_process,
    end_leftover,
    keep_output,
)
from adapters.system.private_files import write_private
from adapters.toolchain import Program, locate
from entities.errors import StartupError
from entities.hosted_clusters.components import Definition
from entities.hosted_clusters.pki import LOOPBACK, Leaf

PORT_IN_USE = "PORT_IN_USE"
_FIRST_DELAY, _LONGEST_DELAY = 0.2, 30.0
_START_SECONDS = 120
_PROBE_SECONDS = 10

log = structlog.get_logger()


@dataclass(frozen=True)
class Problem:
    message: str
    reason: str


class _TakenOver(Exception):
    pass


class Supervised:
    def __init__(
        self,
        directory: Path,
        definition: Definition,
        program: Program,
        cache: Path | None,
        state: Path | None,
    ) -> None:
        """Once it has answered, it is not started again without its `state`, if it has any."""
        self._state, self._has_answered = state, False
        self.definition, self.program = definition, program
        self._directory, self._cache = directory, cache
        self._started: float | None = None
        self._problem: Problem | None = None
        self._delay = _FIRST_DELAY
        self.is_installed = False
        self._ownership = Ownership(directory)
        with suppress(OSError):  # The first run tries again, and reports it.
            self._ownership.take()
        self._task = asyncio.create_task(self._keep_running())

    @property
    def problem(self) -> Problem | None:
        """Why it does not answer, unless it is only starting."""
        if self._started and time.monotonic() - self._started > _START_SECONDS:
            return Problem(f"{self.program.executable} runs, but is not healthy.", "UNHEALTHY")
        return self._problem

    async def answers(self, authority: str) -> bool:
        if self._started is None:
            return False
        probe = self.definition.probe
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_PROBE_SECONDS)) as session,
                session.get(
                    f"https://{LOOPBACK}:{probe.port}{probe.ready_path}",
                    ssl=self._tls(authority),
                    allow_redirects=False,
                ) as response,
            ):
                is_ready = response.status == 200
        except (aiohttp.ClientError, OSError):
            return False
        if is_ready and self._started:
            self._problem, self._delay, self._has_answered = None, _FIRST_DELAY, True
        return is_ready

    def stop(self) -> asyncio.Future[object]:
        """The stop continues even if the caller is cancelled."""
        if not self._task.cancelling():
            self._task.cancel()
        return asyncio.ensure_future(asyncio.wait([self._task]))

    @property
    def is_stopping(self) -> bool:
        return bool(self._task.cancelling()) or self._task.done()

    def _tls(self, authority: str) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=authority)
        if f"{Leaf.ETCD}.key" in self.definition.files:
            stem = self._directory / Leaf.ETCD
            context.load_cert_chain(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        return context

    async def _keep_running(self) -> None:
        while True:
            try:
                self._problem = await self._run()
            except _TakenOver:
                return
            except StartupError as error:
                self._problem = Problem(str(error), "INSTALL")
            except OSError as error:
                name = self.program.executable
                self._problem = Problem(f"{name} cannot start: {error.strerror}.", "SYSTEM")
            log.warning(
                "a hosted component is down; starting it again",
                directory=str(self._directory),
                reason=self._problem.message,
            )
            await asyncio.sleep(self._delay)
            self._delay = min(self._delay * 2, _LONGEST_DELAY)

    async def _run(self) -> Problem:
        name = self.program.executable
        executable = await locate(self.program, cache_dir=self._cache)
        self.is_installed = True
        self._require_ownership()
        if self._has_answered and self._state and not self._state.is_dir():
            return Problem(f"The data of {name} is gone.", "DATA_LOST")
        await end_leftover(self._directory)
        self._require_ownership()
        for port in self.definition.ports.values():
            if not is_free(port):
                return Problem(f"Another program has the port {port} of {name}.", PORT_IN_USE)
        self._write_files()
        command = [str(executable), *self.definition.flags]
        try:
            async with component_process(self._directory, command) as run:
                assert run.stdout
                self._started = time.monotonic()
                last_line = await keep_output(run.stdout, self._directory / "output.log")
                status = await run.wait()
        finally:
            self._started = None
        self._require_ownership()
        if status < 0:
            return Problem(f"{name} ended on signal {-status}, and is started again.", "CRASHED")
        return Problem(f"{name} exited with status {status}: {last_line}", "CRASHED")

    def _require_ownership(self) -> None:
        if not self._ownership.was_taken:
            self._ownership.take()
        elif self._ownership.is_lost:
            raise _TakenOver

    def _write_files(self) -> None:
        for name, text in self.definition.files.items():
            path = self._directory / name
            if not path.is_file() or path.read_bytes() != text.encode():
                write_private(path, text.encode())

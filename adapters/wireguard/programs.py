"""Running the system's network programs, here or in a network namespace of the gateway's own."""

import asyncio
import os
import shutil
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

from adapters.system.tasks import terminate
from entities.errors import StartupError

_ENVIRONMENT = {"LC_ALL": "C"}
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PACKAGES = {
    "wg": "wireguard-tools",
    "ip": "iproute2",
    "nft": "nftables",
    "dnsmasq": "dnsmasq-base",
    "tee": "coreutils",
    "cat": "coreutils",
    **dict.fromkeys(("setpriv", "nsenter", "unshare"), "util-linux"),
}
_TIMEOUT_SECONDS = 60
_STOP_SECONDS = 5


class ProgramFailed(StartupError):
    pass


def find(program: str) -> str | None:
    return shutil.which(program) or shutil.which(program, path=_SYSTEM_PATH)


def require_system(*programs: str) -> None:
    """Names everything that is missing at once."""
    if sys.platform != "linux":
        raise StartupError("A gateway runs only on Linux.")
    faults = []
    if os.geteuid() != 0:
        faults.append("A gateway makes network interfaces, so it needs root. Run it with sudo.")
    if missing := [
        each for each in ("wg", "ip", "nft", "setpriv", "tee", *programs) if not find(each)
    ]:
        packages = " ".join(sorted({_PACKAGES[each] for each in missing}))
        faults.append(
            f"These programs are missing: {', '.join(missing)}. "
            f"On Debian or Ubuntu: apt-get install {packages}"
        )
    if faults:
        raise StartupError("\n".join(faults))


def _path(program: str) -> str:
    if path := find(program):
        return path
    raise ProgramFailed(f"The program {program} is missing. Install it.")


async def _spawn(*command: str, stdin: int, stderr: int) -> Process:
    # In a session of its own, Ctrl-C reaches only the gateway, which then stops things in order.
    return await asyncio.create_subprocess_exec(
        *command, stdin=stdin, stdout=PIPE, stderr=stderr, env=_ENVIRONMENT, start_new_session=True
    )


@dataclass(frozen=True)
class Namespace:
    path: str | None = None
    """None for the one that the gateway was started in."""

    async def run(self, program: str, *arguments: str, stdin: str = "") -> str:
        enter = (_path("nsenter"), f"--net={self.path}") if self.path else ()
        process = await _spawn(*enter, _path(program), *arguments, stdin=PIPE, stderr=PIPE)
        command = " ".join((program, *arguments[:6]))
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                output, errors = await process.communicate(stdin.encode())
        except TimeoutError:
            raise ProgramFailed(f"`{command}` did not end in {_TIMEOUT_SECONDS} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        if process.returncode:
            raise ProgramFailed(
                f"`{command}` failed: {errors.decode(errors='replace')[:500].strip()}"
            )
        return output.decode(errors="replace")

    async def ip(self, *arguments: object) -> str:
        return await self.run("ip", *map(str, arguments))

    async def configure(self, interface: str, setting: str, value: int) -> None:
        """Set an IPv4 sysctl of one interface."""
        await self.run("tee", f"/proc/sys/net/ipv4/conf/{interface}/{setting}", stdin=f"{value}\n")

    async def remove_link(self, name: str) -> None:
        """It may be gone already."""
        with suppress(ProgramFailed):
            await self.ip("link", "delete", "dev", name)


MACHINE = Namespace()


@asynccontextmanager
async def private_namespace() -> AsyncIterator[Namespace]:
    """Only a descriptor of this process holds it, so it goes even if the gateway is killed."""
    maker = await _spawn(_path("unshare"), "--net", _path("cat"), stdin=PIPE, stderr=STDOUT)
    assert maker.stdin
    assert maker.stdout
    try:
        maker.stdin.write(b"\n")
        if (answer := await maker.stdout.readline()) != b"\n":
            raise ProgramFailed(
                f"Cannot make a network namespace: {answer.decode(errors='replace').strip()}. "
                "In a container, the gateway needs to be privileged."
            )
        descriptor = os.open(f"/proc/{maker.pid}/ns/net", os.O_RDONLY)
    finally:
        maker.stdin.close()
        await maker.wait()
    try:
        yield Namespace(f"/proc/{os.getpid()}/fd/{descriptor}")
    finally:
        os.close(descriptor)


@asynccontextmanager
async def removed_if_killed(link: str) -> AsyncIterator[None]:
    """Deletes one of the machine's interfaces if this process ends inside the block.

    A shell waits for a pipe from this process, which closes however the process ends.
    """
    script = 'read -r _ || exec "$0" link delete dev "$1"'
    watcher = await _spawn("/bin/sh", "-c", script, _path("ip"), link, stdin=PIPE, stderr=DEVNULL)
    try:
        yield
    finally:
        await watcher.communicate(b"\n")


class Daemon:
    """A program that ends when the gateway does, however that happens."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._lines: deque[str] = deque(maxlen=20)
        self._spoke = asyncio.Event()
        self._awaited = ""
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, program: str, *arguments: str, privileges: Sequence[str] = ()) -> Self:
        setpriv = (_path("setpriv"), *privileges, "--pdeathsig=TERM")
        return cls(await _spawn(*setpriv, _path(program), *arguments, stdin=DEVNULL, stderr=STDOUT))

    @property
    def is_running(self) -> bool:
        return not self._reading.done()

    @property
    def output(self) -> str:
        return " ".join(self._lines)

    async def says(self, words: str) -> bool:
        """Wait for `words` in its output, right after `start`. False if it exits or hangs."""
        self._awaited = words
        with suppress(TimeoutError):
            await asyncio.wait_for(self._spoke.wait(), _TIMEOUT_SECONDS)
        return self._spoke.is_set() and self._process.returncode is None

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            self._process.send_signal(number)

    async def stop(self) -> None:
        await terminate(self._process, _STOP_SECONDS)
        await self._reading

    async def _read(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            self._lines.append(line.decode(errors="replace").strip())
            if self._awaited in self._lines[-1]:
                self._spoke.set()
        await self._process.wait()
        self._spoke.set()

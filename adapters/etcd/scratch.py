"""Restores a snapshot into a data directory, and runs a throwaway etcd on one."""

import asyncio
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from adapters.etcd.answers import EtcdError, EtcdTimeout
from adapters.etcd.connecting import etcd_at_socket
from adapters.system.tethered_process import tethered
from adapters.toolchain import ETCD, locate
from entities.errors import StartupError

if TYPE_CHECKING:
    from adapters.etcd.client import EtcdClient

# etcd takes a socket's name in the form of a host and a port, and makes it where it runs.
_CLIENT, _PEER = "client:0", "peer:0"
_MEMBER = {
    "name": "scratch",
    "data-dir": "data",
    "initial-cluster": f"scratch=unix://{_PEER}",
    "initial-advertise-peer-urls": f"unix://{_PEER}",
}
_SERVING = {
    "listen-peer-urls": f"unix://{_PEER}",
    "listen-client-urls": f"unix://{_CLIENT}",
    "advertise-client-urls": f"unix://{_CLIENT}",
    "enable-grpc-gateway": "false",
    "heartbeat-interval": "10",
    "election-timeout": "50",
}


class NotRun(EtcdError):
    """The cause lies with this machine, and says nothing about the snapshot."""


@dataclass(frozen=True)
class LocalEtcd:
    cache: Path | None
    version = ETCD.version

    async def restore(self, directory: Path, snapshot: Path, member: Mapping[str, str]) -> None:
        """`etcdctl snapshot restore`, run in `directory` with the flags in `member`."""
        etcdctl = (await self._etcd()).resolve().with_name("etcdctl")
        command = [str(etcdctl), "snapshot", "restore", str(snapshot), *_flags(member)]
        async with _running(directory, command, PIPE) as process:
            output, _ = await process.communicate()
        if process.returncode == -signal.SIGKILL or b"no space left" in output:
            raise NotRun("The server ran out of disk space or memory.")
        if process.returncode:
            # Its words may quote a key or a value.
            raise EtcdError(f"etcdctl {self.version} could not restore the snapshot.")

    @asynccontextmanager
    async def scratch(self, directory: Path, snapshot: Path) -> AsyncIterator["EtcdClient"]:
        """It listens only on sockets in `directory`, which must be private."""
        await self.restore(directory, snapshot, _MEMBER)
        command = [str(await self._etcd()), *_flags(_MEMBER | _SERVING)]
        async with _running(directory, command, DEVNULL) as process:
            await self._until_serving(process, directory / _CLIENT)
            try:
                async with etcd_at_socket(directory / _CLIENT) as etcd:
                    yield etcd
            except EtcdTimeout:
                raise NotRun("The scratch etcd did not answer in time.") from None

    async def _until_serving(self, process: Process, socket: Path) -> None:
        while process.returncode is None:
            with suppress(EtcdError):
                async with etcd_at_socket(socket) as etcd:
                    if (await etcd.status()).leader_id:
                        return
            await asyncio.sleep(0.1)
        if process.returncode == -signal.SIGKILL:
            raise NotRun("The server ran out of memory.")
        raise EtcdError(f"etcd {self.version} did not start on the restored snapshot.")

    async def _etcd(self) -> Path:
        try:
            return await locate(ETCD, cache_dir=self.cache)
        except StartupError:
            raise NotRun(f"The server could not install etcd {self.version}.") from None


def _running(
    directory: Path, command: Sequence[str], output: BinaryIO | int
) -> AbstractAsyncContextManager[Process]:
    return tethered(directory, command, output=output, stop_seconds=0, when_orphaned=signal.SIGKILL)


def _flags(values: Mapping[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]

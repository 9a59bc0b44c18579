"""Runs Helm's commands against a cluster."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from adapters.helm import process
from adapters.helm.errors import HelmError, from_cluster, from_output
from adapters.helm.trust.relay import CHANGED, CheckedRecords, CheckingRelay
from adapters.helm.tunnel import Tunnel
from adapters.helm.workspace import Workspace, sweep
from adapters.kubernetes.credentials import sent_secrets
from adapters.toolchain import HELM, locate
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy
from entities.errors import StartupError

CONCURRENT_STARTS = min(max(os.cpu_count() or 2, 2), 8)


@dataclass(frozen=True)
class Command:
    verb: str
    flags: Sequence[str]
    """A flag and its value are one word, joined by `=`."""
    operands: Sequence[str]
    chart: bytes | None = field(default=None, repr=False)
    values: bytes | None = field(default=None, repr=False)
    timeout: int = 0
    records: CheckedRecords | None = None
    """If given, Helm reads no other records of its release."""

    @property
    def deadline(self) -> int:
        """Helm grants its timeout anew to each hook and each wait."""
        return 300 + 6 * self.timeout


class Runner:
    def __init__(self, policy: EgressPolicy, override: Path | None, cache_dir: Path | None) -> None:
        self._policy, self._override, self._cache_dir = policy, override, cache_dir
        self._program: Path | None = None
        self._locating = asyncio.Lock()
        self._starts = asyncio.Semaphore(CONCURRENT_STARTS)

    async def run(self, access: ClusterAccess | None, command: Command) -> bytes:
        """What the command printed. Without `access`, Helm has no cluster."""
        program, tunnel = await self._located(), None
        try:
            async with AsyncExitStack() as stack:
                kubeconfig = ""
                if access:
                    tunnel = await stack.enter_async_context(self._tunnel(access, command))
                    kubeconfig = tunnel.kubeconfig
                workspace = stack.enter_context(Workspace())
                words = [str(program), *_arguments(command, kubeconfig, workspace)]
                outcome = await process.run(words, workspace, self._starts, command.deadline)
        except OSError as error:
            raise HelmError(
                f"the server cannot run Helm ({error.strerror}); check its temporary directory "
                "and its limits on files and processes",
                permanent=False,
            ) from None
        if command.records and command.records.were_changed:
            raise HelmError(CHANGED)
        if outcome.status == 0:
            return outcome.output
        if not (access and tunnel):
            raise from_output(outcome.errors, workspace.names, ())
        if tunnel.failure:
            raise from_cluster(tunnel.failure)
        # Those who hold only the release's namespace are not shown the cluster's address.
        names = workspace.names | {tunnel.address: "the server's relay", access.server: ""}
        raise from_output(outcome.errors, names, [tunnel.password, *sent_secrets(access)])

    def _tunnel(self, access: ClusterAccess, command: Command) -> Tunnel:
        if command.records:
            return CheckingRelay(access, self._policy, command.records)
        return Tunnel(access, self._policy)

    async def _located(self) -> Path:
        async with self._locating:
            if self._program is None or not os.access(self._program, os.X_OK):
                await asyncio.to_thread(sweep)
                try:
                    self._program = await locate(
                        HELM, override=self._override, cache_dir=self._cache_dir
                    )
                except StartupError as error:
                    raise HelmError(str(error), permanent=False) from None
            return self._program


def _arguments(command: Command, kubeconfig: str, workspace: Workspace) -> list[str]:
    path = workspace.input("kubeconfig", kubeconfig.encode())
    flags, operands = [f"--kubeconfig={path}", *command.flags], list(command.operands)
    if command.timeout:
        flags.append(f"--timeout={command.timeout}s")
    if command.values is not None:
        flags.append(f"--values={workspace.input('values', command.values)}")
    if command.chart is not None:
        operands.append(workspace.input("chart", command.chart))
    return [command.verb, *flags, "--", *operands]

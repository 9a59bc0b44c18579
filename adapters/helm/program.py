"""Helm's entry points: opening a release in a cluster, and rendering a chart without one."""

import asyncio
import io
import re
import tarfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.release import Release
from adapters.helm.rights import Rights
from adapters.helm.runner import Command, Runner
from adapters.helm.trust.records import Trust
from adapters.kubernetes import KubeClient
from entities.access.impersonation import Impersonation
from entities.charts.chart import Chart
from entities.clusters.kubeconfig import ClusterAccess
from entities.egress import EgressPolicy

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_ASKS_THE_CLUSTER = re.compile(rb"\blookup\b|\.Capabilities\b")
_FAILS_IN_ANY_CLUSTER = re.compile(r"parse error at|values don't meet the specifications")


class Helm:
    """Finds or installs the program when a command first needs it."""

    def __init__(
        self, policy: EgressPolicy, *, override: Path | None = None, cache_dir: Path | None = None
    ) -> None:
        self._policy = policy
        self._runner = Runner(policy, override, cache_dir)

    async def render_offline(self, chart: Chart, values: bytes, namespace: str, name: str) -> None:
        """Raises `HelmError`, which is permanent only if no cluster could make the chart render."""
        flags = [f"--namespace={namespace}", "--enable-dns=false"]
        try:
            await self._runner.run(None, Command("template", flags, [name], chart.archive, values))
        except HelmError as error:
            error.permanent = not await asyncio.to_thread(
                _may_differ_in_a_cluster, error, chart.archive
            )
            raise

    @asynccontextmanager
    async def release(
        self,
        access: ClusterAccess,
        namespace: str,
        name: str,
        *,
        identity: Impersonation | None = None,
        trust: Trust | None = None,
    ) -> AsyncIterator[Release]:
        """The release need not exist. Entering dials nothing. Without `trust`, each of Helm's
        records is taken as genuine."""
        if len(namespace) > 63 or not re.fullmatch(_LABEL, namespace):
            raise HelmError("a namespace has at most 63 lower-case letters, digits and inner '-'")
        if len(name) > 53 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
            raise HelmError(
                "a release's name has at most 53 lower-case letters, digits and inner '-' or '.'"
            )
        access = identity.applied_to(access) if identity else access
        async with AsyncExitStack() as stack:
            with cluster_errors():
                client = await stack.enter_async_context(KubeClient(access, self._policy))
            rights = Rights(client, namespace, identity.user if identity else None)
            yield Release(client, partial(self._runner.run, access), namespace, name, rights, trust)


def _may_differ_in_a_cluster(error: HelmError, archive: bytes) -> bool:
    """Whether a render that failed without a cluster could succeed with one."""
    if not error.permanent or "chart requires kubeVersion" in str(error):
        return True
    return not _FAILS_IN_ANY_CLUSTER.search(str(error)) and _asks_the_cluster(archive)


def _asks_the_cluster(archive: bytes) -> bool:
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for entry in files:
            if not (entry.isfile() and (file := files.extractfile(entry))):
                continue
            if re.search(r"/charts/[^/_.][^/]*\.tgz$", entry.name):
                if _asks_the_cluster(file.read()):
                    return True
            elif "/templates/" in entry.name and _ASKS_THE_CLUSTER.search(file.read()):
                return True
    return False

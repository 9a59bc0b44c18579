"""The control planes that this server runs: a directory and four supervised programs each."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from adapters.hosted_processes.ports import free_ports
from adapters.hosted_processes.process import end_leftover, revoke_ownership
from adapters.hosted_processes.supervised import Supervised
from adapters.system.private_files import private_directory
from adapters.toolchain import ETCD, kubernetes_program, locate
from entities.errors import Unavailable
from entities.hosted_clusters.cluster import Component
from entities.hosted_clusters.components import PROGRAMS, Definition


class ProcessHost:
    ETCD_DATA = "data"
    """Each program runs in a directory of its own, and its definition's paths start there."""

    def __init__(
        self, directory: Path, cache: Path | None, capacity: int, *, is_shared: bool = False
    ) -> None:
        """`is_shared` says that other processes use the directory too."""
        self.capacity, self._is_shared = capacity, is_shared
        self._directory, self._cache = directory, cache
        self._running: dict[tuple[str, Component], Supervised] = {}
        self._given_ports: dict[str, list[int]] = {}
        self._removed: set[str] = set()

    def choose_ports(self, cluster_id: str, count: int, taken: set[int]) -> list[int]:
        """Also avoids those just given to clusters that have not recorded them yet."""
        self._given_ports[cluster_id] = free_ports(count, taken.union(*self._given_ports.values()))
        return self._given_ports[cluster_id]

    def has_data(self, cluster_id: str) -> bool:
        return self._data(cluster_id).is_dir()

    def running(self, cluster_id: str, component: Component) -> Supervised | None:
        return self._running.get((cluster_id, component))

    async def run(self, cluster_id: str, definition: Definition, release: str) -> Supervised:
        """Starts it, or replaces one that runs another definition or release."""
        component = definition.component
        is_etcd = component is Component.ETCD
        program = ETCD if is_etcd else kubernetes_program(definition.program, release)
        if current := self.running(cluster_id, component):
            is_same = (current.definition, current.program) == (definition, program)
            if is_same and not current.is_stopping:
                return current
            await current.stop()
        self._require_not_removed(cluster_id)
        home, state = self._home(cluster_id, component), self._data(cluster_id) if is_etcd else None
        started = Supervised(home, definition, program, self._cache, state)
        self._running[cluster_id, component] = started
        return started

    async def install(self, release: str) -> None:
        """One package holds all of a release's programs. Raises StartupError."""
        program = kubernetes_program(PROGRAMS[Component.API_SERVER], release)
        await locate(program, cache_dir=self._cache)

    async def remove(self, cluster_id: str) -> None:
        # After a forced deletion, the cluster's reconciler may still be in the middle of a pass.
        self._removed.add(cluster_id)
        if self._is_shared:
            with suppress(OSError):
                private_directory(self._tombstone(cluster_id).parent)
                self._tombstone(cluster_id).touch(mode=0o600)
        await self.end(cluster_id)
        try:
            await asyncio.to_thread(_delete, self._directory / cluster_id)
        except OSError as error:
            raise Unavailable(f"The cluster's files cannot be removed: {error.strerror}.") from None
        self._given_ports.pop(cluster_id, None)

    async def end(self, cluster_id: str) -> None:
        """Stops its programs, whichever server started them, and keeps its files."""
        await self._stop(cluster_id)
        for component in Component:
            revoke_ownership(self._home(cluster_id, component))
        for component in Component:
            await end_leftover(self._home(cluster_id, component))

    @asynccontextmanager
    async def new_data(self, cluster_id: str) -> AsyncIterator[Path]:
        """A path to make a data directory at, which then takes the place of etcd's own."""
        self._require_not_removed(cluster_id)
        home = self._home(cluster_id, Component.ETCD)
        new, current = home / f"{self.ETCD_DATA}.new", home / self.ETCD_DATA
        try:
            for each in (self._directory, home.parent, home):
                private_directory(each)
            await asyncio.to_thread(_delete, new)
            yield new
            await asyncio.to_thread(_delete, current)
            new.rename(current)
        except OSError as error:
            raise Unavailable(f"The cluster's data cannot be replaced: {error.strerror}.") from None

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, {cluster_id for cluster_id, _ in self._running}))

    async def _stop(self, cluster_id: str) -> None:
        for component in reversed(Component):
            if current := self.running(cluster_id, component):
                await current.stop()
                self._running.pop((cluster_id, component), None)

    def _require_not_removed(self, cluster_id: str) -> None:
        if cluster_id in self._removed or self._tombstone(cluster_id).exists():
            raise Unavailable("The cluster is being deleted.")

    def _tombstone(self, cluster_id: str) -> Path:
        """Marks the cluster as removed for other processes, as `_removed` does for this one."""
        return self._directory.with_name(f"{self._directory.name}-removed") / cluster_id

    def _data(self, cluster_id: str) -> Path:
        return self._home(cluster_id, Component.ETCD) / self.ETCD_DATA / "member"

    def _home(self, cluster_id: str, component: Component) -> Path:
        return self._directory / cluster_id / PROGRAMS[component]


def _delete(directory: Path) -> None:
    # A forced deletion and the reconciler may both be removing it.
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(directory)

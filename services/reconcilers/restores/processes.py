"""Restores a control plane that runs as processes: ends them, and replaces etcd's data."""

from collections.abc import Sequence
from pathlib import Path

from adapters.etcd.scratch import LocalEtcd
from adapters.hosted_processes import ProcessHost
from adapters.keys.ring import KeyRing
from entities.hosted_clusters.cluster import HostedCluster
from entities.hosted_clusters.pki import LOOPBACK
from services.reconcilers.hosted_clusters.processes import ProcessRunner
from services.reconcilers.restores.plane import LOAD, STOP, Snapshot, Step
from services.reconcilers.runtime.steps import Outcome, passed

# A lone member never dials its own address, and its ports may not be chosen yet.
_PEER = f"https://{LOOPBACK}:0"
_MEMBER = {
    "name": "local",
    "initial-cluster": f"local={_PEER}",
    "initial-advertise-peer-urls": _PEER,
}


class ProcessPlane:
    def __init__(
        self,
        keys: KeyRing,
        host: ProcessHost,
        etcd: LocalEtcd,
        runner: ProcessRunner,
        cluster: HostedCluster,
        snapshot: Snapshot,
    ) -> None:
        self._keys, self._host, self._etcd, self._runner = keys, host, etcd, runner
        self._cluster, self._snapshot = cluster, snapshot

    def checks(self) -> Sequence[Step]:
        return []

    def steps(self) -> Sequence[Step]:
        return [Step(STOP, self._stop), Step(LOAD, self._load)]

    async def has_state(self) -> bool:
        """Also starts its etcd, which a restart of the server has ended."""
        await self._runner.start_etcd(self._keys)
        return self._host.has_data(self._cluster.id)

    async def _stop(self) -> Outcome:
        await self._host.end(self._cluster.id)
        return passed()

    async def _load(self) -> Outcome:
        async with self._snapshot() as snapshot, self._host.new_data(self._cluster.id) as data:
            member = _MEMBER | {"data-dir": data.name}
            await self._etcd.restore(data.parent, Path(snapshot.name), member)
        return passed()

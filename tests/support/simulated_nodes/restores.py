"""A simulated fleet whose clusters can be backed up and restored.

A control plane stops with its last machine. A founder that restores runs the real receiver at the
endpoint, and the real etcdctl on what that was sent.
"""

import asyncio
import shutil
from contextlib import suppress
from datetime import timedelta
from functools import partial
from urllib.parse import urlsplit

from adapters.etcd.connecting import _connected
from adapters.kubernetes import KubeClient, KubeError
from entities.clouds.cloud import API_PORT
from services.built_clusters.pki import issue_access, pki_of
from services.machines.life_cycle import control_plane_of
from tests.support.components.receiver import receiving
from tests.support.simulated_nodes.cloud import SimulatedFleet
from tests.support.simulated_nodes.control_plane import managed_plane

_TICK = 0.3
_PEER = "http://127.0.0.1:0"
_MEMBER = {"name": "default", "initial-cluster": f"default={_PEER}", "data-dir": "etcd"}


class RestorableFleet(SimulatedFleet):
    async def etcd_members(self, _connector, cluster, _stack):
        """In place of `etcd_access._members`, since this etcd has no pod to forward to."""
        plane = self.planes.get(cluster.metadata.name)
        port = plane and urlsplit(plane._etcd_url).port
        return [partial(_connected, f"ipv4:127.0.0.1:{port}", None)] if plane else []

    async def _run_cluster(self, cluster):
        registered = set()
        while (latest := await self.cluster(cluster.metadata.name)) and latest.id == cluster.id:
            if await self._may_found(latest) and (founder := await self._founder(latest)):
                await self._found(latest, founder, registered)
            await asyncio.sleep(_TICK)

    async def _founder(self, cluster):
        return next((each for each in await self._alive(cluster) if each.founds_cluster), None)

    async def _alive(self, cluster):
        running = {each.id for cloud in (self.aws, self.gcp) for each in cloud.instances()}
        machines = await control_plane_of(self.backend.store, cluster)
        return [each for each in machines if each.instance_id in running]

    async def _found(self, cluster, founder, registered):
        name, address = cluster.metadata.name, urlsplit(cluster.endpoint).hostname
        keys, directory = self.backend.keys, self._directory / founder.id
        directory.mkdir()
        if cluster.is_restoring:
            async with receiving(directory, pki_of(keys, cluster), address, API_PORT) as process:
                while process.poll() is None:
                    if not await self._alive(cluster):
                        return
                    await asyncio.sleep(_TICK)
            member = _MEMBER | {"initial-advertise-peer-urls": _PEER}
            await self.backend.local_etcd.restore(directory, directory / "snapshot.db", member)
        access = issue_access(keys, cluster, cluster.endpoint, "fleet", timedelta(days=1))
        async with (
            managed_plane(directory, address, pki_of(keys, cluster)) as self.planes[name],
            KubeClient(access, self.backend.connector.egress, request_timeout=5) as kube,
        ):
            while await self._alive(cluster):
                with suppress(KubeError):
                    await self._play_kubelets(kube, cluster, registered)
                await asyncio.sleep(_TICK)
            del self.planes[name]
        shutil.rmtree(directory)

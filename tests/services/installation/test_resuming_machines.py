"""`resume` names each recorded machine that the reconcilers would end with its disk."""

import pytest

from entities.machines.machine import MACHINES, MachinePhase
from tests.support.api import node_pools
from tests.support.api.managed_clusters import UPDATE, change
from tests.support.restores import Restored
from tests.support.simulated_nodes.cloud import SimulatedFleet

pytestmark = pytest.mark.slow


async def test_stopped_lost_and_surplus_machines_are_listed(mongo_url, tmp_path):
    async with SimulatedFleet(mongo_url, tmp_path / "old") as cloud:
        api, store = cloud.api, cloud.backend.store
        await cloud.create_cluster("shop", "gcp")
        pool = node_pools.pool_input("web", 4, 4, gcp=node_pools.on_gcp())
        await api.call(node_pools.CREATE, cluster="shop", pool=pool)

        async def workers():
            found = [each for each in await cloud.machines("shop") if each.pool_name]
            return [each.phase for each in found] == [MachinePhase.RUNNING] * 4 and found

        stopped, lost, *healthy = await cloud.until(workers)
        await api.call(UPDATE, c=change(paused=True))
        pool = node_pools.pool_input("web", 1, 1, gcp=node_pools.on_gcp())
        await api.call(node_pools.UPDATE, cluster="shop", pool=pool)
        await store.records(MACHINES, api.account).set({"_id": lost.id}, {"phase": "Lost"})

        clouds = {"AWS_ENDPOINT_URL": cloud.aws.url, "gcp_endpoint": cloud.gcp.url}
        restored = Restored(mongo_url, tmp_path, tmp_path / "old/key-ring.json", **clouds)
        await restored.take_backup(store)
        cloud.gcp.instance(stopped.instance_id)["status"] = "TERMINATED"
        await restored.restore()
        shown = await restored.command("resume", "--dry-run")

    def effect(subject):
        return "".join(line for line in shown.splitlines() if f"{subject} " in line)

    assert "is stopped, so it may be replaced" in effect(stopped.metadata.name)
    assert "recorded as lost, so it may be replaced" in effect(lost.metadata.name)
    assert "3 machines and a maxCount of 1" in effect("shop/web")
    assert not any(effect(each.metadata.name) for each in healthy)

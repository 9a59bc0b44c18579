"""Control-plane machines behind a load balancer."""

import pytest

from entities.machines.machine import MachinePhase

pytestmark = pytest.mark.slow


async def test_members_are_routed_once_joined_and_never_leave_without_a_quorum(simulated_fleet):
    cloud = simulated_fleet
    cloud.joins = lambda machine: machine.founds_cluster
    await cloud.create_cluster("shop", "gcp", availabilityMode="HA", wait=False)

    def routed():
        (targets,) = cloud.gcp.endpoints().values()
        return set(targets)

    async def members(count):
        found = [each for each in await cloud.machines("shop") if each.secret_given_at]
        return len(found) == count and sorted(found, key=lambda each: each.id)

    founder, _ = await cloud.until(lambda: members(2))
    assert routed() == {founder.instance_id}
    cloud.joins = lambda machine: True
    _, second, third = await cloud.until(lambda: members(3))
    await cloud.until(lambda: len(routed()) == 3)

    cloud.unready = {third.metadata.name}
    await cloud.machine_when(third, lambda it: it.status.checks["node"].error)
    await cloud.remove(second, wait=False)
    held = await cloud.machine_when(
        second, lambda it: "etcd" in it.status.checks and it.status.checks["etcd"].error
    )
    assert (held.phase, held.status.checks["etcd"].reason) == (MachinePhase.DRAINING, "QUORUM")
    assert routed() == {founder.instance_id, third.instance_id}
    assert len(cloud.gcp.instances()) == 3

    cloud.unready = set()
    await cloud.gone(second)
    assert second.instance_id not in {each.id for each in cloud.gcp.instances()}
    assert second.metadata.name not in await cloud.planes["shop"].kubectl("get", "nodes")

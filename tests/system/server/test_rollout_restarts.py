"""A rollout from the command line, on a server process that is killed whenever it has moved."""

import signal

import pytest

from tests.support.api.fleet_releases import GET, STAGES, Shop, attach_in_stages, states
from tests.support.api.operations import detach_all
from tests.support.components.server import Server
from tests.support.timing import timing_env
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DEV, PROD = STAGES


@pytest.fixture
async def server(tmp_path, control_plane, other_control_plane):
    env = timing_env(tmp_path, pending_poll=0.2)
    async with Server(tmp_path / "server", env=env) as running:
        await attach_in_stages(running.api, dev=control_plane, prod=other_control_plane)
        yield running
        await detach_all(running.api)


async def killed_at_each_step(server, end):
    """The steps that it was killed at, until the rollout has the phase `end`."""
    steps = []

    async def next_step():
        fleet = await server.api.one(GET, name="shop")
        step = fleet["status"]["rollout"]["phase"], *states(fleet).values()
        return step not in steps and step

    while not steps or steps[-1][0] != end:
        steps.append(await eventually(next_step, 120, 0.01))
        await server.stop(signal.SIGKILL)
        await server.start()
    return steps


def worked(history):
    """A deploy that was cut off leaves a failed revision."""
    return [status for _, status in history if status != "failed"]


async def test_kills_change_the_result_of_neither_a_good_nor_a_broken_version(
    server, control_plane, other_control_plane, chart_repo
):
    shop = Shop(server.api, chart_repo, control_plane, other_control_plane)
    await shop.create(chartVersion="1.0.0", stages=[DEV | {"soakSeconds": 8}, PROD])

    steps = await killed_at_each_step(server, "Completed")

    assert ("Progressing", "Soaking", "Pending") in steps
    assert all(dev == "Done" for _, *both in steps[1:] for dev, prod in [both] if prod != "Pending")
    assert [worked(await it.helm_history()) for it in (shop.dev, shop.prod)] == [["deployed"]] * 2
    assert len(await shop.events("rollout_completed")) == 1
    in_prod = await shop.prod.helm_history()

    shop.publish("2.0.0", {"broken.yaml": '{{ fail "this version is broken" }}'})
    await shop.update(chartVersion="2.0.0")
    await killed_at_each_step(server, "Failed")

    await shop.when("Failed", dev="Failed", prod="Pending")
    assert await shop.prod.helm_history() == in_prod
    assert len(await shop.events("rollout_failed")) == 1

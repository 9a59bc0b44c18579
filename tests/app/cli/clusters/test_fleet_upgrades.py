"""`rollout` on a fleet upgrade. No reconciler runs."""

import json

from tests.support.api import fleet_releases
from tests.support.api.fleet_upgrades import upgrade_input


async def test_a_fleet_upgrade_is_applied_shown_and_steered(api, cli):
    manifest = json.dumps({"kind": "FleetUpgrade"} | upgrade_input())
    assert (await cli("apply", "-f", "-", stdin=manifest)).code == 0
    assert (await cli("get", "fleetupgrades")).rows[1][:3] == ["spring", "Progressing", "1.34"]

    paused = await cli("rollout", "pause", "spring")
    assert paused.lines == ["fleetupgrade/spring paused (revision 1, version 1.34)"]
    status = await cli("rollout", "status", "fleetupgrade/spring", "--no-watch")
    assert status.lines == ["fleetupgrade/spring: revision 1, Kubernetes 1.34"]
    assert "fleetgraph rollout resume fleetupgrade/spring" in status.err
    assert (await cli("rollout", "undo", "spring")).code == 2

    chart = {"chartRepoURL": "builtin://charts", "chartName": "redis", "clusterSelector": "a=b"}
    await api.call(fleet_releases.CREATE, r=fleet_releases.fleet_input("spring", **chart))
    assert (await cli("rollout", "resume", "spring")).code == 2
    assert (await cli("delete", "fleetupgrade/spring")).code == 0

"""k3s cannot run here, so the test writes the events of its certificate monitor."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.problems.trouble import iso
from entities.versions.k3s_certificates import RENEWED, WARNING
from tests.support.problems import unhealthy

pytestmark = pytest.mark.slow

EXPIRY = '{ infra_getCluster(name: "shop") { certificatesExpireAt status { isReady } } }'


async def test_a_k3s_that_needs_a_restart_is_unhealthy_until_it_has_had_one(
    simulated_fleet, timing
):
    timing(certificate_review=0.3)
    cloud, end = simulated_fleet, now() + timedelta(days=59)
    await cloud.create_cluster("shop", "gcp")
    (machine,) = await cloud.machines("shop")

    async def report(reason, minutes_ago, message):
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": reason.lower(), "namespace": "default"},
            "involvedObject": {"kind": "Node", "name": machine.metadata.name},
            "lastTimestamp": iso(now() - timedelta(minutes=minutes_ago)),
        }
        await cloud.planes["shop"].apply(event | {"reason": reason, "message": message})

    async def problems():
        found = (await unhealthy(cloud.api))["items"]
        return [each for each in found if each["category"] == "CERTIFICATE_EXPIRING"]

    async def has_none():
        return not await problems()

    await report(WARNING, 5, f"certificate CN=etcd will expire within 120 days at {iso(end)}")
    (problem,) = await cloud.until(problems)
    assert machine.metadata.name in problem["reason"]
    assert "sudo systemctl restart k3s" in problem["reason"]
    shown = await cloud.api.one(EXPIRY)
    assert shown["certificatesExpireAt"].startswith(f"{end:%Y-%m-%d}")
    # An upgrade, which also renews them, needs a cluster that is ready.
    assert shown["status"]["isReady"]

    await report(RENEWED, 0, "OK")
    await cloud.until(has_none)
    assert (await cloud.api.one(EXPIRY))["certificatesExpireAt"] > shown["certificatesExpireAt"]

"""A fleet upgrade of real control planes, from its manifest on."""

import json

import pytest

from tests.support.api import manifests
from tests.support.api.fleet_upgrades import in_phase, upgrade_input
from tests.support.api.hosted_clusters import CREATE, Kubectl, hosted_input, hosted_when, is_ready
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.waits import wait

APPROVE = """mutation {
  infra_approveFleetUpgrade(name: "spring", revision: 1, stage: "prod") { id }
}"""


@pytest.mark.full
async def test_two_hosted_clusters_are_upgraded_one_stage_after_the_other(
    mongo_url, tmp_path, timing
):
    timing(cluster_settled_poll=0.5, busy_poll=0.2, pending_poll=0.5)
    stages = [
        {"name": "dev", "clusterSelector": "env=dev", "soakSeconds": 2},
        {"name": "prod", "approval": True},
    ]

    async def minor_of(name):
        kubectl = await Kubectl.of(api, name, tmp_path)
        return json.loads(await kubectl("get", "--raw", "/version"))["minor"]

    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN, max_process_clusters=2) as backend,
        reconciling(backend),
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        for name in ("dev", "prod"):
            await api.call(CREATE, c=hosted_input(name, {"version": "1.33"}, labels={"env": name}))
        for name in ("dev", "prod"):
            await hosted_when(api, name, is_ready)
        await manifests.apply(api, {"kind": "FleetUpgrade"} | upgrade_input(stages=stages))

        await in_phase(api, "AwaitingApproval")
        assert (await minor_of("dev"), await minor_of("prod")) == ("34", "33")
        await api.call(APPROVE)
        await in_phase(api, "Completed")
        assert (await wait(api, "FleetUpgrade", "spring"))["outcome"] == "REACHED"
        assert await minor_of("prod") == "34"

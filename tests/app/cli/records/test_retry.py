import json

import pytest

from entities.clusters.cluster import CLUSTERS
from entities.node_pools.pool import NODE_POOLS
from tests.support.api import manifests

pytestmark = pytest.mark.slow


def failed_step(name, reason):
    check = {"state": "errored-during-reconcilation", "status": False, "generation": 1}
    check |= {"error": "no capacity", "message": "no capacity", "reason": reason}
    return {"status.checkList": [{"name": name, "title": "Step"}], "status.checks": {name: check}}


async def test_a_pool_and_a_cluster_that_have_failed_are_reported_and_retried(
    api, cli, backend, gcp
):
    text = json.dumps([manifests.gcp_secret(gcp), manifests.managed(), manifests.pool()])
    await cli("apply", "-f", "-", stdin=text)
    pools, clusters = (backend.store.records(each, api.account) for each in (NODE_POOLS, CLUSTERS))
    await pools.set({}, failed_step("machines", "JOIN") | {"scaling.failedAttempts": 3})
    await clusters.set({}, failed_step("network", "QUOTA") | {"status.phase": "Failed"})
    await clusters.set({}, {"status.reason": "no capacity"})
    (before,) = await pools.all({})

    again = await cli("apply", "-f", "-", stdin=text)
    retried = await cli("retry", "-f", "-", stdin=text)

    assert (again.code, [row[-1] for row in again.rows]) == (1, ["unchanged", "failed", "failed"])
    assert retried.lines == ["cluster/shop retrying", "nodepool/workers in shop retrying"]
    (after,) = await pools.all({})
    assert (after.scaling.failed_attempts, after.spec) == (0, before.spec)
    assert (await cli("apply", "-f", "-", stdin=text)).code == 0
    assert (await cli("retry", "secret/gcp")).code == 1

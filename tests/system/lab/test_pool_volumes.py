"""A pool on real machines, with real data on a node's own disk."""

import json
import secrets

import pytest

from tests.support.api import node_pools
from tests.support.lab.cloud_lab_cluster import NAME, LabCluster
from tests.support.local_volumes import claim, volume

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]

_MOUNT = {
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    "containers": [{"name": "main", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
}


async def test_data_outlives_a_workload_that_is_scaled_to_zero(cloud_lab, tmp_path):
    async with cloud_lab.server(tmp_path) as server:
        cluster = LabCluster(cloud_lab, server, await server.api.new_account())
        await cluster.add_secrets()
        await cluster.create("aws")
        await cluster.add_pool("db", "aws", least=0)
        await cluster.deploy("db")
        node, machine = await cluster.host_of("db")

        # The lab has no image of the provisioner, so the test makes the volume as that would.
        for manifest in (volume("data", node), claim("data")):
            await cluster.kubectl("create", "--filename=-", stdin=json.dumps(manifest))
        patch = json.dumps({"spec": {"template": {"spec": _MOUNT}}})
        await cluster.kubectl("patch", "deployment/db", f"--patch={patch}")
        await cluster.kubectl("rollout", "status", "deployment/db", timeout=300)
        rows = secrets.token_hex(16)
        await cluster.kubectl("exec", "deployment/db", "--", "sh", "-c", f"echo {rows} >/data/rows")

        await cluster.kubectl("scale", "deployment/db", "--replicas=0")
        impatient = node_pools.pool_input("db", scaleDownAfterSeconds=1)
        await cluster.api.call(node_pools.UPDATE, cluster=NAME, pool=impatient)

        async def has_decided():
            pool = await cluster.api.one(node_pools.GET, cluster=NAME, name="db")
            said = pool["status"]["checks"]["autoscaling"]["message"]
            return "default/data" in said or not await cluster.machines("db")

        await cluster.until("the pool has wanted to shrink", has_decided)
        assert list(await cluster.machines("db")) == [node], "the machine went, with its data"
        await is_read_back(cluster, rows)

        await cluster.kubectl("scale", "deployment/db", "--replicas=0")
        as_admin = {"FLEETGRAPH_URL": f"http://127.0.0.1:{server.port}"}
        as_admin["FLEETGRAPH_TOKEN"] = cluster.api.token
        delete = ("delete", "pool", "db", "--cluster", NAME, "--wait")
        refused = await server.cli(*delete, env=as_admin)
        assert (refused.returncode, "default/data" in refused.stderr) == (1, True), refused.stderr
        await is_read_back(cluster, rows)

        deleted = await server.cli(*delete, "--destroy-volumes", env=as_admin)
        assert deleted.returncode == 0, deleted.stderr
        assert machine["instanceId"] not in [each.id for each in cloud_lab.aws.instances()]
        assert "Traceback" not in server.output, server.output


async def is_read_back(cluster, rows):
    await cluster.kubectl("scale", "deployment/db", "--replicas=1")
    await cluster.host_of("db")
    assert await cluster.kubectl("exec", "deployment/db", "--", "cat", "/data/rows") == f"{rows}\n"

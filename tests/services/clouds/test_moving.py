"""Moving running clusters and pools to other provider secrets."""

import pytest

from entities.cluster_backups.backup import CLUSTER_BACKUPS
from entities.node_pools.pool import NODE_POOLS
from tests.support.api import managed_clusters, node_pools
from tests.support.api.node_pools import on_demand, on_gcp, pool_input
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.cluster_backups import empty_backup
from tests.support.simulated_nodes.live_pools import CLUSTER, live_pools

DELETE_SECRET = "mutation ($n: String!) { infra_deleteProviderSecret(secretName: $n) }"


def with_secret(name):
    credentials = {"authMechanism": "secret_keys", "secretRef": {"name": name}}
    return managed_clusters.managed_input(CLUSTER, "aws", block={"credentials": credentials})


@pytest.mark.slow
async def test_a_cluster_and_a_pool_move_with_their_machines(mongo_url, tmp_path):
    async with live_pools(mongo_url, tmp_path) as pools:
        cloud, api = pools.cloud, pools.api
        old_keys, old_key = cloud.aws_keys, cloud.gcp_key
        cloud.aws_keys, cloud.gcp_key = await cloud.aws.create_stack_user(), cloud.gcp.create_key()
        await cloud.add_secret("aws-2", "aws")
        await cloud.add_secret("gcp-2", "gcp")
        elsewhere = {"serviceAccountJSON": cloud.gcp.create_key("other-project")}
        await api.call(CREATE_SECRET, secret=secret_input("other", "gcp", gcp=elsewhere))
        far = {"gcp": on_gcp(), "region": "europe-west1"}
        await pools.create("near", 1, 2)
        await pools.create("far", 1, 1, secretName="gcp", **far)
        await pools.settled("near", 1)
        await pools.settled("far", 1)
        instances = {each.id for each in (*cloud.aws.instances(), *cloud.gcp.instances())}
        endpoints, calls = cloud.aws.endpoints(), len(cloud.aws.faults.calls)

        wrong = pool_input("far", 1, 1, secretName="other", **far)
        error = await api.refusal(node_pools.UPDATE, cluster=CLUSTER, pool=wrong)
        assert error["code"] == "BAD_INPUT"
        assert "leads to other-project, but the machines are in demo-project" in error["message"]
        error = await api.refusal(managed_clusters.UPDATE, c=with_secret("gcp-2"))
        assert "no provider secret 'gcp-2' for aws" in error["message"]

        backups = cloud.backend.store.records(CLUSTER_BACKUPS, api.account)
        cluster = await cloud.cluster(CLUSTER)
        saved = await cloud.backend.store.records(NODE_POOLS, api.account).documents({})
        fields = {"cluster_name": CLUSTER, "cluster_id": cluster.id}
        fields |= {"saved_cluster": {"spec": cluster.spec.document()}}
        fields |= {"saved_pools": [{k: it[k] for k in ("metadata", "spec")} for it in saved]}
        await backups.insert(backup := empty_backup(cloud.backend.keys, api.account, **fields))

        await pools.update("far", 1, 1, secretName="gcp-2", **far)
        await pools.update("near", 1, 2, secretName="aws-2", aws=on_demand())
        assert len(await cloud.sites(CLUSTER)) == 3
        await pools.update("near", 1, 2, secretName="aws")
        await api.call(managed_clusters.UPDATE, c=with_secret("aws-2"))
        for name in ("aws", "gcp"):
            assert await api.one(DELETE_SECRET, n=name)
        await cloud.aws.revoke(old_keys)
        cloud.gcp.revoke(old_key)

        await pools.update("near", 2, 2)
        near = await pools.settled("near", 2)
        far = await pools.settled("far", 1)
        await managed_clusters.managed_when(api, managed_clusters.is_ready, CLUSTER)
        assert near["spec"]["secretName"] == "aws-2"
        assert far["spec"]["gcp"]["credentials"] == {"name": "gcp-2"}
        backup = await backups.get({"_id": backup.id})
        assert backup.saved_cluster["spec"]["aws"]["credentials"]["secretRef"] == {"name": "aws-2"}
        assert {it["spec"]["secretName"] for it in backup.saved_pools} == {"aws-2", "gcp-2"}
        sites = await cloud.sites(CLUSTER)
        assert sorted(each.place.secret_name for each in sites) == ["aws-2", "gcp-2"]
        assert instances < {each.id for each in (*cloud.aws.instances(), *cloud.gcp.instances())}
        assert cloud.aws.endpoints() == endpoints
        assert not {"DisassociateAddress", "CreateVpc"} & set(cloud.aws.faults.calls[calls:])

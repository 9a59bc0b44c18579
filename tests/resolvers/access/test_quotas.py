import asyncio
from dataclasses import replace

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.store import Store
from entities.access.quotas import QuotasIn
from tests.support.api import managed_clusters, manifests, node_pools, vpns
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import (
    CREATE_CLUSTER,
    DELETE_CLUSTER,
    cluster_input,
    create_cluster,
)

SET = "mutation ($limits: QuotasIn!) { infra_setQuotas(limits: $limits) { clusters { limit } } }"
GET = "{ infra_getQuotas { clusters { used limit } nodes { used limit } devices { used limit } } }"
EXCEEDED = "LIMIT_EXCEEDED"


@pytest.fixture
def allow(operator, api):
    return lambda **limits: Api(operator.http, operator.token, api.account).one(SET, limits=limits)


async def test_an_operator_overrides_the_default_for_one_account(backend, api, allow):
    async with client_of(replace(backend, quotas=QuotasIn(clusters=1))) as http:
        api = Api(http, api.token)
        await create_cluster(api, "a")
        refusal = await api.refusal(CREATE_CLUSTER, cluster=cluster_input("b"))
        assert (refusal["code"], refusal["retryable"]) == (EXCEEDED, False)
        assert "1 of its quota of 1 clusters" in refusal["message"]
        assert (await api.refusal(SET, limits={"clusters": 9}))["code"] == "FORBIDDEN"

        await allow(clusters=2)
        await create_cluster(api, "b")
        await allow(devices=0)
        assert await api.one(GET) == {
            "clusters": {"used": 2, "limit": 1},
            "nodes": {"used": 0, "limit": None},
            "devices": {"used": 0, "limit": 0},
        }
        for name in "ab":
            await api.call(DELETE_CLUSTER, name=name)
        await create_cluster(api, "c")


@pytest.mark.slow
async def test_concurrent_creations_on_two_replicas_stop_at_the_quota(
    backend, mongo_url, api, allow
):
    await vpns.create_vpn(api)
    await allow(clusters=3, devices=3)
    async with (
        open_database(mongo_url, "pymongo", backend.store.database.name) as database,
        client_of(replace(backend, store=Store(database))) as http,
    ):
        replicas = [*enumerate([api, Api(http, api.token)] * 5)]
        answers = await asyncio.gather(
            *(it.post(CREATE_CLUSTER, cluster=cluster_input(f"c{n}")) for n, it in replicas),
            *(it.post(vpns.CREATE_DEVICE, device=vpns.device_input(f"d{n}")) for n, it in replicas),
        )
    errors = [error for each in answers for error in each.json().get("errors", ())]
    assert [each["extensions"]["code"] for each in errors] == [EXCEEDED] * 14
    quotas = await api.one(GET)
    assert quotas["clusters"] == quotas["devices"] == {"used": 3, "limit": 3}


async def test_an_apply_and_its_dry_run_count_their_own_records(api, allow):
    await allow(clusters=1)
    both = [manifests.attached("a"), manifests.attached("b")]
    result = await manifests.apply(api, *both, dryRun=True)
    assert manifests.outcomes(result) == {"a": "created"}
    assert [each["code"] for each in result["violations"]] == [EXCEEDED]
    assert "quota" in (await api.refusal(manifests.APPLY, records=both))["message"]
    assert (await api.one(GET))["clusters"]["used"] == 0


@pytest.mark.slow
async def test_nodes_are_control_planes_and_what_pools_may_grow_to(api, gcp, allow):
    async def outcome(query, most):
        pool = node_pools.pool_input("workers", most=most, gcp=node_pools.on_gcp())
        errors = (await api.post(query, cluster="shop", pool=pool)).json().get("errors")
        return errors and errors[0]["extensions"]["code"]

    await allow(nodes=8)
    await managed_clusters.add_gcp_secret(api, gcp)
    large = managed_clusters.managed_input(spec={"availabilityMode": "HA"})
    await api.call(managed_clusters.CREATE, c=large)
    assert await outcome(node_pools.CREATE, 6) == EXCEEDED
    assert await outcome(node_pools.CREATE, 5) is None
    assert await outcome(node_pools.UPDATE, 6) == EXCEEDED
    another = managed_clusters.managed_input("another")
    assert (await api.refusal(managed_clusters.CREATE, c=another))["code"] == EXCEEDED

    await allow(nodes=1)
    assert [await outcome(node_pools.UPDATE, most) for most in (5, 4, 5)] == [None, None, EXCEEDED]
    assert (await api.one(GET))["nodes"] == {"used": 7, "limit": 1}

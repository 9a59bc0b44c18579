"""Deleting managed clusters: on request, on time, and by force."""

import pytest

from tests.support.api.in_process import OPERATOR_TOKEN, Api
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    GET,
    ORPHANS,
    UPDATE,
    add_gcp_secret,
    add_pool,
    audited,
    change,
    managed_input,
    managed_when,
    says,
    until_gone,
)
from tests.support.seeding import dump

pytestmark = pytest.mark.slow


def service(name, kind, *finalizers):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": "default", "finalizers": list(finalizers)},
        "spec": {"type": kind, "ports": [{"port": 80}]},
    }


async def test_load_balancer_services_go_first_but_only_within_a_deadline(simulated_fleet, timing):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    await simulated_fleet.create_cluster("shop", "gcp")
    await add_pool(api, "shop", "web", count=1)
    plane = simulated_fleet.planes["shop"]
    await plane.apply(
        service("inner", "ClusterIP"),
        service("outer", "LoadBalancer"),
        service("stuck", "LoadBalancer", "example.com/never"),
    )
    await simulated_fleet.until(lambda: len(cloud.instances()) == 2)
    await api.call(UPDATE, c=change(paused=True))

    await api.call(DELETE, name="shop", cascade=True)

    await managed_when(api, says("These Services remain: default/stuck."))
    left = {each["metadata"]["name"] for each in (await plane.get_json("services"))["items"]}
    assert (left, len(cloud.instances())) == ({"kubernetes", "inner", "stuck"}, 2)
    timing(load_balancer_removal=0)
    await until_gone(api)
    assert cloud.leftovers() == []
    stored = await dump(simulated_fleet.backend, api.account)
    kinds = {name for name, records in stored.items() if records}
    assert kinds <= {"accounts", "audit", "tokens", "provider_secrets", "vpns"}


async def test_a_cluster_expires_with_its_pools_unless_it_is_protected(simulated_fleet):
    api, cloud = simulated_fleet.api, simulated_fleet.gcp
    simulated_fleet.joins = lambda _: False
    await api.call(CREATE, c=managed_input("kept", ttlSeconds=1, deletionProtection=True))
    await api.call(CREATE, c=managed_input(ttlSeconds=3600))
    await add_pool(api, "shop", "web")
    await simulated_fleet.until(lambda: len(cloud.instances()) == 2)

    await api.call(UPDATE, c=change(ttlSeconds=2))

    await until_gone(api)
    assert not (await api.one(GET, name="kept"))["markedForDeletion"]
    await api.call(UPDATE, c=change("kept", deletionProtection=False, ttlSeconds=1))
    await until_gone(api, "kept")
    assert cloud.leftovers() == []
    entries = await audited(simulated_fleet.backend, api, "delete")
    assert [each.created_by.user_id for each in entries] == ["system", "system"]


@pytest.mark.parametrize("provider", ["aws", "gcp"])
async def test_a_blocked_deletion_names_what_remains_and_force_leaves_orphans(
    simulated_fleet, provider
):
    api, cloud = simulated_fleet.api, getattr(simulated_fleet, provider)
    simulated_fleet.joins = lambda _: False
    await api.call(CREATE, c=managed_input(provider=provider))
    cluster = await managed_when(
        api, lambda it: "instance" in {each["type"] for each in it["cloudResources"]}
    )
    assert await api.one(ORPHANS, secret=provider) == []
    await managed_when(api, says("Waiting for the API server to start"))
    (instance,), before = cloud.instances(), sorted(cloud.leftovers())

    cloud.faults.throttled = 10**6
    await api.call(DELETE, name="shop")
    await managed_when(api, says(f"Still there: machine {instance.name}"))
    assert await api.one(DELETE, name="shop", force=True)
    assert (await api.refusal(GET, name="shop"))["code"] == "NOT_FOUND"

    async def leases_ended():
        leases = simulated_fleet.backend.store.database["leases"]
        return not await leases.count_documents({"_id": {"$regex": "^(machines|sites)/"}})

    await simulated_fleet.until(leases_ended)
    cloud.faults.throttled = 0
    owned = {each["id"] for each in cluster["cloudResources"]}
    (entry,) = await audited(simulated_fleet.backend, api, "forget")
    assert {each.id for each in entry.leftovers} >= owned
    orphans = await api.one(ORPHANS, secret=provider)
    assert {each["id"] for each in orphans} >= owned
    assert {each["clusterName"] for each in orphans} == {"shop"}
    assert sorted(cloud.leftovers()) == before

    if provider == "gcp":
        neighbour = await Api(api.http, OPERATOR_TOKEN).new_account()
        await add_gcp_secret(neighbour, cloud)
        assert await neighbour.one(ORPHANS, secret="gcp") == []

"""Changes that replace machines, as records: no reconciler runs here."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.machines.machine import MACHINES
from entities.node_pools.pool import NODE_POOLS
from services.machines.life_cycle import add_machine
from tests.support.api import grants, manifests, node_pools
from tests.support.api.managed_clusters import (
    BLOCKS,
    CREATE,
    GET,
    UPDATE,
    add_gcp_secret,
    add_pool,
    audited,
    change,
    managed_input,
)
from tests.support.api.operations import create_cluster
from tests.support.api.upgrades import PAUSE, RESUME, STATE
from tests.support.gcp.catalogue import PUBLIC_IMAGES

IMAGE = f"projects/{PUBLIC_IMAGES}/global/images/ubuntu-2404-noble-amd64-v20260115"


@pytest.fixture
async def api(api, gcp):
    await add_gcp_secret(api, gcp)
    await api.call(CREATE, c=managed_input(spec={"distribution": "kubeadm", "version": "1.33"}))
    return api


@pytest.fixture
def worker(api, backend, machine):
    async def add():
        await add_pool(api, "shop", "web")
        pool = await backend.store.records(NODE_POOLS, api.account).get({})
        return await machine(pool.template, poolName="web", phase="Running", joinedAt=now())

    return add


@pytest.fixture
def machine(api, backend):
    async def add(spec=None, **stored):
        cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
        made = await backend.store.transaction(
            lambda tx: add_machine(tx, cluster, spec or cluster.spec.control_plane)
        )
        await backend.store.records(MACHINES, api.account).set({"_id": made.id}, stored)
        return made

    return add


def masters(**fields):
    return {"gcp": BLOCKS["gcp"] | {"masterNodes": {"machineType": "e2-standard-2"} | fields}}


def web(machine_type="e2-medium", **spec):
    return node_pools.pool_input("web", 0, 0, gcp=node_pools.on_gcp(machine_type), **spec)


async def upgrade_of(api):
    return (await api.one(STATE, name="shop"))["upgrade"]


async def test_sending_what_is_there_begins_nothing(api):
    same = masters(rootVolumeSize=50) | {"version": "1.33"}
    assert (await api.one(UPDATE, c=change(spec=same)))["recordVersion"] == 1
    assert await upgrade_of(api) is None


async def test_a_version_is_taken_back_only_until_a_machine_may_run_it(api, machine):
    await machine(phase="Running", joinedAt=now())
    await api.call(UPDATE, c=change(spec={"version": "1.34"}))
    upgrade = await upgrade_of(api)
    assert list(upgrade.values())[:3] == ["RUNNING", "v1.33.4", "v1.34.3"]
    assert "skips" in (await api.refusal(UPDATE, c=change(spec={"version": "1.35"})))["message"]

    await machine(phase="Launching", version="v1.34.3")
    await api.call(UPDATE, c=change(spec={"version": "1.33"}))
    await api.call(UPDATE, c=change(spec={"version": "1.34"}))
    await machine(phase="Joining", version="v1.34.3", holdsSecret=True)
    refusal = await api.refusal(UPDATE, c=change(spec={"version": "1.33"}))
    assert "has begun to move to v1.34.3" in refusal["message"]


async def test_no_kubelet_is_left_more_than_three_minors_behind(api, machine):
    await machine(phase="Running", joinedAt=now(), version="v1.36.5")
    worker = await machine(node_pools.pool_record().template)
    await machine(worker.spec, version="v1.33.4")
    refusal = await api.refusal(UPDATE, c=change(spec={"version": "1.37"}))
    assert "runs v1.33.4, more than 3 minor versions behind" in refusal["message"]


async def test_the_control_plane_takes_another_size_disk_and_image(api, backend):
    spec = masters(machineType="e2-standard-4", rootVolumeSize=100) | {"image": IMAGE}
    await api.call(UPDATE, c=change(spec=spec))

    stored = (await backend.store.records(MANAGED_CLUSTERS, api.account).get({})).spec
    made = stored.control_plane
    assert (made.instance_type, made.disk_gib, made.image) == ("e2-standard-4", 100, IMAGE)
    assert stored.gcp.master_nodes.machine_type == "e2-standard-4"
    assert (await api.one(GET, name="shop"))["spec"]["gcp"]["masterNodes"]["rootVolumeSize"] == 100
    assert (await upgrade_of(api))["state"] == "RUNNING"


@pytest.mark.parametrize(
    ("spec", "path", "cause"),
    [
        (masters(machineType="e2-micro"), "gcp.masterNodes.machineType", "too small"),
        (masters(rootVolumeSize=5), "gcp.masterNodes.rootVolumeSize", "20"),
        (masters(machineType="t2a-standard-2") | {"image": IMAGE}, "image", "arm64"),
    ],
)
async def test_a_control_plane_that_could_not_run_is_refused(api, spec, path, cause):
    refusal = await api.refusal(UPDATE, c=change(spec=spec))
    assert refusal["paths"] == [f"cluster.spec.{path}"]
    assert cause in refusal["message"]


async def test_dev_becomes_ha_but_not_the_reverse(api, backend):
    await api.call(UPDATE, c=change(spec={"availabilityMode": "HA"}))
    stored = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
    assert len(set(stored.spec.zones)) == 3
    assert (await api.refusal(UPDATE, c=change()))["paths"] == ["cluster.spec.availabilityMode"]


async def test_a_pool_takes_another_size_disk_and_image_and_keeps_what_is_left_out(api, backend):
    async def updated(**spec):
        pool = node_pools.pool_input("web", 0, 0, cloudProvider="gcp", **spec)
        await api.call(node_pools.UPDATE, cluster="shop", pool=pool)
        stored = await backend.store.records(NODE_POOLS, api.account).get({})
        made = stored.machine_spec(stored.sizes[0])
        assert (stored.spec.gcp.machine_type, stored.spec.image) == (made.instance_type, made.image)
        return made.instance_type, made.disk_gib, made.image

    await add_pool(api, "shop", "web")
    block = node_pools.on_gcp() | {"bootVolumeSize": 100}
    assert await updated(gcp=block, image=IMAGE) == ("e2-medium", 100, IMAGE)
    assert await updated(gcp=node_pools.on_gcp("e2-standard-4")) == ("e2-standard-4", 100, IMAGE)
    arm = node_pools.pool_input("web", 0, 0, gcp=node_pools.on_gcp("t2a-standard-2"))
    assert (await api.refusal(node_pools.UPDATE, cluster="shop", pool=arm))["paths"] == [
        "pool.spec.image"
    ]
    assert await updated(image="") == ("e2-standard-4", 100, None)


async def test_consent_covers_only_the_machines_and_the_change_that_it_was_given_for(
    api, backend, machine
):
    async def consented():
        cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
        return cluster.may_destroy_volumes_on

    old = await machine(phase="Running", joinedAt=now())
    await api.call(RESUME, name="shop", destroy=True)
    assert await consented() == []
    await api.call(UPDATE, c=change(spec={"version": "1.34"}))
    await api.call(RESUME, name="shop", destroy=True)
    assert await consented() == [old.metadata.name]
    assert "consent" in (await audited(backend, api, "resume"))[-1].message
    await api.call(UPDATE, c=change(spec=masters(rootVolumeSize=60)))
    assert await consented() == []


async def test_pausing_is_repeatable_and_not_for_viewers_or_attached_clusters(api):
    assert [(await api.one(PAUSE, name="shop"))["recordVersion"] for _ in range(2)] == [2, 2]
    assert (await (await api.with_role("viewer")).refusal(RESUME, name="shop"))[
        "code"
    ] == "FORBIDDEN"
    assert (await api.one(RESUME, name="shop"))["upgradePaused"] is False
    await create_cluster(api, "attached")
    assert (await api.refusal(PAUSE, name="attached"))["code"] == "UNSUPPORTED"


async def test_consent_for_a_pool_spares_an_aged_control_plane_and_ends_with_its_change(
    api, backend, machine, worker
):
    async def consented():
        cluster = await backend.store.records(MANAGED_CLUSTERS, api.account).get({})
        return cluster.may_destroy_volumes_on

    await machine(phase="Running", joinedAt=now(), creationTime=now() - timedelta(days=250))
    old = await worker()
    await api.call(node_pools.UPDATE, cluster="shop", pool=web("e2-standard-4"))
    await api.call(RESUME, name="shop", destroy=True)
    await api.call(node_pools.UPDATE, cluster="shop", pool=web("e2-standard-4", maxSurge=2))
    assert await consented() == [old.metadata.name]
    await api.call(node_pools.UPDATE, cluster="shop", pool=web())
    assert await consented() == []


async def test_a_grant_chooses_no_image_and_no_size_with_another_secret(api, gcp):
    guest = await grants.guest_with(api, clusterNames=["shop"])

    async def is_forbidden(mutation, pool):
        return (await guest.refusal(mutation, cluster="shop", pool=pool))["code"] == "FORBIDDEN"

    assert await is_forbidden(node_pools.CREATE, web(image=IMAGE))
    await guest.call(node_pools.CREATE, cluster="shop", pool=web())
    assert await is_forbidden(node_pools.UPDATE, web(image=IMAGE))
    await api.call(node_pools.UPDATE, cluster="shop", pool=web(image=IMAGE))
    await guest.call(node_pools.UPDATE, cluster="shop", pool=web("e2-standard-4", image=IMAGE))

    await add_gcp_secret(api, gcp, "other")
    await add_pool(api, "shop", "far", secretName="other")
    larger = node_pools.pool_input("far", 0, 0, gcp=node_pools.on_gcp("e2-standard-4"))
    assert await is_forbidden(node_pools.UPDATE, larger)


async def test_a_dry_run_counts_the_machines_that_would_be_replaced(api, machine, worker):
    async def replaced(record):
        (result,) = (await manifests.apply(api, record, dryRun=True))["records"]
        planned = result["cloudResources"]
        return [(it["count"], it["description"]) for it in planned if it["type"] == "instance"]

    def pool(*size):
        return manifests.manifest("NodePool", "web", clusterName="shop", spec=web(*size)["spec"])

    await machine(phase="Running", joinedAt=now())
    await worker()
    member = (1, "Replacing machines of the control plane: e2-standard-2")
    assert await replaced(manifests.managed()) == await replaced(pool()) == []
    assert await replaced(manifests.managed(spec=masters(rootVolumeSize=60))) == [member]
    assert await replaced(manifests.managed(spec={"version": "1.34"})) == [
        member,
        (1, "Replacing machines of the pool web: e2-medium"),
    ]
    assert await replaced(pool("e2-standard-4")) == [
        (1, "Replacing machines of the pool web: e2-standard-4")
    ]

import asyncio

import pytest

from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from services.hosted_clusters.builder import HOSTED_BUILDER
from tests.support.api import node_pools, operations, plugins, release_changes, releases, templates
from tests.support.api.hosted_clusters import CREATE, GET, UPDATE, forget_all, hosted_input, names
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of, recycled_backend
from tests.support.api.managed_clusters import DELETE, change

CAPACITY = 2
IN_HOST = {"hostCluster": "host"}
SPEC = "cluster.spec"


@pytest.fixture(scope="module")
async def hosting(mongo_url, tmp_path_factory):
    """It allows clusters as processes, but no reconciler runs, so none is started."""
    directory = tmp_path_factory.mktemp("hosting")
    async with (
        recycled_backend(mongo_url, directory, OPERATOR_TOKEN, max_process_clusters=CAPACITY) as it,
        client_of(it) as http,
    ):
        yield it, Api(http, OPERATOR_TOKEN)


@pytest.fixture
async def admin(hosting):
    """Of a new account, which has the attached cluster `host`."""
    api = await hosting[1].new_account()
    await operations.create_cluster(api, "host")
    yield api
    await forget_all(api)


@pytest.fixture
def root(admin):
    return Api(admin.http, OPERATOR_TOKEN, admin.account)


def replicas(cluster):
    hosted = cluster["spec"]["hosted"]
    parts = ("etcd", "apiServer", "controllerManager", "scheduler")
    return [hosted[each]["replicas"] for each in parts]


async def faults(api, operation, **cluster):
    refusal = await api.refusal(operation, c=hosted_input(**cluster))
    assert refusal["code"] == "BAD_INPUT", refusal
    return {
        each["path"].removeprefix(f"{SPEC}."): each["message"] for each in refusal["violations"]
    }


async def test_the_provider_alone_is_enough_and_the_cluster_is_listed(root):
    spec = (cluster := await root.one(CREATE, c=hosted_input()))["spec"]

    assert (spec["availabilityMode"], spec["distribution"]) == ("dev", "kubeadm")
    assert (spec["version"], spec["dnsDomain"]) == ("v1.34.3", "cluster.local")
    assert replicas(cluster) == [1, 1, 1, 1]
    assert spec["hosted"]["apiServer"]["image"] is None
    assert await names(root) == ["ci"]


async def test_defaults_follow_the_version_and_the_availability_mode(admin):
    spec = {"availabilityMode": "HA", "version": "1.33", "podCIDR": "10.0.0.0/16"}
    hosted = IN_HOST | {"scheduler": {"replicas": 1}}
    cluster = await admin.one(CREATE, c=hosted_input(spec=spec, hosted=hosted))

    hosted = cluster["spec"]["hosted"]
    assert replicas(cluster) == [3, 3, 2, 1]
    assert hosted["apiServer"]["image"].endswith("/kube-apiserver:v1.33.4")
    assert "/etcd:3.5." in hosted["etcd"]["image"]
    assert (hosted["etcd"]["storageSize"], hosted["access"]["type"]) == ("8Gi", "NodePort")


async def test_k3s_is_one_server_with_one_image(admin):
    k3s = {"distribution": "k3s"}
    extras = {"scheduler": {"replicas": 2}, "etcd": {"image": "etcd:3"}}
    found = await faults(admin, CREATE, spec=k3s, hosted=IN_HOST | extras)
    assert set(found) == {"hosted.scheduler.replicas", "hosted.etcd.image"}

    spec = (await admin.one(CREATE, c=hosted_input(spec=k3s, hosted=IN_HOST)))["spec"]
    assert spec["version"] == "v1.36.5+k3s1"
    assert spec["hosted"]["apiServer"]["image"].endswith("/k3s:v1.36.5-k3s1")


async def test_every_fault_of_a_spec_is_named_at_once(admin):
    spec = {"version": "1.99.0", "serviceCIDR": "10.42.8.0/24", "apiCIDRs": ["192.0.2.0/24"]}
    found = await faults(admin, CREATE, spec=spec | {"image": "x"}, hosted={"hostCluster": "none"})

    assert set(found) == {"version", "serviceCIDR", "apiCIDRs", "image", "hosted.hostCluster"}
    assert "1.33, 1.34" in found["version"]


async def test_values_that_kubernetes_would_refuse_are_refused_at_once(admin):
    hosted = {
        "etcd": {"replicas": 2, "storageSize": "8", "storageClassName": "Fast"},
        "apiServer": {"replicas": 0, "image": "an image"},
        "access": {"address": "https://example.test", "port": 70000},
    }
    assert set(await faults(admin, CREATE, hosted=IN_HOST | hosted)) == {
        f"hosted.{block}.{field}" for block, fields in hosted.items() for field in fields
    }
    outside = IN_HOST | {"access": {"address": "192.0.2.1"}}
    assert set(await faults(admin, CREATE, hosted=outside)) == {"hosted.access.address"}


async def test_what_processes_cannot_honour_is_refused(root):
    spec = {
        "availabilityMode": "HA",
        "distribution": "k3s",
        "version": "1.34.1",
        "apiCIDRs": ["192.0.2.0/24"],
        "registryMirrors": [{"registry": "*", "endpoints": ["https://mirror.test"]}],
    }
    hosted = {
        "etcd": {"storageSize": "1Gi", "storageClassName": "fast"},
        "apiServer": {"replicas": 2, "image": "mine:1"},
        "access": {"type": "NodePort", "address": "example.test", "port": 443},
    }
    inner = {f"hosted.{block}.{field}" for block, fields in hosted.items() for field in fields}
    assert set(await faults(root, CREATE, spec=spec, hosted=hosted)) == {*spec, *inner}


async def test_a_hosted_block_does_not_belong_in_a_cloud_cluster(admin):
    refusal = await admin.refusal(CREATE, c=change(spec={"hosted": IN_HOST}))
    assert f"{SPEC}.hosted" in refusal["paths"]


async def test_counts_and_images_change_and_the_rest_is_fixed(admin, hosting):
    spec = {"availabilityMode": "HA", "version": "1.34.1"}
    await admin.call(CREATE, c=hosted_input(spec=spec, hosted=IN_HOST))
    live = {"apiServer": {"replicas": 5}, "scheduler": {"image": "mine:2"}}
    changed = await admin.one(UPDATE, c=hosted_input(spec={"version": "1.34"}, hosted=live))
    assert replicas(changed) == [3, 5, 2, 2]
    assert changed["spec"]["hosted"]["scheduler"]["image"] == "mine:2"

    spec = {"version": "1.33", "podCIDR": "10.50.0.0/16", "dnsDomain": "other.local"}
    hosted = {"hostCluster": "other", "etcd": {"replicas": 5}, "access": {"port": 30443}}
    assert set(await faults(admin, UPDATE, spec=spec, hosted=hosted)) == {
        *spec,
        *("hosted.hostCluster", "hosted.etcd.replicas", "hosted.access.port"),
    }

    stored = await hosting[0].store.records(HOSTED_CLUSTERS, admin.account).get({})
    resent = HOSTED_BUILDER.as_input(stored).model_dump(mode="json", exclude_none=True)
    resent["metadata"] = {"name": "ci"}
    assert await admin.one(UPDATE, c=resent) == changed


async def test_a_process_cluster_cannot_be_scaled_or_given_a_host_later(root):
    await root.call(CREATE, c=hosted_input())
    assert set(await faults(root, UPDATE, hosted={"apiServer": {"replicas": 2}})) == {
        "hosted.apiServer.replicas"
    }
    assert set(await faults(root, UPDATE, hosted=IN_HOST)) == {"hosted.hostCluster"}


async def test_a_cluster_cannot_leave_its_host_for_the_servers_machine(admin):
    await admin.call(CREATE, c=hosted_input(hosted=IN_HOST))
    kept = await admin.one(UPDATE, c=hosted_input(hosted={"hostCluster": None}))
    assert kept["spec"]["hosted"]["hostCluster"] == "host"
    assert set(await faults(admin, UPDATE, hosted={"hostCluster": ""})) == {"hosted.hostCluster"}


async def test_a_host_stays_until_its_guests_are_gone(admin):
    await admin.call(CREATE, c=hosted_input("middle", hosted=IN_HOST))
    await admin.call(CREATE, c=hosted_input("inner", hosted={"hostCluster": "middle"}))

    detaching = await admin.refusal(operations.DELETE_CLUSTER, name="host")
    forcing = await admin.refusal(DELETE, name="middle", force=True, cascade=True)
    assert (detaching["code"], forcing["code"]) == ("IN_USE", "IN_USE")
    assert "'middle'" in detaching["message"]
    assert "'inner'" in forcing["message"]

    await forget_all(admin)
    assert await admin.one(operations.DELETE_CLUSTER, name="host")


async def test_protection_holds_and_node_pools_are_refused(admin):
    await admin.call(CREATE, c=hosted_input(hosted=IN_HOST, deletionProtection=True))
    pool = node_pools.pool_input("pool", gcp=node_pools.on_gcp())

    refusal = await admin.refusal(node_pools.CREATE, cluster="ci", pool=pool)
    assert (refusal["code"], "is hosted" in refusal["message"]) == ("UNSUPPORTED", True)
    assert (await admin.refusal(DELETE, name="ci"))["code"] == "CONFLICT"

    await admin.call(UPDATE, c=hosted_input(deletionProtection=False))
    await admin.call(DELETE, name="ci")
    assert (await admin.one(GET, name="ci"))["status"]["phase"] == "Deleting"


async def test_processes_are_off_with_an_outside_database(mongo_url, tmp_path):
    async with recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as it, client_of(it) as http:
        refusal = await Api(http, OPERATOR_TOKEN).refusal(CREATE, c=hosted_input())
    assert refusal["code"] == "UNSUPPORTED"
    assert "FLEETGRAPH_MAX_PROCESS_CLUSTERS" in refusal["message"]


async def test_the_cap_holds_across_accounts_and_concurrent_requests(hosting):
    accounts = [(await hosting[1].new_account()).account for _ in range(5)]
    apis = [Api(hosting[1].http, OPERATOR_TOKEN, each) for each in accounts]
    answers = await asyncio.gather(*(api.post(CREATE, c=hosted_input()) for api in apis))
    for api in apis:
        await forget_all(api)

    errors = [error for each in answers for error in each.json().get("errors", ())]
    assert [each["extensions"]["code"] for each in errors] == ["LIMIT_EXCEEDED"] * (5 - CAPACITY)


async def test_two_process_clusters_cannot_ask_for_one_port(root):
    hosted = {"access": {"port": 16443}}
    await root.call(CREATE, c=hosted_input(hosted=hosted))
    assert (await root.refusal(CREATE, c=hosted_input("two", hosted=hosted)))["code"] == "CONFLICT"


async def test_only_operators_create_or_put_anything_into_a_process_cluster(root, admin):
    await root.call(CREATE, c=hosted_input("prod"))
    await root.call(CREATE, c=hosted_input("guest", hosted={"hostCluster": "prod"}))
    await root.call(templates.INSTALL, service=templates.service())
    chart = {"chartRepoURL": "https://127.0.0.1:1", "chartName": "app"}
    release = {"cluster": "prod", "release": releases.release_input("app", None, "App", **chart)}
    by_name = plugins.plugin_input(targets={"clusterNames": ["prod"]})

    for operation, variables in [
        (CREATE, {"c": hosted_input("mine")}),
        (CREATE, {"c": hosted_input("mine", hosted={"hostCluster": "prod"})}),
        (UPDATE, {"c": hosted_input("guest", hosted={"etcd": {"image": "mine:1"}})}),
        (UPDATE, {"c": hosted_input("prod", labels={"env": "prod"})}),
        (releases.CREATE, release),
        (releases.DIFF, release),
        (releases.ROLLBACK, {"cluster": "prod", "name": "db"}),
        (release_changes.REPAIR, {"cluster": "prod", "name": "db"}),
        (release_changes.UPGRADE, {"cluster": "prod", "name": "db"}),
        (templates.INSTALL, {"service": templates.service(name="other")}),
        (templates.CHANGE_SPEC, {"name": "db", "spec": {"wait": True}}),
        (templates.CHANGE_FIELDS, {"name": "db", "fields": {}}),
        (plugins.CREATE, {"p": by_name}),
    ]:
        refusal = await admin.refusal(operation, **variables)
        assert refusal["code"] == "FORBIDDEN", (operation, refusal)
        assert "only an operator" in refusal["message"]

    await root.call(plugins.CREATE, p=by_name)
    rewritten = plugins.change(uninstall=plugins.pod("mine"))
    assert (await admin.refusal(plugins.UPDATE, p=rewritten))["code"] == "FORBIDDEN"
    await admin.call(UPDATE, c=hosted_input("prod", ttlSeconds=600))

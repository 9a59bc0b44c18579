"""Managed clusters as records: no reconciler runs here."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api.managed_clusters import (
    BLOCKS,
    CREATE,
    DELETE,
    GET,
    KUBECONFIG,
    ORPHANS,
    RETRY,
    UPDATE,
    add_gcp_secret,
    add_pool,
    audited,
    change,
    managed_input,
)
from tests.support.api.operations import (
    CREATE_DOMAIN,
    CREATE_SECRET,
    DELETE_CLUSTER,
    GET_CLUSTER,
    create_cluster,
    domain_input,
    secret_input,
)
from tests.support.seeding import dump

LIST = """query ($search: SearchCluster) {
  infra_listClusters(search: $search) { edges { node { metadata { name } } } }
}"""
DELETE_SECRET = "mutation ($name: String!) { infra_deleteProviderSecret(secretName: $name) }"
MIRROR = {"registry": "registry.example.com", "endpoints": ["https://mirror.example.com/v2"]}


@pytest.fixture
async def api(api, gcp):
    await add_gcp_secret(api, gcp)
    return api


async def names(api, **search):
    filters = {name: {"matchType": "exact", "exact": value} for name, value in search.items()}
    return [each["metadata"]["name"] for each in await api.nodes(LIST, search=filters)]


async def test_a_new_cluster_is_pending_with_every_default_filled_in(api, backend):
    cluster = await api.one(CREATE, c=managed_input())

    assert (cluster["status"]["phase"], cluster["clusterDNSSuffix"]) == ("Pending", "shop.local")
    assert cluster["spec"] == {
        "cloudProvider": "gcp",
        "availabilityMode": "dev",
        "distribution": "k3s",
        "version": "v1.36.5+k3s1",
        "podCIDR": "10.42.0.0/16",
        "serviceCIDR": "10.43.0.0/16",
        "dnsDomain": "cluster.local",
        "apiCIDRs": ["0.0.0.0/0"],
        "registryMirrors": [],
        "publicDNSHost": "",
        "taintMasterNodes": True,
        "kloudliteRelease": "",
        "output": None,
        "aws": None,
        "gcp": {
            "region": "europe-west1",
            "gcpProjectID": "demo-project",
            "vpc": None,
            "masterNodes": {"rootVolumeSize": 50, "rootVolumeType": "pd-ssd"},
        },
    }
    assert await api.one(GET, name="shop") == cluster
    assert await api.one(KUBECONFIG, name="shop") == {"adminKubeconfig": None}
    assert "PRIVATE KEY" not in repr(await dump(backend, api.account))


async def test_a_control_plane_shows_the_disk_type_that_its_machines_can_boot_from(api):
    block = {"masterNodes": {"machineType": "n4-standard-2"}}

    cluster = await api.one(CREATE, c=managed_input(block=block))

    assert cluster["spec"]["gcp"]["masterNodes"]["rootVolumeType"] == "hyperdisk-balanced"


@pytest.mark.parametrize(
    ("sent", "path", "advice"),
    [
        ({"block": {"region": "europe-west"}}, "spec.gcp.region", "europe-west1"),
        ({"block": {"credentialsRef": {"name": "x"}}}, "spec.gcp.credentialsRef.name", "create it"),
        (
            {"block": {"masterNodes": {"machineType": "e2-medum"}}},
            "spec.gcp.masterNodes.machineType",
            "e2-medium",
        ),
        (
            {"block": {"masterNodes": {"machineType": "e2-micro"}}},
            "spec.gcp.masterNodes.machineType",
            "too small",
        ),
        ({"spec": {"image": "projects/demo-project/global/images/no"}}, "spec.image", "no"),
        ({"spec": {"gcp": None}}, "spec.gcp", "required"),
        ({"spec": {"aws": BLOCKS["aws"]}}, "spec.aws", "does not belong"),
        ({"spec": {"cloudProvider": "byok"}}, "spec.cloudProvider", "infra_createBYOKCluster"),
        ({"spec": {"version": "latest"}}, "spec.version", "full release"),
        ({"spec": {"podCIDR": "10.0.0.0/8"}}, "spec.podCIDR", "where the machines are"),
        ({"spec": {"podCIDR": "10.42.0.1/16"}}, "spec.podCIDR", "first address"),
        ({"spec": {"podCIDR": "10.42.0.0/24"}}, "spec.podCIDR", "size"),
        ({"spec": {"serviceCIDR": "169.254.0.0/16"}}, "spec.serviceCIDR", "reserved"),
        ({"spec": {"serviceCIDR": "10.42.8.0/24"}}, "spec.serviceCIDR", "overlaps the pods"),
        ({"spec": {"dnsDomain": "a b"}}, "spec.dnsDomain", "host name"),
        ({"spec": {"apiCIDRs": []}}, "spec.apiCIDRs", "at least"),
        ({"spec": {"registryMirrors": [MIRROR, MIRROR]}}, "spec.registryMirrors", "twice"),
        (
            {"spec": {"registryMirrors": [MIRROR | {"endpoints": ["https://me:pw@example.com"]}]}},
            "spec.registryMirrors.0.endpoints.0",
            "no password",
        ),
        ({"expiresAt": "2001-01-01T00:00:00Z"}, "expiresAt", "in the past"),
        ({"expiresAt": "2999-01-01T00:00:00"}, "expiresAt", "time zone"),
        ({"expiresAt": "2999-01-01T00:00:00Z", "ttlSeconds": 5}, "ttlSeconds", "together"),
    ],
)
async def test_bad_input_is_named_before_anything_is_created(api, sent, path, advice):
    refusal = await api.refusal(CREATE, c=managed_input(**sent))

    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", [f"cluster.{path}"])
    assert advice in refusal["message"]
    assert await names(api) == []


@pytest.mark.parametrize(
    "spec",
    [{"cloudProvider": "azure"}, {"cloudProvider": "digitalocean"}, {"cloudflareEnabled": True}],
)
async def test_what_cannot_be_honoured_is_unsupported(api, spec):
    assert (await api.refusal(CREATE, c=managed_input(spec=spec)))["code"] == "UNSUPPORTED"


async def test_byok_is_no_provider_for_a_secret(api):
    refusal = await api.refusal(CREATE_SECRET, secret=secret_input("other", "byok"))
    assert refusal["paths"] == ["secret.cloudProviderName"]


async def test_gets_and_links_find_both_kinds_and_the_rest_keep_to_their_own(api):
    await api.call(CREATE, c=managed_input())
    await create_cluster(api, "attached")
    for name in ("shop", "attached"):
        await api.call(CREATE_DOMAIN, entry=domain_input(f"{name}.example.com", name))

    attached = await api.one(GET, name="attached")
    spec = attached["spec"]
    assert (spec["cloudProvider"], spec["availabilityMode"]) == ("byok", "dev")
    assert spec["aws"] is spec["gcp"] is spec["distribution"] is attached["status"]["phase"] is None
    assert await api.one(KUBECONFIG, name="attached") == {"adminKubeconfig": None}
    links = "{ infra_listDomainEntries { edges { node { cluster { spec { cloudProvider } } } } } }"
    linked = [each["cluster"]["spec"]["cloudProvider"] for each in await api.nodes(links)]
    assert linked == ["gcp", "byok"]

    assert await names(api) == ["shop"]
    assert (await api.refusal(CREATE, c=managed_input("attached")))["code"] == "ALREADY_EXISTS"
    assert (await api.refusal(UPDATE, c=change("attached")))["code"] == "NOT_FOUND"
    assert (await api.refusal(RETRY, name="attached"))["code"] == "NOT_FOUND"
    assert (await api.refusal(GET_CLUSTER, name="shop"))["code"] == "NOT_FOUND"
    assert (await api.refusal(DELETE, name="attached", force=True))["code"] == "BAD_INPUT"
    assert (await api.refusal(DELETE_CLUSTER, name="shop"))["code"] == "BAD_INPUT"
    for name in ("shop", "attached"):
        assert not (await api.one(GET, name=name))["markedForDeletion"]


async def test_lists_filter_by_region_provider_and_owner(api):
    await api.call(CREATE, c=managed_input("near"))
    await api.call(CREATE, c=managed_input("far", block={"region": "us-central1"}))
    await api.call(CREATE, c=managed_input("theirs", ownedBy="somebody"))

    assert await names(api, region="us-central1") == ["far"]
    assert await names(api, cloudProviderName="gcp") == ["near", "far"]
    assert await names(api, cloudProviderName="aws") == []
    assert await names(api, allClusters=True) == ["near", "far", "theirs"]


async def test_an_update_changes_what_it_names_and_keeps_the_rest(api):
    spec = {"distribution": "kubeadm", "version": "1.33.1", "registryMirrors": [MIRROR]}
    created = await api.one(CREATE, c=managed_input(spec=spec, paused=True, ttlSeconds=600))
    assert await api.one(UPDATE, c=change()) == created
    assert await api.one(UPDATE, c=managed_input(spec=spec)) == created

    metadata = {"name": "shop", "labels": {"env": "ci"}}
    wanted = change(spec={"apiCIDRs": ["192.0.2.7"]}, metadata=metadata, ttlSeconds=7200)
    updated = await api.one(UPDATE, c=wanted, version=1)

    assert updated["spec"] == created["spec"] | {"apiCIDRs": ["192.0.2.7/32"]}
    assert (updated["metadata"], updated["paused"], updated["recordVersion"]) == (metadata, True, 2)
    assert datetime.fromisoformat(updated["expiresAt"]) > datetime.now(UTC) + timedelta(hours=1)
    assert (await api.one(UPDATE, c=change(ttlSeconds=0)))["expiresAt"] is None
    assert (await api.refusal(UPDATE, c=change(), version=1))["code"] == "CONFLICT"


async def test_every_fixed_field_that_an_update_would_change_is_named(api):
    await api.call(CREATE, c=managed_input())
    spec = {"distribution": "kubeadm", "podCIDR": "10.9.0.0/16", "version": "1.33.1"}

    refusal = await api.refusal(UPDATE, c=managed_input(spec=spec, block={"region": "us-central1"}))

    assert set(refusal["paths"]) == {f"cluster.spec.{each}" for each in (*spec, "gcp.region")}


async def test_protection_and_pools_stand_in_the_way_of_deletion(api):
    await api.call(CREATE, c=managed_input(deletionProtection=True, paused=True))
    await add_pool(api, "shop", "web")

    refusal = await api.refusal(DELETE, name="shop", cascade=True, force=True)
    assert (refusal["code"], "deletionProtection" in refusal["message"]) == ("CONFLICT", True)
    await api.call(UPDATE, c=change(deletionProtection=False))
    refusal = await api.refusal(DELETE, name="shop")
    assert (refusal["code"], "'web'" in refusal["message"]) == ("IN_USE", True)

    assert await api.one(DELETE, name="shop", cascade=True)
    assert await api.one(DELETE, name="shop")
    cluster = await api.one(GET, name="shop")
    assert (cluster["status"]["phase"], cluster["paused"]) == ("Deleting", False)
    assert (await api.refusal(UPDATE, c=change(paused=True)))["code"] == "CONFLICT"


async def test_a_secret_stays_while_a_cluster_or_pool_uses_it(api, gcp, backend):
    await add_gcp_secret(api, gcp, "second")
    await api.call(CREATE, c=managed_input())
    await add_pool(api, "shop", "web", secretName="second")

    for secret, user in (("gcp", "cluster 'shop'"), ("second", "node pool 'web'")):
        refusal = await api.refusal(DELETE_SECRET, name=secret)
        assert (refusal["code"], user in refusal["message"]) == ("IN_USE", True)

    await api.call(DELETE, name="shop", cascade=True, force=True)
    assert len(await audited(backend, api, "forget")) == 1
    assert await api.one(DELETE_SECRET, name="gcp")
    assert await api.one(DELETE_SECRET, name="second")


async def test_of_creating_a_cluster_and_deleting_its_secret_only_one_succeeds(api):
    answers = await asyncio.gather(
        api.post(CREATE, c=managed_input()), api.post(DELETE_SECRET, name="gcp")
    )
    assert sum("errors" in each.json() for each in answers) == 1


async def test_only_members_search_for_orphans_and_only_in_real_regions(api):
    viewer = await api.with_role("viewer")
    assert (await viewer.refusal(ORPHANS, secret="gcp"))["code"] == "FORBIDDEN"
    assert (await api.refusal(ORPHANS, secret="gcp", region="moon"))["paths"] == ["region"]
    assert (await api.refusal(ORPHANS, secret="none"))["code"] == "NOT_FOUND"

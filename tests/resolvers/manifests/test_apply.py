import json
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.node_pools.pool import NODE_POOLS
from entities.registry import MANIFEST_KINDS
from entities.releases.release import RELEASES
from tests.support.api import manifests as m
from tests.support.api.in_process import Api, client_of
from tests.support.api.managed_clusters import BLOCKS
from tests.support.api.manifests import APPLY, SECRET, apply, changes, outcomes
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

LISTS = {
    "infra_listProviderSecrets": "",
    "infra_listGlobalVPNs": "",
    "infra_listBYOKClusters": "",
    "infra_listClusters": "",
    "infra_listNodePools": '(clusterName: "shop")',
    "infra_listHelmReleases": "",
    "infra_listClusterPlugins": "",
    "infra_listDomainEntries": "",
    "infra_listFleetReleases": "",
    "infra_listFleetUpgrades": "",
    "infra_listWebhooks": "",
    "infra_listMirrorRules": "",
    "infra_listGlobalVPNDevices": '(gvpn: "office")',
}
GRANTS_OF_ADMINS = "{ infra_listGrants { edges { node { manifest } } } }"


async def manifests_of(api):
    lists = " ".join(
        f"{name}{a} {{ edges {{ node {{ manifest }} }} }}" for name, a in LISTS.items()
    )
    pages = await api.call(f"{{ {lists} }}")
    return [edge["node"]["manifest"] for page in pages.values() for edge in page["edges"]]


async def stored(backend, api):
    return {name: found for name, found in (await dump(backend, api.account)).items() if found}


@pytest.fixture(scope="module")
async def fleet(operator, gcp):
    api = await operator.new_account()
    api.records = m.one_of_every_kind(gcp)
    api.first = await apply(api, *api.records)
    return api


async def test_records_of_every_kind_are_created_in_dependency_order(fleet):
    assert [each["name"] for each in fleet.first["records"]] == [
        *("aws", "gcp", "office", "prod", "shop", "guest", "inner", "workers"),
        *("web", "text", "db", "everywhere", "spring", "addon", "app.example.com", "laptop"),
        *("on-call", "alerts", "issuers"),
    ]
    assert {each["kind"] for each in fleet.first["records"]} == set(MANIFEST_KINDS)
    assert set(outcomes(fleet.first).values()) == {"created"}
    assert SECRET not in json.dumps(fleet.first)


async def test_applying_twice_changes_nothing(fleet, backend):
    before = await stored(backend, fleet)
    again = await apply(fleet, *fleet.records)
    assert set(outcomes(again).values()) == {"unchanged"}
    assert not any(each["changes"] or each["cloudResources"] for each in again["records"])
    assert await stored(backend, fleet) == before


@pytest.mark.parametrize("role", ["viewer", "member"])
async def test_every_manifest_applies_as_unchanged_and_hides_secrets_from_viewers(fleet, role):
    found = await manifests_of(await fleet.with_role(role))
    found += [each["manifest"] for each in await fleet.nodes(GRANTS_OF_ADMINS)]
    assert {each["kind"] for each in found} == set(MANIFEST_KINDS)
    readable = {each["metadata"]["name"] for each in found if SECRET in json.dumps(each)}
    assert readable == ({"web", "text", "everywhere", "addon"} if role == "member" else set())

    as_file = [{"name": "all.json", "text": json.dumps(found)}]
    for result in (await apply(fleet, *found), await apply(fleet, files=as_file)):
        assert [each["outcome"] for each in result["records"]] == ["unchanged"] * len(found)


async def test_an_attached_cluster_read_as_a_cluster_has_its_own_kind(fleet):
    found = await fleet.one('{ infra_getCluster(name: "prod") { manifest } }')
    assert found["manifest"]["kind"] == "BYOKCluster"


async def test_a_dry_run_gives_differences_and_changes_nothing(fleet, backend):
    before = await stored(backend, fleet)
    result = await apply(
        fleet,
        m.release(chartVersion="2.0.0", values={"password": "another-secret"}),
        m.pool(count=3),
        m.database(storage=4) | {"displayName": "Orders"},
        m.attached("new"),
        dryRun=True,
    )
    new, workers, web, db = result["records"]
    assert (new["outcome"], changes(new)["metadata.name"]) == ("created", (None, "new"))
    assert changes(workers) == {"spec.minCount": (2, 3)}
    assert changes(web) == {"spec.chartVersion": ("", "2.0.0"), "spec.values": "redacted"}
    assert changes(db) == {"displayName": ("db", "Orders"), "spec.values": "redacted"}
    assert [each["recordVersion"] for each in result["records"]] == [1, 2, 2, 2]
    after = await stored(backend, fleet)
    events = [each for each in after["audit"] if each not in before["audit"]]
    assert [each["action"] for each in events] == ["read_values"] * 2
    assert after == before | {"audit": before["audit"] + events}


async def test_a_dry_run_names_the_cloud_resources(api, gcp):
    records = m.gcp_secret(gcp), m.managed(spec={"availabilityMode": "HA"}), m.pool()
    _, cluster, pool = (await apply(api, *records, dryRun=True))["records"]
    counts = {each["type"]: each["count"] for each in cluster["cloudResources"]}
    assert counts.items() >= {"network": 1, "forwarding-rule": 1, "instance": 3, "disk": 3}.items()
    assert [
        (each["type"], each["count"], each["description"]) for each in pool["cloudResources"]
    ] == [
        ("instance", 2, "Workers: e2-medium"),
        ("disk", 2, "Workers: 50 GiB, pd-ssd"),
    ]


async def test_a_cluster_on_aws_is_planned_applied_and_read_back(api, aws):
    user = await aws.create_user(actions=["ec2:Describe*"])
    keys = {"accessKey": user.access_key, "secretKey": user.secret_key}
    signing = {"authMechanism": "secret_keys", "authSecretKeys": keys}
    spot = {"availabilityZone": "eu-west-1c", "poolType": "spot", "nvidiaGpuEnabled": False}
    spot["spotPool"] = {"cpuNode": {"vcpu": {"min": "2", "max": "4"}}}
    result = await apply(
        api,
        m.manifest("CloudProviderSecret", "aws", cloudProviderName="aws", aws=signing),
        m.manifest("Cluster", "shop", spec={"cloudProvider": "aws", "aws": BLOCKS["aws"]}),
        m.pool() | {"spec": {"cloudProvider": "aws", "aws": spot, "minCount": 1, "maxCount": 2}},
    )
    assert [[each["type"] for each in it["cloudResources"]] for it in result["records"]] == [
        [],
        ["vpc", "internet-gateway", "route-table", "subnet", "address", "instance", "volume"],
        ["subnet", "instance", "volume"],
    ]
    found = await api.call("""{
      infra_getCluster(name: "shop") { manifest }
      infra_getNodePool(clusterName: "shop", poolName: "workers") { manifest }
    }""")
    again = await apply(api, *(each["manifest"] for each in found.values()))
    assert outcomes(again) == {"shop": "unchanged", "workers": "unchanged"}


async def test_one_refusal_changes_nothing_and_all_violations_come_without_noise(api, backend, gcp):
    await apply(api, m.attached("taken"))
    before = await stored(backend, api)
    records = [
        m.attached("fine"),
        m.gcp_secret(gcp),
        m.managed(spec={"version": "1.2.3"}),
        m.pool(),
        m.release(cluster="shop"),
        m.release("odd", cluster="shop", timeoutSeconds=0),
        m.managed("taken"),
        m.release(cluster="nowhere"),
        m.manifest("CloudProviderSecret", "azure", cloudProviderName="azure"),
        m.attached("fine"),
    ]
    refusal = await api.refusal(APPLY, records=records)
    assert refusal["code"] == "BAD_INPUT"
    assert {each["path"]: each["code"] for each in refusal["violations"]} == {
        "records.2.spec.version": "BAD_INPUT",
        "records.5.spec.timeoutSeconds": "BAD_INPUT",
        "records.6.metadata.name": "ALREADY_EXISTS",
        "records.7.clusterName": "NOT_FOUND",
        "records.8.metadata.name": "UNSUPPORTED",
        "records.9.metadata.name": "BAD_INPUT",
    }
    dry = await apply(api, *records, dryRun=True)
    assert dry["violations"] == refusal["violations"]
    assert outcomes(dry) == {"gcp": "created", "fine": "created"}
    assert await stored(backend, api) == before


async def test_a_file_that_cannot_be_read_is_not_blamed_on_the_others(api):
    files = [{"name": "clusters.yaml", "text": "kind: BYOKCluster\nmetadata: {name: prod\n"}]
    refusal = await api.refusal(APPLY, records=[m.release()], files=files)
    assert [each["file"] for each in refusal["violations"]] == ["clusters.yaml"]


async def test_a_services_refusal_names_its_file_line_and_field(fleet):
    text = "kind: BYOKCluster\nmetadata:\n  name: prod\nvisibility:\n  mode: public\n"
    refusal = await fleet.refusal(APPLY, files=[{"name": "prod.yaml", "text": text}])
    assert "prod.yaml:5: visibility.mode: cannot change" in refusal["message"]


async def test_a_release_keeps_its_template_and_a_device_its_owner(fleet):
    device = m.manifest("GlobalVPNDevice", "laptop", globalVPNName="office", displayName="Mine")
    records = [m.database("web"), m.database(storage=1), device]
    refusal = await (await fleet.with_role("member")).refusal(APPLY, records=records)
    assert [(each["path"], each["code"]) for each in refusal["violations"]] == [
        ("records.0.template", "BAD_INPUT"),
        ("records.1.fields.storage", "BAD_INPUT"),
        ("records.2.metadata.name", "FORBIDDEN"),
    ]


async def test_only_an_operator_applies_to_the_servers_own_machine(operator, api, backend):
    local = m.manifest("Cluster", "local", spec={"cloudProvider": "hosted"})
    processes = SimpleNamespace(capacity=1)
    async with client_of(replace(backend, processes=processes)) as http:
        records = [local, m.release(cluster="local")]
        refusal = await Api(http, api.token).refusal(APPLY, records=records)
        allowed = await apply(Api(http, operator.token, api.account), *records, dryRun=True)
    assert [each["code"] for each in refusal["violations"]] == ["FORBIDDEN"]
    assert outcomes(allowed) == {"local": "created", "web": "created"}


async def test_what_a_manifest_leaves_out_stays(api):
    bare = m.manifest("GlobalVPN", "office")
    await apply(api, bare | {"displayName": "HQ", "nonClusterUseAllowedIPs": ["192.168.0.0/24"]})
    assert outcomes(await apply(api, bare)) == {"office": "unchanged"}


async def test_a_lifetime_counts_from_the_creation(api, backend):
    await apply(api, m.attached(), m.hosted("preview", "prod", ttlSeconds=7200))
    clusters, key = backend.store.records(CLUSTERS, api.account), {"metadata.name": "preview"}
    born, hour = now() - timedelta(hours=1), timedelta(hours=1)
    await clusters.set(key, {"creationTime": born, "expiresAt": born + 2 * hour})

    same = await apply(api, m.hosted("preview", "prod", ttlSeconds=7200))
    assert outcomes(same) == {"preview": "unchanged"}
    await apply(api, m.hosted("preview", "prod", ttlSeconds=3 * 3600))
    assert (await clusters.documents(key))[0]["expiresAt"] == born + 3 * hour
    refusal = await api.refusal(APPLY, records=[m.hosted("preview", "prod", ttlSeconds=60)])
    assert refusal["paths"] == ["records.0.ttlSeconds"]


async def test_a_failed_release_or_pool_is_unchanged_too(api, backend, gcp):
    records = m.gcp_secret(gcp), m.managed(), m.pool(), m.release(cluster="shop")
    await apply(api, *records)
    await backend.store.records(RELEASES, api.account).set({}, {"status.ledger.abandoned": 1})
    await backend.store.records(NODE_POOLS, api.account).set({}, {"scaling.failedAttempts": 3})
    assert set(outcomes(await apply(api, *records)).values()) == {"unchanged"}


async def test_the_limits_are_named(api, timing):
    many = [{"name": "many.json", "text": json.dumps([{}] * 501)}]
    assert "one call takes 500" in (await api.refusal(APPLY, files=many))["message"]
    timing(apply_timeout=-1)
    assert (await api.refusal(APPLY, records=[m.attached()]))["code"] == "LIMIT_EXCEEDED"

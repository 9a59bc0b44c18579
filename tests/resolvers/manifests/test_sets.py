"""A set owns the fields that it writes."""

import json
from copy import deepcopy

import pytest

from entities.manifests.fields import annotation_at
from entities.manifests.ownership import OWNERSHIPS
from entities.registry import MANIFEST_KINDS
from tests.support.api import manifests as m
from tests.support.api import plugins
from tests.support.api.manifests import SECRET, apply, changes, outcomes

pytestmark = pytest.mark.slow

UPDATE = """mutation ($spec: HelmChartSpecIn!, $labels: Map) { infra_updateHelmRelease(
  clusterName: "prod", release: {metadata: {name: "web", labels: $labels}, spec: $spec}
) { id } }"""
RELEASE = '{ infra_getHelmRelease(clusterName: "prod", name: "web") { manifest } }'
DETACH = 'mutation { infra_deleteBYOKCluster(name: "prod", cascade: true) }'


def labelled(record, **labels):
    return record | {"metadata": record["metadata"] | {"labels": labels}}


def kept(result):
    return {each["path"]: each["message"] for each in result["records"][-1]["kept"]}


async def release(api):
    return (await api.one(RELEASE))["manifest"]


@pytest.fixture
async def api(api):
    await apply(api, m.attached())
    return api


@pytest.mark.parametrize("kind", MANIFEST_KINDS)
def test_a_descriptor_names_only_fields_of_its_inputs(kind):
    declared = MANIFEST_KINDS[kind]
    for path in (*declared.reverts, *declared.merged_maps, *declared.kept_by_sets):
        inputs = (declared.input, *declared.other_inputs.values())
        assert any(annotation_at(each, path) for each in inputs), path


async def test_omitted_fields_return_to_their_defaults_and_a_dry_run_shows_it(api):
    settings = {
        "values": {"password": SECRET},
        "correctDrift": True,
        "timeoutSeconds": 60,
        "crds": "SKIP",
        "driftIgnore": [{"kind": "Deployment"}],
        "preInstall": "true",
    }
    await apply(api, m.release(), set="shop")
    plain = await release(api)
    full = labelled(m.release(**settings), **{"example.com/team": "web"}) | {"displayName": "Web"}
    await apply(api, full, set="shop")

    (planned,) = (await apply(api, m.release(), set="shop", dryRun=True))["records"]
    reverted = await apply(api, m.release(), set="shop")

    assert changes(planned) == changes(reverted["records"][0])
    assert changes(planned)["spec.correctDrift"] == (True, False)
    assert changes(planned)["spec.values"] == "redacted"
    assert await release(api) == labelled(plain)
    assert not kept(reverted)
    assert outcomes(await apply(api, m.release(), set="shop")) == {"web": "unchanged"}


async def test_what_a_mutation_wrote_stays(api):
    given = m.release(values={"a": 1}, timeoutSeconds=60, preInstall="true")
    await apply(api, labelled(given, own="1", edited="1"), set="shop")
    spec, labels = {"values": {"a": 2}, "wait": True}, {"own": "1", "edited": "2", "added": "3"}
    await api.one(UPDATE, spec=spec, labels=labels)

    result = await apply(api, labelled(m.release(), new="4"), set="shop")

    after = await release(api)
    assert after["metadata"]["labels"] == {"edited": "2", "added": "3", "new": "4"}
    assert (after["spec"]["values"], after["spec"]["wait"]) == ({"a": 2}, True)
    assert (after["spec"]["timeoutSeconds"], after["spec"].get("preInstall")) == (300, None)
    assert set(kept(result)) == {"spec.values", "metadata.labels.edited"}


async def test_a_field_of_two_sets_reverts_once_both_leave_it_out(api):
    await apply(api, labelled(m.release(wait=True), a="1"), set="a")
    await apply(api, labelled(m.release(wait=True), b="1"), set="b")

    first = await apply(api, m.release(), set="a")
    between = await release(api)
    await apply(api, m.release(), set="b")

    assert kept(first) == {"spec.wait": "stays, because the set 'b' gives it."}
    assert (between["spec"]["wait"], between["metadata"]["labels"]) == (True, {"b": "1"})
    assert (await release(api))["spec"]["wait"] is False


async def test_the_mask_takes_no_field_and_gives_none_up(api):
    await apply(api, m.release(values={"a": 1}), set="a")
    for name in ("a", "b"):
        await apply(api, m.release(values="********"), set=name)

    await apply(api, m.release(), set="a")

    assert (await release(api))["spec"]["values"] == {}


async def test_values_can_change_their_form(api):
    for spec in ({"values": {"a": 1}}, {"valuesYaml": "b: 2"}, {"values": {"c": 3}}):
        await apply(api, m.release(**spec), set="shop")
        after = (await release(api))["spec"]
        assert {key: after[key] for key in ("values", "valuesYaml") if after.get(key)} == spec


async def test_values_files_are_owned_as_the_values_that_they_become(api):
    files = [{"name": "values.yaml", "text": "a: 1"}]
    await apply(api, m.release(valuesYaml="a: 1"), set="shop")
    assert not kept(await apply(api, m.release(valuesFiles=files), set="shop"))

    await apply(api, m.release(), set="shop")

    assert "valuesYaml" not in (await release(api))["spec"]


async def test_without_a_set_omitted_fields_stay_and_are_named_until_removed(api):
    await apply(api, labelled(m.release(values={"a": 1}, correctDrift=True, wait=False), x="1"))

    results = [await apply(api, m.release(), dryRun=each) for each in (True, False, False)]
    in_a_set = await apply(api, m.release(), set="shop")
    await apply(api, labelled(m.release(values={}, correctDrift=False)))

    for each in results:
        assert outcomes(each) == {"web": "unchanged"}
        assert {path: text.partition("remove it, ")[2] for path, text in kept(each).items()} == {
            "metadata.labels.x": "give metadata.labels without it, or as {}.",
            "spec.correctDrift": "give it as false.",
            "spec.values": "give it as {}.",
        }
    assert outcomes(in_a_set) == {"web": "unchanged"}
    assert kept(in_a_set).keys() == kept(results[0]).keys()
    assert not kept(await apply(api, m.release()))


async def test_credentials_protection_versions_and_the_like_never_revert(api, gcp):
    login = {"username": "ci", "password": SECRET}
    grant = m.manifest("Grant", "ops", spec={"subjects": ["a"], "role": "viewer"})
    grant["spec"]["clusterNames"] = ["prod"]
    bare = [
        m.gcp_secret(gcp),
        m.attached("edge"),
        m.managed(),
        m.release(),
        m.database(),
        m.manifest("GlobalVPNDevice", "laptop"),
        grant,
    ]
    full = deepcopy(bare)
    del bare[0]["gcp"]
    full[1] |= {"kubeconfig": m.kubeconfig_for(m.NOWHERE, SECRET), "deletionProtection": True}
    full[2] |= {"deletionProtection": True, "ttlSeconds": 7200}
    full[2]["spec"]["apiCIDRs"] = ["192.0.2.0/24"]
    full[3]["spec"] |= {"repoCredentials": login, "chartVersion": "1.2.3"}
    full[4]["fields"] = {"storage": 5}
    full[5]["expiresInSeconds"] = full[6]["spec"]["ttlSeconds"] = 3600
    await apply(api, *full, set="shop")

    result = await apply(api, *bare, set="shop")

    assert set(outcomes(result).values()) == {"unchanged"}
    named = {each["path"] for record in result["records"] for each in record["kept"]}
    assert {"deletionProtection", "spec.apiCIDRs", "spec.chartVersion", "kubeconfig"} <= named
    assert SECRET not in json.dumps(result)


async def test_the_settings_of_other_kinds_revert(api, gcp):
    plugin = {"install": plugins.pod(), "targets": {"clusterNames": ["other"]}}
    bare = [
        m.gcp_secret(gcp),
        m.manifest("GlobalVPN", "office", CIDR="10.128.0.0/10"),
        m.managed(),
        m.pool(),
        m.manifest("ClusterPlugin", "addon", spec=plugin),
        m.manifest("DomainEntry", "app.example.com", clusterName="prod"),
        m.release(),
        m.database(),
    ]
    full = deepcopy(bare)
    full[1] |= {"endpoint": "127.0.0.1:51820", "wgInterface": "wg7"}
    full[2] |= {"paused": True, "ownedBy": "somebody"}
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    full[3]["spec"] |= {"nodeLabels": {"a": "b"}, "nodeTaints": taints, "scaleDownAfterSeconds": 90}
    full[4]["spec"] |= {"uninstall": plugins.pod(TOKEN=SECRET), "backoffLimit": 5}
    full[5]["displayName"] = "App"
    full[6]["spec"]["jobVars"] = {"image": "busybox", "nodeSelector": {"a": "b"}}
    full[7]["timeoutSeconds"] = 60
    await apply(api, *bare, set="shop")
    forth = await apply(api, *full, set="shop")

    back = await apply(api, *bare, set="shop")

    for there, again in zip(forth["records"][1:], back["records"][1:], strict=True):
        assert changes(there).keys() <= changes(again).keys()
        assert again["kept"] == []
    assert set(outcomes(await apply(api, *bare, set="shop")).values()) == {"unchanged"}


async def test_ownership_ends_with_its_record(api, backend):
    domain = m.manifest("DomainEntry", "app.example.com", clusterName="prod")
    await apply(api, m.attached(), m.release(), domain, set="shop")
    stored = backend.store.records(OWNERSHIPS, api.account)
    assert len(await stored.all({})) == 3

    await api.one(DETACH)

    assert await stored.all({}) == []

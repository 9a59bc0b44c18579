"""What the API does with release records. No reconciler runs here."""

import json

import pytest

from adapters.keys.ring import KeyRing
from entities.events.event import AUDIT
from entities.releases.release import RELEASES
from tests.support.api.operations import DELETE_WITH_CONTENTS, create_cluster
from tests.support.api.releases import (
    CLUSTER,
    CREATE,
    DELETE,
    DIFF,
    FIELDS,
    GET,
    ROLLBACK,
    UPDATE,
    release_input,
)
from tests.support.seeding import dump

MASK = "********"
REPOSITORY = "https://127.0.0.1:1/charts"
CHART = {"chartRepoURL": REPOSITORY, "chartName": "app", "chartVersion": "1.0.0"}
LOGIN = {"username": "reader", "password": "marker-password"}
SECRETS = {
    "values": {"db": {"password": "marker-value"}, "replicas": 2},
    "preInstall": "echo marker-script",
    "repoCredentials": LOGIN,
}
NESTED = f"""{{ infra_getBYOKCluster(name: "{CLUSTER}") {{
  helmReleases {{ edges {{ node {{ ...all }} }} }}
}} }} fragment all on HelmRelease {FIELDS}"""
NAME_CHECK = """query ($type: ResType!, $name: String!, $cluster: String) {
  infra_checkNameAvailability(resType: $type, name: $name, clusterName: $cluster) {
    result suggestedNames
  }
}"""


@pytest.fixture(autouse=True)
async def home(api):
    await create_cluster(api, CLUSTER)


async def create(api, name="web", cluster=CLUSTER, **spec):
    return await api.one(CREATE, cluster=cluster, release=release_input(name, **CHART | spec))


async def update(api, **spec):
    return await api.one(UPDATE, cluster=CLUSTER, release=release_input("web", **spec))


async def refused(api, mutation, name="web", **spec):
    return await api.refusal(mutation, cluster=CLUSTER, release=release_input(name, **spec))


async def test_a_new_release_gets_the_defaults(api):
    release = await create(api)
    assert release["metadata"]["namespace"] == "default"
    assert (release["displayName"], release["spec"]["releaseName"]) == ("web", "web")
    assert (release["spec"]["values"], release["spec"]["timeoutSeconds"]) == ({}, 300)
    assert release["syncStatus"]["state"] == "IN_QUEUE"
    assert release == await api.one(GET, cluster=CLUSTER, name="web")


@pytest.mark.parametrize(
    ("spec", "paths"),
    [
        ({"chartRepoURL": "file:///etc"}, ["spec.chartRepoURL"]),
        ({"chartRepoURL": "builtin://other"}, ["spec.chartRepoURL"]),
        ({"chartRepoURL": "./x", "chartName": "--set"}, ["spec.chartRepoURL", "spec.chartName"]),
        ({"chartRepoURL": None, "chartName": None}, ["spec.chartRepoURL", "spec.chartName"]),
        ({"values": {"a": 1}, "valuesYaml": "b: 2"}, ["spec.valuesYaml"]),
        ({"valuesYaml": "a: [marker"}, ["spec.valuesYaml"]),
        ({"values": ["marker"]}, ["spec.values"]),
        ({"values": {"a": [MASK]}, "preInstall": MASK}, ["spec.values.a.0", "spec.preInstall"]),
        ({"repoCredentials": LOGIN | {"password": MASK}}, ["spec.repoCredentials.password"]),
        ({"repoCredentials": LOGIN | {"username": ""}}, ["spec.repoCredentials.username"]),
        ({"repoCaPem": "marker"}, ["spec.repoCaPem"]),
        ({"timeoutSeconds": 0}, ["spec.timeoutSeconds"]),
        ({"namespace": "Not_Valid"}, ["metadata.namespace"]),
        ({"releaseName": "r" * 54}, ["spec.releaseName"]),
        ({"name": "r" * 54}, ["metadata.name"]),
    ],
)
async def test_bad_input_is_named_and_never_echoed(api, spec, paths):
    error = await refused(api, CREATE, **CHART | spec)
    assert (error["code"], error["paths"]) == ("BAD_INPUT", [f"release.{each}" for each in paths])
    assert "marker" not in json.dumps(error)


@pytest.mark.parametrize(("fits", "too_wide"), [(2**64 - 1, 2**64), (-(2**63), -(2**63) - 1)])
async def test_a_whole_number_in_the_query_text_has_at_most_64_bits(api, fits, too_wide):
    await create(api)
    query = """mutation { infra_updateHelmRelease(
      clusterName: "home", release: {metadata: {name: "web"}, spec: {values: {n: %d}}}
    ) { id } }"""
    await api.call(query % fits)
    assert (await api.refusal(query % too_wide))["paths"] == ["release.spec.values"]
    assert (await api.one(GET, cluster=CLUSTER, name="web"))["spec"]["values"] == {"n": fits}


async def test_a_release_needs_a_name_and_a_cluster(api):
    nameless = await api.refusal(CREATE, cluster=CLUSTER, release={"spec": CHART})
    homeless = await api.refusal(CREATE, cluster="other", release=release_input("web", **CHART))
    assert (nameless["paths"], homeless["code"]) == (["release.metadata"], "NOT_FOUND")


async def test_two_records_cannot_manage_one_helm_release(api):
    await create(api)
    same_name = await refused(api, CREATE, **CHART)
    same_release = await refused(api, CREATE, "other", releaseName="web", **CHART)
    assert (same_name["code"], same_release["code"]) == ("ALREADY_EXISTS", "ALREADY_EXISTS")
    assert "release 'web' in cluster 'home' exists" in same_name["message"]
    assert "spec.releaseName 'web'" in same_release["message"]
    assert await create(api, "other", namespace="elsewhere", releaseName="web")


async def test_an_update_keeps_what_it_leaves_out(api):
    created = await create(api, namespace="apps", wait=True, jobVars={"image": "sh"}, **SECRETS)
    updated = await update(api, chartVersion="2.0.0", jobVars={"backOffLimit": 2})
    changes = {"chartVersion": "2.0.0", "jobVars": {"image": "sh", "backOffLimit": 2}}
    assert updated["spec"] == created["spec"] | changes
    assert (updated["metadata"], updated["recordVersion"]) == (created["metadata"], 2)


async def test_namespace_and_release_name_never_change(api):
    await create(api)
    error = await refused(api, UPDATE, namespace="apps", releaseName="other")
    assert error["paths"] == ["release.metadata.namespace", "release.spec.releaseName"]
    assert (await update(api, namespace="default", releaseName="web"))["recordVersion"] == 1


@pytest.mark.parametrize("values", [SECRETS, {"valuesYaml": "password: marker-value"}])
async def test_viewers_get_masks_and_masks_overwrite_nothing(api, backend, values):
    created = await create(api, **values)
    viewer = await api.with_role("viewer")
    seen = await viewer.one(GET, cluster=CLUSTER, name="web")

    assert "marker-value" in json.dumps(await api.one(NESTED))
    assert "marker-password" not in json.dumps(created)
    assert "marker" not in json.dumps([seen, await viewer.one(NESTED)])
    assert "marker" not in repr(await dump(backend, api.account))
    assert await update(api, **seen["spec"]) == created
    assert await update(api, **created["spec"]) == created


async def test_one_masked_value_keeps_the_stored_one(api):
    await create(api, **SECRETS)
    updated = await update(api, values={"db": {"password": MASK}, "replicas": 3})
    assert updated["spec"]["values"] == {"db": {"password": "marker-value"}, "replicas": 3}
    mixed = await refused(api, UPDATE, values={MASK: MASK, "replicas": 4})
    assert mixed["paths"] == ["release.spec.values"]


async def test_each_form_of_values_replaces_the_other(api):
    await create(api, values={"on": 1})
    for change, expected in [
        ({"values": {"on": True}}, [{"on": True}, None]),
        ({"valuesYaml": "a: 1"}, [{}, "a: 1"]),
        ({"values": {}}, [{}, "a: 1"]),
        ({"values": {"b": None}}, [{"b": None}, None]),
        ({"values": {}}, [{}, None]),
    ]:
        spec = (await update(api, **change))["spec"]
        assert json.dumps([spec["values"], spec["valuesYaml"]]) == json.dumps(expected)


async def test_a_stored_password_does_not_follow_the_release_to_another_host(api):
    await create(api, **SECRETS)
    assert await update(api, chartRepoURL=f"{REPOSITORY}/stable")
    elsewhere = {"chartRepoURL": "https://127.0.0.1:2"}
    for login in (None, LOGIN | {"password": MASK}):
        error = await refused(api, UPDATE, repoCredentials=login, **elsewhere)
        assert error["paths"] == ["release.spec.repoCredentials.password"]
    moved = await update(api, repoCredentials={"username": "", "password": ""}, **elsewhere)
    assert moved["spec"]["repoCredentials"] is None


async def test_a_stored_password_does_not_follow_a_registry_to_plain_http(api):
    await create(api, chartRepoURL="oci://127.0.0.1:1/charts", repoCredentials=LOGIN)
    error = await refused(api, UPDATE, plainHttp=True)
    assert error["paths"] == ["release.spec.repoCredentials.password"]
    assert (await update(api, plainHttp=True, repoCredentials=LOGIN))["recordVersion"] == 2


async def test_a_list_unseals_only_what_is_selected(api, monkeypatch):
    await create(api, **SECRETS)
    opened, open_bytes = [], KeyRing.open_bytes

    def counting(self, sealed, binding):
        opened.extend([binding] if binding.startswith(api.account) else [])
        return open_bytes(self, sealed, binding)

    monkeypatch.setattr(KeyRing, "open_bytes", counting)
    query = "{ infra_listHelmReleases { edges { node { spec { %s } } } } }"
    await api.call(query % "chartName")
    assert not opened
    assert await api.nodes(query % "v: values") == [{"spec": {"v": SECRETS["values"]}}]
    assert len(opened) == 1


async def test_a_list_covers_one_cluster_or_all_and_goes_with_its_cluster(api):
    await create_cluster(api, "away")
    await create(api)
    await create(api, cluster="away")
    query = """query ($in: String) { infra_listHelmReleases(clusterName: $in) {
      edges { node { cluster { displayName } } }
    } }"""

    async def clusters(**scope):
        return [each["cluster"]["displayName"] for each in await api.nodes(query, **scope)]

    assert await clusters() == [CLUSTER, "away"]
    assert await clusters(**{"in": "away"}) == ["away"]
    await api.call(DELETE_WITH_CONTENTS, name="away")
    assert await clusters() == [CLUSTER]


async def test_a_delete_marks_the_record_and_force_drops_it(api, backend):
    await create(api)
    for _ in range(2):
        assert await api.one(DELETE, cluster=CLUSTER, name="web")
    marked = await api.one(GET, cluster=CLUSTER, name="web")
    assert (marked["markedForDeletion"], marked["recordVersion"]) == (True, 2)
    assert marked["syncStatus"]["state"] == "DELETING_AT_AGENT"
    assert (await refused(api, UPDATE))["code"] == "CONFLICT"
    for _ in range(2):
        assert await api.one(DELETE, cluster=CLUSTER, name="web", force=True)
    assert not await backend.store.records(RELEASES, api.account).all({})
    entries = await backend.store.records(AUDIT, api.account).all({"subjectId": marked["id"]})
    assert sorted(each.action for each in entries) == ["create", "delete", "delete"]


async def test_a_diff_and_a_rollback_need_a_member_and_a_connected_cluster(api):
    await create(api)
    assert (await refused(await api.with_role("viewer"), DIFF))["code"] == "FORBIDDEN"
    assert (await refused(api, DIFF))["code"] == "UNAVAILABLE"
    assert (await api.refusal(ROLLBACK, cluster=CLUSTER, name="web"))["code"] == "UNAVAILABLE"


@pytest.mark.parametrize("kind", ["helm_release", "cluster_managed_service"])
async def test_suggested_release_names_can_be_created(api, kind):
    taken = "n" * 53
    await create(api, taken)
    assert (await api.one(NAME_CHECK, type=kind, name="web", cluster=CLUSTER))["result"]
    for name in (taken, "n" * 54):
        answer = await api.one(NAME_CHECK, type=kind, name=name, cluster=CLUSTER)
        assert not answer["result"]
        assert await create(api, answer["suggestedNames"][0])

"""A viewer's comparison of manifests changes nothing, and involves no secret."""

import json
from base64 import b64encode
from copy import deepcopy

import pytest

from tests.support.api import grants
from tests.support.api import manifests as m
from tests.support.api.manifests import SECRET, apply, changes, outcomes
from tests.support.components.charts import build_chart
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

COMPARE = """query ($records: [Map!], $set: String, $prune: Boolean, $preview: Boolean) {
  infra_compareManifests(records: $records, set: $set, prune: $prune, preview: $preview) {
    records {
      name outcome notCompared kept { path } changes { path before after redacted }
      release { notChecked }
    }
    pruned { name outcome }
    violations { path message code }
    notChecked
  }
}"""


async def compare(api, *records, **variables):
    return await api.one(COMPARE, records=list(records), **variables)


def named(records, name):
    return next(each for each in records if each.get("metadata", each)["name"] == name)


@pytest.fixture(scope="module")
async def fleet(operator, gcp):
    api = await operator.new_account()
    api.records = m.one_of_every_kind(gcp)
    await apply(api, *api.records, set="fleet")
    api.viewer = await api.with_role("viewer")
    return api


async def test_what_was_applied_is_unchanged_and_its_secrets_are_named(fleet, backend):
    before = await dump(backend, fleet.account)

    result = await compare(fleet.viewer, *fleet.records, set="fleet", prune=True, preview=False)

    assert {each["name"]: each["changes"] for each in result["records"] if each["changes"]} == {}
    assert (result["violations"], result["pruned"]) == ([], [])
    found = {each["name"]: each["notCompared"] for each in result["records"]}
    assert found["web"] == ["spec.preInstall", "spec.repoCredentials.password", "spec.values"]
    assert (found["prod"], found["gcp"]) == (["kubeconfig"], ["gcp.serviceAccountJSON"])
    assert "fields" in found["db"]
    assert any("grant 'on-call' was not compared" in each for each in result["notChecked"])
    assert await dump(backend, fleet.account) == before


async def test_a_right_guess_at_a_secret_gets_the_answer_of_a_wrong_one(fleet):
    wrong = json.loads(json.dumps(fleet.records).replace(SECRET, "another-guess"))

    right, other = [await compare(fleet.viewer, *each) for each in (fleet.records, wrong)]

    assert right == other
    assert SECRET not in json.dumps(right)


async def test_a_new_records_secrets_are_not_printed(api, gcp):
    records = [*m.one_of_every_kind(gcp), m.release("u", chartRepoURL=f"{m.NOWHERE}/?t={SECRET}")]

    result = await compare(api, *records, preview=False)

    assert set(outcomes(result).values()) == {"created"}
    assert SECRET not in json.dumps(result)
    assert "PRIVATE KEY" not in json.dumps(result)


async def test_it_finds_the_changes_that_a_dry_run_finds(fleet):
    edited = [each for each in deepcopy(fleet.records) if each["kind"] != "GlobalVPNDevice"]
    named(edited, "prod")["metadata"]["labels"] = {"env": "prod"}
    named(edited, "workers")["spec"]["maxCount"] = 7
    named(edited, "addon")["spec"]["targets"] = {"clusterNames": ["prod"]}
    named(edited, "web")["spec"] |= {"chartVersion": "2.0.0", "correctDrift": True}
    del named(edited, "web")["spec"]["values"]
    arguments = {"set": "fleet", "prune": True}

    seen = await compare(fleet.viewer, *edited, preview=False, **arguments)
    real = await apply(fleet, *edited, dryRun=True, **arguments)

    for name in ("prod", "workers", "addon", "web"):
        assert changes(named(seen["records"], name)) == changes(named(real["records"], name))
    assert changes(named(seen["records"], "web"))["spec.values"] == "redacted"
    assert named(seen["records"], "web")["kept"] == []
    assert seen["pruned"] == [{"name": "laptop", "outcome": "deleted"}]


async def test_a_guest_learns_nothing_of_records_beyond_its_grants(fleet):
    guest = await grants.guest_with(fleet, role="viewer", clusterNames=["prod"], namespaces=["x"])
    own = m.release("mine")
    own["metadata"]["namespace"] = "x"

    there = await compare(guest, own, m.release("web"), m.attached(), preview=False)
    absent = await compare(guest, own, m.release("wob"), m.attached(), preview=False)

    assert outcomes(there) == {"mine": "created"}
    assert json.dumps(there) == json.dumps(absent).replace("wob", "web")


async def test_mistakes_are_violations(fleet):
    moved = m.release("text")
    moved["metadata"]["namespace"] = "other"

    result = await compare(fleet.viewer, m.release("a", "nowhere"), m.release("b", typo=1), moved)

    assert [each["path"] for each in result["violations"]] == [
        "records.0.clusterName",
        "records.1.spec.typo",
        "records.2.metadata.namespace",
    ]


async def test_a_fleet_release_is_rendered_with_each_clusters_values(api, chart_repo):
    template = '{{ if gt (int .Values.size) 5 }}{{ fail (print "big " .Values.host) }}{{ end }}'
    chart_repo.publish(build_chart("sized", "1.0.0", {"a.yaml": template}))
    clusters = [
        m.attached(name) | {"metadata": {"name": name, "labels": {"env": name}}}
        for name in ("dev", "prod")
    ]

    def fleet(values):
        spec = {
            "chartRepoURL": chart_repo.url,
            "chartName": "sized",
            "clusterSelector": "env",
            "values": {"size": 1, "host": "${cluster.name}.example.com"},
            "overrides": [{"clusterSelector": "env=prod", "values": values}],
        }
        return m.manifest("FleetRelease", "shop", spec=spec)

    await apply(api, *clusters, fleet({"size": 9, "host": SECRET}))
    viewer = await api.with_role("viewer")

    good, bad, masked = [
        await compare(viewer, fleet(each))
        for each in ({"size": 2}, {"size": 9}, {"********": "********"})
    ]

    assert good["records"][0]["notCompared"] == ["spec.overrides.0.values", "spec.values"]
    assert "of the chart renders" in good["records"][0]["release"]["notChecked"]
    assert bad["violations"][0]["message"].startswith("in prod: ")
    assert "big prod.example.com" in bad["violations"][0]["message"]
    assert "not in the manifest" in masked["records"][0]["release"]["notChecked"]


async def test_an_uploaded_chart_is_rendered_only_from_the_request(api):
    chart = build_chart("own", "1.0.0", {"a.yaml": "{{ fail .Values.key }}"}, f"key: {SECRET}")
    upload = {"localChart": {"name": "own.tgz", "archive": b64encode(chart).decode()}}
    sent = m.release() | {"spec": upload}
    await apply(api, m.attached(), sent)
    viewer = await api.with_role("viewer")
    stored = await viewer.one(
        '{ infra_getHelmRelease(clusterName: "prod", name: "web") { manifest } }'
    )
    copy = stored["manifest"] | {"metadata": {"name": "copy"}}

    named_only = await compare(viewer, stored["manifest"], copy)
    with_archive = await compare(viewer, sent)

    assert all("stored chart" in each["release"]["notChecked"] for each in named_only["records"])
    assert (len(named_only["records"]), named_only["violations"]) == (2, [])
    assert SECRET in with_archive["violations"][0]["message"]

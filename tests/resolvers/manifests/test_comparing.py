"""A viewer's comparison of manifests changes nothing, and involves no secret."""

import json
from copy import deepcopy

import pytest

from tests.support.api import grants
from tests.support.api import manifests as m
from tests.support.api.manifests import SECRET, apply, changes, outcomes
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

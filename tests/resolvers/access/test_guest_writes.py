"""What each sort of grant may change. Derived from the schema and the kinds of manifest, so a new
mutation is covered the moment it exists."""

import pytest

from entities.registry import MANIFEST_KINDS
from resolvers.registry import build_schema
from tests.support.api import grants, manifests
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import MANAGED, NAME, call_of, populate
from tests.support.components.agents import token_of
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

SCHEMA = build_schema()._schema
MUTATIONS = sorted(SCHEMA.mutation_type.fields)
OTHER = "other"
OUTSIDERS = {
    "no-grant": None,
    "viewer-grant": {"role": "viewer", "clusterSelector": "*"},
    "one-namespace": {"clusterSelector": "*", "namespaces": ["shop"]},
    "another-cluster": {"clusterNames": [OTHER]},
    "viewer-with-another-cluster": {"clusterNames": [OTHER], "account_role": "viewer"},
}
OWN_CREDENTIALS = {"infra_issueKubeconfig", "infra_revokeKubeconfig"}
"""Any grant allows them, and they give no more than the grant does."""
IN_A_NAMESPACE = {
    *("infra_installManagedService", "infra_updateManagedService"),
    *("infra_createHelmRelease", "infra_updateHelmRelease", "infra_deleteHelmRelease"),
    *("infra_rollbackHelmRelease", "infra_upgradeHelmRelease", "infra_repairHelmRelease"),
}
IN_A_WHOLE_CLUSTER = {
    *IN_A_NAMESPACE,
    *("infra_apply", "infra_retryCluster", "infra_deletePV", "infra_addNode", "infra_removeNode"),
    *("infra_restartWorkload", "infra_scaleWorkload", "infra_deletePod", "infra_labelRecord"),
    *("infra_cordonNode", "infra_uncordonNode", "infra_drainNode"),
    *(
        f"infra_{verb}{kind}"
        for verb in ("create", "update", "delete")
        for kind in ("NodePool", "DomainEntry")
    ),
}


async def outsiders_of(admin):
    await create_cluster(admin, OTHER)
    return {
        name: await (
            grants.guest_with(admin, name, **spec) if spec else admin.with_role("guest", name)
        )
        for name, spec in OUTSIDERS.items()
    }


@pytest.fixture(scope="module")
async def owner(operator, backend, gcp):
    api = await operator.new_account()
    api.known = await populate(api, backend, gcp)
    api.outsiders = await outsiders_of(api)
    return api


async def send(guest, field, known):
    query, variables = call_of(field, known)
    return (await guest.post(query, **variables)).json()


def codes(body):
    """An apply's are in its violations."""
    errors = [each["extensions"] for each in body.get("errors", ())]
    return {it.get("code", each["code"]) for each in errors for it in each.get("violations", [{}])}


def is_refused(field, body):
    return codes(body) == {"FORBIDDEN"} and not (body.get("data") or {}).get(field)


async def changed_since(before, backend, account):
    """The documents that were added, changed or removed, each with its collection."""
    after = await dump(backend, account)
    return [
        (name, each)
        for one, other in ((before, after), (after, before))
        for name, found in one.items()
        for each in found
        if each not in other.get(name, ())
    ]


@pytest.mark.parametrize("who", OUTSIDERS)
async def test_no_mutation_changes_what_is_outside_a_grant(backend, owner, who):
    before = await dump(backend, owner.account)
    for field in sorted({*MUTATIONS} - OWN_CREDENTIALS):
        body = await send(owner.outsiders[who], field, owner.known)
        # A deletion that names no cluster cannot refuse what the caller does not see.
        finds_nothing = body == {"data": {field: True}} and field.startswith("infra_delete")
        if who == "one-namespace" and field in IN_A_NAMESPACE:
            finds_nothing |= codes(body) == {"NOT_FOUND"}
        assert finds_nothing or is_refused(field, body), (field, body)
        assert await changed_since(before, backend, owner.account) == [], field


@pytest.mark.parametrize("who", ["no-grant", "another-cluster"])
async def test_an_answer_is_the_same_whether_or_not_the_hidden_record_exists(owner, api, who):
    twin = (await outsiders_of(api))[who]

    async def answer(guest, field):
        body = await send(guest, field, owner.known)
        told = [each["message"].replace(guest.account, "") for each in body.get("errors", ())]
        return codes(body), told, body.get("data")

    for field in sorted({*MUTATIONS} - OWN_CREDENTIALS):
        assert await answer(owner.outsiders[who], field) == await answer(twin, field), field


async def test_a_whole_clusters_member_changes_its_contents_and_nothing_else(api, backend, gcp):
    known = await populate(api, backend, gcp)
    guest = await grants.guest_with(api, clusterNames=[NAME, MANAGED])
    before = await dump(backend, api.account)

    in_order = sorted({*MUTATIONS} - OWN_CREDENTIALS, key=lambda each: ("delete" in each, each))
    answers = {field: await send(guest, field, known) for field in in_order}

    allowed = {field for field, body in answers.items() if not is_refused(field, body)}
    assert allowed == IN_A_WHOLE_CLUSTER
    changed = await changed_since(before, backend, api.account)
    assert {"clusters", "domains", "node_pools", "releases"} <= {name for name, _ in changed}
    for name, each in changed:
        if name == "clusters":
            kept = ("spec", "sealed", "sealedToken", "markedForDeletion")
            (old,) = [it for it in before[name] if it["_id"] == each["_id"]]
            assert [each.get(key) for key in kept] == [old.get(key) for key in kept]
        elif name == "provider_secrets":
            assert each["recordVersion"] == 1
        else:
            assert each.get("clusterName") in (NAME, MANAGED), (name, each)


async def test_no_query_gives_a_whole_clusters_member_an_agents_token(owner):
    token = await token_of(owner, NAME)
    guest = await grants.guest_with(owner, account_role="viewer", clusterSelector="*")
    for field in sorted(set(SCHEMA.query_type.fields) - {"_entities"}):
        assert token not in str(await send(guest, field, owner.known)), field
    assert token in str(await send(owner, "infra_getBYOKCluster", owner.known))


async def test_no_manifest_is_applied_outside_a_grant_new_or_unchanged(api, backend, gcp):
    outsiders = await outsiders_of(api)
    every_kind = manifests.one_of_every_kind(gcp)
    assert {each["kind"] for each in every_kind} == set(MANIFEST_KINDS)

    async def refused_to(*names):
        before = await dump(backend, api.account)
        for name in names:
            for each in every_kind:
                for dry_run in (False, True):
                    sent = {"records": [each], "dryRun": dry_run}
                    body = (await outsiders[name].post(manifests.APPLY, **sent)).json()
                    result = (body.get("data") or {}).get("infra_apply") or {"violations": []}
                    found = codes(body) | {it["code"] for it in result["violations"]}
                    assert found == {"FORBIDDEN"}, (name, each["kind"], body)
        assert await dump(backend, api.account) == before

    await refused_to("another-cluster")
    await manifests.apply(api, *every_kind)
    await refused_to("one-namespace", "another-cluster", "viewer-with-another-cluster")

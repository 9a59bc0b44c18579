"""Managing grants: their input, their lifetime and their events."""

from datetime import datetime, timedelta

import pytest

from entities.access.grants import GRANTS
from entities.base import now
from tests.support.api import grants
from tests.support.api import operations as ops
from tests.support.api.manifests import apply, attached, changes, manifest, outcomes
from tests.support.waiting import eventually

EVENTS = """{ infra_listEvents(
  search: {kind: {matchType: exact, exact: "Grant"}}, pagination: {sortDirection: ASC}
) { edges { node { action message actor { userId } changes { path before after redacted } } } } }"""
LIST = """query ($search: SearchGrants) {
  infra_listGrants(search: $search) { edges { node { metadata { name } } } }
}"""
SHOP = {"subjects": ["shop-team"], "role": "member", "clusterSelector": "env=prod"}


def expiry(grant):
    return datetime.fromisoformat(grant["expiresAt"])


async def test_a_grant_is_applied_with_the_cluster_that_it_names(api):
    spec = {"subjects": ["shop-team", "shop-team"], "role": "member", "clusterNames": ["prod"]}
    given = manifest("Grant", "shop", spec=spec), attached("prod")

    assert outcomes(await apply(api, *given)) == {"prod": "created", "shop": "created"}
    assert outcomes(await apply(api, *given)) == {"prod": "unchanged", "shop": "unchanged"}
    assert (await api.one(grants.GET, name="shop"))["spec"]["subjects"] == ["shop-team"]


async def test_a_cluster_that_has_gone_does_not_stop_a_change_of_its_grant(live_api):
    await ops.create_cluster(live_api, "prod")
    await grants.create_grant(live_api, "shop", clusterNames=["prod"])
    await ops.detach_all(live_api)

    narrower = grants.grant_input("shop", clusterNames=["prod"], role="viewer")
    assert (await live_api.one(grants.UPDATE, grant=narrower))["spec"]["role"] == "viewer"


@pytest.mark.parametrize(
    ("change", "path", "words"),
    [
        ({"role": "admin"}, "role", "viewer or member"),
        ({"role": "guest"}, "role", "viewer or member"),
        ({"subjects": []}, "subjects", "name somebody"),
        ({"subjects": ["*"]}, "subjects.0", "no wildcards"),
        ({"subjects": ["*@example.com"]}, "subjects.0", "no wildcards"),
        ({"subjects": ["operator:ci"]}, "subjects.0", "token's name"),
        ({"subjects": ["oidc:https://sso.example.com#1"]}, "subjects", "cannot sign in"),
        ({"subjects": [f"s{n}" for n in range(501)]}, "subjects", "at most 500"),
        ({"groups": ["shop"]}, "issuer", "no sign-in rule"),
        ({"groups": [""]}, "groups.0", "not be empty"),
        ({"issuer": "https://sso.example.com"}, "issuer", "applies only"),
        ({"clusterSelector": None}, "clusterSelector", "exactly one"),
        ({"clusterNames": ["prod"]}, "clusterSelector", "exactly one"),
        ({"clusterSelector": " "}, "clusterSelector", "write '*'"),
        ({"clusterSelector": "evn!=prod"}, "clusterSelector", "only excludes"),
        ({"clusterSelector": "env=?"}, "clusterSelector", "label's value"),
        ({"clusterSelector": None, "clusterNames": ["prdo"]}, "clusterNames", "no cluster 'prdo'"),
        ({"namespaces": []}, "namespaces", "leave it out"),
        ({"namespaces": ["*"]}, "namespaces.0", "lowercase"),
        ({"namespaces": ["shop", "kube-system"]}, "namespaces.1", "gain the whole cluster"),
        ({"ttlSeconds": 0}, "ttlSeconds", "at least 1"),
    ],
)
async def test_a_slip_is_refused_with_its_place_and_remedy(api, change, path, words):
    refusal = await api.refusal(grants.CREATE, grant=grants.grant_input("shop", **SHOP | change))

    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", [f"grant.spec.{path}"])
    assert words in refusal["message"]


@pytest.mark.parametrize(
    "slip", [{"namespaces": None}, {"namespace": "shop"}, {"ttlSeconds": None}]
)
async def test_a_limit_that_a_manifest_leaves_blank_or_misspells_is_refused(api, slip):
    result = await apply(api, manifest("Grant", "shop", spec=SHOP | slip), dryRun=True)

    assert [each["path"] for each in result["violations"]] == [f"records.0.spec.{next(iter(slip))}"]


async def test_only_admins_manage_or_read_grants(api):
    await grants.create_grant(api, "shop", **SHOP, ttlSeconds=60)
    member, wanted = await api.with_role("member"), grants.grant_input("shop", **SHOP)

    for query in (grants.CREATE, grants.UPDATE, grants.RENEW, grants.DELETE, grants.GET, LIST):
        assert (await member.refusal(query, grant=wanted, name="shop"))["code"] == "FORBIDDEN"
    applied = await apply(member, manifest("Grant", "shop", spec=SHOP), dryRun=True)
    assert [each["code"] for each in applied["violations"]] == ["FORBIDDEN"]


async def test_grants_are_found_by_subject(api):
    await grants.create_grant(api, "one", **SHOP | {"subjects": ["ci", "on-call"]})
    await grants.create_grant(api, "two", **SHOP)

    search = {"subject": {"matchType": "exact", "exact": "on-call"}}
    assert await api.nodes(LIST, search=search) == [{"metadata": {"name": "one"}}]


async def test_applying_again_neither_extends_nor_revives_but_renewing_does(api, backend):
    async def applied(**more):
        given = manifest("Grant", "shop", spec=SHOP | {"ttlSeconds": 7200} | more)
        return outcomes(await apply(api, given))["shop"], await api.one(grants.GET, name="shop")

    _, first = await applied()
    assert await applied() == ("unchanged", first)
    assert expiry((await applied(ttlSeconds=7260))[1]) == expiry(first) + timedelta(seconds=60)
    assert (await applied())[1]["expiresAt"] == first["expiresAt"]

    await backend.store.records(GRANTS, api.account).set({}, {"expiresAt": now()})
    outcome, ended = await applied()
    assert (outcome, ended["expired"]) == ("unchanged", True)
    assert (await applied(subjects=["on-call"]))[1]["expired"]

    renewed = await api.one(grants.RENEW, name="shop")
    assert not renewed["expired"]
    assert expiry(renewed) >= expiry(ended) + timedelta(seconds=7200)
    assert await applied(subjects=["on-call"]) == ("unchanged", renewed)


async def test_a_grant_without_a_lifetime_cannot_be_renewed(api):
    await grants.create_grant(api, "shop", **SHOP)

    assert "never expires" in (await api.refusal(grants.RENEW, name="shop"))["message"]


async def test_the_timeline_shows_what_a_grant_gave_and_each_end(live_api):
    async def events(count):
        async def probe():
            found = await live_api.nodes(EVENTS)
            return len(found) >= count and found

        return await eventually(probe)

    await grants.create_grant(live_api, "shop", **SHOP)
    brief = grants.grant_input("shop", **SHOP, namespaces=["shop"], ttlSeconds=1)
    await live_api.call(grants.UPDATE, grant=brief)
    await events(3)
    await live_api.call(grants.RENEW, name="shop")
    await events(5)
    await grants.delete_grant(live_api, "shop")

    created, narrowed, ended, renewed, *_ = found = await events(6)
    actions = ["create", "update", "expired", "update", "expired", "delete"]
    assert [each["action"] for each in found] == actions
    assert created["message"] == "Role member for shop-team; clusters: env=prod; namespaces: all."
    assert changes(narrowed)["spec.namespaces"] == ([], ["shop"])
    assert ended["actor"] == {"userId": "system"}
    assert list(changes(renewed)) == ["expiresAt"]

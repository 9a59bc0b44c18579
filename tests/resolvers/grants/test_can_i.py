"""What `infra_canI` and `infra_listClusterAccess` answer."""

import json

import pytest

from adapters.oidc import Issuers
from entities.access.grants import GRANTS
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.hosted_clusters.cluster import HOST_CLUSTER
from tests.support.api import grants, releases
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.manifests import apply, attached, hosted
from tests.support.api.sample_records import NOWHERE
from tests.support.components.oidc import bare_issuer

ALL = """query ($cluster: String, $namespace: String, $subject: SubjectIn) {
  infra_listPermissions(clusterName: $cluster, namespace: $namespace, subject: $subject) {
    action allowed role grants reason
  }
}"""
WHO = """query ($cluster: String!) { infra_listClusterAccess(clusterName: $cluster) {
  source name subjects groups claims role isOperator namespaces expiresAt
} }"""
CUT_OFF = "mutation ($who: String!) { infra_cutOffSubject(subject: $who) { __typename } }"


async def answers(client, **question):
    return {each["action"]: each for each in await client.one(ALL, **question)}


async def allowed(client, **question):
    found = await answers(client, **question)
    return {name: it["role"] or it["grants"] for name, it in found.items() if it["allowed"]}


@pytest.fixture
async def guest(api):
    for name in ("dev", "prod", "hidden"):
        await ops.create_cluster(api, name)
    await grants.create_grant(api, "in-dev", subjects=["shop"], clusterNames=["dev"])
    await grants.create_grant(api, "reads", subjects=["shop"], clusterNames=["prod"], role="viewer")
    return await grants.guest_with(api, "shop", clusterNames=["prod"], namespaces=["shop"])


async def test_an_answer_names_each_grant_that_is_enough(api, guest):
    own = await allowed(guest, cluster="prod", namespace="shop")

    assert own["read"] == own["kubectl-read"] == ["reads", "shop"]
    assert own["change-release"] == own["kubectl-write"] == ["shop"]
    assert own.keys().isdisjoint({"change-nodes", "change-cluster", "manage-grants"})
    assert own == await allowed(api, cluster="prod", namespace="shop", subject={"name": "shop"})
    assert (await allowed(guest, cluster="dev", namespace="shop"))["change-nodes"] == ["in-dev"]


async def test_an_account_wide_role_is_named_and_a_viewers_gives_no_kubectl(api, guest):
    viewer = await allowed(await api.with_role("viewer"), cluster="prod")
    member = await allowed(await api.with_role("member"), cluster="prod")

    assert viewer["read"] == "viewer"
    assert viewer.keys().isdisjoint({"kubectl-read", "change-release"})
    assert (member["kubectl-write"], "manage-grants" in member) == ("member", False)


async def test_the_answers_are_what_the_mutations_do(guest):
    async def succeeds(query, **variables):
        return "errors" not in (await guest.post(query, **variables)).json()

    for cluster in ("dev", "prod", "hidden"):
        domain = ops.domain_input(f"{cluster}.example.com", cluster)
        is_created = await succeeds(ops.CREATE_DOMAIN, entry=domain)
        for namespace in ("shop", "billing"):
            said = await allowed(guest, cluster=cluster, namespace=namespace)
            release = releases.release_input(namespace, chartRepoURL=NOWHERE, chartName="app")
            release["metadata"]["namespace"] = namespace
            is_installed = await succeeds(releases.CREATE, cluster=cluster, release=release)
            assert ("change-release" in said, "change-domain" in said) == (is_installed, is_created)


async def test_apply_is_allowed_only_where_a_manifest_can_be(guest):
    places = [(None, None), ("dev", "any"), ("prod", "shop"), ("prod", "billing"), ("hidden", None)]
    said = [(await allowed(guest, cluster=c, namespace=n)).get("apply") for c, n in places]
    assert said == [["in-dev", "shop"], ["in-dev"], ["shop"], None, None]


async def test_a_guest_cannot_tell_a_hidden_cluster_from_none(api, guest):
    hidden, absent = [await answers(guest, cluster=name) for name in ("hidden", "absent")]

    assert json.dumps(hidden).replace("hidden", "absent") == json.dumps(absent)
    assert (await api.refusal(ALL, cluster="absent"))["code"] == "NOT_FOUND"
    for name in ("hidden", "absent"):
        assert (await guest.refusal(WHO, cluster=name))["code"] == "FORBIDDEN"
    assert (await guest.refusal(ALL, subject={"name": "a-admin"}))["code"] == "FORBIDDEN"


async def test_a_process_hosted_cluster_stays_for_operators(operator, api, backend):
    as_operator = Api(api.http, operator.token, api.account)
    await apply(api, attached("host"), hosted("local", "host"))
    moved = {"metadata.name": "local"}, {HOST_CLUSTER: None}
    await backend.store.records(CLUSTERS, api.account).set(*moved)
    guest = await grants.guest_with(api, clusterNames=["local"])
    in_the_cluster = {"kubectl-read", "kubectl-write", "change-release", "issue-direct-kubeconfig"}

    for client in (api, guest):
        said = await allowed(client, cluster="local")
        assert "read" in said
        assert said.keys().isdisjoint(in_the_cluster)
    assert in_the_cluster <= (await allowed(as_operator, cluster="local")).keys()


async def test_a_host_is_granted_whole_only_with_what_it_hosts(api):
    await ops.create_cluster(api, "host", labels={"env": "dev"})
    inner = hosted("inner", "host")
    await apply(api, inner | {"metadata": {"name": "inner", "labels": {"env": "dev"}}})
    guest = await grants.guest_with(api, "dev", clusterSelector="env=dev")
    await apply(api, inner | {"metadata": {"name": "inner", "labels": {"env": "prod"}}})

    for where in ({"clusterNames": ["host"]}, {"clusterSelector": "env=dev"}):
        refusal = await api.refusal(grants.CREATE, grant=grants.grant_input("other", **where))
        assert "keys of the hosted cluster inner" in refusal["message"]
    told = await answers(api, cluster="host", subject={"name": "dev"})
    assert "hosted there" in told["read"]["reason"]
    assert "hosted" not in (await answers(guest, cluster="host"))["read"]["reason"]
    assert [each["source"] for each in await api.one(WHO, cluster="host")] == ["token"]


async def test_admins_ask_about_sign_ins_and_see_their_rules(operator, api, backend):
    await ops.create_cluster(api, "prod")
    rules = [
        {"claims": {"groups": "platform"}, "operator": True},
        {"claims": {"groups": "ops"}, "accounts": api.account, "role": "member"},
        {"claims": {"groups": "staff"}, "accounts": api.account, "role": "guest"},
        {"claims": {"groups": "staff"}, "accounts": "default", "role": "viewer"},
    ]
    with bare_issuer() as issuer:
        trusted, subject = issuer.trusted(rules=rules), f"oidc:{issuer.url}#u1"
        issuers, proven = Issuers([trusted]), {"email_verified": True, "groups": ["staff"]}
        on_call = issuer.token(sub="u2", email="On-Call@example.com", **proven)
        await issuers.by_url[issuer.url].identify(on_call)
    async with client_of(with_issuers(backend, issuers)) as http:
        admin, named = Api(http, api.token), ["on-call@example.com", subject]
        await grants.create_grant(
            admin, "sso", subjects=named, groups=["shop"], clusterSelector="*"
        )
        await grants.create_grant(admin, "ended", clusterSelector="*", ttlSeconds=60)
        ended = {"metadata.name": "ended"}, {"expiresAt": now()}
        await backend.store.records(GRANTS, api.account).set(*ended)

        async def through(**who):
            return (await allowed(admin, cluster="prod", subject=who)).get("kubectl-write")

        assert [await through(name=each) for each in named] == [["sso"]] * 2
        assert await through(groups=["staff", "shop"]) == ["sso"]
        assert await through(groups=["ops"]) == "member"
        assert await through(groups=["staff", "platform"]) is None
        await admin.call(CUT_OFF, who=subject)
        assert await through(name=subject) is None
        as_operator = Api(http, operator.token, api.account)
        assert await allowed(as_operator, subject={"name": subject, "groups": ["platform"]})
        await http.post("/auth/session", json={"token": on_call})
        http.cookies.clear()
        await admin.call(CUT_OFF, who="On-Call@example.com")
        assert await through(name="on-call@example.com") is None
        entries = await admin.one(WHO, cluster="prod")
        for_operator = await as_operator.one(WHO, cluster="prod")

    assert [(it["source"], it["role"], it["claims"] or it["subjects"]) for it in entries] == [
        ("token", "admin", ["a-admin"]),
        ("sign_in_rule", "member", {"groups": ["ops"]}),
        ("grant", "member", named),
    ]
    assert {it["source"] for it in for_operator if it["isOperator"]} == {"token", "sign_in_rule"}

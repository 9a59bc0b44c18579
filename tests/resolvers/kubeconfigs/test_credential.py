import json
import time
from datetime import datetime, timedelta

import pytest

from adapters.mongo.installation.identity import Pause
from adapters.oidc import Issuers
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.errors import Forbidden, NotFound, Unauthenticated
from entities.kubeconfigs import credential
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.idempotency import KEPT_RESULTS, FirstAnswer
from services.installation import restored_credentials
from tests.support.api import grants
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.kubeconfigs import ISSUE, LIST, REVOKE, attach, issue, secret_of
from tests.support.api.operations import create_cluster
from tests.support.components.oidc import bare_issuer
from tests.support.seeding import dump

CREATE_TOKEN = "mutation ($t: TokenIn!) { infra_createToken(token: $t) { id secret expiresAt } }"
CUT_OFF = "mutation ($subject: String!) { infra_cutOffSubject(subject: $subject) { __typename } }"
EVENTS = "{ infra_listEvents { edges { node { action kind name message } } } }"


@pytest.fixture
async def admin(api):
    await attach(api, "dev", "prod")
    return api


@pytest.fixture
def present(backend, admin):
    async def check(issued, cluster="prod", account=admin.account):
        secret = issued if isinstance(issued, str) else secret_of(issued)
        return await backend.authenticator.authenticate_for_proxy(secret, account, cluster, "r")

    return check


def lifetime_of(issued):
    made, ends = (datetime.fromisoformat(issued[it]) for it in ("creationTime", "expiresAt"))
    return round((ends - made).total_seconds() / 60)


async def send_with_key(api, query, **variables):
    body, key = {"query": query, "variables": variables}, {"Idempotency-Key": "run-1"}
    return (await api.http.post("/graphql", json=body, headers=api.headers | key)).json()


async def test_it_is_for_the_proxy_and_its_own_clusters_alone(backend, admin, present):
    issued = await issue(admin, "prod")
    caller, cluster = await present(issued)

    assert (caller.author.user_id, cluster.metadata.name) == ("a-admin", "prod")
    assert lifetime_of(issued) == 8 * 60
    assert secret_of(issued) not in repr(await dump(backend, admin.account))
    for other in ("dev", "absent", "$clusterNames"):
        with pytest.raises(Forbidden, match="not issued for"):
            await present(issued, other)
    with pytest.raises(Unauthenticated):
        await present(issued, account="default")
    with pytest.raises(Unauthenticated, match="no API token"):
        await present(admin.token)
    refusal = await Api(admin.http, secret_of(issued)).refusal("{ infra_me { role } }")
    assert "for kubectl alone" in refusal["message"]
    opened = await admin.http.post("/auth/session", json={"token": secret_of(issued)})
    assert opened.status_code == 401

    await backend.store.records(CLUSTERS, admin.account).delete({"_id": cluster.id})
    with pytest.raises(NotFound, match="was deleted"):
        await present(issued)
    await attach(admin, "prod")
    with pytest.raises(NotFound, match="was deleted"):
        await present(issued)


async def test_it_ends_at_its_expiry_and_with_its_token(backend, admin, present):
    wanted = {"name": "ci", "role": "member", "expiresInSeconds": 600}
    token = await admin.one(CREATE_TOKEN, t=wanted)
    ci = Api(admin.http, token["secret"])
    capped, brief = await issue(ci, "prod"), await issue(ci, "prod", ttlSeconds=120)
    assert (capped["expiresAt"], lifetime_of(brief)) == (token["expiresAt"], 2)
    too_long = await ci.refusal(ISSUE, k={"ttlSeconds": 31 * 86400})
    assert too_long["paths"] == ["kubeconfig.ttlSeconds"]

    stored = backend.store.records(KUBECONFIGS, admin.account)
    await stored.set({"_id": brief["id"]}, {"expiresAt": now() - timedelta(seconds=1)})
    with pytest.raises(Unauthenticated, match="expired"):
        await present(brief)
    assert [each["id"] for each in await ci.nodes(LIST)] == [capped["id"]]

    await admin.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=token["id"])
    with pytest.raises(Unauthenticated):
        await present(capped)
    assert await admin.nodes(LIST) == []


async def test_it_does_not_outlast_the_session_that_issued_it(admin, present):
    async def sign_in():
        opened = await admin.http.post("/auth/session", json={"token": admin.token})
        admin.http.cookies.clear()
        return Api(admin.http, opened.cookies["hotspot-session"])

    session, other = await sign_in(), await sign_in()
    issued = await issue(session, "prod", ttlSeconds=86400)
    kept = [await issue(each, "prod") for each in (other, admin)]
    assert lifetime_of(issued) == 12 * 60

    await admin.http.delete("/auth/session", headers={"Cookie": f"hotspot-session={session.token}"})
    with pytest.raises(Unauthenticated):
        await present(issued)
    assert {each["id"] for each in await admin.nodes(LIST)} == {each["id"] for each in kept}


async def test_a_sign_in_is_checked_against_the_rules_and_cut_offs_of_the_moment(backend, admin):
    with bare_issuer() as issuer:

        def trusting(group, role):
            rule = {"claims": {"groups": group}, "accounts": admin.account, "role": role}
            return with_issuers(backend, Issuers([issuer.trusted(rules=[rule])]))

        async def present(to):
            arguments = secret_of(issued), admin.account, "prod", ""
            return (await to.authenticator.authenticate_for_proxy(*arguments))[0]

        token = issuer.token(groups=["ops"], exp=int(time.time()) + 300)
        async with client_of(trusting("ops", "member")) as http:
            issued = await issue(Api(http, token), "prod")
            assert lifetime_of(issued) == 5
            assert (await present(trusting("ops", "member"))).role == "member"
            assert (await present(trusting("ops", "viewer"))).role == "viewer"
            for changed in (trusting("sales", "member"), backend):
                with pytest.raises(Unauthenticated, match="sign-in behind"):
                    await present(changed)

            await Api(http, admin.token).call(CUT_OFF, subject=f"oidc:{issuer.url}#job")
            with pytest.raises(Unauthenticated):
                await present(trusting("ops", "member"))
            assert await admin.nodes(LIST) == []


async def test_a_restore_lists_it_among_the_credentials_that_come_back(backend, admin, present):
    issued = await issue(admin, "prod")
    pause = Pause(backup_time=now())
    listed = await restored_credentials.restored_credentials(backend.store, pause)
    (token,) = [it.id for it in listed if (it.account, it.what) == (admin.account, "admin token")]
    assert (issued["id"], "kubeconfig") in [(each.id, each.what) for each in listed]

    await restored_credentials.revoke(backend.store, backend.keys, pause, [token, issued["id"]])
    with pytest.raises(Unauthenticated, match="revoked"):
        await present(issued)


async def test_subjects_manage_their_own_and_admins_all(admin, present):
    guest = await grants.guest_with(admin, clusterNames=["prod"], role="viewer")
    member = await admin.with_role("member")
    guests, members = await issue(guest, "prod"), await issue(member)

    for api, seen in ((guest, [guests]), (member, [members]), (admin, [guests, members])):
        assert {each["id"] for each in await api.nodes(LIST)} == {each["id"] for each in seen}
        assert (await api.one(LIST))["totalCount"] == len(seen)
    in_dev = await admin.nodes(LIST, s={"clusterName": {"matchType": "exact", "exact": "dev"}})
    assert [each["id"] for each in in_dev] == [members["id"]]
    assert (await member.refusal(REVOKE, id=guests["id"]))["code"] == "NOT_FOUND"
    assert await guest.one(REVOKE, id=guests["id"])
    assert await admin.one(REVOKE, id=members["id"])
    for issued in (guests, members):
        with pytest.raises(Unauthenticated, match="revoked"):
            await present(issued)
    events = [it for it in await admin.nodes(EVENTS) if "ubeconfig" in it["action"] + it["kind"]]
    assert sorted((each["action"], each["kind"], each["name"]) for each in events) == [
        ("delete", "Kubeconfig", "dev, prod"),
        ("delete", "Kubeconfig", "prod"),
        ("issue_kubeconfig", "Cluster", "prod"),
        ("issue_kubeconfig", "Kubeconfig", "dev, prod"),
    ]


@pytest.mark.parametrize("role", ["guest", "viewer"])
async def test_its_holder_revokes_it_after_the_grant_has_ended(admin, role):
    holder = await grants.guest_with(admin, account_role=role, clusterNames=["prod"])
    plain, keyed, others = [await issue(each, "prod") for each in (holder, holder, admin)]
    await grants.delete_grant(admin, holder.name)

    assert await holder.one(REVOKE, id=plain["id"])
    assert "errors" not in await send_with_key(holder, REVOKE, id=keyed["id"])
    assert (await holder.refusal(REVOKE, id=others["id"]))["code"] == "NOT_FOUND"
    assert [each["id"] for each in await admin.nodes(LIST)] == [others["id"]]
    both = 'mutation { infra_revokeKubeconfig(id: "x") infra_deleteGrant(name: "x") }'
    assert (await holder.post(both)).status_code == 403


async def test_it_needs_a_grant_or_the_role_member(admin, present):
    viewer = await admin.with_role("viewer")
    guest = await grants.guest_with(admin, clusterNames=["prod"], namespaces=["shop", "cart"])
    for api, cluster in ((viewer, "prod"), (guest, "dev"), (guest, "absent")):
        assert (await api.refusal(ISSUE, k={"clusterNames": [cluster]}))["code"] == "FORBIDDEN"

    issued = await issue(guest)
    assert json.loads(issued["text"])["contexts"] == [
        {"name": "prod", "context": {"cluster": "prod", "user": "prod", "namespace": "cart"}}
    ]
    assert (await present(issued))[0].scope.groups_in("prod")
    await grants.delete_grant(admin, guest.name)
    assert not (await present(issued))[0].scope.groups_in("prod")


async def test_a_cluster_that_cannot_answer_is_named_at_once(backend, admin):
    await create_cluster(admin, "waiting")
    refusal = await admin.refusal(ISSUE, k={"clusterNames": ["waiting"]})
    issued = await issue(admin)

    assert "no credentials yet" in refusal["message"]
    assert issued["clusterNames"] == ["dev", "prod"]
    assert [each["clusterName"] for each in issued["skipped"]] == ["waiting"]
    assert "current-context" not in json.loads(issued["text"])

    read_only = {"bindings": {"state": "CANNOT_IMPERSONATE", "problems": ["Attach it again."]}}
    await backend.store.records(CLUSTERS, admin.account).set({"metadata.name": "dev"}, read_only)
    guest = await grants.guest_with(admin, clusterNames=["dev"])
    assert "Attach it again." in (await guest.refusal(ISSUE, k={}))["message"]


async def test_a_replay_gives_a_new_secret_since_none_is_kept(backend, admin, present):
    async def send():
        return await send_with_key(admin, ISSUE, k={"clusterNames": ["prod"]})

    first = (await send())["data"]["infra_issueKubeconfig"]
    await present(first)
    (kept,) = await backend.store.records(KEPT_RESULTS, admin.account).all({})
    assert "fgk_" not in backend.keys.open(kept, FirstAnswer).result

    second = (await send())["data"]["infra_issueKubeconfig"]
    assert [each["id"] for each in await admin.nodes(LIST)] == [first["id"]] == [second["id"]]
    await present(second)
    with pytest.raises(Unauthenticated):
        await present(first)
    await admin.call(REVOKE, id=first["id"])
    assert "Use a new key" in (await send())["errors"][0]["message"]


async def test_a_replay_gives_no_secret_that_outlives_the_token_that_asks(admin, present):
    first, namesake = [await admin.with_role("member", "ci") for _ in range(2)]
    issued = (await send_with_key(first, ISSUE, k={}))["data"]["infra_issueKubeconfig"]

    replayed = await send_with_key(namesake, ISSUE, k={})

    assert "fgk_" not in json.dumps(replayed)
    assert "Use a new key" in replayed["errors"][0]["message"]
    await present(issued)


async def test_asking_again_and_again_ends_only_what_is_unused(admin, present, monkeypatch):
    monkeypatch.setattr(credential, "MAX_KUBECONFIGS", 6)
    in_use, lasting = await issue(admin, "prod"), await issue(admin, "prod", ttlSeconds=2_000_000)
    await present(in_use)
    for _ in range(10):
        latest = await issue(admin, "prod")

    assert (await admin.one(LIST))["totalCount"] == 6
    for issued in (in_use, lasting, latest):
        await present(issued)

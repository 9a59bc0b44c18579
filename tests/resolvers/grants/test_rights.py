"""Whom a grant matches, and that its cached rights are never stale."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.base import now
from services.access import rights
from tests.support.api import grants
from tests.support.api import operations as ops
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.manifests import apply, attached
from tests.support.components.oidc import bare_issuer

ME = "{ infra_me { subjects grants { name } } }"
ADDRESS = "on-call@example.com"
EVERYWHERE = {"clusterSelector": "*"}


async def held(authenticator, client):
    caller = await authenticator.authenticate(client.token, None, "")
    return {(each.cluster, each.namespace, each.role) for each in caller.rights}


async def label(api, name, **labels):
    await apply(api, attached(name) | {"metadata": {"name": name, "labels": labels}})


async def test_another_replica_sees_each_change_with_its_next_request(api, backend, monkeypatch):
    replica = replace(backend.authenticator, store=Store(backend.store.database))
    await label(api, "one", env="prod")
    guest = await grants.guest_with(api, "shop", clusterSelector="env=prod", namespaces=["shop"])
    assert await held(replica, guest) == {("one", "shop", "member")}

    await label(api, "two", env="prod")
    assert await held(replica, guest) == {("one", "shop", "member"), ("two", "shop", "member")}
    await label(api, "one", env="dev")
    assert await held(replica, guest) == {("two", "shop", "member")}
    other = grants.grant_input(
        "shop", clusterSelector="env,env!=prod", role="viewer", ttlSeconds=60
    )
    await api.call(grants.UPDATE, grant=other)
    assert await held(replica, guest) == {("one", None, "viewer")}
    with monkeypatch.context() as later:
        later.setattr(rights, "now", lambda: now() + timedelta(seconds=61))
        assert await held(replica, guest) == set()
    await grants.delete_grant(api, "shop")
    assert await held(replica, guest) == set()


async def test_unchanged_rights_cost_one_read_and_an_unnamed_viewers_none(
    api, backend, monkeypatch
):
    await ops.create_cluster(api, "prod")
    guest, viewer = await grants.guest_with(api, **EVERYWHERE), await api.with_role("viewer")
    authenticate = backend.authenticator.authenticate
    callers = [await authenticate(each.token, None, "") for each in (guest, viewer)]
    reads, versions = [], rights.versions
    monkeypatch.setattr(rights, "versions", lambda *given: reads.append(1) or versions(*given))
    monkeypatch.delattr(Store, "records")

    again = [await rights.with_grants(backend.store, each) for each in callers]

    assert again[0].rights is callers[0].rights
    assert len(reads) == 1


async def test_a_viewer_gets_its_grant_whichever_is_created_first(api, backend):
    await ops.create_cluster(api, "prod")
    viewers = [await api.with_role("viewer", "earlier")]
    await grants.create_grant(api, "both", subjects=["ci"], **EVERYWHERE)
    both = grants.grant_input("both", subjects=["earlier", "later"], **EVERYWHERE)
    await api.call(grants.UPDATE, grant=both)
    viewers.append(await api.with_role("viewer", "later"))
    for name in (f"together-{n}" for n in range(5)):
        made = api.with_role("viewer", name), grants.create_grant(api, name, **EVERYWHERE)
        viewers.append((await asyncio.gather(*made))[0])

    for viewer in viewers:
        assert await held(backend.authenticator, viewer) == {("prod", None, "member")}


@pytest.fixture(scope="module")
def issuers():
    with bare_issuer() as staff, bare_issuer() as partner:
        yield staff, partner


def trusting(backend, account, *issuers):
    rules = [{"everyone": True, "accounts": account, "role": "guest"}]
    return client_of(with_issuers(backend, Issuers(it.trusted(rules=rules) for it in issuers)))


async def test_nobody_gains_a_grant_by_choosing_a_name_address_or_group(api, backend, issuers):
    staff, partner = issuers
    subjects = {
        "token": "shop-team",
        "address": "On-Call@example.com",
        "subject": f"oidc:{staff.url}#u1",
        "address-as-subject": f"oidc:{staff.url}#{ADDRESS}",
    }
    async with trusting(backend, api.account, staff) as http:
        admin = Api(http, api.token)
        for name, subject in subjects.items():
            await grants.create_grant(admin, name, subjects=[subject], **EVERYWHERE)
        await grants.create_grant(admin, "group", subjects=[], groups=["shop"], **EVERYWHERE)
    proven = {"email": ADDRESS, "email_verified": True}
    cases = [
        (staff, {"sub": "u1"}, ["subject"]),
        (staff, {"groups": ["sales", "shop"]}, ["group"]),
        (staff, proven | {"email": ADDRESS.upper()}, ["address"]),
        (staff, proven | {"sub": ADDRESS}, ["address", "address-as-subject"]),
        (staff, {"sub": ADDRESS, "email": ADDRESS, "user_email": ADDRESS}, []),
        (staff, {"sub": "shop-team", "preferred_username": "shop-team"}, []),
        (staff, proven | {"email": "shop-team"}, []),
        (staff, proven | {"email": subjects["address-as-subject"]}, []),
        (staff, {"groups": ["shop-team", ADDRESS, "Shop"]}, []),
        (partner, proven | {"sub": "u1", "groups": ["shop"]}, []),
    ]

    async with trusting(backend, api.account, staff, partner) as http:
        for issuer, claims, expected in cases:
            me = await Api(http, issuer.token(**claims)).one(ME)
            assert [each["name"] for each in me["grants"]] == expected, claims
        assert (await (await api.with_role("guest", "shop")).one(ME))["grants"] == []


async def test_with_several_issuers_a_new_grant_must_say_whose_groups(api, backend, issuers):
    staff, partner = issuers
    spec = {"subjects": [], "groups": ["shop"], **EVERYWHERE}
    async with trusting(backend, api.account, staff) as http:
        old = await grants.create_grant(Api(http, api.token), "old", **spec)

    async with trusting(backend, api.account, staff, partner) as http:
        admin = Api(http, api.token)
        assert await admin.one(grants.UPDATE, grant=grants.grant_input("old", **spec)) == old
        refusal = await admin.refusal(grants.CREATE, grant=grants.grant_input("new", **spec))
        await grants.create_grant(admin, "new", **spec, issuer=partner.url)
        me = await Api(http, partner.token(groups=["shop"])).one(ME)

    assert old["spec"]["issuer"] == staff.url
    assert refusal["paths"] == ["grant.spec.issuer"]
    assert partner.url in refusal["message"]
    assert me == {"subjects": [f"oidc:{partner.url}#job"], "grants": [{"name": "new"}]}

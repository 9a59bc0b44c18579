"""A replica that has cached a credential's check must see each change with its next request."""

from dataclasses import replace
from datetime import timedelta

import pytest

from adapters.mongo.installation.sealed_values import sealed_values, swap_seals
from adapters.oidc import Issuers
from entities.access import accounts
from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.cut_offs import CUT_OFFS, CutOff
from entities.access.session import NO_ACCOUNT
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.errors import NotFound, Unauthenticated
from entities.records.seals import SealedPlace, record_binding
from services.access import rights
from services.kubeconfigs import checking
from tests.support.api import grants
from tests.support.api.in_process import Api, client_of, with_issuers
from tests.support.api.kubeconfigs import REVOKE, attach, issue, secret_of
from tests.support.commands import watched_store
from tests.support.components.oidc import bare_issuer


@pytest.fixture
async def replica(api, backend, mongo_url):
    """Gives a function that presents a kubeconfig. Its first call is made, and cached."""
    await attach(api, "prod")
    async with watched_store(mongo_url, "motor", backend.store.database.name) as (store, reads):

        async def warmed(issued, issuers=backend.authenticator.issuers):
            own = replace(backend.authenticator, store=store, issuers=issuers)

            async def present(request_id=""):
                arguments = secret_of(issued), api.account, "prod", request_id
                return await own.authenticate_for_proxy(*arguments)

            await present("first")
            reads.taken()
            caller, _ = await present("second")
            assert [each.get("find") for each in reads.taken()] == ["editions"]
            assert caller.request_id == "second"
            assert caller.scope.groups_in("prod")
            return present

        yield warmed


async def test_it_sees_a_change_of_the_cluster_grant_token_or_credential(api, backend, replica):
    guest = await grants.guest_with(api, clusterNames=["prod"])
    first, second = await issue(guest, "prod"), await issue(guest, "prod")
    present, store = await replica(first), backend.store

    await store.records(CLUSTERS, api.account).set({}, {"clusterUID": "rebuilt"})
    caller, cluster = await present()
    assert cluster.cluster_uid == "rebuilt"

    place = SealedPlace(CLUSTERS.collection, "sealed", record_binding)
    values = [each async for batch in sealed_values(store, place) for each in batch]
    (value,) = (each for each in values if each.record_id == cluster.id)
    resealed = backend.keys.reseal(value.sealed, value.binding)
    await swap_seals(store, place, [(value, resealed)])
    assert (await present())[1].sealed.data == resealed.data

    await guest.call(REVOKE, id=first["id"])
    with pytest.raises(Unauthenticated, match="revoked"):
        await present()

    present = await replica(second)
    await grants.delete_grant(api, guest.name)
    assert not (await present())[0].scope.groups_in("prod")

    await store.records(TOKENS, api.account).delete({"_id": caller.token.id})
    with pytest.raises(Unauthenticated, match="token or sign-in"):
        await present()


async def test_it_sees_each_expiry_though_nothing_was_written(api, backend, replica, monkeypatch):
    guest = await grants.guest_with(api, clusterNames=["prod"], ttlSeconds=600)
    issued = await issue(guest, "prod")
    ending = {"expiresAt": now() + timedelta(days=1)}
    await backend.store.records(TOKENS, api.account).set({"name": guest.name}, ending)
    present, later = await replica(issued), now() + timedelta(days=2)

    monkeypatch.setattr(rights, "now", lambda: later)
    assert not (await present())[0].scope.groups_in("prod")
    for module, ended in ((accounts, "token or sign-in"), (checking, "has expired")):
        with monkeypatch.context() as clock:
            clock.setattr(module, "now", lambda: later)
            with pytest.raises(Unauthenticated, match=ended):
                await present()


async def test_it_sees_a_cut_off_and_the_end_of_an_account(api, backend, replica):
    with bare_issuer() as issuer:
        rule = {"everyone": True, "accounts": api.account, "role": "member"}
        issuers = Issuers([issuer.trusted(rules=[rule])])
        async with client_of(with_issuers(backend, issuers)) as http:
            present = await replica(await issue(Api(http, issuer.token()), "prod"), issuers)
    author = (await present())[0].author

    cut_offs = backend.store.records(CUT_OFFS, NO_ACCOUNT)
    named = {"display_name": "job", "created_by": author, "subject": author.user_id}
    await cut_offs.insert(CutOff(account_name=NO_ACCOUNT, every_account=True, **named))
    with pytest.raises(Unauthenticated, match="cut off"):
        await present()

    await cut_offs.delete({"subject": author.user_id})
    await present()
    await backend.store.records(ACCOUNTS, api.account).delete({})
    with pytest.raises(NotFound, match="no account"):
        await present()

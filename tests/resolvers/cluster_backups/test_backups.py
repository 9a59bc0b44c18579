"""Asking for backups, listing and purging them. No reconciler runs."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from services.cluster_backups.retention import retire_expired_backups
from tests.support.api import grants
from tests.support.api.cluster_backups import BACK_UP, LIST, PURGE
from tests.support.api.hosted_clusters import CREATE, UPDATE, hosted_input
from tests.support.api.managed_clusters import DELETE
from tests.support.api.operations import create_cluster
from tests.support.cluster_backups import stored_backup

_SETTINGS = """{ infra_getCluster(name: "prod") {
  spec { backups { enabled intervalHours keep } }
} }"""


def pods(name="prod", **spec):
    return hosted_input(name, spec, {"hostCluster": "host"})


@pytest.fixture
async def prod(api, backend):
    """The id of a cluster that has come up."""
    await create_cluster(api, "host")
    cluster = await api.one(CREATE, c=pods(backups={"keep": 3}))
    clusters = backend.store.records(BUILT_CLUSTERS, api.account)
    await clusters.set({"_id": cluster["id"]}, {"foundedAt": now()})
    return cluster["id"]


async def removals(backend, api):
    found = await backend.store.records(CLUSTER_BACKUPS, api.account).all({})
    return {each.metadata.name for each in found if each.marked_for_deletion}


async def test_an_update_keeps_the_settings_that_it_leaves_out(api, prod):
    await api.call(UPDATE, c=pods(backups={"intervalHours": 2}))
    await api.call(UPDATE, c=pods())
    refusal = await api.refusal(UPDATE, c=pods(backups={"keep": 0}))

    stored = (await api.one(_SETTINGS))["spec"]["backups"]
    assert stored == {"enabled": None, "intervalHours": 2, "keep": 3}
    assert refusal["paths"] == ["cluster.spec.backups.keep"]


async def test_a_request_is_refused_where_no_backup_can_follow(api, prod):
    await api.call(CREATE, c=pods("new"))
    await api.call(CREATE, c=pods("small", distribution="k3s"))
    assert (await api.one(BACK_UP, name="prod"))["state"] == "PENDING"

    for name, code, words in (
        ("prod", "CONFLICT", "is being taken"),
        ("new", "CONFLICT", "has not come up"),
        ("small", "UNSUPPORTED", "SQLite"),
        ("host", "UNSUPPORTED", "is attached"),
        ("typo", "NOT_FOUND", "typo"),
    ):
        refusal = await api.refusal(BACK_UP, name=name)
        assert (refusal["code"], words in refusal["message"]) == (code, True), refusal
    assert (await api.refusal(LIST, name="typo"))["code"] == "NOT_FOUND"
    assert await api.nodes(LIST, name="new") == []


async def test_no_grant_shows_a_backup_or_asks_for_one(api, prod):
    await api.call(BACK_UP, name="prod")
    guest = await grants.guest_with(api, clusterNames=["prod"], role="member")

    assert await guest.nodes(LIST, name="prod") == []
    assert (await guest.refusal(BACK_UP, name="prod"))["code"] == "FORBIDDEN"
    assert len(await (await api.with_role("viewer")).nodes(LIST, name="prod")) == 1


async def test_an_admin_purges_deleted_clusters_and_spares_the_one_that_has_their_name(
    api, backend, prod
):
    await stored_backup(backend, api.account, name="live", cluster_name="prod", cluster_id=prod)
    for each in ("first", "second"):
        deleted = {"cluster_name": "prod", "cluster_id": each, "cluster_deleted_at": now()}
        await stored_backup(backend, api.account, name=each, **deleted)
    member = await api.with_role("member")

    assert (await member.refusal(PURGE, name="prod"))["code"] == "FORBIDDEN"
    assert (await api.refusal(PURGE, name="prod", id=prod))["code"] == "CONFLICT"
    assert (await api.refusal(PURGE, name="prod", id=""))["code"] == "NOT_FOUND"
    assert await api.one(PURGE, name="prod", id="first") == 1
    assert await removals(backend, api) == {"first"}
    assert await api.one(PURGE, name="prod") == 1
    assert await removals(backend, api) == {"first", "second"}


async def test_a_forced_deletion_keeps_good_backups_until_they_expire(api, backend, prod):
    await stored_backup(backend, api.account, name="good", cluster_name="prod", cluster_id=prod)
    pending = (await api.one(BACK_UP, name="prod"))["metadata"]["name"]

    await api.call(DELETE, name="prod", force=True)
    await retire_expired_backups(backend.store, api.account)

    assert await removals(backend, api) == {pending}
    backups, good = backend.store.records(CLUSTER_BACKUPS, api.account), {"displayName": "good"}
    kept = await backups.get(good)
    assert kept.expires_at - kept.cluster_deleted_at == timedelta(days=14)
    await backups.set(good, {"expiresAt": now() - timedelta(seconds=1)})
    await retire_expired_backups(backend.store, api.account)
    assert await removals(backend, api) == {pending, "good"}

"""Asking for a restore: no reconciler runs here."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from entities.node_pools.pool import NODE_POOLS
from entities.records.kind import NAME
from services.built_clusters.pki import pki_of
from tests.support.api.in_process import Api
from tests.support.api.managed_clusters import (
    CREATE,
    DELETE,
    UPDATE,
    add_gcp_secret,
    add_pool,
    audited,
    change,
    managed_input,
)
from tests.support.api.operations import create_cluster
from tests.support.api.restores import GET, RESTORE, damage, stored_backup
from tests.support.components.admission import add, bench_on, using

SET_QUOTAS = "mutation ($q: QuotasIn!) { infra_setQuotas(limits: $q) { nodes { limit } } }"


@pytest.fixture
async def api(api, gcp):
    await add_gcp_secret(api, gcp)
    return api


@pytest.fixture
def back_up(backend, api):
    return lambda **details: stored_backup(backend, api.account, "shop", **details)


async def stored(backend, api):
    return await backend.store.records(BUILT_CLUSTERS, api.account).get({NAME: "shop"})


async def forget(api):
    await api.call(DELETE, name="shop", cascade=True, force=True)


async def test_it_takes_the_last_good_backup_that_no_restore_took(api, backend, back_up):
    await api.call(CREATE, c=managed_input())
    old, last, undo = await back_up(), await back_up(), await back_up(reason="RESTORE")

    async def chosen(**asked):
        return (await api.one(RESTORE, name="shop", **asked))["restore"]["backupId"]

    assert await chosen() == last.id
    first_revision = (await stored(backend, api)).restore.revision
    assert await chosen(backup=undo.id) == undo.id
    assert await chosen(backup=old.metadata.name, destroy=True) == old.id
    assert 500 < first_revision < (await stored(backend, api)).restore.revision
    message = (await audited(backend, api, "restore"))[-1].message
    assert all(each in message for each in (old.metadata.name, "contents of volumes", "consent"))


async def test_what_cannot_be_restored_is_refused_with_its_cause(api, backend, back_up):
    async def refused(code, text, name="shop", by=api, **asked):
        refusal = await by.refusal(RESTORE, name=name, **asked)
        assert (refusal["code"], text in refusal["message"]) == (code, True), refusal

    await refused("NOT_FOUND", "does not exist, and has no good backup")
    await create_cluster(api, "attached")
    await refused("UNSUPPORTED", "is attached", "attached")
    await api.call(CREATE, c=managed_input())
    earlier = await back_up()
    await forget(api)
    await api.call(CREATE, c=managed_input(paused=True))
    await refused("NOT_FOUND", "has no good backup")
    await refused("CONFLICT", "of an earlier cluster", backup=earlier.id)
    await refused("NOT_FOUND", "has no backup 'none'", backup="none")
    await api.call(CREATE, c=managed_input("other"))
    await refused("NOT_FOUND", "has no backup", "other", backup=earlier.id)
    own = await back_up()
    await refused("FORBIDDEN", "admin", by=await api.with_role("member"))
    await refused("CONFLICT", "is paused")
    await api.call(UPDATE, c=change(paused=False))

    await damage(backend, api.account, own.id)
    before = await stored(backend, api)
    await refused("CONFLICT", "The backup is damaged")
    assert await stored(backend, api) == before
    await api.call(DELETE, name="shop")
    await refused("CONFLICT", "is being deleted")


async def test_a_revived_cluster_has_its_keys_spec_and_pools_within_the_quotas(
    api, operator, backend, back_up
):
    spec = {"apiCIDRs": ["203.0.113.0/24"], "version": "1.35", "distribution": "kubeadm"}
    await api.call(CREATE, c=managed_input(spec=spec, ttlSeconds=3600))
    await add_pool(api, "shop", "small", 1)
    await add_pool(api, "shop", "large", 5)
    clusters = backend.store.records(BUILT_CLUSTERS, api.account)
    await clusters.set({NAME: "shop"}, {"expiresAt": now() - timedelta(days=1)})
    before = await stored(backend, api)
    # As before an upgrade, when the spec is ahead of what runs.
    backup = await back_up(version="v1.34.2")
    await forget(api)

    as_operator = Api(api.http, operator.token, api.account)
    await as_operator.call(SET_QUOTAS, q={"nodes": 0})
    assert (await api.refusal(RESTORE, name="shop"))["code"] == "LIMIT_EXCEEDED"
    assert await stored(backend, api) is None
    await as_operator.call(SET_QUOTAS, q={"nodes": 3})
    revived = await api.one(RESTORE, name="shop")

    after = await stored(backend, api)
    assert pki_of(backend.keys, after) == pki_of(backend.keys, before)
    assert after.spec == before.spec.model_copy(update={"version": "v1.34.2"})
    assert (after.id != before.id, after.expires_at, after.is_restoring) == (True, None, True)
    pools = await backend.store.records(NODE_POOLS, api.account).all({})
    assert [(each.metadata.name, each.cluster_id) for each in pools] == [("small", after.id)]
    assert "The node pool 'large' was not created again" in revived["restore"]["message"]
    kept = await backend.store.records(CLUSTER_BACKUPS, api.account).get({"_id": backup.id})
    assert (kept.cluster_id, kept.expires_at) == (after.id, None)


async def test_admission_plugins_judge_an_older_version_and_a_revival(api, backend, back_up):
    def no_old_versions(*clusters):
        is_old = clusters[-1]["spec"]["version"].startswith("v1.33")
        return [("spec.version", "is too old")] * is_old

    async with bench_on(backend, api) as bench:
        plugin = await bench.plugin(
            "policy",
            MutateCluster=None,
            ValidateClusterCreate=no_old_versions,
            ValidateClusterChange=no_old_versions,
        )
        judged = await bench.serve()
        await judged.call(CREATE, c=managed_input(spec=using("policy") | {"version": "1.34"}))
        current, old = await back_up(), await back_up(version="v1.33.4+k3s2")

        assert "is too old" in (await judged.refusal(RESTORE, name="shop"))["message"]
        assert (await judged.one(GET, name="shop"))["restore"] is None
        await forget(judged)
        assert (
            "is too old" in (await judged.refusal(RESTORE, name="shop", backup=old.id))["message"]
        )

        plugin.answers["MutateCluster"] = [add("/spec/dnsDomain", "other.test")]
        refusal = await judged.refusal(RESTORE, name="shop", backup=current.id)
        assert "changed spec.dnsDomain, which the backup depends on" in refusal["message"]
        assert await stored(backend, api) is None

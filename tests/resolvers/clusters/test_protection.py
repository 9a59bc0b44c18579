"""What keeps a cluster from being deleted or detached, and who may lift that."""

from datetime import timedelta

import pytest

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from tests.support.api import managed_clusters as built
from tests.support.api import manifests, plugins, releases
from tests.support.api import operations as ops
from tests.support.components.admission import add, bench_on, using

PROTECTION = """{ infra_getCluster(name: "shop") { deletionProtection markedForDeletion } }"""
SETTER = '{ infra_getCluster(name: "shop") { protectedBy { userName } } }'
PROTECT_ATTACHED = """mutation ($value: Boolean) {
  infra_updateBYOKCluster(clusterName: "shop", deletionProtection: $value) { deletionProtection }
}"""
EXPIRING = "{ infra_fleetSummary { expiring { total items { name } } } }"
PROTECTED = {"deletionProtection": True, "markedForDeletion": False}


class Attached:
    create = staticmethod(lambda api, **fields: ops.create_cluster(api, "shop", **fields))
    update = staticmethod(lambda value: (PROTECT_ATTACHED, {"value": value}))
    manifest = staticmethod(lambda value: manifests.attached("shop", deletionProtection=value))
    delete = ops.DELETE_WITH_CONTENTS, {"name": "shop"}


class Managed:
    create = staticmethod(lambda api, **f: api.call(built.CREATE, c=built.managed_input(**f)))
    update = staticmethod(
        lambda value: (built.UPDATE, {"c": built.change(deletionProtection=value)})
    )
    manifest = staticmethod(lambda value: manifests.managed(deletionProtection=value))
    delete = built.DELETE, {"name": "shop", "cascade": True, "force": True}


@pytest.fixture
async def team(api, gcp):
    """An admin and two members."""
    await built.add_gcp_secret(api, gcp)
    return api, await api.with_role("member", "ann"), await api.with_role("member", "bob")


async def done(api, operation):
    return await api.call(operation[0], **operation[1])


async def refused(api, operation):
    return await api.refusal(operation[0], **operation[1])


@pytest.mark.parametrize("kind", [Attached, Managed])
async def test_another_member_has_no_way_to_lift_protection(team, kind):
    _, ann, bob = team
    await kind.create(ann, deletionProtection=True)

    await done(bob, kind.update(True))
    await bob.call(manifests.APPLY, records=[kind.manifest(True)])
    lifting = await refused(bob, kind.update(False))
    applying = await bob.refusal(manifests.APPLY, records=[kind.manifest(False)])
    deleting = await refused(bob, kind.delete)

    assert (lifting["code"], deleting["code"]) == ("FORBIDDEN", "CONFLICT")
    assert all("an admin or 'ann'" in each["message"] for each in (lifting, applying, deleting))
    assert await bob.one(PROTECTION) == PROTECTED
    assert await bob.one(SETTER) == {"protectedBy": {"userName": "ann"}}


@pytest.mark.parametrize("kind", [Attached, Managed])
async def test_whoever_set_protection_lifts_it_and_so_does_an_admin(team, kind):
    admin, ann, bob = team
    await kind.create(bob)
    await done(ann, kind.update(True))
    await done(await admin.with_role("member", "ann"), kind.update(False))

    await bob.call(manifests.APPLY, records=[kind.manifest(True)])
    assert (await refused(ann, kind.update(False)))["code"] == "FORBIDDEN"
    assert (await refused(admin, kind.delete))["code"] == "CONFLICT"
    await done(admin, kind.update(False))

    assert await ann.one(SETTER) == {"protectedBy": None}
    await done(ann, kind.delete)


async def test_protection_that_was_stored_without_its_subject_is_for_admins_to_lift(team, backend):
    admin, ann, _ = team
    await Managed.create(ann)
    stored = backend.store.records(CLUSTERS, admin.account)
    await stored.set({"metadata.name": "shop"}, {"deletionProtection": True})

    await done(ann, Managed.update(True))
    assert (await refused(ann, Managed.update(False)))["code"] == "FORBIDDEN"
    await done(admin, Managed.update(False))


async def test_an_admission_patch_lifts_no_protection(team, backend):
    admin, ann, bob = team
    await Managed.create(ann, deletionProtection=True)
    for caller in (bob, admin):
        async with bench_on(backend, caller) as bench:
            await bench.plugin("lift", MutateCluster=[add("/deletionProtection", False)])
            api = await bench.serve()
            refusal = await api.refusal(built.UPDATE, c=built.change(spec=using("lift")))
        assert (refusal["code"], "admission plugin" in refusal["message"]) == ("FORBIDDEN", True)
    assert await ann.one(PROTECTION) == PROTECTED


async def test_protection_that_an_admission_patch_set_is_not_the_caller_s_to_lift(team, backend):
    admin, ann, _ = team
    async with bench_on(backend, ann) as bench:
        plugin = await bench.plugin("guard", MutateCluster=[add("/deletionProtection", True)])
        api = await bench.serve()
        await Managed.create(api, spec=using("guard"))
        plugin.answers["MutateCluster"] = []
        assert (await refused(api, Managed.update(False)))["code"] == "FORBIDDEN"
    assert await admin.one(PROTECTION) == PROTECTED


async def test_a_protected_cluster_is_not_listed_as_expiring(team):
    api, _, _ = team
    await Managed.create(api, ttlSeconds=600, deletionProtection=True)
    await Managed.create(api, name="preview", ttlSeconds=600)
    assert await api.one(EXPIRING) == {"expiring": {"total": 1, "items": [{"name": "preview"}]}}


async def test_lifting_protection_never_deletes_an_overdue_cluster(team, backend):
    api, _, _ = team
    await Managed.create(api, deletionProtection=True)
    overdue = {"expiresAt": now() - timedelta(days=1)}
    await backend.store.records(CLUSTERS, api.account).set({"metadata.name": "shop"}, overdue)

    assert (await refused(api, Managed.update(False)))["paths"] == ["cluster.expiresAt"]

    lifted = await api.one(built.UPDATE, c=built.change(deletionProtection=False, ttlSeconds=0))
    assert (lifted["deletionProtection"], lifted["expiresAt"]) == (False, None)


async def test_a_cluster_with_releases_is_detached_only_with_cascade(api):
    await ops.create_cluster(api, "shop")
    spec = {"chartRepoURL": "http://127.0.0.1:1", "chartName": "app", "chartVersion": "1.0.0"}
    for name in ("web", "db"):
        await api.call(
            releases.CREATE, cluster="shop", release=releases.release_input(name, **spec)
        )

    refusal = await api.refusal(ops.DELETE_CLUSTER, name="shop")

    assert (refusal["code"], "releases 'db', 'web'" in refusal["message"]) == ("IN_USE", True)
    assert await api.one(releases.GET, cluster="shop", name="web")
    assert await api.one(ops.DELETE_WITH_CONTENTS, name="shop")
    assert (await api.refusal(ops.GET_CLUSTER, name="shop"))["code"] == "NOT_FOUND"


@pytest.mark.slow
async def test_a_cluster_with_plugins_is_detached_only_with_cascade(live_api):
    await ops.create_cluster(live_api, "shop", labels={"env": "prod"})
    await live_api.call(plugins.CREATE, p=plugins.plugin_input())
    await plugins.plugin_when(live_api, {"shop": "unreachable"})

    refusal = await live_api.refusal(ops.DELETE_CLUSTER, name="shop")

    assert (refusal["code"], "plugins 'addon'" in refusal["message"]) == ("IN_USE", True)
    assert await live_api.one(ops.DELETE_WITH_CONTENTS, name="shop")
    await live_api.call(plugins.DELETE, force=True)

"""A prune deletes what its set no longer lists, and nothing else."""

import pytest

from entities.clusters.cluster import CLUSTERS
from entities.registry import MANIFEST_KINDS
from entities.releases.authority import namespace_group
from entities.releases.release import RELEASES
from services.records.kinds import service_of
from tests.support.api import grants
from tests.support.api import manifests as m
from tests.support.api.manifests import APPLY, apply
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

PROD, EDGE = m.attached(), m.attached("edge")
DOMAINS = "{ infra_listDomainEntries { edges { node { domainName } } } }"


def domain(name, cluster="prod"):
    return m.manifest("DomainEntry", f"{name}.example.com", clusterName=cluster)


async def prune(api, *records, **variables):
    result = await apply(api, *records, **{"set": "shop", "prune": True} | variables)
    assert result["violations"] == []
    return {each["name"].partition(".")[0]: each["outcome"] for each in result["pruned"]}


async def refusal(api, backend, *records, **variables):
    before = await dump(backend, api.account)
    variables = {"records": list(records), "set": "shop", "prune": True} | variables
    (error,) = (await api.post(APPLY, **variables)).json()["errors"]
    assert await dump(backend, api.account) == before
    return error["message"]


async def domains(api):
    return {each["domainName"].partition(".")[0] for each in await api.nodes(DOMAINS)}


@pytest.mark.parametrize("kind", MANIFEST_KINDS)
def test_every_kind_that_can_be_applied_can_be_pruned(kind):
    assert service_of(kind).delete


async def test_only_what_the_set_applied_is_deleted_and_a_dry_run_shows_it(api):
    await apply(api, PROD, domain("a"), domain("b"), m.release(), set="shop")
    await apply(api, domain("other"), set="other")
    await apply(api, domain("loose"))
    await apply(api, PROD, domain("a"), set="shop")

    planned = await prune(api, PROD, domain("a"), dryRun=True)
    assert "b" in await domains(api)

    assert await prune(api, PROD, domain("a")) == planned == {"b": "deleted", "web": "deleting"}
    assert await domains(api) == {"a", "other", "loose"}
    assert await prune(api, PROD, domain("a")) == {}


async def test_a_record_made_anew_under_the_same_name_is_not_the_sets(api):
    await apply(api, PROD, domain("a"), set="shop")
    await api.call('mutation { infra_deleteDomainEntry(domainName: "a.example.com") }')
    await apply(api, domain("a"))

    assert await prune(api, PROD) == {}


async def test_a_record_of_two_sets_goes_with_the_last(api):
    for name in ("shop", "other"):
        await apply(api, PROD, domain("a"), set=name)

    assert await prune(api, PROD) == {"a": "kept"}
    assert await prune(api, PROD) == {}
    assert await prune(api, PROD, set="other") == {"a": "deleted"}


async def test_an_empty_broken_or_wrong_folder_deletes_nothing(api, backend):
    await apply(api, PROD)
    await apply(api, *map(domain, "abc"), set="shop")
    broken = [{"name": "c.yaml", "text": "kind: ["}]
    wrong = list(map(domain, "stuvwxyz"))

    assert "at least one manifest" in await refusal(api, backend)
    assert "no manifest" in await refusal(api, backend, files=[{"name": "a.yaml", "text": ""}])
    assert "c.yaml" in await refusal(api, backend, domain("a"), domain("b"), files=broken)
    assert "3 of the 3 records" in await refusal(api, backend, *wrong)
    assert "--max-prune 2" in await refusal(api, backend, domain("a"))
    assert "the 0 allowed" in await refusal(api, backend, domain("a"), domain("b"), maxPrune=0)
    assert "needs `set`" in await refusal(api, backend, domain("a"), set=None)
    assert await prune(api, domain("a"), maxPrune=2) == {"b": "deleted", "c": "deleted"}


async def test_a_cluster_needs_its_own_flag_and_no_protection(api, backend):
    await apply(api, PROD, EDGE | {"deletionProtection": True}, set="shop")

    assert "--prune-clusters" in await refusal(api, backend, PROD)
    assert "is protected" in await refusal(api, backend, PROD, pruneClusters=True)

    await apply(api, EDGE | {"deletionProtection": False}, set="shop")
    assert "still name it" in await refusal(
        api, backend, PROD, domain("a", "edge"), pruneClusters=True
    )
    assert list(await prune(api, PROD, pruneClusters=True)) == ["edge"]
    assert (await apply(api, EDGE, dryRun=True))["records"][0]["outcome"] == "created"


async def test_a_cluster_takes_along_no_release_of_others(api, backend, gcp):
    await apply(api, PROD, m.gcp_secret(gcp), m.managed(), set="shop")
    await apply(api, m.release(cluster="shop"), set="team")

    message = await refusal(api, backend, PROD, pruneClusters=True, maxPrune=2)

    assert "'web', which this set does not delete" in message


async def test_a_record_in_use_waits_only_for_what_is_going(api, backend, gcp):
    secret, office = m.gcp_secret(gcp), m.manifest("GlobalVPN", "office", CIDR="10.128.0.0/10")
    laptop = m.manifest("GlobalVPNDevice", "laptop", globalVPNName="office")
    await apply(api, PROD, secret, office, laptop, m.managed(), m.pool(), set="shop")

    message = await refusal(api, backend, PROD, office, laptop, m.managed(), m.pool())
    pruned = await prune(api, PROD, pruneClusters=True, maxPrune=5)

    assert "is in use by" in message
    assert pruned == {
        "laptop": "deleted",
        "workers": "deleting",
        "shop": "waiting",
        "office": "deleted",
        "gcp": "waiting",
    }


async def test_a_guest_prunes_only_within_its_grants(api, backend):
    await apply(api, PROD, EDGE, m.attached("hidden"))
    await apply(api, *map(domain, "abc"), domain("secret", "hidden"), set="shop")
    guest = await grants.guest_with(api, clusterNames=["prod"])

    assert await prune(guest, domain("a"), domain("b")) == {"c": "deleted"}

    await grants.create_grant(
        api, "watch", subjects=[guest.name], role="viewer", clusterNames=["edge"]
    )
    await apply(api, domain("seen", "edge"), set="shop")
    assert "needs the role member" in await refusal(guest, backend, domain("a"), domain("b"))
    await apply(api, domain("seen", "edge"), set="other")
    assert "needs the role member" in await refusal(guest, backend, domain("a"), domain("b"))
    assert await domains(api) == {"a", "b", "secret", "seen"}


def fleet(name, **spec):
    chart = {"chartRepoURL": "builtin://charts", "chartName": "redis", "clusterSelector": ""}
    return m.manifest("FleetRelease", name, spec=chart | spec)


async def test_a_release_is_left_to_the_fleet_release_that_replaces_its_manifest(api, backend):
    await apply(api, PROD, *map(m.release, ("web", "early", "owned", "plain")), set="shop")
    await apply(api, fleet("early", adopt=True))
    owner = {"fleetRelease": {"name": "owned", "revision": 1, "ownerId": "0" * 24, "attempt": ""}}
    await backend.store.records(RELEASES, api.account).set({"metadata.name": "owned"}, owner)
    listed = (PROD, fleet("web", adopt=True), fleet("plain"))

    pruned = await prune(api, *listed)

    assert pruned == {"web": "kept", "early": "kept", "owned": "kept", "plain": "deleting"}
    assert await prune(api, *listed) == {}


async def test_a_fleet_release_counts_once_for_each_cluster_that_it_is_in(api, backend):
    clusters = [m.attached(f"c{n}") for n in range(4)]
    await apply(api, PROD, *clusters, *(m.release("web", f"c{n}") for n in range(4)))
    await apply(api, fleet("web"), *map(domain, "abc"), set="shop")
    (web,) = await api.nodes("{ infra_listFleetReleases { edges { node { id } } } }")
    owner = {"fleetRelease": {"name": "web", "revision": 1, "ownerId": web["id"], "attempt": ""}}
    await backend.store.records(RELEASES, api.account).set_all({"metadata.name": "web"}, owner)
    domains = list(map(domain, "abc"))

    message = await refusal(api, backend, *domains)

    assert "1 of the 4 records of the set 'shop', or 4 of 7 with each cluster" in message
    assert "--max-prune 4" in message
    assert "the 3 allowed" in await refusal(api, backend, *domains, maxPrune=3)
    assert "3 of the 4 records" in await refusal(api, backend, fleet("web"))
    assert await prune(api, *domains, maxPrune=4) == {"web": "deleting"}


async def test_a_guest_cannot_have_a_set_prune_a_release_that_it_may_not_delete(api, backend):
    await apply(api, PROD, set="shop")
    await apply(api, m.release("near"), m.release("wide"))
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["default"])
    bound = {"bindings": {"state": "IN_PLACE", "groups": [namespace_group("default")]}}
    await backend.store.records(CLUSTERS, api.account).set({"metadata.name": "prod"}, bound)
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": "wide"}
    made = {"status.resources": [role | {"namespace": ""}]}
    await backend.store.records(RELEASES, api.account).set({"metadata.name": "wide"}, made)

    assert m.outcomes(await apply(guest, m.release("wide"))) == {"wide": "unchanged"}
    assert "ClusterRole wide" in await refusal(guest, backend, m.release("wide"), prune=False)
    await apply(guest, m.release("near"), set="shop")
    assert await prune(api, PROD) == {"near": "deleting"}


async def test_a_release_that_a_manifest_depends_on_is_not_pruned(api, backend):
    web = m.release(dependsOn=["db"])
    await apply(api, PROD, web, m.release("db"), set="shop")

    assert "'web' still names it in dependsOn" in await refusal(api, backend, PROD, web)
    assert await prune(api, PROD, m.release()) == {"db": "deleting"}

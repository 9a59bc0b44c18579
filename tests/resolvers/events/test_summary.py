from datetime import datetime, timedelta

import pytest

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.mirror.kinds import NODES, VOLUMES
from entities.releases.release import RELEASES
from entities.vpns.device import VPN_DEVICES
from tests.resolvers.request.test_links import queries_of
from tests.support.api import managed_clusters, releases
from tests.support.api.events import StandIn
from tests.support.api.operations import create_cluster
from tests.support.seeding import manifest, seed, volume

COUNTS = """
  clusters {
    total ready online offline
    byProvider { value count } byRegion { value count } byPhase { value count }
  }
  nodePools { total ready } nodes { total ready } releases { total ready drifted }
  volumes { total byPhase { value count } } vpnDevices { total connected }
"""
CAPACITY = "capacity { cpuMillicores memoryBytes gpus pods storageBytes }"
UNHEALTHY = "unhealthy { total items { kind name clusterName reason since } }"
EXPIRING = "expiring { total items { name } }"
LONG_AGO = "2020-01-01T00:00:00Z"


async def summary(api, selection, arguments=""):
    return await api.one(f"{{ infra_fleetSummary{arguments} {{ {selection} }} }}")


def node(name, ready="True", **capacity):
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": LONG_AGO}
    status = {
        "capacity": {"cpu": "1500m", "memory": "64Gi", "pods": "110"} | capacity,
        "conditions": [condition | {"message": "The kubelet is silent."}],
    }
    return manifest("Node", name, {}) | {"status": status}


def mirrored(last_heard):
    """The fields of a ready cluster whose nodes and volumes were listed."""
    passed = {"status": True, "state": "finished-reconcilation"}
    checks = {f"status.checks.{check}": passed for check in (*NODES.checks, *VOLUMES.checks)}
    return checks | {"lastOnlineAt": last_heard, "status.isReady": True}


def pairs(counts):
    return [(each["value"], each["count"]) for each in counts]


@pytest.fixture(scope="module")
async def fleet(operator, backend, gcp):
    api = await operator.new_account()
    clusters = backend.store.records(CLUSTERS, api.account)
    for name in ("up", "silent", "unconnected"):
        await create_cluster(api, name)
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input())
    await managed_clusters.add_pool(api, "shop", "workers")
    for name, fields in {
        "up": mirrored(now() + timedelta(seconds=50)),
        "silent": {"lastOnlineAt": now() - timedelta(hours=1)},
        "shop": {"expiresAt": now() + timedelta(hours=2)},
    }.items():
        await clusters.set({"metadata.name": name}, fields)
    gpus = {"nvidia.com/gpu": "4", "amd.com/gpu": "1", "pods": "1k"}
    broken = volume("broken") | {
        "status": {"phase": "Failed", "lastPhaseTransitionTime": "2021-01-01T00:00:00Z"}
    }
    nodes = [node("a", **gpus), node("b", **gpus), node("c", ready="Unknown")]
    await seed(backend, api.account, "up", *nodes, volume("fine"), broken)
    return await api.with_role("viewer")


async def test_an_empty_account_has_zeros_whatever_the_others_hold(api, fleet):
    found = await summary(api, COUNTS + CAPACITY + UNHEALTHY + EXPIRING)
    assert not any(value for part in found.values() for value in part.values())


async def test_records_are_counted_and_capacity_is_added_up(fleet):
    found = await summary(fleet, COUNTS + CAPACITY)

    clusters = found["clusters"]
    assert [clusters[key] for key in ("total", "ready", "online", "offline")] == [4, 1, 1, 3]
    assert pairs(clusters["byProvider"]) == [("byok", 3), ("gcp", 1)]
    assert pairs(clusters["byRegion"]) == [(None, 3), ("europe-west1", 1)]
    assert pairs(clusters["byPhase"]) == [(None, 3), ("Pending", 1)]
    assert found["nodePools"] == {"total": 1, "ready": 0}
    assert found["nodes"] == {"total": 3, "ready": 2}
    assert pairs(found["volumes"]["byPhase"]) == [(None, 1), ("Failed", 1)]
    assert found["capacity"] == {
        "cpuMillicores": 4500,
        "memoryBytes": 192 * 2**30,
        "gpus": 10,
        "pods": 2110,
        "storageBytes": 10 * 2**30,
    }


async def test_what_a_silent_cluster_last_said_is_not_counted_as_ready(api, backend):
    bound = volume("v") | {"status": {"phase": "Bound"}}
    for name, hours in (("live", 0), ("dead", -1)):
        await create_cluster(api, name)
        await seed(backend, api.account, name, node("a"), node("b"), bound)
        heard = mirrored(now() + timedelta(hours=hours))
        await backend.store.records(CLUSTERS, api.account).set({"metadata.name": name}, heard)

    found = await summary(api, "clusters { total ready } nodes { total ready }")
    assert found == {"clusters": {"total": 2, "ready": 1}, "nodes": {"total": 4, "ready": 2}}
    found = await summary(api, "nodesByStatus { value count } volumes { byStatus { value count } }")
    assert pairs(found["nodesByStatus"]) == [("Ready", 2), ("Stale", 2)]
    assert pairs(found["volumes"]["byStatus"]) == [("Bound", 1), ("Stale", 1)]


async def test_clusters_expire_soon_within_the_time_asked_for(fleet):
    assert (await summary(fleet, EXPIRING))["expiring"] == {"total": 1, "items": [{"name": "shop"}]}
    found = await summary(fleet, EXPIRING, "(expiringWithinSeconds: 60)")
    assert found["expiring"]["total"] == 0


async def test_the_unhealthy_come_with_a_reason_the_latest_first(fleet):
    items = (await summary(fleet, UNHEALTHY))["unhealthy"]["items"]
    assert [tuple(each.values())[:4] for each in items] == [
        ("Cluster", "silent", "silent", "The cluster has stopped answering."),
        ("PersistentVolume", "broken", "up", "The volume could not be reclaimed."),
        ("Node", "c", "up", "The kubelet is silent."),
    ]
    assert now() - datetime.fromisoformat(items[0]["since"]) >= timedelta(hours=1)
    assert items[2]["since"] == LONG_AGO
    cut = await summary(fleet, UNHEALTHY, "(limit: 1)")
    assert cut["unhealthy"] == {"total": 3, "items": items[:1]}


async def test_a_failure_keeps_its_start_through_retries_until_its_check_passes(api, backend):
    await create_cluster(api, "home")
    release = releases.release_input("web", chartRepoURL="https://127.0.0.1:1", chartName="web")
    await api.call(releases.CREATE, cluster="home", release=release)
    reconciler, seen = StandIn(backend, api.account, RELEASES, "web"), []

    for report in (("failed", "One."), ("running",), ("failed", "Two."), ("passed",)):
        await reconciler.report(*report)
        seen += (await summary(api, UNHEALTHY))["unhealthy"]["items"]

    assert [each["reason"] for each in seen] == ["One.", "One.", "Two."]
    assert len({(each["kind"], each["clusterName"], each["since"]) for each in seen}) == 1
    assert (await summary(api, COUNTS))["releases"] == {"total": 1, "ready": 1, "drifted": 0}


async def test_devices_count_as_connected_after_a_recent_handshake(api, backend):
    create = """mutation ($d: GlobalVPNDeviceIn!) {
      infra_createGlobalVPNDevice(gvpnDevice: $d) { id }
    }"""
    for name, age in (("here", 0), ("away", 10)):
        device = {"displayName": name, "metadata": {"name": name}, "globalVPNName": ""}
        where = {"_id": (await api.one(create, d=device))["id"]}
        seen = {"lastHandshakeAt": now() - timedelta(minutes=age)}
        await backend.store.records(VPN_DEVICES, api.account).set(where, seen)
    assert (await summary(api, COUNTS))["vpnDevices"] == {"total": 2, "connected": 1}


@pytest.mark.parametrize(
    ("selection", "reads"),
    [("nodePools { total }", 1), (CAPACITY, 4), (COUNTS + CAPACITY + UNHEALTHY + EXPIRING, 11)],
    ids=["one part", "capacity", "everything"],
)
async def test_only_what_is_selected_is_computed(fleet, backend, selection, reads):
    async with queries_of(backend) as queries:
        await summary(fleet, selection)
    assert len([each for each in queries if not each["ns"].endswith(".tokens")]) == reads

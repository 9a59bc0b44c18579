"""Addresses for Services, with lists and changes handed straight to the mirror's sink."""

import pytest

from adapters.mongo.reconciling.leases import Leases, lease_key
from entities.clusters.cluster import CLUSTERS
from entities.mirror.kinds import SERVICES
from entities.vpns.gateway_protocol import CLUSTER_PATH
from services.reconcilers.mirror.objects import MirroredObjects
from services.reconcilers.runtime.job import Job
from services.reconcilers.vpns.service_addresses import ServiceAddresses
from tests.support.api import operations as ops
from tests.support.lab.vpn_lab import GET_SERVICE, issue
from tests.support.seeding import dump, manifest

CREATE_VPN = """mutation { infra_createGlobalVPN(gvpn: {
  displayName: "Small", metadata: {name: "small"}, CIDR: "10.8.0.0/27", allocatableCIDRSuffix: 28,
  numReservedIPsForNonClusterUse: 16, wgInterface: "",
  numAllocatedClusterCIDRs: 0, numAllocatedDevices: 0, nonClusterUseAllowedIPs: []
}) { id } }"""
ROOM = 13


def service(name, **spec):
    usual = {"clusterIP": "10.96.0.9", "ports": [{"port": 80}]}
    return manifest("Service", name, usual | spec, "default", uid=name)


@pytest.fixture
async def mirror(api, backend):
    """Lists pages of Services with a new sink, as a restarted server would, and returns it."""
    await api.call(CREATE_VPN)
    await ops.create_cluster(api, "c", globalVPN="small")
    cluster = await backend.store.records(CLUSTERS, api.account).get({})
    leases = Leases(backend.store, 600)
    job = Job(CLUSTERS, cluster, await leases.acquire(lease_key(CLUSTERS, cluster.id)))

    async def relist(*pages, complete=True):
        mirror = MirroredObjects(backend.store, job, SERVICES, backend.connector.masking)
        sink = ServiceAddresses(backend.store, job, mirror)
        await sink.begin_list()
        for page in pages:
            await sink.take_page(page)
        if complete:
            await sink.end_list()
        return sink

    yield relist
    await leases.release_all()


async def get(api, name):
    return await api.one(GET_SERVICE, cluster="c", name=name)


async def addresses(api, *names):
    return [(await get(api, name))["vpnAddress"] for name in names]


async def test_an_address_outlasts_relists_and_is_reused_after_deletion(api, backend, mirror):
    await mirror([service("a"), service("b")])
    assert await get(api, "b") == {
        "vpnAddress": "10.8.0.19",
        "vpnName": "b.default.svc.c.local",
        "vpnAddressUnavailableReason": None,
    }
    stored = (await dump(backend, api.account))["service_addresses"]

    await mirror([service("b")], complete=False)
    await mirror([service("b")], [service("a")])
    assert (await dump(backend, api.account))["service_addresses"] == stored

    sink = await mirror([service("c")], [service("b")])
    await sink.take_changes({("default", "d"): service("d")})
    assert await addresses(api, "b", "c", "d") == ["10.8.0.19", "10.8.0.20", "10.8.0.18"]


async def test_the_gateway_learns_where_each_address_leads(api, mirror):
    sink = await mirror([service("dns"), service("alias")])
    dual = {"clusterIP": "fd00::a", "clusterIPs": ["fd00::a", "10.96.0.10"]}

    await sink.take_changes(
        {
            ("default", "dns"): service("dns", ports=[{"port": 53, "protocol": "UDP"}], **dual),
            ("default", "alias"): service("alias", type="ExternalName", clusterIP=None),
        }
    )

    headers = {"Authorization": f"Bearer {await issue(api, 'c')}"}
    assert (await api.http.get(CLUSTER_PATH, headers=headers)).json()["routes"] == [
        {
            "address": "10.8.0.18",
            "target": "10.96.0.10",
            "ports": [{"protocol": "udp", "number": 53}],
        }
    ]


async def test_a_service_without_an_address_says_why(api, mirror):
    specs = {
        "headless": {"clusterIP": "None"},
        "externalname": {"type": "ExternalName", "clusterIP": None},
        "ipv4": {"clusterIP": "fd00::a"},
    }
    await mirror([service(name, **spec) for name, spec in specs.items()])

    for name in specs:
        found = await get(api, name)
        assert (found["vpnAddress"], found["vpnName"]) == (None, None)
        assert name in found["vpnAddressUnavailableReason"].lower()


async def test_in_a_full_block_a_service_waits_for_an_address_to_be_freed(api, mirror):
    sink = await mirror([service(f"s{number}") for number in range(ROOM)], [service("late")])
    assert "10.8.0.16/28 is full" in (await get(api, "late"))["vpnAddressUnavailableReason"]
    (freed,) = await addresses(api, "s3")

    await sink.take_changes({("default", "s3"): None})

    assert await addresses(api, "late") == [freed]

import asyncio

import pytest

from entities.records.record import SYSTEM
from entities.vpns.gateway import VPN_GATEWAYS, VPNGateway
from tests.support.api.operations import (
    CREATE_CLUSTER,
    DELETE_CLUSTER,
    cluster_input,
    create_cluster,
)
from tests.support.api.vpns import (
    CREATE_VPN,
    DELETE_DEVICE,
    DELETE_VPN,
    GET_VPN,
    UPDATE_VPN,
    create_device,
    create_vpn,
    small_vpn_input,
    vpn_input,
)

MEMBERSHIP = """query ($name: String!) { infra_getCluster(name: $name) {
  vpn: globalVPN block: clusterSvcCIDR reason: clusterSvcCIDRUnavailableReason
} }"""


async def block_of(api, name):
    return (await api.one(MEMBERSHIP, name=name))["block"]


async def test_the_first_cluster_creates_the_default_vpn(api):
    await create_cluster(api, "first")

    assert await api.one(MEMBERSHIP, name="first") == {
        "vpn": "default",
        "block": "100.65.64.0/18",
        "reason": None,
    }
    assert (await api.one(GET_VPN, name="default")).items() >= {
        "CIDR": "100.64.0.0/10",
        "allocatableCIDRSuffix": 18,
        "numReservedIPsForNonClusterUse": 81920,
        "wgInterface": "kl0",
        "numAllocatedClusterCIDRs": 1,
        "numAllocatedDevices": 0,
        "kloudliteGatewayDevice": {"name": "system-gateway", "ipAddr": "100.64.0.1"},
        "kloudliteClusterLocalDevice": {"name": "system-cluster-local", "ipAddr": "100.64.0.2"},
    }.items()


async def test_members_that_arrive_together_share_one_default_vpn(api):
    names = [f"member-{n}" for n in range(5)]
    await asyncio.gather(*(add(api, n) for n in names for add in (create_cluster, create_device)))

    assert len({await block_of(api, name) for name in names}) == 5
    vpn = await api.one(GET_VPN, name="default")
    assert (vpn["numAllocatedClusterCIDRs"], vpn["numAllocatedDevices"]) == (5, 5)


async def test_a_named_vpn_must_exist(api):
    refusal = await api.refusal(CREATE_CLUSTER, cluster=cluster_input("a", globalVPN="office"))
    assert refusal["paths"] == ["cluster.globalVPN"]

    await api.call(CREATE_VPN, vpn=small_vpn_input("office"))
    await create_cluster(api, "a", globalVPN="office")
    assert await block_of(api, "a") == "10.8.0.16/28"


async def test_a_deleted_clusters_block_is_used_again(api):
    for name in ("a", "b"):
        await create_cluster(api, name)
    await api.call(DELETE_CLUSTER, name="a")
    await create_cluster(api, "c")
    assert await block_of(api, "c") == "100.65.64.0/18"


async def test_a_full_vpn_takes_clusters_and_serves_the_one_that_waited_longest(api):
    await api.call(CREATE_VPN, vpn=small_vpn_input())
    for name in ("holder", "patient", "next"):
        await create_cluster(api, name)
    waiting = await api.one(MEMBERSHIP, name="patient")
    assert (waiting["vpn"], waiting["block"]) == ("default", "")
    assert "is full" in waiting["reason"]

    await api.call(DELETE_CLUSTER, name="holder")
    await create_cluster(api, "newcomer")
    assert [await block_of(api, n) for n in ("patient", "next", "newcomer")] == [
        "10.8.0.16/28",
        "",
        "",
    ]

    await api.call(DELETE_CLUSTER, name="patient")
    assert [await block_of(api, n) for n in ("next", "newcomer")] == ["10.8.0.16/28", ""]


async def test_invalid_inputs_are_refused_at_their_path(api):
    reserved, further = "numReservedIPsForNonClusterUse", "nonClusterUseAllowedIPs"
    networks = ("10.0.0.0", "10.0.0.1/8", "fd00::/8", "0.0.0.0/0", "127.0.0.0/8", "10.0.0.0/30")
    for path, fields in [
        *(("CIDR", {"CIDR": each}) for each in networks),
        ("allocatableCIDRSuffix", {"CIDR": "10.8.0.0/24"}),
        ("allocatableCIDRSuffix", {"allocatableCIDRSuffix": 33}),
        (reserved, {"CIDR": "10.8.0.0/16"}),
        (reserved, {reserved: 3}),
        (further, {further: ["10.0.0.0/8", "10.1.0.0/16"]}),
        (f"{further}.0", {further: ["100.0.0.0/8"]}),
        *((f"{further}.0", {further: [n]}) for n in ("127.0.0.1/32", "169.0.0.0/8", "0.0.0.0/0")),
        (f"{further}.0", {further: ["10.0.0.0/8\nPostUp = true"]}),
        ("wgInterface", {"wgInterface": "../kl0"}),
        ("endpoint", {"endpoint": "host:1\nPostUp = true"}),
    ]:
        refusal = await api.refusal(CREATE_VPN, vpn=vpn_input(**fields))
        assert refusal["paths"] == [f"gvpn.{path}"], fields


async def test_an_overlap_is_refused_with_a_network_that_works(api):
    await create_vpn(api, "one")
    refusal = await api.refusal(CREATE_VPN, vpn=vpn_input("two"))
    assert refusal["paths"] == ["gvpn.CIDR"]
    await create_vpn(api, "two", CIDR=refusal["message"].split()[-1])
    assert (await api.refusal(CREATE_VPN, vpn=vpn_input("one")))["code"] == "ALREADY_EXISTS"

    await create_cluster(api, "a")
    assert (await api.one(GET_VPN, name="default"))["CIDR"] == "10.208.0.0/12"


async def test_of_overlapping_vpns_created_together_one_is_stored(api):
    answers = await asyncio.gather(*(api.post(CREATE_VPN, vpn=vpn_input(n)) for n in "abcd"))
    errors = [error for each in answers for error in each.json().get("errors", ())]
    assert [each["extensions"]["code"] for each in errors] == ["BAD_INPUT"] * 3


async def test_an_update_keeps_what_it_leaves_empty_and_never_moves_addresses(api):
    created = await create_vpn(api, CIDR="10.192.0.0/12", wgInterface="wg7", endpoint="a.test:1")
    assert await api.one(UPDATE_VPN, vpn=vpn_input(numAllocatedDevices=9)) == created

    changed = await api.one(UPDATE_VPN, vpn=vpn_input(CIDR="10.192.0.0/12", endpoint=""))
    assert changed == created | {"endpoint": None, "recordVersion": 2}

    moved = vpn_input(CIDR="10.0.0.0/8", allocatableCIDRSuffix=20)
    refusal = await api.refusal(UPDATE_VPN, vpn=moved)
    assert refusal["paths"] == ["gvpn.CIDR", "gvpn.allocatableCIDRSuffix"]


@pytest.mark.parametrize(
    ("add", "delete"),
    [(create_cluster, DELETE_CLUSTER), (create_device, DELETE_DEVICE)],
    ids=["cluster", "device"],
)
async def test_a_vpn_goes_after_its_members_and_takes_its_gateway_along(api, backend, add, delete):
    await add(api, "member")
    gateways = backend.store.records(VPN_GATEWAYS, api.account)
    await gateways.insert(
        VPNGateway(
            account_name=api.account,
            display_name="hub",
            created_by=SYSTEM,
            global_vpn_name="default",
            address="100.64.0.1",
            digest="",
            vpn_id=(await api.one(GET_VPN, name="default"))["id"],
        )
    )
    refusal = await api.refusal(DELETE_VPN, name="default")
    assert refusal["code"] == "IN_USE"
    assert "'member'" in refusal["message"]

    await api.call(delete, name="member")
    assert await api.one(DELETE_VPN, name="default")
    assert await api.one(DELETE_VPN, name="default")
    assert (await api.refusal(GET_VPN, name="default"))["code"] == "NOT_FOUND"
    assert await gateways.all({}) == []


async def test_only_an_admin_opens_a_further_network(api):
    def reaching(*networks):
        return vpn_input(nonClusterUseAllowedIPs=list(networks))

    member = await api.with_role("member")
    assert (await member.refusal(CREATE_VPN, vpn=reaching("10.7.0.0/16")))["code"] == "FORBIDDEN"
    await member.call(CREATE_VPN, vpn=reaching("100.64.0.0/18"))
    await api.call(UPDATE_VPN, vpn=reaching("10.7.0.0/16"))

    for wider in (["10.6.0.0/15"], ["10.7.0.0/16", "10.9.0.0/24"]):
        assert (await member.refusal(UPDATE_VPN, vpn=reaching(*wider)))["code"] == "FORBIDDEN"
    for no_wider in (["10.7.0.0/16"], ["10.7.1.0/24"], []):
        changed = await member.one(UPDATE_VPN, vpn=reaching(*no_wider))
        assert changed["nonClusterUseAllowedIPs"] == no_wider

"""Real packets through real gateways, with the server as a process."""

import asyncio
import signal

import pytest

from tests.support.api import operations as ops
from tests.support.api import vpns
from tests.support.lab import vpn_lab
from tests.support.lab.processes import CommandFailed
from tests.support.lab.vpn_lab import HUB_ADDRESS, stop_gateway
from tests.support.seeding import manifest
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DELETE = """mutation ($name: String!) {
  infra_deleteGlobalVPNDevice(gvpn: "default", deviceName: $name)
}"""
ROTATE = """mutation ($name: String!) {
  infra_rotateGlobalVPNDeviceKey(gvpn: "default", deviceName: $name) { id }
}"""
UPDATE = "mutation ($d: GlobalVPNDeviceIn!) { infra_updateGlobalVPNDevice(gvpnDevice: $d) { id } }"
PROMISED_SECONDS = 5
OFFICE, PRINTER, HUB_IN_OFFICE = "192.0.2.0/24", "192.0.2.9", "192.0.2.1"
SHARED_CLUSTER_IP = "10.96.200.10"
# What kube-proxy does with a Service, in the hook where it does it.
KUBE_PROXY = f"""table ip proxy {{
  chain services {{
    type nat hook prerouting priority dstnat
    ip daddr {SHARED_CLUSTER_IP} tcp dport {{ 80, 81 }} redirect to :8080
  }}
}}
"""


async def cut_off(device, address, timeout=PROMISED_SECONDS):
    async def is_silent():
        return not await device.reaches(address)

    await eventually(is_silent, timeout)


async def test_devices_reach_each_other_until_they_are_deleted_or_rotated(site, new_device):
    stays, deleted, rotated = await asyncio.gather(
        *map(new_device, ("stays", "deleted", "rotated"))
    )
    assert await stays.reaches(deleted.vpn_address)
    assert await rotated.reaches(stays.vpn_address)
    session = await stays.run("wg", "show", "vpn", "latest-handshakes")

    await site.api.call(DELETE, name="deleted")
    await site.api.call(ROTATE, name="rotated")

    await asyncio.gather(*(cut_off(each, stays.vpn_address) for each in (deleted, rotated)))
    assert await stays.reaches(HUB_ADDRESS)
    assert await stays.run("wg", "show", "vpn", "latest-handshakes") == session

    async def is_published():
        seen = await site.api.one(vpn_lab.GET_DEVICE, name="stays")
        return seen["lastHandshakeAt"] and seen["publicEndpoint"].startswith(f"{stays.address}:")

    await eventually(is_published)


async def test_two_clusters_with_one_service_cidr_share_the_vpn(
    site, new_host, new_device, control_plane, other_control_plane
):
    laptop, nodes = await new_device("laptop"), {}
    spec = {"clusterIP": SHARED_CLUSTER_IP, "ports": [{"port": 80}]}
    planes = {"east": control_plane, "west": other_control_plane}

    async def connect(name, plane):
        await plane.apply(manifest("Service", "twin", spec, "default"))
        await ops.attach(site.api, name, plane.kubeconfig)
        node = nodes[name] = await new_host()
        await node.run("nft", "-f", "-", stdin=KUBE_PROXY)
        node.serve_page(name, 8080)
        node.gateway = await node.connect_cluster(site.api, name, site.url)

    try:
        await asyncio.gather(*map(connect, planes, planes.values()))
        for name in planes:
            service = await site.api.one(vpn_lab.GET_SERVICE, cluster=name, name="twin")
            assert service["vpnName"] == f"twin.default.svc.{name}.local"
            address = await eventually(lambda s=service: laptop.resolve(s["vpnName"], "+short"))
            assert address == service["vpnAddress"]
            assert await eventually(lambda a=address: laptop.fetch(a)) == name
        link = (await site.api.one(vpn_lab.GET_LINK, name="west"))["vpnGateway"]
        assert link["online"]
        assert await laptop.reaches(link["address"])
        with pytest.raises(CommandFailed, match="ended with 7"):
            await laptop.fetch(address, port=81)
        assert "NXDOMAIN" in await laptop.resolve("none.default.svc.west.local")
        assert "NOERROR" in await laptop.resolve("twin.default.svc.west.local", "AAAA")
        # Any other name is for the hub's resolvers, and it has none here.
        assert "REFUSED" in await laptop.resolve("elsewhere.test")

        await stop_gateway(nodes["east"].gateway)
        await ops.detach_all(site.api)

        assert await asyncio.to_thread(nodes["west"].gateway.process.wait, 60) == 1
        assert "deleted with its VPN or cluster" in nodes["west"].gateway.log_tail()
        for node in nodes.values():
            assert "fleetgraph" not in await node.run("sh", "-c", "ip link; nft list ruleset")
        assert list(nodes["west"].directory.rglob("key.json")) == []
    finally:
        for plane in planes.values():
            await plane.kubectl("delete", "service", "twin", "--ignore-not-found")


async def test_forwarding_and_expiry_go_on_while_the_server_is_down(site, new_device):
    one, two, guest = devices = await asyncio.gather(*map(new_device, ("one", "two", "guest")))

    def saved(name):
        (path,) = site.server.data_dir.glob(f"gateways/*/{name}.json")
        assert path.stat().st_mode & 0o077 == 0
        return path.read_text()

    await eventually(lambda: list(site.server.data_dir.glob("gateways/*/sightings.json")))
    await eventually(lambda: all(each.public_key in saved("sightings") for each in devices))
    await site.api.call(UPDATE, d=vpn_lab.device_input("guest", expiresInSeconds=3))
    await eventually(lambda: '"expiresAt":"' in saved("plan"))
    await site.server.stop(signal.SIGKILL)
    try:
        await cut_off(guest, one.vpn_address, timeout=60)
        assert await one.reaches(two.vpn_address)

        await stop_gateway(site.gateway, signal.SIGKILL)
        await site.start_hub()

        await eventually(lambda: one.reaches(two.vpn_address))
        assert not await site.hub.has_peer(guest)
    finally:
        await site.server.start()


async def test_a_device_reaches_a_further_network_for_as_long_as_the_vpn_lists_it(
    site, new_device, new_host
):
    hub, printer = site.hub, await new_host()
    await printer.run("ip", "address", "add", f"{PRINTER}/32", "dev", "lo")
    await hub.run("ip", "route", "add", PRINTER, "via", printer.address)
    await hub.run("ip", "address", "add", f"{HUB_IN_OFFICE}/32", "dev", "lo")
    await site.api.call(vpns.UPDATE_VPN, vpn=vpns.vpn_input(nonClusterUseAllowedIPs=[OFFICE]))
    device = await new_device("visitor")
    await eventually(lambda: "net.ipv4.ip_forward=1" in site.gateway.log_tail())

    await hub.run("tee", "/proc/sys/net/ipv4/conf/eth0/forwarding", stdin="1")
    try:
        # The printer has no route into the VPN yet, so it must be answering the hub.
        await eventually(lambda: device.reaches(PRINTER))
        await printer.run("ip", "route", "add", "100.64.0.0/10", "via", hub.address)
        closed = printer.reaches(device.vpn_address), device.reaches(HUB_IN_OFFICE)
        assert await asyncio.gather(*closed) == [False, False]

        await site.api.call(vpns.UPDATE_VPN, vpn=vpns.vpn_input())

        await cut_off(device, PRINTER, timeout=60)
    finally:
        await hub.run("tee", "/proc/sys/net/ipv4/conf/eth0/forwarding", stdin="0")


async def test_the_hub_leads_nowhere_but_into_the_vpn_and_leaves_nothing_behind(
    site, new_device, new_host
):
    hub, device, neighbour = site.hub, await new_device("roamer"), await new_host()
    forwarding = "cd /proc/sys/net/ipv4; grep -l 1 ip_forward conf/*/forwarding"
    assert await hub.run("sh", "-c", forwarding) == "conf/kl0/forwarding\n"

    # As on a hub that is also a router, and with a device set up to use it as one.
    await hub.run("tee", "/proc/sys/net/ipv4/conf/eth0/forwarding", stdin="1")
    await neighbour.run("ip", "route", "add", "100.64.0.0/10", "via", hub.address)
    hub_key = (await device.run("wg", "show", "vpn", "peers")).strip()
    await device.run("wg", "set", "vpn", "peer", hub_key, "allowed-ips", "0.0.0.0/0")
    await device.run("ip", "route", "add", neighbour.address, "dev", "vpn")
    hub.serve_page("private", 8080)
    assert await eventually(lambda: neighbour.fetch(hub.address, 8080)) == "private"
    try:
        assert not await device.reaches(neighbour.address)
        with pytest.raises(CommandFailed, match="ended with 7"):
            await device.fetch(HUB_ADDRESS, 8080)

        assert await stop_gateway(site.gateway) == 0

        left = await hub.run("sh", "-c", "ip link; nft list ruleset; ss -lun; ls -R /run")
        assert not any(each in left for each in ("kl0", "fleetgraph", ":53", ":51820"))
        assert not await site.hub_is_online()
    finally:
        await hub.run("tee", "/proc/sys/net/ipv4/conf/eth0/forwarding", stdin="0")
        if site.gateway.process.poll() is not None:
            await site.start_hub()


@pytest.mark.full
async def test_the_vpn_carries_on_under_a_new_key(site, new_device, new_host):
    device, node = await new_device("faithful"), await new_host()
    await ops.create_cluster(site.api, "rekeyed")
    await node.connect_cluster(site.api, "rekeyed", site.url)
    link = (await site.api.one(vpn_lab.GET_LINK, name="rekeyed"))["vpnGateway"]["address"]
    await eventually(lambda: device.reaches(link))

    await vpn_lab.issue(site.api, rotate=True, rotateKey=True)
    assert await asyncio.to_thread(site.gateway.process.wait, 60) == 1
    await site.start_hub("--new-credential")
    await eventually(site.hub_is_online)

    assert not await device.reaches(HUB_ADDRESS)
    config = device.directory / "vpn.conf"
    await device.run("wg-quick", "down", config)
    config.write_text(vpns.config_of(await site.api.one(vpns.GET_DEVICE, name="faithful")))
    await device.run("wg-quick", "up", config)
    await eventually(lambda: device.reaches(link))

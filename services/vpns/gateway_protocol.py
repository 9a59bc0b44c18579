"""The server's side of `entities.vpns.gateway_protocol`: building plans and storing reports.

Gateways ask every second, so a plan is put together from a few fields of stored documents. A report
does not count as a change of a record.
"""

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict
from entities.records.conditions import In, Not
from entities.records.kind import NAME
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS, VPNGateway
from entities.vpns.gateway_protocol import ClusterReport, GatewayReport, HubReport, PeerHandshake
from entities.vpns.service_address import SERVICE_ADDRESSES, dns_name, dns_zone, gateway_address
from entities.vpns.vpn import VPN_NAME, VPNS, GlobalVPN
from services.vpns.changes import hub_private_key


async def hub_plan(store: Store, keys: KeyRing, vpn: GlobalVPN) -> Document:
    account, scope = vpn.account_name, {VPN_NAME: vpn.metadata.name}
    clusters = await store.records(CLUSTERS, account).documents(
        {"globalVPN": vpn.metadata.name}, (NAME, "clusterSvcCIDR")
    )
    claims = await store.records(SERVICE_ADDRESSES, account).documents(
        scope, ("clusterName", "namespace", "name", "address")
    )
    return {
        "vpn": vpn.metadata.name,
        "cidr": vpn.cidr,
        "address": vpn.gateway_address,
        "interface": vpn.wg_interface,
        "privateKey": hub_private_key(keys, vpn),
        "endpoint": vpn.known_endpoint,
        "members": await _members(store, vpn, clusters),
        "networks": vpn.further_networks,
        "zones": sorted(dns_zone(each["metadata"]["name"]) for each in clusters),
        "names": dict(sorted((dns_name(each), each["address"]) for each in claims)),
    }


async def take_hub_report(
    store: Store, vpn: GlobalVPN, gateway: VPNGateway, report: HubReport
) -> None:
    if report.endpoint not in (None, vpn.reported_endpoint):
        same_key = {"_id": vpn.id, "gatewayPublicKey": vpn.gateway_public_key}
        await store.records(VPNS, vpn.account_name).set(
            same_key, {"reportedEndpoint": report.endpoint}
        )
    if report.sightings:
        await _store_handshakes(store, vpn, {each.public_key: each for each in report.sightings})
    await _heartbeat(store, gateway, report, {"endpoint": report.endpoint or vpn.known_endpoint})


async def take_cluster_report(
    store: Store, vpn: GlobalVPN, gateway: VPNGateway, report: ClusterReport
) -> None:
    async def change_key(tx: Store) -> None:
        await _require_unused(tx, vpn, report.public_key)
        # Two gateways that report one key at once conflict here.
        await tx.records(VPNS, vpn.account_name).set({"_id": vpn.id}, {})
        await _heartbeat(tx, gateway, report, {"publicKey": report.public_key})

    if report.public_key == gateway.public_key:
        await _heartbeat(store, gateway, report, {})
    else:
        await store.transaction(change_key)


async def _require_unused(tx: Store, vpn: GlobalVPN, key: str) -> None:
    """WireGuard identifies a peer by its key alone, so a duplicate would displace the first."""
    holder = {VPN_NAME: vpn.metadata.name, "publicKey": key}
    if (
        key == vpn.gateway_public_key
        or await tx.records(VPN_DEVICES, vpn.account_name).documents(holder, ("id",))
        or await tx.records(VPN_GATEWAYS, vpn.account_name).documents(holder, ("id",))
    ):
        raise Conflict(
            "Another member of the VPN has this gateway's key. Delete the gateway's key.json, "
            "and start it again."
        )


async def _heartbeat(
    store: Store, gateway: VPNGateway, report: GatewayReport, more: Document
) -> None:
    # A report that was under way while the credential was rotated changes nothing.
    await store.records(VPN_GATEWAYS, gateway.account_name).set(
        {"_id": gateway.id, "digest": gateway.digest},
        {"lastSeenAt": now(), "stopped": report.stopping, **more},
    )


async def _store_handshakes(store: Store, vpn: GlobalVPN, seen: dict[str, PeerHandshake]) -> None:
    holders = {VPN_NAME: vpn.metadata.name, "publicKey": In(seen)}
    for records, endpoint in (
        (store.records(VPN_DEVICES, vpn.account_name), "publicEndpoint"),
        (store.records(VPN_GATEWAYS, vpn.account_name), "endpoint"),
    ):
        for stored in await records.documents(holders, ("publicKey", "lastHandshakeAt", endpoint)):
            sighting = seen[stored["publicKey"]]
            fields = {"lastHandshakeAt": sighting.at, endpoint: sighting.endpoint}
            if any(stored.get(path) != value for path, value in fields.items()):
                await records.set({"_id": stored["_id"], "publicKey": stored["publicKey"]}, fields)


async def _members(store: Store, vpn: GlobalVPN, clusters: list[Document]) -> list[Document]:
    account, scope = vpn.account_name, {VPN_NAME: vpn.metadata.name}
    devices = await store.records(VPN_DEVICES, account).documents(
        scope, ("publicKey", "ipAddr", "expiresAt")
    )
    gateways = await store.records(VPN_GATEWAYS, account).documents(
        scope | {"publicKey": Not(None)}, ("publicKey", "clusterId")
    )
    blocks = {each["_id"]: each.get("clusterSvcCIDR") for each in clusters}
    members = {
        each["publicKey"]: {"addresses": f"{each['ipAddr']}/32", "expiresAt": each.get("expiresAt")}
        for each in devices
    }
    # A gateway cannot report a device's key, so on a clash the device took the key later.
    for gateway in gateways:
        if block := blocks.get(gateway["clusterId"]):
            members[gateway["publicKey"]] = {"addresses": block}
    return [{"publicKey": key, **members[key]} for key in sorted(members)]


async def cluster_plan(store: Store, vpn: GlobalVPN, gateway: VPNGateway) -> Document:
    account = gateway.account_name
    found = await store.records(CLUSTERS, account).documents(
        {"_id": gateway.cluster_id}, ("clusterSvcCIDR",)
    )
    if not found or not (block := found[0].get("clusterSvcCIDR")):
        raise Conflict(f"The cluster {gateway.cluster_name!r} has no block in its VPN any more.")
    claims = await store.records(SERVICE_ADDRESSES, account).documents(
        {"clusterName": gateway.cluster_name}, ("address", "target")
    )
    return {
        "cluster": gateway.cluster_name,
        "cidr": vpn.cidr,
        "block": block,
        "address": gateway_address(block),
        "hubPublicKey": vpn.gateway_public_key,
        "hubEndpoint": vpn.known_endpoint,
        "routes": [
            {
                "address": each["address"],
                "target": each["target"]["clusterIp"],
                "ports": each["target"]["ports"],
            }
            for each in sorted(claims, key=lambda each: each["address"])
        ],
    }

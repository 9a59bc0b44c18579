"""What the server tells a gateway, in the shapes of `entities.vpns.gateway_protocol`.

Gateways ask every second, so a plan is put together from a few fields of stored documents.
"""

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict
from entities.records.conditions import Not
from entities.records.kind import NAME
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS, VPNGateway
from entities.vpns.service_address import SERVICE_ADDRESSES, dns_name, dns_zone, gateway_address
from entities.vpns.vpn import VPN_NAME, GlobalVPN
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
    # A gateway cannot report a device's key, so a device that has a gateway's took it later.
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

"""Stores what gateways report. None of it counts as a change of a record."""

from adapters.mongo.store import Store
from entities.base import Document, now
from entities.errors import Conflict
from entities.records.conditions import In
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS, VPNGateway
from entities.vpns.gateway_protocol import ClusterReport, GatewayReport, HubReport, PeerHandshake
from entities.vpns.vpn import VPN_NAME, VPNS, GlobalVPN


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

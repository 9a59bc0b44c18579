"""Creating, changing and deleting VPNs, and adding clusters to them."""

from functools import partial
from ipaddress import IPv4Network
from typing import Any

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import lock_exclusive, lock_shared, take_lock
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.errors import BadInput, Forbidden, InUse, NotFound, violations_under
from entities.events.event import AuditAction
from entities.names import some_of
from entities.records.kind import NAME, Kind
from entities.records.record import Metadata
from entities.registry import RecordKind
from entities.vpns.addresses import DEFAULT_NETWORK, AddressPlan, spare_network
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS
from entities.vpns.inputs import GlobalVPNIn
from entities.vpns.vpn import (
    CLUSTER_LOCAL_DEVICE,
    DEFAULT_INTERFACE,
    DEFAULT_VPN,
    GATEWAY_DEVICE,
    VPN_NAME,
    VPNS,
    GlobalVPN,
    SystemDevice,
)
from entities.vpns.wireguard import WireGuardSecret, new_key_pair
from services.records import records
from services.records.kinds import KindService, Write
from services.vpns.allocation import claim_block, hand_out_blocks, serve_waiting_clusters

_MEMBERS: dict[Kind[Any], str] = {CLUSTERS: "globalVPN", VPN_DEVICES: VPN_NAME}
_MEMBERS_SHOWN = 10


def hub_private_key(keys: KeyRing, vpn: GlobalVPN) -> str:
    secret = keys.open(vpn, WireGuardSecret)
    assert secret is not None
    return secret.private_key


async def create_vpn(store: Store, keys: KeyRing, caller: Caller, wanted: GlobalVPNIn) -> Document:
    caller.require(Action.CHANGE_VPN)
    plan = AddressPlan.of(wanted.cidr, wanted.allocatable_cidr_suffix, wanted.num_reserved_ips)
    with violations_under("gvpn"):
        plan.check()
        wanted.check_further_networks(plan.network)
    vpn = _new_vpn(keys, caller, wanted.metadata.metadata(), plan)
    _apply(caller, wanted, vpn)

    async def create(tx: Store) -> Document:
        others = await _networks(tx, caller)
        # If the name is taken too, that is the more useful error, and the insert raises it.
        if vpn.metadata.name not in others:
            _refuse_overlap(plan.network, others)
        return await records.create(tx, caller, VPNS, vpn)

    return await store.transaction(create)


async def update_vpn(
    store: Store, caller: Caller, wanted: GlobalVPNIn, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_VPN)

    async def update(tx: Store) -> Document:
        key = {NAME: wanted.metadata.name}
        before = await records.load_for_update(tx, caller, VPNS, key, expected_version)
        with violations_under("gvpn"):
            wanted.check_same_division(before)
            wanted.check_further_networks(before.plan.network)
        after = before.model_copy(deep=True)
        _apply(caller, wanted, after)
        await serve_waiting_clusters(tx, before)
        return await records.update(tx, caller, VPNS, before, after)

    return await store.transaction(update)


async def delete_vpn(store: Store, caller: Caller, name: str) -> bool:
    caller.require(Action.CHANGE_VPN)

    async def delete(tx: Store) -> None:
        vpn = await tx.records(VPNS, caller.scope).get({NAME: name})
        if vpn is None:
            return
        await _refuse_members(tx, caller, name)
        await lock_exclusive(tx, vpn.id)
        await tx.records(VPN_GATEWAYS, caller.whole_account).delete({VPN_NAME: name})
        await records.remove(tx, caller, VPNS, vpn)

    await store.transaction(delete)
    return True


async def replace_key(keys: KeyRing, tx: Store, caller: Caller, before: GlobalVPN) -> None:
    after, pair = before.revised(caller.author), new_key_pair()
    after.gateway_public_key = pair.public_key
    after.sealed = keys.seal(after, WireGuardSecret(private_key=pair.private_key))
    # The holder of the old key may have reported an endpoint of their own.
    after.reported_endpoint = None
    await tx.records(VPNS, caller.scope).save(before, after)
    changed = ["gatewayPublicKey"]
    await records.audit(tx, caller, AuditAction.ROTATE, VPNS, after.document(), changed)


async def hold_vpn(keys: KeyRing, tx: Store, caller: Caller, name: str | None) -> GlobalVPN:
    """Load and lock the VPN, so that a concurrent deletion conflicts with `tx`."""
    key = {NAME: name or DEFAULT_VPN}
    vpn = await tx.records(VPNS, caller.scope).get(key)
    if vpn is not None:
        await lock_shared(tx, vpn.id)
        return vpn
    if key[NAME] != DEFAULT_VPN:
        raise records.missing(VPNS, caller.account, key)
    # With every spare network taken, an overlap is better than refusing a cluster.
    network = spare_network((await _networks(tx, caller)).values()) or DEFAULT_NETWORK
    vpn = _new_vpn(keys, caller, Metadata(name=DEFAULT_VPN), AddressPlan.of(str(network)))
    await records.create(tx, caller, VPNS, vpn)
    return vpn


async def join_vpn(
    keys: KeyRing, tx: Store, caller: Caller, cluster: ClusterRecord, vpn_name: str | None
) -> None:
    """Give a cluster that is about to be stored its VPN and, if one is free, its block."""
    try:
        vpn = await hold_vpn(keys, tx, caller, vpn_name)
    except NotFound:
        raise BadInput.at(
            "cluster.globalVPN",
            f"there is no VPN {vpn_name!r}; create it first, or leave this out to join `default`",
        ) from None
    cluster.global_vpn = vpn.metadata.name
    cluster.cluster_svc_cidr = await claim_block(tx, caller, vpn, cluster)
    if not cluster.cluster_svc_cidr:
        # A block that is freed concurrently is handed out before this cluster is visible.
        await tx.once_committed(partial(hand_out_blocks, cluster=cluster))


def _new_vpn(keys: KeyRing, caller: Caller, metadata: Metadata, plan: AddressPlan) -> GlobalVPN:
    pair = new_key_pair()
    vpn = GlobalVPN(
        account_name=caller.account,
        display_name=metadata.name,
        created_by=caller.author,
        metadata=metadata,
        cidr=str(plan.network),
        allocatable_cidr_suffix=plan.suffix,
        num_reserved_ips=plan.reserved,
        wg_interface=DEFAULT_INTERFACE,
        gateway_device=SystemDevice(name=GATEWAY_DEVICE, ip_addr=plan.address(1)),
        cluster_local_device=SystemDevice(name=CLUSTER_LOCAL_DEVICE, ip_addr=plan.address(2)),
        gateway_public_key=pair.public_key,
    )
    vpn.sealed = keys.seal(vpn, WireGuardSecret(private_key=pair.private_key))
    return vpn


def _apply(caller: Caller, wanted: GlobalVPNIn, vpn: GlobalVPN) -> None:
    opened = [IPv4Network(each) for each in vpn.further_networks]
    vpn.display_name = wanted.display_name
    vpn.metadata = vpn.metadata.relabelled(wanted.metadata.labels, wanted.metadata.annotations)
    vpn.non_cluster_use_allowed_ips = wanted.non_cluster_use_allowed_ips
    vpn.wg_interface = wanted.wg_interface or vpn.wg_interface
    if wanted.endpoint is not None:
        vpn.endpoint = wanted.endpoint or None
    for network in map(IPv4Network, vpn.further_networks):
        if not (caller.may(Action.OPEN_NETWORK) or any(map(network.subnet_of, opened))):
            raise Forbidden(
                f"Only an admin may add {network} to nonClusterUseAllowedIPs, because every "
                "device then reaches it from the gateway's machine."
            )


async def _networks(tx: Store, caller: Caller) -> dict[str, str]:
    """Each VPN's network, by name. Creating another VPN concurrently conflicts with `tx`."""
    await take_lock(tx, f"{caller.account}/networks")
    found = await tx.records(VPNS, caller.whole_account).documents({}, [NAME, "CIDR"])
    return {value_at(each, NAME): each["CIDR"] for each in found}


def _refuse_overlap(network: IPv4Network, others: dict[str, str]) -> None:
    for name, cidr in others.items():
        if network.overlaps(IPv4Network(cidr)):
            spare = spare_network(others.values())
            raise BadInput.at(
                "gvpn.CIDR",
                f"{network} overlaps {cidr} of the VPN {name!r}, so no device could be in both; "
                f"choose another network{f', such as {spare}' if spare else ''}",
            )


async def _refuse_members(tx: Store, caller: Caller, name: str) -> None:
    members = []
    for kind, path in _MEMBERS.items():
        found = await tx.records(kind, caller.whole_account).documents({path: name}, [NAME])
        members += [f"{kind.noun} {value_at(each, NAME)!r}" for each in found]
    if members:
        raise InUse(
            f"The VPN {name!r} has members: {some_of(members, _MEMBERS_SHOWN)}. Delete them first."
        )


async def _apply_manifest(it: Write, before: GlobalVPN) -> None:
    if "nonClusterUseAllowedIPs" not in it.step.given:
        it.wanted.non_cluster_use_allowed_ips = before.non_cluster_use_allowed_ips
    await update_vpn(it.backend.store, it.caller, it.wanted, None)


SERVICE = KindService(
    RecordKind.GLOBAL_VPN,
    lambda it: create_vpn(it.backend.store, it.backend.keys, it.caller, it.wanted),
    _apply_manifest,
    delete=lambda it: delete_vpn(it.backend.store, it.caller, it.name),
)

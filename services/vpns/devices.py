"""Creating, changing and deleting devices, and reading and replacing their keys.

A device belongs to its creator. An admin may also change or delete it, to revoke its access. Nobody
else may replace its key: that would be a way to take over its address and its name.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import timedelta

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import taken_values
from entities.access.quotas import Resource
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.errors import BadInput, Forbidden, LimitExceeded
from entities.events.event import AuditAction
from entities.records.conditions import In
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.vpns.device import VPN_DEVICES, GlobalVPNDevice, GlobalVPNDeviceIn
from entities.vpns.gateway import VPN_GATEWAYS
from entities.vpns.vpn import DEFAULT_VPN, SYSTEM_DEVICES, VPN_NAME, VPNS, GlobalVPN
from entities.vpns.wireguard import WireGuardSecret, new_key_pair
from services.access.quotas import require_room
from services.backend import Backend
from services.records import listing, records
from services.records.kinds import KindService, Write, expiry_after
from services.records.listing import ListRequest
from services.vpns.allocation import choose, queue_of
from services.vpns.changes import hold_vpn


def device_key(vpn_name: str, name: str) -> Document:
    return {VPN_NAME: vpn_name or DEFAULT_VPN, NAME: name}


async def list_devices(
    store: Store, caller: Caller, request: ListRequest, vpn_name: str
) -> Document:
    vpn_name = vpn_name or DEFAULT_VPN
    found = await listing.page(store, caller, VPN_DEVICES, request, {VPN_NAME: vpn_name})
    # A mistyped VPN must not look like an empty one, but `default` comes with its first member.
    if not found["edges"] and vpn_name != DEFAULT_VPN:
        await records.get(store, caller, VPNS, {NAME: vpn_name})
    return found


async def create_device(backend: Backend, caller: Caller, wanted: GlobalVPNDeviceIn) -> Document:
    caller.require(Action.CHANGE_DEVICE)
    if wanted.metadata.name in SYSTEM_DEVICES:
        raise BadInput.at("gvpnDevice.metadata.name", "is a system device's; choose another name")

    async def create(tx: Store) -> Document:
        await require_room(backend.quotas, tx, caller, Resource.DEVICES)
        vpn = await hold_vpn(backend.keys, tx, caller, wanted.global_vpn_name)
        device = GlobalVPNDevice(
            **records.envelope(caller, wanted.display_name, wanted.metadata),
            global_vpn_name=vpn.metadata.name,
            ip_addr=await _free_address(tx, caller, vpn, wanted.metadata.name),
            public_key="",
        )
        _apply(wanted, device)
        _give_key(backend.keys, device, wanted.public_key)
        if wanted.public_key:
            await _refuse_known_key(tx, vpn, device, "gvpnDevice.publicKey")
        return await records.create(tx, caller, VPN_DEVICES, device)

    # Waiting inside an outer transaction would only age its snapshot.
    async with nullcontext() if backend.store.session else queue_of(caller.account):
        return await backend.store.transaction(create)


async def update_device(
    store: Store, caller: Caller, wanted: GlobalVPNDeviceIn, expected_version: int | None
) -> Document:
    caller.require(Action.CHANGE_DEVICE)

    async def update(tx: Store) -> Document:
        key = device_key(wanted.global_vpn_name, wanted.metadata.name)
        before = await records.load_for_update(tx, caller, VPN_DEVICES, key, expected_version)
        _require_owner_or_admin(caller, before)
        if wanted.public_key not in (None, before.public_key):
            raise BadInput.at(
                "gvpnDevice.publicKey", "cannot change here; use infra_rotateGlobalVPNDeviceKey"
            )
        after = before.model_copy(deep=True)
        _apply(wanted, after)
        return await records.update(tx, caller, VPN_DEVICES, before, after)

    return await store.transaction(update)


async def rotate_key(
    store: Store,
    keys: KeyRing,
    caller: Caller,
    key: Document,
    public_key: str | None,
    expected_version: int | None,
) -> Document:
    caller.require(Action.CHANGE_DEVICE)

    async def rotate(tx: Store) -> Document:
        before = await records.load_for_update(tx, caller, VPN_DEVICES, key, expected_version)
        if before.created_by.user_id != caller.author.user_id:
            raise Forbidden(
                f"{_belongs(before)}, and only its owner may replace its key. To cut it off, an "
                "admin can delete it."
            )
        if public_key == before.public_key:
            return before.document()
        after = before.revised(caller.author)
        after.last_handshake_at = after.public_endpoint = None
        _give_key(keys, after, public_key)
        vpn = await records.load(tx, caller, VPNS, {NAME: before.global_vpn_name})
        await _refuse_known_key(tx, vpn, after, "publicKey")
        await tx.records(VPN_DEVICES, caller.scope).save(before, after)
        rotated = after.document()
        await records.audit(tx, caller, AuditAction.ROTATE, VPN_DEVICES, rotated, ["publicKey"])
        return rotated

    return await store.transaction(rotate)


async def delete_device(store: Store, caller: Caller, key: Document) -> bool:
    caller.require(Action.CHANGE_DEVICE)
    if key[NAME] in SYSTEM_DEVICES:
        raise BadInput.at("deviceName", "is a system device, which goes only with its VPN")

    async def delete(tx: Store) -> None:
        if device := await tx.records(VPN_DEVICES, caller.scope).get(key):
            _require_owner_or_admin(caller, device)
            await records.remove(tx, caller, VPN_DEVICES, device)

    await store.transaction(delete)
    return True


def why_hidden(caller: Caller, device: Document) -> str | None:
    owner = device["createdBy"]
    if not caller.is_subject(owner["userId"]):
        return f"Only the device's owner, {owner['userName']!r}, may read its configuration."
    if not caller.may(Action.READ_DEVICE_KEY):
        return "A viewer sees no secret. Use a token with the role member."
    return None


async def read_private_keys(
    backend: Backend, caller: Caller, device_ids: Sequence[str]
) -> list[str | None]:
    """Each device's key, or None where the server has none or the caller may not see it. One
    transaction audits them all, once each, before any is shown."""

    async def read(tx: Store) -> dict[str, str]:
        shown: dict[str, str] = {}
        stored = tx.records(VPN_DEVICES, caller.scope)
        for device in await stored.all({"_id": In(device_ids)}):
            document = device.document()
            if why_hidden(caller, document):
                continue
            if secret := backend.keys.open(device, WireGuardSecret):
                await records.audit(tx, caller, AuditAction.READ_CREDENTIAL, VPN_DEVICES, document)
                shown[device.id] = secret.private_key
        return shown

    found = await backend.store.transaction(read)
    return [found.get(each) for each in device_ids]


async def _free_address(tx: Store, caller: Caller, vpn: GlobalVPN, name: str) -> str:
    where = {VPN_NAME: vpn.metadata.name}
    taken = await taken_values(tx, VPN_DEVICES, vpn.account_name, where, "ipAddr")
    address = choose(vpn.plan.free_addresses(taken), caller, f"device {vpn.metadata.name}/{name}")
    if address is None:
        raise LimitExceeded(
            f"The VPN {vpn.metadata.name!r} is full: all {len(taken)} addresses for devices are "
            "taken. Delete a device, such as an expired one, or use another VPN."
        )
    return address


def _apply(wanted: GlobalVPNDeviceIn, device: GlobalVPNDevice) -> None:
    sent = wanted.metadata
    device.display_name = wanted.display_name
    device.metadata = device.metadata.relabelled(sent.labels, sent.annotations)
    if wanted.creation_method is not None:
        device.creation_method = wanted.creation_method or None
    if (seconds := wanted.expires_in_seconds) is not None:
        device.expires_at = now() + timedelta(seconds=seconds) if seconds else None


def _give_key(keys: KeyRing, device: GlobalVPNDevice, public_key: str | None) -> None:
    device.brings_own_key = public_key is not None
    if public_key:
        device.public_key, device.sealed = public_key, None
    else:
        pair = new_key_pair()
        device.public_key = pair.public_key
        device.sealed = keys.seal(device, WireGuardSecret(private_key=pair.private_key))


async def _refuse_known_key(tx: Store, vpn: GlobalVPN, device: GlobalVPNDevice, path: str) -> None:
    """WireGuard tells peers apart by their keys alone."""
    remedy = "every member needs a key of its own, which `wg genkey` makes"
    same_key = {VPN_NAME: vpn.metadata.name, "publicKey": device.public_key}
    gateway = await tx.records(VPN_GATEWAYS, vpn.account_name).get(same_key)
    if gateway or device.public_key == vpn.gateway_public_key:
        raise BadInput.at(path, f"is a gateway's; {remedy}")
    other = await tx.records(VPN_DEVICES, vpn.account_name).get(same_key)
    # For a repeated creation, "the device exists already" is the more useful error.
    if other and other.metadata.name != device.metadata.name:
        raise BadInput.at(path, f"is that of the device {other.metadata.name!r}; {remedy}")


def _require_owner_or_admin(caller: Caller, device: GlobalVPNDevice) -> None:
    if not caller.may_change_device(device.created_by):
        raise Forbidden(f"{_belongs(device)}. Only its owner or an admin may change or delete it.")


def _belongs(device: GlobalVPNDevice) -> str:
    return f"The device {device.metadata.name!r} belongs to {device.created_by.user_name!r}"


async def _apply_manifest(it: Write, before: GlobalVPNDevice) -> None:
    if seconds := it.wanted.expires_in_seconds:
        expiry = expiry_after(before, before.expires_at, seconds, "expiresInSeconds")
        remaining = max(round((expiry - now()).total_seconds()), 1)
        it.wanted.expires_in_seconds = None if expiry == before.expires_at else remaining
    await update_device(it.backend.store, it.caller, it.wanted, None)


SERVICE = KindService(
    RecordKind.GLOBAL_VPN_DEVICE,
    lambda it: create_device(it.backend, it.caller, it.wanted),
    _apply_manifest,
    delete=lambda it: delete_device(it.backend.store, it.caller, it.key),
)

"""The devices of VPNs."""

import base64
from functools import partial
from typing import Annotated
from weakref import WeakKeyDictionary

from strawberry.dataloader import DataLoader

from entities.base import Document
from entities.built_clusters.cluster import EncodedValue
from entities.names import Line
from entities.records.record import MASK
from entities.vpns.device import (
    VPN_DEVICES,
    GlobalVPNDevice,
    GlobalVPNDeviceIn,
    SearchGlobalVPNDevices,
    device_config,
    is_expired,
    why_no_config,
)
from entities.vpns.vpn import VPN_NAME
from entities.vpns.wireguard import PublicKey
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call, Context
from resolvers.vpns.vpns import vpn_named
from schema.connections import connection
from schema.fields import Fields, about
from services.records import records
from services.vpns import devices
from services.vpns.devices import device_key, read_private_keys, why_hidden

fields = Fields()

_VpnName = Annotated[Line, about("The VPN's name.")]
_DeviceName = Annotated[Line, about("The device's name.")]
_Device = Annotated[GlobalVPNDeviceIn, about("The device.")]

_key_loaders: WeakKeyDictionary[Context, DataLoader[str, str | None]] = WeakKeyDictionary()


@fields.query("infra_listGlobalVPNDevices", connection(GlobalVPNDevice) | None)
async def list_devices(
    call: Call,
    gvpn: _VpnName,
    search: Filters[SearchGlobalVPNDevices] = None,
    pagination: Pagination = None,
) -> Document:
    """Everybody's devices in a VPN."""
    request = list_request(call, search, pagination, as_stored=True)
    return await devices.list_devices(call.store, call.caller, request, gvpn)


@fields.query("infra_getGlobalVPNDevice", GlobalVPNDevice | None)
async def get_device(call: Call, gvpn: _VpnName, device_name: _DeviceName) -> Document:
    """One device."""
    key = device_key(gvpn, device_name)
    return await records.get(call.store, call.caller, VPN_DEVICES, key)


@fields.mutation("infra_createGlobalVPNDevice", GlobalVPNDevice | None)
async def create_device(call: Call, gvpn_device: _Device) -> Document:
    """Give a device an address. A full VPN answers `LIMIT_EXCEEDED`."""
    return await devices.create_device(call.backend, call.caller, gvpn_device)


@fields.mutation("infra_updateGlobalVPNDevice", GlobalVPNDevice | None)
async def update_device(
    call: Call, gvpn_device: _Device, expected_version: ExpectedVersion = None
) -> Document:
    """Rename or relabel a device, or change when it expires. For its owner and for admins."""
    return await devices.update_device(call.store, call.caller, gvpn_device, expected_version)


@fields.mutation("infra_rotateGlobalVPNDeviceKey", GlobalVPNDevice | None)
async def rotate_key(
    call: Call,
    gvpn: _VpnName,
    device_name: _DeviceName,
    public_key: Annotated[
        PublicKey | None, about("The device's new key. Without one, the server makes a pair.")
    ] = None,
    expected_version: ExpectedVersion = None,
) -> Document:
    """Replace a device's key. The old one stops working, and the address stays. For its owner."""
    backend, caller, key = call.backend, call.caller, device_key(gvpn, device_name)
    return await devices.rotate_key(
        backend.store, backend.keys, caller, key, public_key, expected_version
    )


@fields.mutation("infra_deleteGlobalVPNDevice", bool)
async def delete_device(call: Call, gvpn: _VpnName, device_name: _DeviceName) -> bool:
    """Cut a device off and free its address. For its owner and for admins."""
    key = device_key(gvpn, device_name)
    return await devices.delete_device(call.store, call.caller, key)


@fields.on(GlobalVPNDevice, "expired", bool)
def expired(call: Call) -> bool:
    """True once `expiresAt` has passed."""
    return is_expired(call.parent.get("expiresAt"))


@fields.on(GlobalVPNDevice, "privateKey", str)
async def private_key(call: Call) -> str:
    """Its WireGuard private key: masked for all but its owner, and empty if the device brought its
    own. Reading it is audited."""
    if call.parent["bringsOwnKey"]:
        return ""
    if why_hidden(call.caller, call.parent):
        return MASK
    # Reading the VPN keeps this in step with `wireguardConfig`, so both are audited as one read.
    await vpn_named(call, call.parent[VPN_NAME])
    return await _private_key(call) or ""


@fields.on(GlobalVPNDevice, "wireguardConfig", EncodedValue | None)
async def wireguard_config(
    call: Call,
    dns: Annotated[
        bool, about("Add a `DNS` line with the gateway's address, to resolve Services' names.")
    ] = False,
) -> Document | None:
    """Its file for wg-quick and the WireGuard apps, or null for the reason in
    `wireguardConfigUnavailableReason`. If the device brought its own key, the file has
    `REPLACE_WITH_YOUR_PRIVATE_KEY` in its place; otherwise reading it is audited."""
    device = call.parent
    if why_hidden(call.caller, device):
        return None
    vpn = await vpn_named(call, device[VPN_NAME])
    if vpn is None or why_no_config(vpn, device):
        return None
    key = None if device["bringsOwnKey"] else await _private_key(call)
    config = device_config(vpn, device["ipAddr"], key, dns=dns)
    return EncodedValue(value=base64.b64encode(config.encode()).decode()).document()


@fields.on(GlobalVPNDevice, "wireguardConfigUnavailableReason", str | None)
async def why_no_wireguard_config(call: Call) -> str | None:
    """Why `wireguardConfig` is null, and what to do about it; null when it is not."""
    if hidden := why_hidden(call.caller, call.parent):
        return hidden
    vpn = await vpn_named(call, call.parent[VPN_NAME])
    return why_no_config(vpn, call.parent) if vpn else "The device's VPN has been deleted."


async def _private_key(call: Call) -> str | None:
    """The keys of a whole page are read together."""
    context = call.context
    if context not in _key_loaders:
        read = partial(read_private_keys, context.backend, context.caller)
        _key_loaders[context] = DataLoader(read, cache=False)
    return await _key_loaders[context].load(call.parent["id"])

"""The descriptors of VPNs and their devices."""

from entities.base import Document
from entities.records.descriptor import ManifestKind, PublicKind, ResType
from entities.records.readiness import always_ready
from entities.vpns.device import VPN_DEVICES, GlobalVPNDeviceIn
from entities.vpns.inputs import GlobalVPNIn
from entities.vpns.vpn import DEFAULT_INTERFACE, DEFAULT_VPN, SYSTEM_DEVICES, VPN_NAME, VPNS

_COUNTERS = ("numAllocatedClusterCIDRs", "numAllocatedDevices")
_NUMBERS = ("allocatableCIDRSuffix", "numReservedIPsForNonClusterUse", *_COUNTERS)
_CHOSEN_IF_EMPTY = ("CIDR", "wgInterface", *_NUMBERS)


def _export_device(manifest: Document, device: Document) -> Document:
    if not device["bringsOwnKey"]:
        del manifest["publicKey"]
    if expiry := device.get("expiresAt"):
        manifest["expiresInSeconds"] = round((expiry - device["creationTime"]).total_seconds())
    return manifest


GLOBAL_VPN = PublicKind(
    VPNS,
    always_ready,
    ManifestKind(
        GlobalVPNIn,
        ("gvpn",),
        defaults={"CIDR": "", "wgInterface": "", "nonClusterUseAllowedIPs": []}
        | dict.fromkeys(_NUMBERS, 0),
        implicit_name=DEFAULT_VPN,
        means_stored=lambda path, given, _: path in _CHOSEN_IF_EMPTY and not given,
        reverts={"nonClusterUseAllowedIPs": [], "endpoint": "", "wgInterface": DEFAULT_INTERFACE},
        export=lambda manifest, _: {k: v for k, v in manifest.items() if k not in _COUNTERS},
    ),
)
GLOBAL_VPN_DEVICE = PublicKind(
    VPN_DEVICES,
    always_ready,
    ManifestKind(
        GlobalVPNDeviceIn,
        ("gvpnDevice",),
        needs={VPN_NAME: VPNS},
        defaults={VPN_NAME: ""},
        default_scope=DEFAULT_VPN,
        export=_export_device,
        reverts={"creationMethod": ""},
    ),
    res_types=(ResType.GLOBAL_VPN_DEVICE,),
    reserved_names=SYSTEM_DEVICES,
)

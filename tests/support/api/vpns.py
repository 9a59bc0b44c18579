"""VPNs and devices for tests."""

import base64
import shutil
import subprocess

from tests.support.requirements import require

ENDPOINT = "127.0.0.1:51820"
VPN_FIELDS = """id displayName recordVersion CIDR allocatableCIDRSuffix wgInterface
  numReservedIPsForNonClusterUse nonClusterUseAllowedIPs numAllocatedDevices
  numAllocatedClusterCIDRs endpoint gatewayPublicKey
  kloudliteGatewayDevice { name ipAddr } kloudliteClusterLocalDevice { name ipAddr }"""
DEVICE_FIELDS = """id displayName recordVersion globalVPNName ipAddr publicKey bringsOwnKey
  creationMethod expiresAt expired lastHandshakeAt"""
CREATE_VPN, UPDATE_VPN = (
    f"mutation ($vpn: GlobalVPNIn!) {{ infra_{verb}GlobalVPN(gvpn: $vpn) {{ {VPN_FIELDS} }} }}"
    for verb in ("create", "update")
)
GET_VPN = f"query ($name: String!) {{ infra_getGlobalVPN(name: $name) {{ {VPN_FIELDS} }} }}"
DELETE_VPN = "mutation ($name: String!) { infra_deleteGlobalVPN(name: $name) }"
CREATE_DEVICE, UPDATE_DEVICE = (
    f"""mutation ($device: GlobalVPNDeviceIn!) {{
      infra_{verb}GlobalVPNDevice(gvpnDevice: $device) {{ {DEVICE_FIELDS} }}
    }}"""
    for verb in ("create", "update")
)
GET_DEVICE = f"""query ($name: String!, $vpn: String! = "default", $dns: Boolean) {{
  infra_getGlobalVPNDevice(gvpn: $vpn, deviceName: $name) {{
    {DEVICE_FIELDS} privateKey wireguardConfig(dns: $dns) {{ value encoding }}
    reason: wireguardConfigUnavailableReason
  }}
}}"""
ROTATE_KEY = f"""mutation ($name: String!, $key: String) {{
  infra_rotateGlobalVPNDeviceKey(gvpn: "default", deviceName: $name, publicKey: $key) {{
    {DEVICE_FIELDS}
  }}
}}"""
DELETE_DEVICE = """mutation ($name: String!, $vpn: String! = "default") {
  infra_deleteGlobalVPNDevice(gvpn: $vpn, deviceName: $name)
}"""


def vpn_input(name="default", **fields):
    return {
        "displayName": name,
        "metadata": {"name": name},
        "CIDR": "",
        "allocatableCIDRSuffix": 0,
        "numReservedIPsForNonClusterUse": 0,
        "nonClusterUseAllowedIPs": [],
        "numAllocatedClusterCIDRs": 0,
        "numAllocatedDevices": 0,
        "wgInterface": "",
    } | fields


def small_vpn_input(name="default", reserved=16):
    """With the default `reserved`, it has room for 13 devices and one cluster."""
    return vpn_input(
        name, CIDR="10.8.0.0/27", allocatableCIDRSuffix=28, numReservedIPsForNonClusterUse=reserved
    )


def device_input(name, vpn="default", **fields):
    return {"displayName": name, "metadata": {"name": name}, "globalVPNName": vpn} | fields


async def create_vpn(api, name="default", **fields):
    return await api.one(CREATE_VPN, vpn=vpn_input(name, **fields))


async def create_device(api, name, vpn="default", **fields):
    return await api.one(CREATE_DEVICE, device=device_input(name, vpn, **fields))


def config_of(device):
    return base64.b64decode(device["wireguardConfig"]["value"]).decode()


def wireguard_tool(*command, stdin=""):
    require(shutil.which(command[0]), "Install wireguard-tools.")
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()

"""VPN gateways, and the addresses that they give to Services."""

from entities.base import Document
from entities.clusters.cluster import ClusterRecord, is_online
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.kinds import Service
from entities.records.kind import NAME
from entities.vpns.gateway import VPN_GATEWAYS, CredentialRequest, VPNGateway, VPNGatewayCredential
from entities.vpns.service_address import SERVICE_ADDRESSES, dns_name, why_no_address
from entities.vpns.vpn import VPN_NAME, GlobalVPN
from resolvers.clusters import cluster_of
from resolvers.request.context import Call
from resolvers.request.links import neighbour
from schema.fields import Fields
from services.vpns import gateways

fields = Fields()


@fields.mutation(
    "infra_issueVPNGatewayCredential", VPNGatewayCredential | None, arguments=CredentialRequest
)
async def issue_credential(call: Call, wanted: CredentialRequest) -> Document:
    """Issue or rotate what `fleetgraph gateway` runs with. Its secret is shown only here. A hub's
    is for admins, because a hub is given the VPN's private key."""
    return await gateways.issue_credential(call.store, call.backend.keys, call.caller, wanted)


@fields.on(GlobalVPN, "gateway", VPNGateway | None)
async def hub(call: Call) -> Document | None:
    """Its hub; null until a credential is issued for one."""
    return await call.context.record(VPN_GATEWAYS, {VPN_NAME: call.parent["metadata"]["name"]})


@fields.on(ClusterRecord, "vpnGateway", VPNGateway | None)
async def cluster_gateway(call: Call) -> Document | None:
    """What connects it to its VPN; null until a credential is issued for that."""
    key = {VPN_NAME: call.parent["globalVPN"], "clusterName": call.parent["metadata"]["name"]}
    return await call.context.record(VPN_GATEWAYS, key)


@fields.on(VPNGateway, "online", bool)
def online(call: Call) -> bool:
    """True when it reported in the last 60 seconds, and did not say that it was stopping."""
    return is_online(call.parent.get("lastSeenAt")) and not call.parent["stopped"]


@fields.on(Service, "vpnAddress", str | None)
async def vpn_address(call: Call) -> str | None:
    """Its address in its cluster's VPN, which it keeps until it is deleted. It answers while the
    cluster's `vpnGateway` runs."""
    claim = await _claim(call)
    return claim["address"] if claim else None


@fields.on(Service, "vpnName", str | None)
async def vpn_name(call: Call) -> str | None:
    """`SERVICE.NAMESPACE.svc.CLUSTER.local`, which the VPN's hub resolves to `vpnAddress`."""
    claim = await _claim(call)
    return dns_name(claim) if claim else None


@fields.on(Service, "vpnAddressUnavailableReason", str | None)
async def why_none(call: Call) -> str | None:
    """Why `vpnAddress` is null; null when it is not."""
    if await _claim(call):
        return None
    if call.caller.scope.reach:
        return "Guests are not shown VPNs, nor addresses in them."
    cluster = await cluster_of(call) or {}
    return why_no_address(call.parent, cluster.get("clusterSvcCIDR", ""))


async def _claim(call: Call) -> Document | None:
    return await neighbour(call, SERVICE_ADDRESSES, {"namespace": NAMESPACE, "name": NAME})

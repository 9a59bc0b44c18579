"""VPNs, and the VPN fields of clusters."""

from typing import Annotated, Any

from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.names import Line
from entities.records.kind import NAME, Kind
from entities.records.paging import CursorPaginationIn
from entities.vpns.device import VPN_DEVICES
from entities.vpns.inputs import GlobalVPNIn
from entities.vpns.vpn import CLUSTER_BLOCKS, VPN_NAME, VPNS, GlobalVPN, SearchGlobalVPNs
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.records import listing, records
from services.records.listing import ListRequest
from services.vpns import changes

fields = Fields()

_Name = Annotated[Line, about("The VPN's name.")]
_Vpn = Annotated[GlobalVPNIn, about("The VPN.")]


@fields.query("infra_listGlobalVPNs", connection(GlobalVPN) | None)
async def list_vpns(
    call: Call, search: Filters[SearchGlobalVPNs] = None, pagination: Pagination = None
) -> Document:
    """The account's VPNs. `default` appears with its first cluster or device."""
    request = list_request(call, search, pagination, as_stored=True)
    return await listing.page(call.store, call.caller, VPNS, request)


@fields.query("infra_getGlobalVPN", GlobalVPN | None)
async def get_vpn(call: Call, name: _Name) -> Document:
    """One VPN."""
    return await records.get(call.store, call.caller, VPNS, {NAME: name})


@fields.mutation("infra_createGlobalVPN", GlobalVPN | None)
async def create_vpn(call: Call, gvpn: _Vpn) -> Document:
    """Create a VPN. It passes packets once `fleetgraph gateway` runs for it."""
    return await changes.create_vpn(call.store, call.backend.keys, call.caller, gvpn)


@fields.mutation("infra_updateGlobalVPN", GlobalVPN | None)
async def update_vpn(call: Call, gvpn: _Vpn, expected_version: ExpectedVersion = None) -> Document:
    """Change a VPN. Devices learn of a new endpoint or network by fetching their config again."""
    return await changes.update_vpn(call.store, call.caller, gvpn, expected_version)


@fields.mutation("infra_deleteGlobalVPN", bool)
async def delete_vpn(call: Call, name: _Name) -> bool:
    """Delete a VPN and its gateway's credential. One with clusters or devices is `IN_USE`."""
    return await changes.delete_vpn(call.store, call.caller, name)


@fields.on(GlobalVPN, "numAllocatedDevices", int)
async def count_devices(call: Call) -> int:
    """How many devices it has, without the two system devices."""
    return await _count(call, VPN_DEVICES)


@fields.on(GlobalVPN, "numAllocatedClusterCIDRs", int)
async def count_blocks(call: Call) -> int:
    """How many of its blocks clusters hold."""
    return await _count(call, CLUSTER_BLOCKS)


@fields.on(ClusterRecord, "clusterSvcCIDRUnavailableReason", str | None)
async def why_no_block(call: Call) -> str | None:
    """Why `clusterSvcCIDR` is empty; null when it is not."""
    if call.parent.get("clusterSvcCIDR"):
        return None
    vpn = await vpn_named(call, call.parent["globalVPN"])
    return vpn.why_no_block() if vpn else None


async def vpn_named(call: Call, name: str) -> GlobalVPN | None:
    found = await call.context.record(VPNS, {NAME: name})
    return GlobalVPN.model_validate(found) if found else None


async def _count(call: Call, kind: Kind[Any]) -> int:
    request = ListRequest(pagination=CursorPaginationIn(first=0), count=True)
    page = await call.context.page(kind, request, {VPN_NAME: call.parent["metadata"]["name"]})
    return int(page["totalCount"])

"""Putting clusters into their VPN."""

from functools import partial

from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.clusters.cluster import ClusterRecord
from entities.errors import BadInput, NotFound
from services.backend import Backend
from services.vpns.blocks import claim_block, hand_out_blocks
from services.vpns.changes import hold_vpn


async def join_vpn(
    backend: Backend, tx: Store, caller: Caller, cluster: ClusterRecord, vpn_name: str | None
) -> None:
    """Give a cluster that is about to be stored its VPN and, if one is free, its block."""
    try:
        vpn = await hold_vpn(backend.keys, tx, caller, vpn_name)
    except NotFound:
        raise BadInput.at(
            "cluster.globalVPN",
            f"there is no VPN {vpn_name!r}; create it first, or leave this out to join `default`",
        ) from None
    cluster.global_vpn = vpn.metadata.name
    cluster.cluster_svc_cidr = await claim_block(tx, caller, vpn, cluster)
    if not cluster.cluster_svc_cidr:
        # A block that is being freed at this moment is handed out before this cluster shows.
        await tx.once_committed(partial(hand_out_blocks, cluster=cluster))

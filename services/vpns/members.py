"""Putting clusters into their VPN."""

from functools import partial

from adapters.mongo.store import Store
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.errors import BadInput, NotFound
from entities.records.conditions import In
from entities.records.record import SYSTEM
from services.backend import Backend
from services.installation.migrations.inputs import MigrationInputs
from services.vpns.blocks import claim_block, hand_out_blocks
from services.vpns.changes import hold_vpn

_IN_NO_VPN = {"globalVPN": In(["", None])}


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


async def put_stored_clusters_into_vpns(store: Store, inputs: MigrationInputs) -> None:
    """The migration from format 1, which had no VPNs. Older clusters get the lower blocks."""

    async def join(tx: Store, account: str, cluster_id: str) -> None:
        clusters = tx.records(CLUSTERS, account)
        if cluster := await clusters.get({"_id": cluster_id, **_IN_NO_VPN}):
            server = Caller(SYSTEM, account, Role.ADMIN)
            vpn = await hold_vpn(inputs.keys, tx, server, None)
            block = await claim_block(tx, server, vpn, cluster)
            await clusters.set(
                {"_id": cluster_id}, {"globalVPN": vpn.metadata.name, "clusterSvcCIDR": block}
            )

    stored = await store.across_accounts(CLUSTERS, _IN_NO_VPN, ("accountName",))
    for each in sorted(stored, key=lambda each: each["_id"]):
        await store.transaction(partial(join, account=each["accountName"], cluster_id=each["_id"]))

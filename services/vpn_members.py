"""Putting clusters into their VPN."""

from adapters.mongo.store import Store
from entities.access import Caller
from entities.cluster import ClusterRecord
from services.backend import Backend


async def join_vpn(
    backend: Backend, tx: Store, caller: Caller, cluster: ClusterRecord, vpn_name: str | None
) -> None:
    """Give a cluster that is about to be stored its VPN and its block."""

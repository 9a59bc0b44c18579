"""The end of an attached cluster's record."""

from entities.clusters.cluster import ClusterRecord
from services.bindings.owned import remove_bindings
from services.clusters.credentials import ClusterConnector
from services.clusters.membership import purge


async def detach(connector: ClusterConnector, marked: ClusterRecord) -> None:
    """The bindings go first, because the purge closes the agent's tunnels."""
    await remove_bindings(connector, marked)
    await purge(connector.store, marked)

"""A cluster's nodes as the mirror last saw them, for the rules on version skew."""

from adapters.mongo.store import Store
from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.mirror.kinds import NODES


async def mirrored_nodes(store: Store, cluster: ClusterRecord) -> list[Document]:
    nodes = store.records(NODES, cluster.account_name)
    fields = ["metadata.name", "status.nodeInfo"]
    return await nodes.documents({"clusterName": cluster.metadata.name}, fields)

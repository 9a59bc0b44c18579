"""All that a proxied request must read, in one round trip."""

from adapters.mongo.store import Store
from entities.access.accounts import TOKENS
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.kubeconfigs.credential import KUBECONFIGS


async def find_with_token_and_cluster(
    store: Store, account: str, digest: str, cluster_name: str
) -> Document | None:
    """The credential without its lists of clusters. `tokens` and `clusters` hold one record or
    none, and `hasName` says whether it was issued for a cluster of that name.

    Both are looked up by id, which MongoDB does faster than a lookup with a pipeline.
    """
    position = {"$indexOfArray": ["$clusterNames", {"$literal": cluster_name}]}
    has_name = {"$gte": [position, 0]}
    kept = ("holder", "claims", "creationTime", "expiresAt", "firstUsedAt")
    stages: list[Document] = [
        {
            "$project": {
                **dict.fromkeys(kept, True),
                "hasName": has_name,
                "clusterId": {"$cond": [has_name, {"$arrayElemAt": ["$clusterIds", position]}, ""]},
            }
        },
        _by_id(TOKENS.collection, "holder", "tokens"),
        _by_id(CLUSTERS.collection, "clusterId", "clusters"),
    ]
    found = await store.records(KUBECONFIGS, account).aggregate({"digest": digest}, stages)
    return found[0] if found else None


def _by_id(collection: str, field: str, into: str) -> Document:
    return {"$lookup": {"from": collection, "localField": field, "foreignField": "_id", "as": into}}

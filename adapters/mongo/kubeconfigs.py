"""All that a proxied request must read, in one round trip."""

from adapters.mongo.store import Store
from entities.access.accounts import TOKENS
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.kubeconfigs.credential import KUBECONFIGS
from entities.records.kind import NAME


async def find_with_token_and_cluster(
    store: Store, account: str, digest: str, cluster_name: str
) -> Document | None:
    """The credential without its lists of clusters. `tokens` and `clusters` hold one record or
    none, and `hasName` and `hasId` say whether the lists held that cluster's name and id."""
    cluster = {"$match": {"accountName": account, NAME: cluster_name}}
    token = {"localField": "holder", "foreignField": "_id"}
    kept = ("holder", "claims", "creationTime", "expiresAt", "firstUsedAt", "tokens", "clusters")
    stages: list[Document] = [
        {"$lookup": {"from": TOKENS.collection, **token, "as": "tokens"}},
        {"$lookup": {"from": CLUSTERS.collection, "pipeline": [cluster], "as": "clusters"}},
        {
            "$project": {
                **dict.fromkeys(kept, True),
                "hasName": {"$in": [{"$literal": cluster_name}, "$clusterNames"]},
                "hasId": {"$in": [{"$first": "$clusters._id"}, "$clusterIds"]},
            }
        },
    ]
    found = await store.records(KUBECONFIGS, account).aggregate({"digest": digest}, stages)
    return found[0] if found else None

"""Makes a long list from a short one, inside MongoDB."""

from benchmarks.database import BenchDatabase
from entities.base import Document
from entities.mirror.kinds import CLAIMS

_DAY_MS = 86_400_000


async def copy_claims(source: BenchDatabase, target: BenchDatabase, copies: int) -> None:
    """Each copy has names of its own, and later ids and times than the one before it.

    The target has no indexes yet: building them afterwards is several times quicker.
    """
    mark = {"$toString": {"$add": ["$copy", 0x1000]}}
    name = {"$concat": ["$claim.metadata.name", "-", {"$toString": "$copy"}]}
    new_id = {"$concat": [mark, {"$substrBytes": ["$claim._id", 4, -1]}]}
    later = {"$multiply": ["$copy", 3 * _DAY_MS]}
    changes: Document = {
        "claim._id": new_id,
        "claim.id": new_id,
        "claim.displayName": name,
        "claim.metadata.name": name,
        "claim.creationTime": {"$add": ["$claim.creationTime", later]},
        "claim.updateTime": {"$add": ["$claim.updateTime", later]},
    }
    pipeline: list[Document] = [
        {"$limit": 1},
        {"$project": {"copy": {"$range": [0, copies]}}},
        {"$unwind": "$copy"},
        {"$lookup": {"from": CLAIMS.collection, "pipeline": [], "as": "claim"}},
        {"$unwind": "$claim"},
        {"$set": changes},
        {"$replaceWith": "$claim"},
        {"$out": {"db": target.store.database.name, "coll": CLAIMS.collection}},
    ]
    await source.store.database[CLAIMS.collection].aggregate(pipeline)

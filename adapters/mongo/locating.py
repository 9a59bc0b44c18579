"""Finds the collections that hold some ids, since an id does not tell its kind."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.store import Store
from entities.base import Document


async def ids_by_collection(
    store: Store, collections: Iterable[str], ids: Collection[str]
) -> dict[str, list[str]]:
    """One round trip, which reads only the `_id` indexes. It looks in every account, so it may
    only decide where to read with a caller's scope."""

    def held_in(collection: str) -> list[Document]:
        return [
            {"$match": {"_id": {"$in": [*ids]}}},
            {"$project": {"in": {"$literal": collection}}},
        ]

    first, *others = collections
    unions = ({"$unionWith": {"coll": each, "pipeline": held_in(each)}} for each in others)
    found = defaultdict(list)
    with translated():
        pipeline = [*held_in(first), *unions]
        cursor = await settled(store.database[first].aggregate(pipeline, session=store.session))
        for each in await cursor.to_list(None):
            found[each["in"]].append(each["_id"])
    return dict(found)

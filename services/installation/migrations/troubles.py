"""The migration that judges the objects which 0.1.0 mirrored."""

from collections import defaultdict
from typing import Any

from adapters.mongo.installation.batches import in_batches
from adapters.mongo.store import Store
from entities.base import Document
from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import CLAIMS, NODES, PODS, VOLUMES
from entities.problems.diagnosis import trouble_of

_IN_FORMAT_4: tuple[MirroredKind[Any], ...] = (NODES, VOLUMES, CLAIMS, PODS)
_AT_ONCE = 200


async def judge_stored_objects(store: Store) -> None:
    """The mirror judges an object only when it changes."""
    for kind in _IN_FORMAT_4:
        async for batch in in_batches(store, kind, _AT_ONCE):
            changes: defaultdict[str, list[tuple[Document, Document]]] = defaultdict(list)
            for stored in batch:
                if trouble := trouble_of(kind, kind.model.model_validate(stored), None):
                    change = {"_id": stored["_id"]}, {"trouble": trouble.document()}
                    changes[stored["accountName"]].append(change)
            for account, each in changes.items():
                await store.records(kind, account).set_each(each)

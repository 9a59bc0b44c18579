"""The migration that works out problems, images and links for the objects that 0.1.0 mirrored."""

from collections import defaultdict
from typing import Any

from adapters.mongo.installation.batches import in_batches
from adapters.mongo.store import Store
from entities.base import Document, value_at
from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import CLAIMS, NODES, PODS, VOLUMES
from entities.problems.diagnosis import trouble_of
from entities.workloads.images import image_fields
from entities.workloads.links import LINKS, links_of_claim
from entities.workloads.owners import object_at

_IN_FORMAT_4: tuple[MirroredKind[Any], ...] = (NODES, VOLUMES, CLAIMS, PODS)
_AT_ONCE = 200


async def derive_for_stored_objects(store: Store) -> None:
    """The mirror would only do so in clusters that still answer. Owners and running digests were
    not stored, so a pod gets those when it is listed again."""
    for kind in _IN_FORMAT_4:
        async for batch in in_batches(store, kind, _AT_ONCE):
            changes: defaultdict[str, list[tuple[Document, Document]]] = defaultdict(list)
            for stored in batch:
                if fields := _derived(kind, stored):
                    changes[stored["accountName"]].append(({"_id": stored["_id"]}, fields))
            for account, each in changes.items():
                await store.records(kind, account).set_each(each)


def _derived(kind: MirroredKind[Any], stored: Document) -> Document:
    trouble = trouble_of(kind, kind.model.model_validate(stored), None)
    fields: Document = {"trouble": trouble.document()} if trouble else {}
    if kind is PODS and stored.get("status") is not None:
        images = image_fields(object_at(stored, "spec"), stored["status"])
        fields |= {f"status.{name}": value for name, value in images.items()}
    if kind is CLAIMS and stored.get("status") is not None:
        fields[LINKS] = links_of_claim(stored)
    return {path: value for path, value in fields.items() if value != value_at(stored, path)}

"""The migration from format 3, whose mirrored objects had no masks and no display status."""

from collections import defaultdict
from typing import Any

from adapters.mongo.installation.batches import in_batches
from adapters.mongo.store import Store
from entities.base import Document
from entities.kubernetes.masking import Masking
from entities.labels import label_terms
from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import ATTACHMENTS, CLAIMS, NAMESPACES, NODES, PODS, SERVICES, VOLUMES
from entities.mirror.observation import Observation
from entities.records.kind import LABEL_TERMS
from services.installation.migrations.inputs import MigrationInputs

_IN_FORMAT_3: tuple[MirroredKind[Any], ...] = (
    NAMESPACES,
    VOLUMES,
    CLAIMS,
    ATTACHMENTS,
    NODES,
    PODS,
    SERVICES,
)
_AT_ONCE = 200


async def mask_stored_objects(store: Store, inputs: MigrationInputs) -> None:
    """The mirror would only rewrite the objects of clusters that still answer."""
    for kind in _IN_FORMAT_3:
        async for batch in in_batches(store, kind, _AT_ONCE):
            changes: defaultdict[str, list[tuple[Document, Document]]] = defaultdict(list)
            for stored in batch:
                if fields := _changed_fields(kind, stored, inputs.masking):
                    changes[stored["accountName"]].append(({"_id": stored["_id"]}, fields))
            for account, each in changes.items():
                await store.records(kind, account).set_each(each)


def _changed_fields(kind: MirroredKind[Any], stored: Document, masking: Masking) -> Document:
    seen = Observation.of_format_3(kind, stored, masking)
    if seen is None or seen.equals(stored):
        return {}
    fields = {
        "metadata.annotations": seen.metadata.annotations,
        "metadata.labels": seen.metadata.labels,
        LABEL_TERMS: label_terms(seen.metadata.labels),
        **{name: part and part.document() for name, part in seen.parts.items()},
        # The old digests would confirm a guess of a password.
        "specDigest": seen.spec_digest,
        "statusDigest": seen.status_digest,
    }
    return {path: value for path, value in fields.items() if value is not None}

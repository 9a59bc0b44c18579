"""How a Kubernetes object becomes a record."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self, get_args

import orjson

from entities.base import Document, now, value_at
from entities.clusters.cluster import ClusterRecord
from entities.kubernetes.display_status import fill_display_status
from entities.kubernetes.masking import Masking
from entities.kubernetes.tolerant import read_tolerantly
from entities.mirror.descriptor import MirroredKind, MirroredRecord, Source
from entities.problems.diagnosis import trouble_of
from entities.records.record import SYSTEM, Metadata, new_id
from entities.records.status import SyncAction, SyncState, SyncStatus

# Deployment tools keep a whole copy of the object in these, so they are dropped entirely.
OBJECT_COPIES = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
)
_DEFAULT_MASKING = Masking()

ObjectKey = tuple[str | None, str]
"""A namespace and a name."""

COMPARED_FIELDS = (
    "id",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "specDigest",
    "statusDigest",
    "recordVersion",
    "updateTime",
    "status.health",
    "status.since",
    "trouble",
)
"""What `Observation` reads of a stored record."""


def object_key(kubernetes_object: Document) -> ObjectKey:
    metadata = kubernetes_object["metadata"]
    return metadata.get("namespace"), metadata["name"]


@dataclass(frozen=True)
class Observation:
    """The parts of one object that are mirrored."""

    kind: MirroredKind[Any]
    source: Source
    metadata: Metadata
    parts: dict[str, Any]
    spec_digest: str
    status_digest: str

    @classmethod
    def of(
        cls,
        kind: MirroredKind[Any],
        raw: Document,
        masking: Masking = _DEFAULT_MASKING,
        source: Source | None = None,
    ) -> Self | None:
        """None for an object that lacks fields which every API server sets, or is not mirrored."""
        source = source or kind.sources[0]
        shaped = kind.reshape(source, raw) if kind.reshape else raw
        return cls._read(kind, source, shaped, masking, is_whole=True) if shaped else None

    @classmethod
    def of_format_3(
        cls, kind: MirroredKind[Any], stored: Document, masking: Masking
    ) -> Self | None:
        """Format 3 did not keep which init containers are sidecars, so a pod that has any gets no
        display status until it is listed again."""
        is_whole = not value_at(stored, "spec.initContainers")
        return cls._read(kind, kind.sources[0], stored, masking, is_whole=is_whole)

    @classmethod
    def _read(
        cls,
        kind: MirroredKind[Any],
        source: Source,
        raw: Document,
        masking: Masking,
        *,
        is_whole: bool,
    ) -> Self | None:
        metadata = read_tolerantly(Metadata, {"generation": 0, **raw["metadata"]})
        if metadata is None:
            return None
        for key in OBJECT_COPIES:
            (metadata.annotations or {}).pop(key, None)
        if kind.top_level:
            if (content := read_tolerantly(kind.top_level, raw)) is None:
                return None
            masking.apply(metadata)
            masking.apply(content)
            return cls(kind, source, metadata, vars(content), _digest(metadata, content), "")
        parts = {}
        for name in ("spec", "status"):
            field = kind.model.model_fields[name]
            model = (*get_args(field.annotation), field.annotation)[0]
            parts[name] = read_tolerantly(model, raw.get(name) or {})
            if parts[name] is None and field.is_required():
                return None
        for each in filter(None, (metadata, *parts.values())):
            masking.apply(each)
        if is_whole:
            deleting = metadata.deletion_timestamp is not None
            fill_display_status(parts["spec"], parts["status"], deleting=deleting)
        return cls(
            kind,
            source,
            metadata,
            parts,
            _digest(metadata, parts["spec"]),
            _digest(parts["status"]),
        )

    def is_same_object(self, stored: Document) -> bool:
        return bool(stored["metadata"].get("uid") == self.metadata.uid)

    def equals(self, stored: Document) -> bool:
        digests = (stored["specDigest"], stored["statusDigest"])
        return digests == (self.spec_digest, self.status_digest)

    def record(self, cluster: ClusterRecord, stored: Document | None) -> MirroredRecord:
        """The record to store, given the one that holds the same object so far."""
        version, updated = 1, self.metadata.creation_timestamp
        if stored:
            version, updated = stored["recordVersion"], stored["updateTime"]
            if stored["specDigest"] != self.spec_digest:
                version, updated = version + 1, now()
        deleting = self.metadata.deletion_timestamp is not None
        record: MirroredRecord = self.kind.model(
            id=stored["id"] if stored else new_id(),
            account_name=cluster.account_name,
            cluster_name=cluster.metadata.name,
            cluster_id=cluster.id,
            display_name=self.metadata.name,
            api_version=self.source.api_version,
            kind=self.source.kind,
            metadata=self.metadata,
            created_by=SYSTEM,
            creation_time=self.metadata.creation_timestamp,
            update_time=updated,
            record_version=version,
            marked_for_deletion=deleting,
            sync_status=SyncStatus(
                action=SyncAction.DELETE if deleting else SyncAction.APPLY,
                state=SyncState.DELETING_AT_AGENT if deleting else SyncState.UPDATED_AT_AGENT,
                record_version=version,
                last_synced_at=now(),
            ),
            spec_digest=self.spec_digest,
            status_digest=self.status_digest,
            **self.parts,
        )
        record.trouble = trouble_of(self.kind, record, stored)
        record.succeed(stored)
        return record


def _digest(*models: Any) -> str:
    documents = [model and model.document() for model in models]
    text = orjson.dumps(documents, option=orjson.OPT_SORT_KEYS)
    return hashlib.blake2b(text, digest_size=12).hexdigest()

"""StorageClasses, whose fields lie at the top level as they do in Kubernetes."""

from typing import Annotated

from entities.base import Document, Model, value_at
from entities.mirror.descriptor import (
    MirroredRecord,
    MirroredSearch,
    Source,
    mirrored_kind,
    public_kind,
)
from entities.records.search import BOOLEAN, Matches, MatchFilterIn

_DEFAULT_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


class TopologySelectorLabelRequirement(Model):
    """A node label, and the values that it may have."""

    key: str
    """The label's key."""
    values: list[str]
    """Any one of these is enough."""


class TopologySelectorTerm(Model):
    """A part of a cluster, such as a zone."""

    match_label_expressions: list[TopologySelectorLabelRequirement] | None = None
    """All must hold."""


class StorageClassFacts(Model):
    provisioner: str
    """The driver that makes its volumes."""
    parameters: dict[str, str] | None = None
    """The driver's settings. Those that may hold a credential are masked."""
    reclaim_policy: str | None = None
    """What becomes of a volume whose claim is deleted: `Delete` or `Retain`."""
    mount_options: list[str] | None = None
    """How its volumes are mounted."""
    allow_volume_expansion: bool | None = None
    """Whether its claims can grow."""
    volume_binding_mode: str | None = None
    """When a volume is made: `Immediate` or `WaitForFirstConsumer`."""
    allowed_topologies: list[TopologySelectorTerm] | None = None
    """Where its volumes may be made; anywhere if absent."""
    is_default: bool = False
    """Whether it is marked as the class for claims that name none."""


class StorageClass(StorageClassFacts, MirroredRecord):
    """A sort of storage that claims can ask for."""


class SearchStorageClasses(MirroredSearch):
    """Filters for storage classes; all must match."""

    provisioner: Annotated[MatchFilterIn | None, Matches("provisioner")] = None
    """Matches `provisioner`."""
    is_default: Annotated[MatchFilterIn | None, Matches("isDefault", BOOLEAN)] = None
    """Matches `isDefault`."""


def _reshape(_source: Source, raw: Document) -> Document:
    marks = value_at(raw, "metadata.annotations")
    is_default = isinstance(marks, dict) and "true" in map(marks.get, _DEFAULT_MARKS)
    return raw | {"isDefault": is_default}


_PLURAL = "storageclasses"
STORAGE_CLASSES = mirrored_kind(
    StorageClass,
    "storage class",
    sources=(
        Source("storage.k8s.io/v1", _PLURAL, "StorageClass", _PLURAL, "Mirror storage classes"),
    ),
    collection=_PLURAL,
    top_level=StorageClassFacts,
    reshape=_reshape,
)
STORAGE_CLASS = public_kind(STORAGE_CLASSES, "Exist", lambda _: True)

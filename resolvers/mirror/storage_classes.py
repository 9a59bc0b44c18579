"""StorageClasses, and their links with volumes and claims."""

from entities.base import Document, value_at
from entities.mirror import kinds
from entities.mirror.storage_classes import STORAGE_CLASSES, SearchStorageClasses, StorageClass
from entities.records.kind import NAME
from resolvers.mirror.serving import serve
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.fields import Fields

_CLASS = "spec.storageClassName"

fields = Fields()

serve(
    fields,
    STORAGE_CLASSES,
    SearchStorageClasses,
    "StorageClass",
    "storageClasses",
    plural="StorageClasses",
)


@fields.on(kinds.PersistentVolume, "storageClass", StorageClass | None)
@fields.on(kinds.PersistentVolumeClaim, "storageClass", StorageClass | None)
async def class_of(call: Call) -> Document | None:
    """The class that `spec.storageClassName` names, if the cluster has it."""
    return await neighbour(call, STORAGE_CLASSES, {NAME: _CLASS})


def _of_class(storage_class: Document) -> Document:
    return {"clusterName": storage_class["clusterName"], _CLASS: value_at(storage_class, NAME)}


nested_list(
    fields, StorageClass, "volumes", kinds.VOLUMES, kinds.SearchPersistentVolumes, _of_class
)
nested_list(
    fields, StorageClass, "claims", kinds.CLAIMS, kinds.SearchPersistentVolumeClaims, _of_class
)

"""What controls a pod or a workload."""

from entities.base import Document, objects_at, text_at, value_at
from entities.mirror.descriptor import IN_NAMESPACE, Source
from entities.workloads.images import image_fields

OWNER_GROUP, OWNER_KIND = "status.owner.apiGroup", "status.owner.kind"
OWNER_NAME = "status.owner.name"
BY_OWNER = (*IN_NAMESPACE, OWNER_NAME, OWNER_KIND, OWNER_GROUP)


def owner_of(raw: Document) -> Document | None:
    """A Deployment names each ReplicaSet after itself and the hash in its pods' labels, so those
    pods' owner is known without the ReplicaSet."""
    references = objects_at(raw, "metadata.ownerReferences")
    if not (owner := next((each for each in references if each.get("controller")), None)):
        return None
    group = text_at(owner, "apiVersion").rpartition("/")[0]
    kind, name = text_at(owner, "kind"), text_at(owner, "name")
    template_hash = text_at(raw, "metadata.labels.pod-template-hash")
    if (group, kind) == ("apps", "ReplicaSet") and name.endswith(f"-{template_hash}"):
        kind, name = "Deployment", name.removesuffix(f"-{template_hash}")
    return {"apiGroup": group or None, "kind": kind, "name": name}


def with_owner_and_images(_source: Source, pod: Document) -> Document:
    status = object_at(pod, "status")
    derived = {"owner": owner_of(pod), **image_fields(object_at(pod, "spec"), status)}
    return pod | {"status": status | derived}


def object_at(document: Document, path: str) -> Document:
    found = value_at(document, path)
    return found if isinstance(found, dict) else {}

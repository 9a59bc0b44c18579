"""Which pods a drain leaves, and which it evicts only with consent. These are kubectl's rules."""

from datetime import datetime

from entities.base import Document, objects_at, value_at

_MIRROR_POD = "kubernetes.io/config.mirror"


def full_name(subject: Document) -> str:
    return f"{subject['metadata']['namespace']}/{subject['metadata']['name']}"


def created_at(pod: Document) -> datetime:
    return datetime.fromisoformat(pod["metadata"]["creationTimestamp"])


def has_finished(pod: Document) -> bool:
    return value_at(pod, "status.phase") in ("Succeeded", "Failed")


def is_mirror_pod(pod: Document) -> bool:
    return _MIRROR_POD in (value_at(pod, "metadata.annotations") or {})


def controller_of(pod: Document) -> Document:
    """Empty if it has none."""
    owners = objects_at(pod, "metadata.ownerReferences")
    return next((each for each in owners if each.get("controller")), {})


def daemon_set_of(pod: Document) -> str | None:
    controller = controller_of(pod)
    return controller["name"] if controller.get("kind") == "DaemonSet" else None


def has_empty_dir(pod: Document) -> bool:
    return any("emptyDir" in each for each in objects_at(pod, "spec.volumes"))

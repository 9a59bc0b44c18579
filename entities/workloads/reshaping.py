"""Gives each of the five kinds the shape of a `Workload`."""

from entities.base import Document, objects_at, text_at, value_at
from entities.kubernetes.tolerant import read_tolerantly
from entities.mirror.descriptor import Source
from entities.workloads.health import judge
from entities.workloads.images import image_fields
from entities.workloads.links import links_of_workload
from entities.workloads.owners import object_at, owner_of
from entities.workloads.workload import WorkloadKind, WorkloadSpec, WorkloadStatus

COMMAND_LINE = "kubernetes.io/change-cause"
"""`kubectl --record` writes its arguments there, those of `set env` too."""
_OF_POD = ("containers", "initContainers", "nodeSelector", "serviceAccountName")
_DAEMON_COUNTS = {
    "desiredReplicas": "desiredNumberScheduled",
    "replicas": "currentNumberScheduled",
    "readyReplicas": "numberReady",
    "updatedReplicas": "updatedNumberScheduled",
    "availableReplicas": "numberAvailable",
}


def as_workload(source: Source, raw: Document) -> Document:
    given, metadata = object_at(raw, "spec"), object_at(raw, "metadata")
    given = object_at(given, "jobTemplate.spec") | given
    pod = object_at(given, "template.spec")
    spec = read_tolerantly(WorkloadSpec, _spec(given, pod))
    status = read_tolerantly(WorkloadStatus, _status(source.kind, raw) | image_fields(pod, {}))
    spec, status = spec or WorkloadSpec(), status or WorkloadStatus()
    generation = metadata.get("generation")
    verdict = judge(source.kind, generation if isinstance(generation, int) else 0, spec, status)
    kept = {
        key: it for key, it in object_at(metadata, "annotations").items() if key != COMMAND_LINE
    }
    shaped = {
        "metadata": metadata | {"annotations": kept or None},
        "spec": spec.document(),
        "status": status.document() | verdict._asdict(),
    }
    shaped["status"]["links"] = links_of_workload(shaped)
    return shaped


def _spec(given: Document, pod: Document) -> Document:
    strategy = object_at(given, "strategy") or object_at(given, "updateStrategy")
    templates = [text_at(it, "metadata.name") for it in objects_at(given, "volumeClaimTemplates")]
    # A claim template replaces the volume of its name.
    volumes = [each for each in objects_at(pod, "volumes") if each.get("name") not in templates]
    names = [it for each in volumes if (it := text_at(each, "persistentVolumeClaim.claimName"))]
    return {
        **given,
        **{field: pod.get(field) for field in _OF_POD},
        "strategy": strategy.get("type"),
        "partition": value_at(strategy, "rollingUpdate.partition"),
        "claimNames": names,
        "claimTemplates": templates or None,
    }


def _status(kind: str, raw: Document) -> Document:
    """Kubernetes leaves out a count of zero."""
    told = object_at(raw, "status")
    counts: Document
    if kind == WorkloadKind.CRON_JOB:
        counts = {"active": len(objects_at(told, "active"))}
    elif kind == WorkloadKind.JOB:
        counts = {name: told.get(name, 0) for name in ("active", "succeeded", "failed")}
    elif kind == WorkloadKind.DAEMON_SET:
        counts = {name: told.get(theirs, 0) for name, theirs in _DAEMON_COUNTS.items()}
    else:
        counts = {name: told.get(name, 0) for name in _DAEMON_COUNTS}
        counts["desiredReplicas"] = value_at(raw, "spec.replicas")
    annotations = object_at(raw, "metadata.annotations")
    release = {key: annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace")}
    installed_by = release if all(release.values()) else None
    return told | counts | {"owner": owner_of(raw), "installedBy": installed_by}

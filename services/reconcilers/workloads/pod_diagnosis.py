"""Explains why pods do not run, from their status, their events and their logs.

Whatever cannot be read is left out: an explanation must never hide the failure that it explains.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from adapters.kubernetes import Failure, KubeClient, KubeError, segment
from adapters.kubernetes.failures import tolerating
from entities.base import Document, objects_at, text_at, value_at
from entities.kubernetes.conditions import is_ready, true_condition
from entities.records.status import ResourceRef

MAX_DIAGNOSIS = 8000
MAX_LOG_TAIL = 4000
MAX_SENTENCE = 600
LOG_LINES = 30
_MAX_RESOURCES, _MAX_PODS, _MAX_WARNINGS = 50, 2, 3
_LIST_LIMIT = 200
_COLLECTIONS = {
    ("apps/v1", "Deployment"): "/apis/apps/v1/namespaces/{}/deployments",
    ("apps/v1", "StatefulSet"): "/apis/apps/v1/namespaces/{}/statefulsets",
    ("apps/v1", "DaemonSet"): "/apis/apps/v1/namespaces/{}/daemonsets",
    ("apps/v1", "ReplicaSet"): "/apis/apps/v1/namespaces/{}/replicasets",
    ("batch/v1", "Job"): "/apis/batch/v1/namespaces/{}/jobs",
    ("v1", "Pod"): "/api/v1/namespaces/{}/pods",
    ("v1", "PersistentVolumeClaim"): "/api/v1/namespaces/{}/persistentvolumeclaims",
}
_STARTING = ("ContainerCreating", "PodInitializing")
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


async def diagnose(kube: KubeClient, resources: list[ResourceRef]) -> str:
    """What is wrong with the workloads and claims among `resources`; empty if nothing is seen.

    It holds log lines, so viewers must not see it.
    """
    lines: list[str] = []
    known = [each for each in resources if (each.api_version, each.kind) in _COLLECTIONS]
    for resource in known[:_MAX_RESOURCES]:
        namespace = resource.namespace or "default"
        collection = _COLLECTIONS[resource.api_version, resource.kind].format(segment(namespace))
        try:
            subject = await kube.get(f"{collection}/{segment(resource.name)}")
            findings = await _findings(kube, resource.kind, namespace, subject)
        except KubeError as error:
            if error.failure in (Failure.PERMISSION, Failure.NOT_FOUND, Failure.INVALID):
                continue
            # The cluster is down, and each further call would wait for its own timeout.
            break
        if findings:
            lines += [f"{resource.kind} {namespace}/{resource.name}:", *_indented(findings)]
        if sum(map(len, lines)) > MAX_DIAGNOSIS:
            break
    return shortened("\n".join(lines), MAX_DIAGNOSIS)


async def pods_of(kube: KubeClient, namespace: str, workload: Document) -> list[Document]:
    """Newest first."""
    pods = await _selected(kube, f"/api/v1/namespaces/{segment(namespace)}/pods", workload)
    return sorted(pods, key=lambda pod: text_at(pod, "metadata.creationTimestamp"), reverse=True)


def pod_problems(pod: Document) -> list[str]:
    """The problems that the pod's status shows. Nothing that a container wrote is part of it."""
    problems = [
        _sentence(text_at(condition, "reason"), text_at(condition, "message"))
        for condition in objects_at(pod, "status.conditions")
        if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False")
    ]
    if reason := text_at(pod, "status.reason"):
        problems.append(_sentence(reason, text_at(pod, "status.message")))
    return problems + [each for each in map(_container_problem, _containers(pod)) if each]


async def warnings_about(kube: KubeClient, namespace: str, subject: Document) -> list[str]:
    uid = text_at(subject, "metadata.uid")
    return _latest(await _warning_events(kube, namespace, f"involvedObject.uid={uid}"))


async def warnings_about_deleted_pods(kube: KubeClient, namespace: str, job: str) -> list[str]:
    events = await _warning_events(kube, namespace, "involvedObject.kind=Pod")
    return _latest(e for e in events if text_at(e, "involvedObject.name").rpartition("-")[0] == job)


async def log_tail(kube: KubeClient, namespace: str, pod: Document) -> str:
    """The last lines of the container that failed, or else of the last one that has started."""
    started = [
        each
        for each in _containers(pod)
        if value_at(each, "state.running") is not None or _last_exit(each)
    ]
    if not started:
        return ""
    container = next(filter(_container_problem, started), started[-1])
    path = f"/api/v1/namespaces/{segment(namespace)}/pods/{segment(text_at(pod, 'metadata.name'))}"
    query = {"container": text_at(container, "name"), "tailLines": str(LOG_LINES)}
    crashed_before = value_at(container, "lastState.terminated") and not value_at(
        container, "state.terminated"
    )
    for previous in (True, False) if crashed_before else (False,):
        with suppress(KubeError):
            text = await kube.text(f"{path}/log", {**query, "previous": previous})
            # The kubelet answers 200 with this sentence once it has removed the container.
            if not text.startswith("unable to retrieve container logs"):
                return _TERMINAL_CODES.sub("", text[-2 * MAX_LOG_TAIL :]).rstrip()[-MAX_LOG_TAIL:]
    return ""


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


async def _findings(kube: KubeClient, kind: str, namespace: str, subject: Document) -> list[str]:
    if kind == "PersistentVolumeClaim":
        return await _claim_findings(kube, namespace, subject)
    if kind == "Pod":
        return [] if _is_well(subject) else await _pod_findings(kube, namespace, subject)
    if kind == "Job" and true_condition(subject, "Complete"):
        return []
    pods = await pods_of(kube, namespace, subject)
    failing = [pod for pod in pods if not _is_well(pod)]
    findings: list[str] = []
    for pod in sorted(failing, key=lambda pod: not pod_problems(pod))[:_MAX_PODS]:
        findings.append(f"Pod {text_at(pod, 'metadata.name')}:")
        findings += _indented(await _pod_findings(kube, namespace, pod))
    if len(failing) > _MAX_PODS:
        findings.append(f"Further pods that are not ready: {len(failing) - _MAX_PODS}")
    if kind == "Job" or not (failing or _is_rolled_out(subject)):
        findings += await _controller_warnings(kube, kind, namespace, subject)
    return findings


async def _controller_warnings(
    kube: KubeClient, kind: str, namespace: str, workload: Document
) -> list[str]:
    warnings = await warnings_about(kube, namespace, workload)
    if kind == "Deployment":
        # A refused pod is reported on the ReplicaSet that asked for it.
        path = _COLLECTIONS["apps/v1", "ReplicaSet"].format(segment(namespace))
        for replica_set in await _selected(kube, path, workload):
            if true_condition(replica_set, "ReplicaFailure"):
                warnings += await warnings_about(kube, namespace, replica_set)
    return warnings


async def _pod_findings(kube: KubeClient, namespace: str, pod: Document) -> list[str]:
    findings = pod_problems(pod) or [f"{text_at(pod, 'status.phase') or 'Pending'}, not ready"]
    for warning in await warnings_about(kube, namespace, pod):
        if not any(warning.partition(": ")[2] in finding for finding in findings):
            findings.append(warning)
    if text_at(pod, "status.phase") == "Pending":
        # A StatefulSet's claims are not among a release's resources.
        claims = _COLLECTIONS["v1", "PersistentVolumeClaim"].format(segment(namespace))
        for volume in objects_at(pod, "spec.volumes"):
            if name := text_at(volume, "persistentVolumeClaim.claimName"):
                with suppress(KubeError):
                    claim = await kube.get(f"{claims}/{segment(name)}")
                    found = await _claim_findings(kube, namespace, claim)
                    findings += [f"Claim {name}: {each}" for each in found]
    if tail := await log_tail(kube, namespace, pod):
        findings += ["Last log lines:", *_indented(tail[-MAX_LOG_TAIL // 2 :].splitlines())]
    return findings


async def _claim_findings(kube: KubeClient, namespace: str, claim: Document) -> list[str]:
    if (phase := text_at(claim, "status.phase")) == "Bound":
        return []
    # "No volume is available" and "waiting for a provisioner" are Normal events.
    about = f"involvedObject.uid={text_at(claim, 'metadata.uid')}"
    return _latest(await _events(kube, namespace, about)) or [phase or "Pending"]


def _containers(pod: Document) -> list[Document]:
    return objects_at(pod, "status.initContainerStatuses") + objects_at(
        pod, "status.containerStatuses"
    )


def _last_exit(container: Document) -> Document:
    ended = value_at(container, "state.terminated") or value_at(container, "lastState.terminated")
    return ended if isinstance(ended, dict) else {}


def _container_problem(container: Document) -> str:
    parts, ended = [], _last_exit(container)
    waiting = text_at(container, "state.waiting.reason")
    if waiting and waiting not in _STARTING:
        detail = (
            "" if waiting == "CrashLoopBackOff" else text_at(container, "state.waiting.message")
        )
        parts.append(f"is in {_sentence(waiting, detail)}")
    if ended.get("exitCode") and not container.get("ready"):
        reason = text_at(ended, "reason")
        # Any other message is the container's own termination log.
        why = _sentence(reason, text_at(ended, "message") if reason == "StartError" else "")
        explanation = "" if why in ("", "Error") else f" ({why})"
        parts.append(f"exited with code {ended['exitCode']}{explanation}")
    return f"container {text_at(container, 'name')} {' and '.join(parts)}" if parts else ""


def _is_well(pod: Document) -> bool:
    return text_at(pod, "status.phase") == "Succeeded" or is_ready(pod)


def _is_rolled_out(workload: Document) -> bool:
    wanted = value_at(workload, "spec.replicas") or value_at(
        workload, "status.desiredNumberScheduled"
    )
    ready = value_at(workload, "status.readyReplicas") or value_at(workload, "status.numberReady")
    return (wanted or 0) == (ready or 0) and not true_condition(workload, "ReplicaFailure")


async def _selected(kube: KubeClient, path: str, workload: Document) -> list[Document]:
    labels = value_at(workload, "spec.selector.matchLabels")
    terms = [f"{key}={value}" for key, value in labels.items()] if isinstance(labels, dict) else []
    for each in objects_at(workload, "spec.selector.matchExpressions"):
        form = _OPERATORS.get(text_at(each, "operator"), "{key}")
        terms.append(form.format(key=each.get("key"), values=",".join(each.get("values") or ())))
    return await _listed(kube, path, labelSelector=",".join(terms)) if terms else []


async def _warning_events(kube: KubeClient, namespace: str, about: str) -> list[Document]:
    return await _events(kube, namespace, f"type=Warning,{about}")


async def _events(kube: KubeClient, namespace: str, about: str) -> list[Document]:
    path = f"/api/v1/namespaces/{segment(namespace)}/events"
    return await _listed(kube, path, fieldSelector=about)


async def _listed(kube: KubeClient, path: str, **selectors: str) -> list[Document]:
    with tolerating(Failure.PERMISSION):
        return objects_at(await kube.get(path, {"limit": _LIST_LIMIT, **selectors}), "items")
    return []


def _latest(events: Iterable[Document]) -> list[str]:
    """Oldest first, without repeats."""
    ordered = sorted(events, key=lambda e: text_at(e, "lastTimestamp") or text_at(e, "eventTime"))
    sentences = (_sentence(text_at(each, "reason"), text_at(each, "message")) for each in ordered)
    return list(dict.fromkeys(sentences))[-_MAX_WARNINGS:]


def _sentence(reason: str, message: str) -> str:
    text = _TERMINAL_CODES.sub("", ": ".join(filter(None, (reason, message))))
    return shortened(" ".join(text.split()), MAX_SENTENCE)


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]

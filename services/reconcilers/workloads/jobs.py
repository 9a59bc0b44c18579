"""Runs a pod to its end as a Job in a cluster, and says how it went.

The Job is the only memory of the run: as long as it exists, its name is never run again. Delete it
once its outcome is stored.
"""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from adapters.kubernetes import Failure, KubeClient, KubeError, secrets_in, segment, tolerating
from adapters.system.tasks import Backoff
from entities.base import Document, value_at
from entities.kubernetes.conditions import true_condition
from entities.quoted_secrets import without_secrets
from services.reconcilers.workloads.pod_diagnosis import (
    log_tail,
    pod_problems,
    pods_of,
    shortened,
    warnings_about,
    warnings_about_deleted_pods,
)

MAX_REASON = 1500
# How long past its timeout a Job may take to stop its pods.
_GRACE_SECONDS = 90
_REFUSALS = (Failure.INVALID, Failure.PERMISSION)

OnProgress = Callable[[str, str], Awaitable[None]]
"""Takes what the Job is doing or waiting for, which viewers may see, and its log tail."""


@dataclass(frozen=True)
class JobOutcome:
    succeeded: bool
    reason: str
    """Why it failed; empty on success. Viewers may see it."""
    log_tail: str
    """Viewers must not see it."""


def job_name(*parts: object) -> str:
    """At most 57 characters, so that the names of the Job's pods hold the whole of it."""
    texts = [str(part) for part in parts]
    digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
    readable = re.sub(r"[^a-z0-9]+", "-", "-".join(texts).lower()).strip("-")[:40].rstrip("-")
    return f"{readable or 'job'}-{digest}"


async def run_job(
    kube: KubeClient,
    *,
    namespace: str,
    name: str,
    pod_spec: Document,
    backoff_limit: int,
    timeout: int,
    labels: dict[str, str],
    on_progress: OnProgress | None = None,
) -> JobOutcome:
    """Create the Job unless it exists, and wait for its end. An outage raises `KubeError`."""
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": backoff_limit,
            "activeDeadlineSeconds": timeout,
            # A pod that is restarted in place is deleted, with its log, when the Job gives up.
            "template": {
                "metadata": {"labels": labels},
                "spec": {**pod_spec, "restartPolicy": "Never"},
            },
        },
    }
    run = _Run(kube, namespace, name, pod_spec, timeout)
    try:
        return await run.follow(await _find_or_create(kube, namespace, manifest), on_progress)
    except KubeError as error:
        if error.failure not in _REFUSALS:
            raise
        return run.failed(f"Job {namespace}/{name} cannot run: {error}")


async def delete_jobs(kube: KubeClient, namespace: str, labels: dict[str, str]) -> None:
    """Delete the Jobs that have all these labels. The cluster then stops and removes their pods."""
    path = _jobs(namespace)
    async for job in kube.items(path, {"labelSelector": _selector(labels)}):
        name = job["metadata"]["name"]
        await kube.delete_if_present(f"{path}/{segment(name)}", {"propagationPolicy": "Background"})


async def wait_for_pods_to_stop(kube: KubeClient, namespace: str, labels: dict[str, str]) -> None:
    """After `delete_jobs`. It gives up in the end, because a pod on a dead node never stops."""
    path = f"/api/v1/namespaces/{segment(namespace)}/pods"
    query = {
        "labelSelector": _selector(labels),
        "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed",
    }
    with tolerating(Failure.PERMISSION):
        await _wait_for_list(kube, path, query, empty=True, seconds=_GRACE_SECONDS)


async def _wait_for_list(
    kube: KubeClient, path: str, query: dict[str, str], *, empty: bool, seconds: float
) -> None:
    pauses, give_up = Backoff(longest=3, first=0.1), time.monotonic() + seconds
    while time.monotonic() < give_up:
        if bool((await kube.get(path, query)).get("items")) != empty:
            return
        await asyncio.sleep(pauses.next())


def _jobs(namespace: str) -> str:
    return f"/apis/batch/v1/namespaces/{segment(namespace)}/jobs"


def _job(namespace: str, name: str) -> str:
    return f"{_jobs(namespace)}/{segment(name)}"


def _selector(labels: dict[str, str]) -> str:
    if not labels:
        raise ValueError("no labels would select everything in the namespace")
    return ",".join(f"{key}={value}" for key, value in labels.items())


async def _find_or_create(kube: KubeClient, namespace: str, manifest: Document) -> Document:
    name = manifest["metadata"]["name"]
    if job := await kube.find(_job(namespace, name)):
        return job
    with tolerating(Failure.CONFLICT):
        return await _create(kube, namespace, manifest)
    return await kube.get(_job(namespace, name))


async def _create(kube: KubeClient, namespace: str, manifest: Document) -> Document:
    with tolerating(Failure.NOT_FOUND):
        return await kube.create(_jobs(namespace), manifest)
    with tolerating(Failure.CONFLICT):
        await kube.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
    # Until it has its default account, a namespace refuses pods with a misleading warning.
    accounts = f"/api/v1/namespaces/{segment(namespace)}/serviceaccounts"
    with tolerating(Failure.PERMISSION):
        await _wait_for_list(kube, accounts, {}, empty=False, seconds=2)
    return await kube.create(_jobs(namespace), manifest)


class _Run:
    """Keeps what it last saw, because a Job that runs out of time deletes its pods."""

    def __init__(
        self, kube: KubeClient, namespace: str, name: str, pod_spec: Document, timeout: int
    ) -> None:
        self._kube, self._namespace, self._name, self._timeout = kube, namespace, name, timeout
        self._secrets = secrets_in(pod_spec)
        self._title = f"Job {namespace}/{name}"
        self._problem = self._tail = ""
        self._has_pod = self._is_running = False

    async def follow(self, job: Document, on_progress: OnProgress | None) -> JobOutcome:
        uid, reported = value_at(job, "metadata.uid"), None
        pauses = Backoff(longest=3, first=0.2)
        give_up = time.monotonic() + self._timeout + _GRACE_SECONDS
        while True:
            await self._observe(job)
            if true_condition(job, "Complete"):
                return JobOutcome(True, "", self._tail)
            if failure := true_condition(job, "Failed"):
                return self.failed(await self._explain(failure))
            if time.monotonic() > give_up:
                return self.failed(await self._explain({"reason": "DeadlineExceeded"}))
            if on_progress and (progress := (self._activity(), self._tail)) != reported:
                await on_progress(*progress)
                reported = progress
            await asyncio.sleep(pauses.next())
            job = await self._kube.find(_job(self._namespace, self._name)) or {}
            if value_at(job, "metadata.uid") != uid:
                return self.failed(f"{self._title} was deleted before it finished.")

    def failed(self, reason: str) -> JobOutcome:
        return JobOutcome(False, self._for_viewers(reason), self._tail)

    async def _observe(self, job: Document) -> None:
        kube, namespace = self._kube, self._namespace
        pods = await pods_of(kube, namespace, job)
        if not pods:
            if not self._has_pod:
                warnings = await warnings_about(kube, namespace, job)
                refusals = [each for each in warnings if each.startswith("FailedCreate")]
                self._problem = refusals[-1] if refusals else ""
            return
        pod = next((p for p in pods if value_at(p, "status.phase") == "Succeeded"), pods[0])
        self._has_pod = True
        self._tail = await log_tail(kube, namespace, pod) or self._tail
        # The exit code of a pod that is being stopped says nothing about why it was late.
        if not value_at(pod, "metadata.deletionTimestamp"):
            problems, phase = pod_problems(pod), value_at(pod, "status.phase")
            if not problems and phase == "Pending":
                problems = (await warnings_about(kube, namespace, pod))[-1:]
            self._problem, self._is_running = "; ".join(problems), phase == "Running"

    def _activity(self) -> str:
        if self._problem:
            return self._for_viewers(f"{self._title} is held up: {self._problem}")
        return f"{self._title} is {'running' if self._is_running else 'starting'}."

    async def _explain(self, failure: Document) -> str:
        if failure.get("reason") != "DeadlineExceeded":
            cause = self._problem or failure.get("message") or failure.get("reason")
            return f"{self._title} failed: {cause}"
        problem = self._problem
        if not (problem or self._has_pod):
            warnings = await warnings_about_deleted_pods(self._kube, self._namespace, self._name)
            problem = "; ".join(warnings)
        late = f"{self._title} did not finish within its deadline of {self._timeout} s"
        return f"{late}: {problem}" if problem else f"{late}."

    def _for_viewers(self, text: str) -> str:
        """The API server and its webhooks may quote the spec that they refuse."""
        before, title, after = text.partition(self._title)
        return shortened(before + title + without_secrets(after, self._secrets), MAX_REASON)

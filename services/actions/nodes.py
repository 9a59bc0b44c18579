"""`kubectl cordon`, `uncordon` and `drain`.

A drain can take hours, so one call is one round of evictions, and the caller repeats it. The
server keeps nothing between the rounds: each is authorized anew, and any replica can take it.
"""

import asyncio
from datetime import datetime
from typing import NamedTuple

from adapters.kubernetes import KubeClient, segment
from entities.access.rules import Action, Caller
from entities.actions import draining
from entities.actions.requests import ActionRequest, DrainRequest
from entities.actions.results import ActionResult, DrainedPod, DrainedPodState, DrainProgress
from entities.base import Document, now, value_at
from entities.errors import Conflict
from entities.names import some_of
from entities.registry import RecordKind
from services.actions.acting import Acting, Subject, act
from services.actions.eviction import evict, in_state, pods_on
from services.clusters.credentials import ClusterConnector

_AT_ONCE = 10
_MAX_NAMED = 20


async def set_cordon(
    connector: ClusterConnector, caller: Caller, wanted: ActionRequest, *, cordoned: bool
) -> Document:
    async def change(acting: Acting) -> ActionResult:
        node = await acting.kube.get(_path(wanted))
        if changed := _is_cordoned(node) != cordoned:
            await _write_cordon(acting, "cordon" if cordoned else "uncordon", cordoned=cordoned)
        return ActionResult(changed=changed, uid=value_at(node, "metadata.uid"))

    return await act(connector, caller, Action.DRAIN_NODE, wanted, change)


async def drain(connector: ClusterConnector, caller: Caller, wanted: DrainRequest) -> Document:
    async def change(acting: Acting) -> DrainProgress:
        kube, started_at = acting.kube, wanted.started_at
        if cordons := not _is_cordoned(await kube.get(_path(wanted))):
            # Also if somebody has uncordoned it since the last round, and new pods have come.
            started_at = None
            await _survey(kube, wanted, None)
            await _write_cordon(acting, "cordon, to drain it", cordoned=True)
        # By the clock that dates the pods.
        started_at = started_at or await kube.clock() or now()
        leaving, left = await _survey(kube, wanted, started_at)
        pods = await _evict_all(acting, wanted, leaving) + left
        return DrainProgress(done=not leaving, cordoned=cordons, started_at=started_at, pods=pods)

    return await act(connector, caller, Action.DRAIN_NODE, wanted, change)


def _path(wanted: ActionRequest) -> str:
    return f"/api/v1/nodes/{segment(wanted.name)}"


def _is_cordoned(node: Document) -> bool:
    return bool(value_at(node, "spec.unschedulable"))


async def _write_cordon(acting: Acting, what: str, *, cordoned: bool) -> None:
    with acting.recording(Subject(RecordKind.NODE, acting.request.name), what):
        await acting.patch(_path(acting.request), {"spec": {"unschedulable": cordoned or None}})


class _Survey(NamedTuple):
    leaving: list[Document]
    left: list[DrainedPod]


async def _survey(kube: KubeClient, wanted: DrainRequest, started_at: datetime | None) -> _Survey:
    """Raises if a pod would have to leave without the consent that it needs."""
    pods, found = await pods_on(kube, wanted.name), _Survey([], [])
    of_daemon_sets = await asyncio.gather(*(_has_daemon_set(kube, pod) for pod in pods))
    for pod, has_daemon_set in zip(pods, of_daemon_sets, strict=True):
        reason = None
        if draining.is_mirror_pod(pod):
            reason = "It mirrors a static pod."
        elif has_daemon_set and not draining.has_finished(pod):
            reason = "It belongs to a DaemonSet."
        elif started_at and draining.created_at(pod) > started_at:
            reason = "It came after the drain began, in spite of the cordon."
        if reason:
            found.left.append(in_state(pod, DrainedPodState.LEFT, reason))
        else:
            found.leaving.append(pod)
    _require_consent(wanted, [pod for pod in found.leaving if not draining.has_finished(pod)])
    return found


async def _has_daemon_set(kube: KubeClient, pod: Document) -> bool:
    if not (name := draining.daemon_set_of(pod)):
        return False
    namespace = segment(pod["metadata"]["namespace"])
    return bool(await kube.find(f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{segment(name)}"))


def _require_consent(wanted: DrainRequest, running: list[Document]) -> None:
    def named(pods: list[Document]) -> str:
        return some_of([draining.full_name(each) for each in pods], _MAX_NAMED)

    # A DaemonSet's pod is here only if that is gone.
    unmanaged = [
        it for it in running if draining.daemon_set_of(it) or not draining.controller_of(it)
    ]
    with_data = [it for it in running if draining.has_empty_dir(it)]
    causes = []
    if unmanaged and not wanted.force:
        causes.append(f"No controller would replace {named(unmanaged)}: pass --force (`force`).")
    if with_data and not wanted.delete_empty_dir_data:
        causes.append(
            f"The emptyDir data of {named(with_data)} would be lost: pass --delete-emptydir-data "
            "(`deleteEmptyDirData`)."
        )
    if causes:
        raise Conflict(" ".join([f"The node {wanted.name!r} cannot be drained.", *causes]))


async def _evict_all(
    acting: Acting, wanted: DrainRequest, pods: list[Document]
) -> list[DrainedPod]:
    """As in kubectl, one pod's failure does not keep the others on the node."""
    what, slots = f"evict, to drain node {wanted.name}", asyncio.Semaphore(_AT_ONCE)

    async def one(pod: Document) -> DrainedPod:
        subject = Subject(RecordKind.POD, pod["metadata"]["name"], pod["metadata"]["namespace"])
        async with slots:
            with acting.recording_failure(subject, what):
                grace = wanted.grace_period_seconds
                outcome = await evict(acting.kube, pod, grace, dry_run=wanted.dry_run)
        if outcome.state is DrainedPodState.EVICTED:
            acting.record(subject, what)
        return outcome

    outcomes = []
    for each in await asyncio.gather(*map(one, pods), return_exceptions=True):
        if isinstance(each, BaseException):
            raise each
        outcomes.append(each)
    return outcomes

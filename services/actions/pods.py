"""`kubectl delete pod`."""

from adapters.kubernetes import Failure, tolerating
from entities.access.rules import Action, Caller
from entities.actions.draining import controller_of, has_finished, is_mirror_pod
from entities.actions.requests import PodDeletion
from entities.actions.results import ActionResult
from entities.base import Document, text_at
from entities.records.idempotency import FirstValue
from entities.registry import RecordKind
from services.actions.acting import Acting, Subject, act
from services.actions.eviction import deletion_options, pod_path
from services.clusters.credentials import ClusterConnector


async def delete_pod(
    connector: ClusterConnector, caller: Caller, wanted: PodDeletion, first_value: FirstValue
) -> Document:
    path, grace = pod_path(wanted.namespace, wanted.name), wanted.grace_period_seconds
    what = "delete" if grace is None else f"delete with a grace period of {grace} s"

    async def change(acting: Acting) -> ActionResult:
        if pod := await acting.kube.find(path):
            uid = text_at(pod, "metadata.uid")
            meant = wanted.uid or (uid if wanted.dry_run else await first_value(uid))
            subject = Subject(RecordKind.POD, wanted.name, wanted.namespace)
            if uid == meant:
                options = deletion_options(uid, grace, dry_run=wanted.dry_run)
                # A conflict means that another pod has taken the name.
                with tolerating(Failure.NOT_FOUND, Failure.CONFLICT):
                    with acting.recording(subject, what):
                        await acting.kube.delete(path, options)
                    return ActionResult(changed=True, uid=uid, warning=_warning(pod))
        return ActionResult(changed=False)

    return await act(connector, caller, Action.CHANGE_WORKLOAD, wanted, change)


def _warning(pod: Document) -> str | None:
    if is_mirror_pod(pod):
        return "It mirrors a static pod, whose containers keep running."
    return None if controller_of(pod) or has_finished(pod) else "No controller will replace it."

"""`kubectl rollout restart` and `kubectl scale`."""

from datetime import UTC

from adapters.kubernetes import Failure, segment, tolerating
from entities.access.rules import Action, Caller
from entities.actions.requests import RestartRequest, ScaleRequest
from entities.actions.results import ActionResult
from entities.base import Document, now, value_at
from entities.errors import Conflict
from entities.records.idempotency import FirstValue
from entities.registry import RecordKind
from services.actions.acting import Acting, Subject, act
from services.clusters.credentials import ClusterConnector

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_ATTEMPTS = 3
_ON_DELETE = "Its update strategy is OnDelete, so each pod restarts only when it is deleted."


async def restart(
    connector: ClusterConnector, caller: Caller, wanted: RestartRequest, first_value: FirstValue
) -> Document:
    async def change(acting: Acting) -> ActionResult:
        before = await acting.kube.get(_path(wanted))
        if value_at(before, "spec.paused"):
            raise Conflict(
                f"The {wanted.kind} {wanted.name!r} is paused, so it cannot be restarted. "
                "Run `kubectl rollout resume` first."
            )
        # kubectl writes whole seconds, and so cannot restart twice within one.
        time = f"{now().astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        time = time if wanted.dry_run else await first_value(time)
        annotations = value_at(before, "spec.template.metadata.annotations") or {}
        after = before
        if annotations.get(RESTARTED_AT) != time:
            template = {"metadata": {"annotations": {RESTARTED_AT: time}}}
            with acting.recording(_subject(wanted), f"restart {wanted.kind}"):
                after = await acting.patch(_path(wanted), {"spec": {"template": template}})
        is_manual = value_at(after, "spec.updateStrategy.type") == "OnDelete"
        return _result(after, changed=True, warning=_ON_DELETE if is_manual else None)

    return await act(connector, caller, Action.CHANGE_WORKLOAD, wanted, change)


async def scale(connector: ClusterConnector, caller: Caller, wanted: ScaleRequest) -> Document:
    async def change(acting: Acting) -> ActionResult:
        # A controller's write to the status also fails the check of the version.
        for _ in range(_ATTEMPTS - 1):
            with tolerating(Failure.CONFLICT):
                return await attempt(acting)
        return await attempt(acting)

    async def attempt(acting: Acting) -> ActionResult:
        before = await acting.kube.get(_path(wanted))
        current = value_at(before, "spec.replicas")
        patch: Document = {"spec": {"replicas": wanted.replicas}}
        if wanted.current_replicas is not None:
            if current != wanted.current_replicas:
                raise Conflict(
                    f"The {wanted.kind} {wanted.name!r} has {current} replicas, not "
                    f"{wanted.current_replicas}, so it was not scaled."
                )
            patch["metadata"] = {"resourceVersion": value_at(before, "metadata.resourceVersion")}
        if current == wanted.replicas:
            return _result(before, changed=False)
        what = f"scale {wanted.kind} from {current} to {wanted.replicas}"
        with acting.recording(_subject(wanted), what):
            await acting.patch(f"{_path(wanted)}/scale", patch)
        return _result(await acting.kube.get(_path(wanted)), changed=True)

    return await act(connector, caller, Action.CHANGE_WORKLOAD, wanted, change)


def _path(wanted: RestartRequest | ScaleRequest) -> str:
    namespace, name = segment(wanted.namespace), segment(wanted.name)
    return f"/apis/apps/v1/namespaces/{namespace}/{wanted.kind.lower()}s/{name}"


def _subject(wanted: RestartRequest | ScaleRequest) -> Subject:
    return Subject(RecordKind.WORKLOAD, wanted.name, wanted.namespace)


def _result(workload: Document, *, changed: bool, warning: str | None = None) -> ActionResult:
    uid, generation = (value_at(workload, f"metadata.{key}") for key in ("uid", "generation"))
    return ActionResult(changed=changed, uid=uid, generation=generation, warning=warning)

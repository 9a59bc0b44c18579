"""A release's scripts, run as Jobs in its namespace.

A script travels in a Secret and is mounted as a file. In a command or a variable, Kubernetes would
rewrite its `$(...)` and `$$`, and whoever may list pods could read it.
"""

from base64 import b64encode
from functools import partial

from adapters.kubernetes import Failure, segment, tolerating
from entities.base import Document
from entities.releases.release import OWNER_LABEL, HelmRelease
from entities.releases.spec import Hook, JobVars
from services.reconcilers.releases.context import ReleaseContext
from services.reconcilers.runtime.steps import StopStep, failed, passed
from services.reconcilers.workloads.jobs import (
    delete_jobs,
    job_name,
    run_job,
    wait_for_pods_to_stop,
)

_RBAC = "rbac.authorization.k8s.io"
_COLLECTIONS = {
    "Secret": ("v1", "/api/v1/namespaces/{}/secrets"),
    "ServiceAccount": ("v1", "/api/v1/namespaces/{}/serviceaccounts"),
    "RoleBinding": (f"{_RBAC}/v1", f"/apis/{_RBAC}/v1/namespaces/{{}}/rolebindings"),
}
_MOUNT = "/fleetgraph"
_NAME_LABEL = "fleetgraph.io/release-name"


async def run_hook(context: ReleaseContext, hook: Hook) -> None:
    """At most once in a rollout: a second call finds the check passed, or the Job there."""
    release, steps = context.release, context.steps
    if hook not in steps.names:
        return None
    if steps.is_done(hook.value):
        return steps.carry_over(hook.value)
    release.status.ledger.used_hooks = True
    await steps.begin(hook.value)
    job_vars = release.spec.job_vars or JobVars()
    await _prepare(context, hook, job_vars)
    outcome = await run_job(
        context.kube,
        namespace=release.namespace,
        name=job_name(release.spec.release_name, hook, release.rollout.label, release.id),
        pod_spec=_pod_spec(context, hook, job_vars),
        backoff_limit=job_vars.back_off_limit or 0,
        timeout=release.spec.timeout_seconds,
        labels=_labels(release),
        on_progress=partial(steps.begin, hook.value),
    )
    if not outcome.succeeded:
        raise StopStep(
            failed(f"{outcome.reason.rstrip('.')}.", "HOOK", outcome.log_tail, permanent=True)
        )
    return steps.report(hook.value, passed("The script succeeded.", outcome.log_tail))


async def stop_hooks(context: ReleaseContext) -> None:
    """Those of earlier rollouts, whose Jobs stay until now so that their logs can be read."""
    release = context.release
    if release.status.ledger.used_hooks:
        with tolerating(Failure.PERMISSION):
            await delete_jobs(context.kube, release.namespace, _labels(release))
            await wait_for_pods_to_stop(context.kube, release.namespace, _labels(release))


async def remove_hooks(context: ReleaseContext) -> None:
    release = context.release
    if release.status.ledger.used_hooks:
        for kind in _COLLECTIONS:
            with tolerating(Failure.NOT_FOUND, Failure.PERMISSION):
                await context.kube.delete(_path(release, kind))
        await stop_hooks(context)


async def _prepare(context: ReleaseContext, hook: Hook, job_vars: JobVars) -> None:
    release = context.release
    # Credentials that are bound to a namespace may use it, but not create it.
    with tolerating(Failure.CONFLICT, Failure.PERMISSION):
        await context.kube.create("/api/v1/namespaces", {"metadata": {"name": release.namespace}})
    script = b64encode(context.secrets.scripts[hook].encode()).decode()
    await _apply(context, "Secret", {"data": {hook.value: script}})
    if not job_vars.service_account_name:
        account = {"kind": "ServiceAccount", "name": _name(release), "namespace": release.namespace}
        role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "admin"}
        await _apply(context, "ServiceAccount", {})
        await _apply(context, "RoleBinding", {"roleRef": role, "subjects": [account]})


async def _apply(context: ReleaseContext, kind: str, content: Document) -> None:
    release = context.release
    metadata = {"name": _name(release), "labels": _labels(release)}
    body = {"apiVersion": _COLLECTIONS[kind][0], "kind": kind, "metadata": metadata}
    await context.kube.apply(_path(release, kind), body | content)


def _pod_spec(context: ReleaseContext, hook: Hook, job_vars: JobVars) -> Document:
    release, file = context.release, f"{_MOUNT}/{hook}"
    names_its_interpreter = context.secrets.scripts[hook].startswith("#!")
    container = {
        "name": "hook",
        "image": job_vars.image or context.charts.hook_image,
        "command": [file] if names_its_interpreter else ["sh", "-e", file],
        # By reference, because `run_job` masks the values of variables in its messages.
        "env": [
            _variable("RELEASE_NAMESPACE", "metadata.namespace"),
            _variable("RELEASE_NAME", f"metadata.labels['{_NAME_LABEL}']"),
        ],
        "volumeMounts": [{"name": "script", "mountPath": _MOUNT, "readOnly": True}],
    }
    placement = {"affinity", "node_selector", "tolerations"}
    return job_vars.model_dump(mode="json", include=placement, exclude_none=True) | {
        "containers": [container],
        "serviceAccountName": job_vars.service_account_name or _name(release),
        # A shell that is process 1 ignores SIGTERM, and a newer rollout waits for it to end.
        "terminationGracePeriodSeconds": 5,
        "volumes": [
            {"name": "script", "secret": {"secretName": _name(release), "defaultMode": 0o555}}
        ],
    }


def _variable(name: str, path: str) -> Document:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def _name(release: HelmRelease) -> str:
    return job_name(release.spec.release_name, "hooks", release.id)


def _labels(release: HelmRelease) -> dict[str, str]:
    return {OWNER_LABEL: release.id, _NAME_LABEL: release.spec.release_name}


def _path(release: HelmRelease, kind: str) -> str:
    return f"{_COLLECTIONS[kind][1].format(segment(release.namespace))}/{_name(release)}"

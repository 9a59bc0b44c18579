"""The links between workloads and their namespaces, pods, Jobs, claims and releases."""

from dataclasses import replace
from functools import partial

from entities.base import Document, text_at, value_at
from entities.mirror import kinds
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.installed_releases import INSTALLED_RELEASES, InstalledRelease
from entities.records.kind import CLUSTER_NAME, NAME
from entities.releases.release import RELEASES, HelmRelease
from entities.workloads import links
from entities.workloads.kinds import RELEASE_NAME, RELEASE_NAMESPACE, WORKLOADS, SearchWorkloads
from entities.workloads.owners import OWNER_GROUP, OWNER_KIND, OWNER_NAME
from entities.workloads.workload import Workload, WorkloadKind
from resolvers.releases import revealed
from resolvers.request.context import Call
from resolvers.request.links import neighbour, nested_list
from schema.fields import Fields

fields = Fields()

_HELM_NAME = "spec.releaseName"
_BY_HELM_NAME = replace(RELEASES, key=(CLUSTER_NAME, NAMESPACE, _HELM_NAME))


def _in_namespace(namespace: Document) -> Document:
    return {CLUSTER_NAME: namespace[CLUSTER_NAME], NAMESPACE: value_at(namespace, NAME)}


def _of_release(name_path: str, release: Document) -> Document:
    namespace, name = text_at(release, NAMESPACE), text_at(release, name_path)
    return links.workloads_of_release(release[CLUSTER_NAME], namespace, name)


def _pods(workload: Document) -> Document | None:
    return None if workload["kind"] == WorkloadKind.CRON_JOB else links.pods_of(workload)


def _jobs(workload: Document) -> Document | None:
    return links.workloads_owned_by(workload) if workload["kind"] == WorkloadKind.CRON_JOB else None


for _owner, _list_of in (
    (kinds.Namespace, _in_namespace),
    (kinds.PersistentVolumeClaim, links.workloads_of_claim),
    (HelmRelease, partial(_of_release, _HELM_NAME)),
    (InstalledRelease, partial(_of_release, NAME)),
):
    nested_list(fields, _owner, "workloads", WORKLOADS, SearchWorkloads, _list_of)

nested_list(
    fields,
    Workload,
    "pods",
    kinds.PODS,
    kinds.SearchPods,
    _pods,
    description="The pods that it controls. Null for a CronJob, whose `jobs` have them.",
)
nested_list(
    fields,
    Workload,
    "jobs",
    WORKLOADS,
    SearchWorkloads,
    _jobs,
    description="A CronJob's Jobs; null for other kinds.",
)
nested_list(
    fields,
    Workload,
    "claims",
    kinds.CLAIMS,
    kinds.SearchPersistentVolumeClaims,
    links.claims_of,
    description="The claims that its template names, and those of a StatefulSet's claim templates.",
)


@fields.on(kinds.Pod, "workload", Workload | None)
@fields.on(Workload, "owner", Workload | None)
async def owning_workload(call: Call) -> Document | None:
    """The workload that `status.owner` names."""
    key = {NAME: OWNER_NAME, NAMESPACE: NAMESPACE, "kind": OWNER_KIND}
    found = await neighbour(call, WORKLOADS, key)
    # Operators have kinds of the same names in groups of their own.
    return found if found and links.group_of(found) == value_at(call.parent, OWNER_GROUP) else None


@fields.on(Workload, "helmRelease", HelmRelease | None)
async def release_of(call: Call) -> Document | None:
    """The release that installed it, if this server manages that."""
    key = {NAMESPACE: RELEASE_NAMESPACE, _HELM_NAME: RELEASE_NAME}
    release = await neighbour(call, _BY_HELM_NAME, key)
    return await revealed(call, release) if release else None


@fields.on(Workload, "installedRelease", InstalledRelease | None)
async def installed_release_of(call: Call) -> Document | None:
    """The release that installed it, whoever manages that."""
    key = {NAMESPACE: RELEASE_NAMESPACE, NAME: RELEASE_NAME}
    return await neighbour(call, INSTALLED_RELEASES, key)

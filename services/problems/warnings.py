"""The causes that Kubernetes tells only in Warning events."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import timedelta

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.base import Document
from entities.mirror.warnings import LAST_SEEN, OBJECT_NAME, WARNINGS
from entities.problems.finding import Finding, Subject
from entities.problems.trouble import ProblemCategory
from entities.problems.workloads import refusal_category
from entities.records.conditions import In
from entities.records.kind import CLUSTER_NAME
from entities.records.record import MASK

_BEFORE_A_STATUS = timedelta(minutes=1)
"""An event may come this long before the status that it explains."""
_ROUNDING = timedelta(seconds=1)
_EXPLAINED_BY = {
    ProblemCategory.IMAGE_PULL: ("Failed", "InspectFailed", "ErrImageNeverPull"),
    ProblemCategory.CONTAINER_CONFIG: ("Failed",),
    ProblemCategory.POD_NOT_READY: ("Unhealthy",),
    ProblemCategory.POD_PENDING: (
        *("FailedAttachVolume", "FailedCreatePodSandBox", "FailedMapVolume", "FailedMount"),
        "NetworkNotReady",
    ),
    ProblemCategory.CLAIM_PENDING: ("FailedBinding", "ProvisioningFailed", "VolumeMismatch"),
}
_SAY_NOTHING = (MASK, "Error: ErrImagePull", "Error: ImagePullBackOff")


async def _latest(
    store: Store, scope: Scope, asked: Iterable[tuple[Finding, Collection[str]]], earlier: timedelta
) -> dict[str, str]:
    """By a finding's id: the latest message since it began, of a warning with one of the reasons
    that are given with it."""
    wanted = [(each, _subject(each), reasons) for each, reasons in asked]
    if not wanted:
        return {}
    where = {
        CLUSTER_NAME: In({cluster for _, (cluster, *_), _ in wanted}),
        OBJECT_NAME: In({name for _, (*_, name), _ in wanted}),
    }
    fields = (CLUSTER_NAME, "involvedObject", "reason", "message", LAST_SEEN)
    by_subject: defaultdict[Subject, list[Document]] = defaultdict(list)
    for each in await store.records(WARNINGS, scope).documents(where, fields):
        about = each["involvedObject"]
        key = each[CLUSTER_NAME], about.get("namespace"), about.get("kind"), about["name"]
        by_subject[key].append(each)
    found: dict[str, str] = {}
    for finding, subject, reasons in wanted:
        telling = [
            (each["message"] not in _SAY_NOTHING, each[LAST_SEEN], each["message"])
            for each in by_subject[subject]
            if each["reason"] in reasons and each[LAST_SEEN] + earlier >= finding.since
        ]
        if telling:
            found[finding.id] = max(telling)[-1]
    return found


async def confirm_refusals(store: Store, scope: Scope, workloads: list[Finding]) -> None:
    """A workload that lacks pods is refused them if it has failed to create one since."""
    asked = [
        (each, ("FailedCreate",))
        for each in workloads
        if each.is_suspected and each.category is ProblemCategory.PODS_REFUSED and each.has_lasted
    ]
    messages = await _latest(store, scope, asked, _ROUNDING)
    for each in workloads:
        if (message := messages.get(each.id)) is not None:
            each.is_suspected, each.category = False, refusal_category(message)
            each.reason = f"{each.reason} {message}"


async def add_causes(store: Store, scope: Scope, problems: list[Finding]) -> None:
    asked = [(it, _EXPLAINED_BY[it.category]) for it in problems if it.category in _EXPLAINED_BY]
    messages = await _latest(store, scope, asked, _BEFORE_A_STATUS)
    for each in problems:
        if (message := messages.get(each.id)) and message not in _SAY_NOTHING:
            each.reason = f"{each.reason} {message}"


def _subject(finding: Finding) -> Subject:
    if finding.pod_name:
        return finding.cluster_name, finding.namespace, "Pod", finding.pod_name
    return finding.subject

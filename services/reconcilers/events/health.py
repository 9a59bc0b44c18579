"""Puts in the timeline what `unhealthy` begins and ceases to list.

Problems also come and go with the clock alone, so they are looked for regularly. A change is
reported once every look has shown it for a while; one that reverts sooner is never reported.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice

from adapters.mongo.store import Store
from entities.access.accounts import Account, Role
from entities.access.rules import Scope
from entities.base import Document
from entities.events.event import AUDIT, AuditAction
from entities.events.notices import NOTICES, Notice
from entities.problems.events import event_about, identity_of, in_events
from entities.problems.finding import Finding
from entities.problems.report import Place
from entities.problems.trouble import ProblemCategory
from entities.records.conditions import In
from entities.records.record import SYSTEM
from entities.registry import RecordKind
from entities.timing import TIMING
from services.problems.finding import current_problems, explain, is_last_known
from services.reconcilers.runtime.job import Job

MAX_EVENTS_AT_ONCE = 20
"""Of each action. The others wait for the next look."""
_REPORTED = {"action": AuditAction.UNHEALTHY}
_Clusters = Mapping[str, Document]


async def report_health(store: Store, job: Job[Account]) -> None:
    account = job.record.name
    scope = Scope(account, Role.VIEWER)
    found, clusters = await current_problems(store, scope, Place())
    present = {identity_of(each): each for each in found}
    reported = await _reported(store, account, clusters)
    offline = {it.cluster_name for it in found if it.category is ProblemCategory.CLUSTER_OFFLINE}
    # What is only last known neither begins nor ends a problem, and an outage fails every release.
    changed = {
        key: problem
        for key, problem in (reported | present).items()
        if (key in present) != (key in reported)
        and not is_last_known(problem, clusters)
        and not (problem.kind is RecordKind.HELM_RELEASE and problem.cluster_name in offline)
    }
    ages = _ages(job, changed)
    begun = (it for key, it in present.items() if ages.get(key, -1) >= TIMING.unhealthy_after)
    ended = (it for key, it in reported.items() if ages.get(key, -1) >= TIMING.recovered_after)
    for problems in islice(in_events(begun), MAX_EVENTS_AT_ONCE):
        await explain(store, scope, problems[:1])
        await job.write(partial(_begin, account, problems, clusters))
        _forget_ages(job, problems)
    for problems in islice(in_events(ended), MAX_EVENTS_AT_ONCE):
        await job.write(partial(_end, account, problems))
        _forget_ages(job, problems)


async def _reported(store: Store, account: str, clusters: _Clusters) -> dict[str, Finding]:
    """A removed cluster's problems did not recover, so they are dropped without an event."""
    notices = store.records(NOTICES, account)
    existing = {None, *(each["_id"] for each in clusters.values())}
    stored = await notices.all(_REPORTED)
    if orphans := [each.id for each in stored if each.cluster_id not in existing]:
        await notices.delete({"_id": In(orphans)})
    kept = (each for each in stored if each.cluster_id in existing)
    return {each.display_name: Finding.model_validate(each.problem) for each in kept}


def _ages(job: Job[Account], changed: Collection[str]) -> dict[str, float]:
    """For how many seconds every look has shown each change. A restart begins the count anew."""
    moment, earlier = time.monotonic(), job.memory.first_seen
    job.memory.first_seen = {key: earlier.get(key, moment) for key in changed}
    return {key: moment - since for key, since in job.memory.first_seen.items()}


def _forget_ages(job: Job[Account], problems: Sequence[Finding]) -> None:
    for each in problems:
        del job.memory.first_seen[identity_of(each)]


async def _begin(account: str, problems: Sequence[Finding], clusters: _Clusters, tx: Store) -> None:
    notices = [
        Notice(
            account_name=account,
            display_name=identity_of(each),
            created_by=SYSTEM,
            action=AuditAction.UNHEALTHY,
            cluster_id=clusters.get(each.cluster_name or "", {}).get("_id"),
            problem=each.document(),
        )
        for each in problems
    ]
    await tx.records(NOTICES, account).replace(notices)
    await tx.records(AUDIT, account).insert(event_about(account, AuditAction.UNHEALTHY, problems))


async def _end(account: str, problems: Sequence[Finding], tx: Store) -> None:
    these = {"displayName": In([identity_of(each) for each in problems])}
    await tx.records(NOTICES, account).delete(_REPORTED | these)
    await tx.records(AUDIT, account).insert(event_about(account, AuditAction.RECOVERED, problems))

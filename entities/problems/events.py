"""The timeline's events about problems. Many that come or go together share one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from entities.events.event import AuditAction, AuditEntry, FieldChange
from entities.names import some_of
from entities.problems.finding import Finding
from entities.problems.trouble import ProblemCategory
from entities.records.record import SYSTEM
from entities.registry import RecordKind

MAX_SINGLE_EVENTS = 5
"""For one kind of record in one cluster, at one time."""
_MAX_IN_ONE_EVENT = 1000
_OF_CERTIFICATES = (ProblemCategory.CERTIFICATE_EXPIRING, ProblemCategory.CERTIFICATE_EXPIRED)


def identity_of(problem: Finding) -> str:
    """It stays when the cause changes, and when a controller replaces a failing pod."""
    kind, name, owner = problem.object_kind, problem.name, problem.owner
    if problem.kind is RecordKind.POD and owner and owner.kind != "Node":
        kind, name = owner.kind, owner.name
    if problem.category is ProblemCategory.BACKUP_FAILED:
        # A cluster can have another problem beside it.
        kind = RecordKind.CLUSTER_BACKUP
    elif problem.kind is RecordKind.CLUSTER and problem.category in _OF_CERTIFICATES:
        kind = RecordKind.TLS_CERTIFICATE
    parts = (problem.kind, problem.cluster_name, problem.namespace, kind, name)
    return "/".join(each or "" for each in parts)


def in_events(problems: Iterable[Finding]) -> Iterator[list[Finding]]:
    """The problems of each event: those of clusters first, and then the oldest."""
    groups = defaultdict[tuple[str | None, RecordKind], list[Finding]](list)
    for each in sorted(problems, key=lambda it: (it.kind is not RecordKind.CLUSTER, it.since)):
        groups[each.cluster_name, each.kind].append(each)
    for group in groups.values():
        size = 1 if len(group) <= MAX_SINGLE_EVENTS else _MAX_IN_ONE_EVENT
        yield from (group[start : start + size] for start in range(0, len(group), size))


def event_about(account: str, action: AuditAction, problems: Sequence[Finding]) -> AuditEntry:
    first, is_single = problems[0], len(problems) == 1
    names = ["/".join(filter(None, (each.namespace, each.name))) for each in problems]
    side = "after" if action is AuditAction.UNHEALTHY else "before"
    message = first.reason if is_single else f"{some_of(names)}. The first: {first.reason}"
    if action is AuditAction.RECOVERED:
        message = f"The problem is over. It was: {message}"
    return AuditEntry(
        account_name=account,
        display_name=first.name if is_single else f"{len(problems)} objects",
        created_by=SYSTEM,
        action=action,
        subject_kind=first.kind,
        subject_id=first.id if is_single else None,
        cluster_name=first.cluster_name,
        namespace=_shared(each.namespace for each in problems),
        message=message,
        reason=_shared(each.category for each in problems),
        changes=[
            FieldChange(path=name, **{side: each.category.value})
            for name, each in zip(names, problems, strict=True)
            if not is_single
        ],
    )


def _shared(values: Iterable[str | None]) -> str | None:
    only, *others = set(values)
    return None if others else only

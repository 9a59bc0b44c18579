"""Changing a cluster as the caller, and putting that on the timeline.

No transaction can undo such a change. So it runs as a slow call, which a keyed mutation's
transaction makes once however often it runs, and its events are stored apart from that
transaction: they must stay even if a later write fails, or the caller leaves.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from adapters.kubernetes import KubeClient, KubeError
from entities.access.rules import Action, Caller
from entities.actions.requests import ActionRequest
from entities.base import Document, Model
from entities.clusters.cluster import CLUSTERS
from entities.errors import NotFound
from entities.events.event import AUDIT, AuditAction, AuditEntry
from entities.records.kind import NAME
from entities.registry import RecordKind
from services.clusters.credentials import ClusterConnector
from services.live.client import ANSWER_SECONDS, client_as
from services.records import records

FIELD_MANAGER = "fleetgraph-action"


@dataclass(frozen=True)
class Subject:
    kind: RecordKind
    name: str
    namespace: str | None = None


@dataclass
class Acting:
    """One mutation's connection, and the events of its writes."""

    kube: KubeClient
    caller: Caller
    request: ActionRequest
    events: list[AuditEntry] = field(default_factory=list)

    async def patch(self, path: str, body: Document) -> Document:
        dry_run = self.request.dry_run
        return await self.kube.patch(path, body, dry_run=dry_run, manager=FIELD_MANAGER)

    @contextmanager
    def recording(self, subject: Subject, what: str) -> Iterator[None]:
        """Around one write."""
        with self.recording_failure(subject, what):
            yield
        self.record(subject, what)

    @contextmanager
    def recording_failure(self, subject: Subject, what: str) -> Iterator[None]:
        """A write that got no answer may have been made. The cluster's own words are left out,
        since they can quote the object, and viewers read the timeline."""
        try:
            yield
        except (KubeError, asyncio.CancelledError) as error:
            if isinstance(error, KubeError) and error.said:
                self.record(subject, f"{what}: refused", error.failure)
            else:
                self.record(subject, f"{what}: no answer", "NO_ANSWER")
            raise

    def record(self, subject: Subject, message: str, reason: str | None = None) -> None:
        entry = AuditEntry(
            account_name=self.caller.account,
            display_name=subject.name,
            created_by=self.caller.author,
            action=AuditAction.KUBERNETES_WRITE,
            subject_kind=subject.kind,
            cluster_name=self.request.cluster_name,
            namespace=subject.namespace,
            message=message,
            reason=reason,
            request_id=self.caller.request_id,
        )
        self.events.append(entry)


async def act(
    connector: ClusterConnector,
    caller: Caller,
    action: Action,
    request: ActionRequest,
    change: Callable[[Acting], Awaitable[Model]],
) -> Document:
    name = request.cluster_name
    caller.require(action, name, getattr(request, "namespace", None))
    timeline = connector.store.apart().records(AUDIT, caller.whole_account)

    async def run() -> Document:
        cluster = await records.load(connector.store.apart(), caller, CLUSTERS, {NAME: name})
        if cluster.marked_for_deletion:
            raise NotFound(f"The cluster {name!r} is being deleted.")
        async with client_as(connector, caller, cluster, connector.actions) as kube:
            acting = Acting(kube, caller, request)
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    return (await change(acting)).document()
            finally:
                if acting.events and not request.dry_run:
                    await asyncio.shield(timeline.replace(acting.events))

    if request.dry_run and connector.store.session:
        connector.store.discard()  # So it does not use up its Idempotency-Key.
    return await connector.store.slow_call("action", run)

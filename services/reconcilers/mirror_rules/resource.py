"""Mirrors one resource of one cluster, as its CRD comes, changes and goes.

No failure here ends the cluster's session: its heartbeat judges the connection.
"""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import structlog

from adapters.kubernetes import Failure, KubeClient, KubeError
from adapters.mongo.reconciling.leases import LeaseLost
from adapters.mongo.store import Store
from adapters.system.tasks import Backoff, race, wait_for_event
from entities.clusters.cluster import ClusterRecord
from entities.errors import ApiError
from entities.kubernetes.masking import Masking
from entities.mirror.rights import how_to_grant_resource
from entities.mirror_rules.keeping import Keeping
from entities.mirror_rules.resource import FOR_VIEWERS, RESOURCE, RESOURCES
from entities.mirror_rules.resource_mirror import ResourceMirrorState as State
from entities.mirror_rules.rule import MAX_RESOURCES, Wanted
from entities.mirror_rules.served import Served, is_for_viewers
from entities.records.kind import CLUSTER_NAME
from entities.timing import TIMING
from services.reconcilers.mirror.findings import LISTING, Findings
from services.reconcilers.mirror.list_and_watch import INTERNAL_ERROR, ListAndWatch
from services.reconcilers.mirror.withheld import PolledKinds
from services.reconcilers.mirror_rules.discovery import find_served, parts_of_view
from services.reconcilers.mirror_rules.objects import CappedObjects, Reading
from services.reconcilers.mirror_rules.report import Removed, Report
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome

log = structlog.get_logger()

_DELETES_AT_ONCE = 500
_HIDDEN = {FOR_VIEWERS: False, "specDigest": ""}
_NO_ROOM = f"Not mirrored: rules may name {MAX_RESOURCES} resources in a cluster, the oldest first."
_NOT_SERVED = "The cluster serves no such resource that can be watched."


@dataclass(frozen=True)
class Session:
    """What the resources of one connected cluster share."""

    store: Store
    job: Job[ClusterRecord]
    kube: KubeClient
    findings: Findings
    masking: Masking
    service_account: str | None


class ResourceFollower:
    def __init__(self, session: Session, resource: str, wanted: Wanted) -> None:
        self._session, self._resource, self.wanted = session, resource, wanted
        self.due = asyncio.Event()
        """Set it when the cluster may have begun to serve the resource differently."""
        self._found: tuple[Served | None, bool] = None, False
        self._retries = Backoff(TIMING.mirror_rule_retry)

    async def run(self) -> None:
        session = self._session
        while True:
            with suppress(Removed):
                report = await Report.open(session.store, session.job, self._resource, self.wanted)
                await race(report.keep_publishing(), self._keep_trying(report))
            await asyncio.sleep(self._retries.next())

    async def _keep_trying(self, report: Report) -> None:
        while True:
            started = time.monotonic()
            try:
                await self._follow(report)
            except KubeError as error:
                report.say(State.FAILED, _sentence(error.without_address))
            except (ApiError, LeaseLost):
                raise
            except Exception:
                log.exception("mirroring failed", cluster=self._session.job.record.id)
                report.say(State.FAILED, INTERNAL_ERROR)
            if time.monotonic() - started > TIMING.mirror_rule_review:
                self._retries.reset()
            await wait_for_event(self.due, self._retries.next())

    async def _follow(self, report: Report) -> None:
        if not self.wanted.has_room:
            report.say(State.CAPPED, _NO_ROOM)
            await asyncio.Event().wait()
        await self._look(report)
        while True:
            served, for_viewers = self._found
            if served:
                await self._mirror(report, served, for_viewers=for_viewers)
            else:
                await self._remove_objects(report)
                report.say(State.NOT_SERVED, _NOT_SERVED)
                await self._until_changed(report, None)

    async def _look(self, report: Report) -> None:
        self.due.clear()
        await report.verify()
        kube = self._session.kube
        async with self._session.job.throttle.bulk.slot():
            served = await find_served(kube, self._resource)
            if served and served.source.kind == "Secret":
                served = None
            for_viewers = bool(served) and is_for_viewers(self._resource, await parts_of_view(kube))
        self._found = served, for_viewers

    async def _until_changed(self, report: Report, objects: CappedObjects | None) -> None:
        before = self._found
        while self._found == before:
            pause = TIMING.mirror_rule_review if objects else TIMING.mirror_rule_retry
            await wait_for_event(self.due, pause * random.uniform(0.75, 1))
            is_review = not self.due.is_set()
            await self._look(report)
            if objects and (objects.has_room_for_more if is_review else objects.has_room_for_all):
                return

    async def _mirror(self, report: Report, served: Served, *, for_viewers: bool) -> None:
        session, source = self._session, served.source
        keeping = Keeping(self.wanted.fields, served.columns, session.masking)
        report.note({"apiVersion": source.api_version, "columnFields": keeping.column_fields})
        report.note({FOR_VIEWERS: for_viewers})
        if not for_viewers:
            # At once, since the list may fail.
            records = session.store.records(RESOURCES, session.job.record.account_name)
            await records.set_all(self._scope | {FOR_VIEWERS: True}, _HIDDEN)
        reading = Reading(source, keeping, for_viewers)
        objects = CappedObjects(session.store, session.job, session.masking, reading, report)
        progress = _Progress(session, report, objects, keeping, self.due)
        limiter, withheld = session.job.throttle.bulk, PolledKinds(session.kube)
        watch = ListAndWatch(session.kube, objects, progress, limiter, withheld)
        await race(watch.run(), self._until_changed(report, objects))

    async def _remove_objects(self, report: Report) -> None:
        account = self._session.job.record.account_name
        records = self._session.store.records(RESOURCES, account)
        while some := await records.documents(self._scope, ["_id"], _DELETES_AT_ONCE):
            await report.write(partial(_delete, account, [each["_id"] for each in some]), {})
        report.note({"objects": 0, "bytes": 0, "apiVersion": None})

    @property
    def _scope(self) -> dict[str, object]:
        return {CLUSTER_NAME: self._session.job.record.metadata.name, RESOURCE: self._resource}


async def _delete(account: str, ids: list[str], tx: Store) -> None:
    await tx.records(RESOURCES, account).replace([], removing=ids)


class _Progress:
    """Turns what a list and watch says of itself into the state of its record."""

    def __init__(
        self,
        session: Session,
        report: Report,
        objects: CappedObjects,
        keeping: Keeping,
        due: asyncio.Event,
    ) -> None:
        self.cluster, self._service_account = session.findings.cluster, session.service_account
        self._report, self._objects, self._due = report, objects, due
        unread = ", ".join(keeping.unread_columns)
        self._remark = unread and f"These columns' JSONPath is not supported: {unread}."

    def behind(self, check: str, message: str) -> None:
        # A failure stays in view while it is retried.
        if not (message == LISTING and self._report.state is State.FAILED):
            self._report.say(State.CATCHING_UP, message)

    def caught_up(self, check: str) -> None:
        if self._objects.has_room_for_all:
            self._report.say(State.CATCHING_UP, LISTING)
            self._due.set()
        elif limits := self._objects.limits_reached:
            self._report.say(State.CAPPED, limits)
        else:
            self._report.say(State.MIRRORED, self._remark)

    def note(self, check: str, outcome: Outcome) -> None:
        source = self._objects.source
        if outcome.reason == Failure.PERMISSION:
            self._report.say(State.FORBIDDEN, how_to_grant_resource(source, self._service_account))
        elif outcome.reason == Failure.NOT_FOUND:
            self._report.say(State.CATCHING_UP, f"The cluster does not serve {source.api_version}.")
            self._due.set()
        else:
            self._report.say(State.FAILED, _sentence(outcome.message))


def _sentence(error: str) -> str:
    """A conversion webhook's error can quote an object."""
    return f"It cannot be read: {Masking().value('', error).rstrip('.')}."

"""What an apply would change, for a caller who may change nothing, such as a pull request's job.

Unlike a dry run it calls no kind's create or update, so it asks no cloud, cluster or plugin, and
no secret meets the caller's text. The only sealed parts that it opens tell which fields a set
still owns.
"""

import asyncio

from entities.access.rules import Action, Caller
from entities.base import Document
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput, Conflict, NotFound, Violation
from entities.manifests.apply import (
    AppliedRecord,
    ApplyOutcome,
    ApplyViolation,
    ManifestComparison,
    ManifestsRequest,
    ReleasePreview,
)
from entities.manifests.comparison import Comparison
from entities.manifests.omissions import Omissions
from entities.manifests.ownership import NO_SET
from entities.manifests.plan import Plan, Step, plan_of
from entities.records.conditions import matches
from entities.records.kind import NAME
from entities.releases.release import DEFAULT_NAMESPACE
from entities.vpns.vpn import VPN_NAME
from services.backend import Backend
from services.manifests.apply import within_manifest
from services.manifests.ownership import Ownerships, values_of
from services.manifests.pruning import Pruned, Pruning
from services.records.kinds import Refusal, service_of, stored_record
from services.releases.previews import AT_ONCE, MAX_SECONDS

_NOT_CHECKED = (
    "Secrets, values and scripts were not compared, so a change in them does not show.",
    "Nothing was compared with a cluster, so drift and conflicts do not show.",
    "Rights, quotas, clouds, admission plugins and rules across records were not checked.",
)
_UNSEEN_PRUNES = "A prune also deletes those of the set's records that you may not see."


async def compare_manifests(
    backend: Backend, caller: Caller, request: ManifestsRequest
) -> Document:
    caller.require(Action.COMPARE_MANIFESTS)
    plan = await asyncio.to_thread(plan_of, request)
    comparing = _Comparing(backend, caller, request, plan)
    found = await asyncio.gather(*map(comparing.of, plan.steps))
    not_checked = [*_NOT_CHECKED, *(each for each in found if isinstance(each, str))]
    pruned = Pruned()
    if request.prune and not plan.is_incomplete:
        pruning = Pruning(backend, caller, request, plan, only_looks=True)
        await pruning.find()
        pruned = await pruning.prune(Ownerships(backend.store, backend.keys, caller))
        not_checked += [] if caller.may(Action.MANAGE_GRANTS) else [_UNSEEN_PRUNES]
    return ManifestComparison(
        records=[each for each in found if isinstance(each, AppliedRecord)],
        violations=[ApplyViolation(**vars(each)) for each in plan.violations + pruned.violations],
        pruned=pruned.records,
        left_to_prune=pruned.left,
        prune_count=pruned.count,
        not_checked=not_checked,
    ).document()


class _Comparing:
    def __init__(
        self, backend: Backend, caller: Caller, request: ManifestsRequest, plan: Plan
    ) -> None:
        self._backend, self._caller, self._request, self._plan = backend, caller, request, plan
        self._listed = {step.identity for step in plan.steps}
        self._ownerships = Ownerships(backend.store, backend.keys, caller)
        self._reading, self._rendering = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(AT_ONCE)
        self._deadline = asyncio.get_running_loop().time() + MAX_SECONDS

    async def of(self, step: Step) -> AppliedRecord | str | None:
        """Text if the record is hidden, and None if its manifest is refused."""
        if step.violations:
            return None
        if not self._may_see(step):
            described = step.kind.stored.describe(step.key)
            return f"The {described} was not compared, because you may not see all of it."
        try:
            async with self._reading:
                await self._require_needs(step)
                record, completed, shown = await self._compare(step)
            rendered = await self._render(completed, shown)
        except BadInput as error:
            step.refuse(within_manifest(step, each) for each in error.violations)
            return None
        if isinstance(rendered, Refusal):
            step.refuse([Violation("spec", rendered.message)], rendered.code)
        return (
            None
            if step.violations or isinstance(rendered, Refusal)
            else record.model_copy(update=rendered)
        )

    def _may_see(self, step: Step) -> bool:
        """From the manifest alone, so that the answer does not tell whether the record exists."""
        scope, stored = self._caller.scope, step.kind.stored
        if stored.collection == CLUSTERS.collection and scope.reach:
            return step.name in scope.reach.whole
        metadata = {"namespace": DEFAULT_NAMESPACE} | step.given.get("metadata", {})
        return matches(step.given | {"metadata": metadata}, scope.visible(stored))

    async def _require_needs(self, step: Step) -> None:
        scope = self._caller.scope
        for path, identity in step.needs():
            kind, _, name = identity
            manifest = kind.descriptor.manifest
            is_implicit = manifest and name == manifest.implicit_name
            may_be_there = self._plan.is_incomplete or scope.visible(kind.stored)
            if identity in self._listed or is_implicit or may_be_there:
                continue
            stored = self._backend.store.records(kind.stored, scope)
            if not await stored.documents({NAME: name}, [NAME], 1):
                absent = f"there is no {kind.stored.noun} {name!r}; create it, or apply it too"
                step.refuse([Violation(path, absent)], NotFound.code)

    async def _compare(self, step: Step) -> tuple[AppliedRecord, Step, Document | None]:
        """With the step as its set completes it, and the record as the caller sees it."""
        completed, shown, kept = step, None, []
        if before := await stored_record(self._backend.store, self._caller, step.kind, step.key):
            if before.marked_for_deletion:
                going = "is being deleted, so it cannot be changed"
                step.refuse([Violation(NAME, going)], Conflict.code)
            owners = await self._ownerships.owners_of(before.id)
            omissions = Omissions(step, self._request.set or NO_SET, owners)
            values = values_of(self._backend.keys, step.kind, before)
            completed, kept = omissions.completed(values), omissions.kept(values)
            mask = self._caller.scope.masking(step.kind.stored) or dict
            shown = mask(before.model_copy(update={"sealed": None}).document())
        comparison = Comparison(completed, shown)
        changed = [f"{each.path}." for each in comparison.changes]
        outcome = ApplyOutcome.CHANGED if changed else ApplyOutcome.UNCHANGED
        record = AppliedRecord(
            kind=step.kind,
            name=step.name,
            cluster_name=step.manifest.cluster_name,
            global_vpn_name=step.key.get(VPN_NAME),
            outcome=outcome if before else ApplyOutcome.CREATED,
            record_version=before.record_version + bool(changed) if before else 1,
            changes=comparison.changes,
            not_compared=sorted(comparison.not_compared),
            kept=[it for it in kept if not any(each.startswith(f"{it.path}.") for each in changed)],
            cloud_resources=[],
        )
        return record, completed, shown

    async def _render(self, step: Step, shown: Document | None) -> Document | Refusal:
        render = service_of(step.kind).render_alone
        if step.violations or not (render and self._request.preview):
            return {}
        try:
            async with asyncio.timeout_at(self._deadline), self._rendering:
                return await render(self._backend.charts, self._caller, step, shown)
        except TimeoutError:
            late = f"It was not rendered within {MAX_SECONDS} s. Send fewer releases at once."
            return {"release": ReleasePreview(values=[], not_checked=late)}

"""Applying manifests: each goes through its kind's own service, and all share one transaction.

So every role, rule and admission plugin holds as it does for a single mutation, and a record can
rely on those before it. A dry run or a violation discards the transaction.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

from adapters.mongo.failures import Contended
from adapters.mongo.store import Store
from adapters.mongo.transactions.slow_calls import StartOver
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.errors import (
    AlreadyExists,
    ApiError,
    BadInput,
    LimitExceeded,
    NotFound,
    Unavailable,
    Violation,
)
from entities.events.event import FieldChange
from entities.events.field_changes import field_changes
from entities.manifests.apply import (
    AppliedRecord,
    ApplyOutcome,
    ApplyRequest,
    ApplyResult,
    ApplyViolation,
    ManifestsRefused,
)
from entities.manifests.omissions import Omissions
from entities.manifests.ownership import NO_SET
from entities.manifests.plan import Identity, Plan, Step, plan_of
from entities.records.kind import NAME
from entities.records.record import Record
from entities.registry import MANIFEST_KINDS, RecordKind
from entities.timing import TIMING
from entities.vpns.vpn import VPN_NAME
from services.access.quotas import lock_quotas
from services.backend import Backend
from services.manifests.ownership import Ownerships, values_of
from services.manifests.pruning import Pruned, Pruning
from services.records import records
from services.records.kinds import Refusal, Write, Written, service_of, stored_record
from services.records.waits import readiness_for


@dataclass
class _Progress:
    """State that is kept when the transaction runs again. A refused step stays refused."""

    plan: Plan
    request: ApplyRequest
    was_contended: bool = False


async def apply_manifests(backend: Backend, caller: Caller, request: ApplyRequest) -> Document:
    caller.require(Action.APPLY)
    progress = await backend.store.slow_call(
        "manifests", lambda: asyncio.to_thread(lambda: _Progress(plan_of(request), request))
    )

    async def run(tx: Store) -> Document:
        applied, pruned = await _Run(replace(backend, store=tx), caller, progress).apply()
        violations = progress.plan.violations + pruned.violations
        if violations and not request.dry_run:
            raise ManifestsRefused(violations)
        if request.dry_run:
            tx.discard()
        reported = [ApplyViolation(**vars(each)) for each in violations]
        return ApplyResult(
            records=applied,
            violations=reported,
            pruned=pruned.records,
            left_to_prune=pruned.left,
            prune_count=pruned.count,
        ).document()

    return await backend.store.transaction(run)


class _Run:
    def __init__(self, backend: Backend, caller: Caller, progress: _Progress) -> None:
        self._backend, self._tx, self._caller = backend, backend.store, caller
        self._progress, self._plan = progress, progress.plan
        self._request, self._ownerships = (
            progress.request,
            Ownerships(self._tx, backend.keys, caller),
        )
        self._left_out: set[Identity] = set()
        self._written: dict[RecordKind, list[Written]] = defaultdict(list)
        """Excludes the steps that have failed permanently."""

    async def apply(self) -> tuple[list[AppliedRecord], Pruned]:
        deadline = time.monotonic() + TIMING.apply_timeout
        pruning = Pruning(self._backend, self._caller, self._request, self._plan)
        if self._request.prune:
            await pruning.find()
        if self._progress.was_contended:
            await self._lock_records()
            await pruning.lock()
        applied: dict[Identity, AppliedRecord] = {}
        for step in self._plan.steps:
            if time.monotonic() > deadline:
                raise LimitExceeded(
                    f"Applying took over {TIMING.apply_timeout} s, so nothing was changed. "
                    "Apply fewer records at once."
                )
            if not step.violations and (record := await self._try(step)):
                applied[step.identity] = record
            else:
                self._left_out.add(step.identity)
        pruned = await self._prune(pruning, deadline)
        if not self._request.dry_run:
            await self._ownerships.save()
        elif self._request.preview:
            await self._preview(applied)
        return list(applied.values()), pruned

    async def _prune(self, pruning: Pruning, deadline: float) -> Pruned:
        # The records of a file that cannot be read would seem to be unlisted.
        if not self._request.prune or self._plan.is_incomplete:
            return Pruned()
        try:
            return await pruning.prune(self._ownerships, deadline)
        except Contended:
            self._progress.was_contended = True
            raise

    async def _preview(self, applied: dict[Identity, AppliedRecord]) -> None:
        backend = replace(self._backend, store=self._tx.apart())
        changed = {key for key, it in applied.items() if it.outcome is not ApplyOutcome.UNCHANGED}
        for kind, written in self._written.items():
            if not (preview := service_of(kind).preview):
                continue
            check = partial(preview, backend, self._caller, written, changed)
            found = await self._tx.slow_call(("previews", kind, id(self._plan)), check)
            for step, _, _ in written:
                result = found.get(step.identity, {})
                if isinstance(result, Refusal):
                    step.refuse([Violation("spec", result.message)], result.code)
                    del applied[step.identity]
                else:
                    applied[step.identity] = applied[step.identity].model_copy(update=result)

    async def _lock_records(self) -> None:
        """Without locks taken first, a long run would keep conflicting with reconcilers."""
        await lock_quotas(self._backend.quotas, self._tx, self._caller.account)
        steps = [step for step in self._plan.steps if not step.violations]
        needed = {each for step in steps for _, each in step.needs()}
        held = [(kind, {NAME: name}) for kind, _, name in needed]
        for kind, key in [*held, *((step.kind, step.key) for step in steps)]:
            await self._tx.records(kind.stored, self._caller.scope).set(key, {})

    async def _try(self, step: Step) -> AppliedRecord | None:
        try:
            return await self._write(step) if await self._has_its_needs(step) else None
        except Contended:
            self._progress.was_contended = True
            raise
        except Unavailable:
            raise
        except BadInput as error:
            step.refuse(map(partial(within_manifest, step), error.violations))
        except ApiError as error:
            step.refuse([Violation(NAME, str(error))], error.code)
            if isinstance(error, AlreadyExists):
                # A duplicate key has ended the transaction.
                raise StartOver from None
        return None

    async def _has_its_needs(self, step: Step) -> bool:
        """A manifest that fails only because another did is left out, with no violation."""
        for path, identity in step.needs():
            kind, _, name = identity
            is_refused, manifest = identity in self._left_out, kind.descriptor.manifest
            if is_refused and manifest and manifest.blocks_dependants:
                return False
            scope = self._caller.scope
            is_implicit = manifest and name == manifest.implicit_name
            # What may be hidden is left to the service, which knows if the caller may use it.
            if is_implicit or scope.visible(kind.stored):
                continue
            if await self._tx.records(kind.stored, scope).documents({NAME: name}, [NAME], 1):
                continue
            if not (is_refused or self._plan.is_incomplete):
                absent = f"there is no {kind.stored.noun} {name!r}; create it, or apply it too"
                step.refuse([Violation(path, absent)], NotFound.code)
            return False
        return True

    async def _write(self, step: Step) -> AppliedRecord:
        before = await stored_record(self._tx, self._caller, step.kind, step.key)
        keys, completed = self._backend.keys, step
        owners = await self._ownerships.owners_of(before.id) if before else {}
        omissions = Omissions(step, self._request.set or NO_SET, owners)
        if before:
            await records.load_for_update(self._tx, self._caller, step.kind.stored, step.key, None)
            completed = omissions.completed(values_of(keys, step.kind, before))
        wanted = completed.wanted.model_copy(deep=True)
        if before and "displayName" not in completed.given:
            wanted.display_name = before.display_name
        service = service_of(step.kind)
        is_dry_run, is_in_set = self._request.dry_run, bool(self._request.set)
        write = Write(self._backend, self._caller, completed, wanted, is_dry_run, is_in_set)
        await (service.update(write, before) if before else service.create(write))
        after = await stored_record(self._tx, self._caller, step.kind, step.key)
        assert after
        values = values_of(keys, step.kind, after)
        self._ownerships.change(step.kind, after, omissions.owners_after(values))
        failure = await self._failure(step, after) if before else None
        if not failure:
            self._written[step.kind].append((step, before, after))
        planned = service.cloud_resources
        outcome = ApplyOutcome.CREATED
        if before:
            has_moved = after.record_version != before.record_version
            outcome = ApplyOutcome.CHANGED if has_moved else ApplyOutcome.UNCHANGED
        return AppliedRecord(
            kind=step.kind,
            name=step.name,
            cluster_name=step.manifest.cluster_name,
            global_vpn_name=step.key.get(VPN_NAME),
            outcome=outcome,
            record_version=after.record_version,
            failure=failure,
            changes=(service.changes or _changes)(write, before, after),
            kept=omissions.kept(values),
            cloud_resources=await planned(self._tx, before, after) if planned else [],
        )

    async def _failure(self, step: Step, record: Record) -> str | None:
        readiness = await readiness_for(self._backend, self._caller, step.kind, record.document())
        check = readiness.failure
        return f"{check.title}: {check.message}" if check else None


def _changes(write: Write, before: Record | None, after: Record) -> list[FieldChange]:
    return field_changes(
        write.step.kind.stored, before.document() if before else None, after.document()
    )


def within_manifest(step: Step, violation: Violation) -> Violation:
    head, _, rest = violation.path.partition(".")
    is_argument = head in MANIFEST_KINDS[step.kind].arguments
    return Violation(rest if is_argument else violation.path, violation.message)

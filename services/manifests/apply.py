"""Applying manifests: each goes through its kind's own service, and all share one transaction.

So every role, rule and admission plugin holds as it does for a single mutation, and a record can
rely on those before it. A dry run or a violation discards the transaction.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adapters.mongo.failures import Contended
from adapters.mongo.store import Store
from adapters.mongo.transactions.slow_calls import StartOver
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.errors import (
    AlreadyExists,
    ApiError,
    BadInput,
    LimitExceeded,
    NotFound,
    Unavailable,
    Violation,
)
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.manifests.apply import (
    AppliedRecord,
    ApplyOutcome,
    ApplyRequest,
    ApplyResult,
    ApplyViolation,
    ManifestsRefused,
)
from entities.manifests.kinds import MANIFEST_KINDS
from entities.manifests.plan import Identity, Plan, Step, plan_of
from entities.records.kind import NAME, Kind
from entities.records.public_kinds import RecordKind
from entities.records.record import Record
from entities.releases.release import HelmRelease, HelmReleaseIn
from entities.timing import TIMING
from entities.vpns.vpn import DEFAULT_VPN
from services.access.quotas import hold_quotas
from services.backend import Backend
from services.manifests import writes
from services.manifests.cloud_resources import planned_resources
from services.manifests.password_guesses import count_guess
from services.manifests.release_previews import ProposedRelease, Refusal, preview_releases
from services.manifests.views import differences
from services.records import records
from services.records.waits import standing_for

_COMES_BY_ITSELF = (RecordKind.GLOBAL_VPN, DEFAULT_VPN)
_WRITES: Mapping[RecordKind, Callable[[writes.Write[Any]], Awaitable[None]]] = {
    RecordKind.CLOUD_PROVIDER_SECRET: writes.secret,
    RecordKind.GLOBAL_VPN: writes.vpn,
    RecordKind.BYOK_CLUSTER: writes.attached_cluster,
    RecordKind.CLUSTER: writes.cluster,
    RecordKind.NODE_POOL: writes.pool,
    RecordKind.HELM_RELEASE: writes.release,
    RecordKind.CLUSTER_PLUGIN: writes.plugin,
    RecordKind.DOMAIN_ENTRY: writes.domain,
    RecordKind.GLOBAL_VPN_DEVICE: writes.device,
}


@dataclass
class _Progress:
    """What outlasts a run of the transaction. A step that was refused stays so."""

    plan: Plan
    is_dry_run: bool
    was_contended: bool = False


async def apply_manifests(backend: Backend, caller: Caller, request: ApplyRequest) -> Document:
    caller.require(Action.APPLY)
    progress = await backend.store.outside(
        "manifests", lambda: asyncio.to_thread(lambda: _Progress(plan_of(request), request.dry_run))
    )

    async def run(tx: Store) -> Document:
        applied = await _Run(replace(backend, store=tx), caller, progress).apply()
        violations = progress.plan.violations
        if violations and not request.dry_run:
            raise ManifestsRefused(violations)
        if request.dry_run:
            tx.discard()
        reported = [ApplyViolation(**vars(each)) for each in violations]
        return ApplyResult(records=applied, violations=reported).document()

    return await backend.store.transaction(run)


class _Run:
    def __init__(self, backend: Backend, caller: Caller, progress: _Progress) -> None:
        self._backend, self._tx, self._caller = backend, backend.store, caller
        self._progress, self._plan = progress, progress.plan
        self._left_out: set[Identity] = set()
        self._releases: list[ProposedRelease] = []

    async def apply(self) -> list[AppliedRecord]:
        deadline = time.monotonic() + TIMING.apply_timeout
        if self._progress.was_contended:
            await self._hold_everything()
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
        if self._progress.is_dry_run and self._releases:
            await self._preview_releases(applied)
        return list(applied.values())

    async def _preview_releases(self, applied: dict[Identity, AppliedRecord]) -> None:
        backend = replace(self._backend, store=self._tx.apart())
        changed = {key for key, it in applied.items() if it.outcome is not ApplyOutcome.UNCHANGED}
        releases = [each for each in self._releases if not applied[each.step.identity].failure]
        found = await self._tx.outside(
            ("previews", id(self._plan)),
            lambda: preview_releases(backend, self._caller, releases, changed),
        )
        for step in (each.step for each in releases):
            result = found.get(step.identity)
            if isinstance(result, Refusal):
                step.refuse([Violation("spec", result.message)], result.code)
                del applied[step.identity]
            else:
                applied[step.identity].release = result

    async def _hold_everything(self) -> None:
        """Reconcilers write all the time, and a long run would lose to one of them every time."""
        await hold_quotas(self._backend, self._tx, self._caller.account)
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
            step.refuse(map(partial(_within_manifest, step), error.violations))
        except ApiError as error:
            step.refuse([Violation(NAME, str(error))], error.code)
            if isinstance(error, AlreadyExists):
                # A duplicate key has ended the transaction.
                raise StartOver from None
        return None

    async def _has_its_needs(self, step: Step) -> bool:
        """What fails only because another manifest did is left out without a word."""
        for path, identity in step.needs():
            kind, _, name = identity
            is_refused = identity in self._left_out
            if is_refused and kind is RecordKind.CLOUD_PROVIDER_SECRET:
                return False
            found = self._tx.records(kind.stored, self._caller.scope)
            if (kind, name) == _COMES_BY_ITSELF or await found.documents({NAME: name}, [NAME], 1):
                continue
            if not (is_refused or self._plan.is_incomplete):
                absent = f"there is no {kind.stored.noun} {name!r}; create it, or apply it too"
                step.refuse([Violation(path, absent)], NotFound.code)
            return False
        return True

    async def _write(self, step: Step) -> AppliedRecord:
        before = await self._stored(step)
        wanted = step.wanted.model_copy(deep=True)
        if before:
            await records.load_for_update(self._tx, self._caller, step.kind.stored, step.key, None)
            if "displayName" not in step.given:
                wanted.display_name = before.display_name
        if (
            self._progress.is_dry_run
            and isinstance(before, HelmRelease)
            and isinstance(wanted, HelmReleaseIn)
        ):
            await count_guess(self._backend, self._caller, before, wanted)
        await _WRITES[step.kind](writes.Write(self._backend, self._caller, step, wanted, before))
        after = await self._stored(step)
        assert after
        if isinstance(after, HelmRelease) and isinstance(before, HelmRelease | None):
            self._releases.append(ProposedRelease(step, before, after))
        outcome = ApplyOutcome.CREATED
        if before:
            has_moved = after.record_version != before.record_version
            outcome = ApplyOutcome.CHANGED if has_moved else ApplyOutcome.UNCHANGED
        return AppliedRecord(
            kind=step.kind,
            name=step.name,
            cluster_name=step.manifest.cluster_name,
            global_vpn_name=step.manifest.vpn_name,
            outcome=outcome,
            record_version=after.record_version,
            failure=await self._failure(step, after) if before else None,
            changes=differences(self._backend, self._caller, step.kind, before, after),
            cloud_resources=await planned_resources(self._tx, before, after),
        )

    async def _failure(self, step: Step, record: Record) -> str | None:
        standing = await standing_for(self._backend, self._caller, step.kind, record.document())
        check = standing.failure
        return f"{check.title}: {check.message}" if check else None

    async def _stored(self, step: Step) -> Record | None:
        """Another kind of cluster may have the name, which creating this one then shows."""
        kinds: list[Kind[Any]] = [step.kind.stored]
        if step.kind is RecordKind.CLUSTER:
            kinds = [MANAGED_CLUSTERS, HOSTED_CLUSTERS]
        for kind in kinds:
            found: Record | None = await self._tx.records(kind, self._caller.scope).get(step.key)
            if found:
                return found
        return None


def _within_manifest(step: Step, violation: Violation) -> Violation:
    head, _, rest = violation.path.partition(".")
    is_argument = head in (MANIFEST_KINDS[step.kind].argument, "service")
    return Violation(rest if is_argument else violation.path, violation.message)

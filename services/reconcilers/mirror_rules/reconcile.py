"""Removes what no rule wants any more, and sums up each resource of a rule in a check."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from adapters.mongo.store import Store
from entities.clusters.cluster import CLUSTERS
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.mirror_rules.resource_mirror import ResourceMirrorState as State
from entities.mirror_rules.rule import MIRROR_RULES, MirrorRule
from entities.names import some_of
from entities.records.status import CheckMeta
from entities.timing import TIMING
from services.backend import Backend
from services.mirror_rules.coverage import Coverage, coverage
from services.reconcilers.mirror_rules.removal import remove_mirror
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Outcome, Steps, failed, passed, running

_ALL_OF_THE_ACCOUNT = "none"
"""A path at which a rule names nothing."""
_SECONDS_FOR_EACH = 0.001
_WORDS = {
    State.FORBIDDEN: "Forbidden",
    State.FAILED: "Failing",
    State.CAPPED: "Capped",
    State.CATCHING_UP: "Catching up",
    State.MIRRORED: "Mirrored",
    State.NOT_SERVED: "Not served",
}


def mirror_rule_reconciler(backend: Backend) -> Reconciler[MirrorRule]:
    run = partial(_reconcile, backend.store)
    return Reconciler(
        MIRROR_RULES,
        run,
        interruptible=False,
        follows={CLUSTERS: _ALL_OF_THE_ACCOUNT, RESOURCE_MIRRORS: _ALL_OF_THE_ACCOUNT},
    )


async def _reconcile(store: Store, job: Job[MirrorRule]) -> float | None:
    rule = job.record
    found = await coverage(store, rule.account_name)
    for each in found:
        await _tidy(store, each)
    if rule.marked_for_deletion:
        await job.forget()
        return None
    own = [it for it in found if it.wanted and rule.metadata.name in it.wanted.rules]
    # A check's name is a key in the database, which cannot have dots.
    names = {resource: resource.replace(".", "_") for resource in rule.spec.resources}
    metas = [CheckMeta(name=name, title=f"Mirror {resource}") for resource, name in names.items()]
    steps = Steps(rule, metas, job.memory)
    for resource, name in names.items():
        steps.report(name, _summary([each for each in own if each.resource == resource]))
    await job.publish()
    # In a large fleet, the changes of many clusters are then taken in one run.
    await asyncio.sleep(min(len(found) * _SECONDS_FOR_EACH, TIMING.pending_poll))
    return TIMING.step_recheck


async def _tidy(store: Store, found: Coverage) -> None:
    if (mirror := found.mirror) is None:
        return
    if mirror.holds_more_than(found.wanted):
        await remove_mirror(store, mirror)
    elif found.wanted and mirror.rules != found.wanted.rules:
        mirrors = store.records(RESOURCE_MIRRORS, mirror.account_name)
        await mirrors.set({"_id": mirror.id}, {"rules": found.wanted.rules})


def _summary(found: Sequence[Coverage]) -> Outcome:
    """A cluster that is offline is a problem of its own, and does not hold the rule up."""
    by_state = defaultdict(list)
    for each in found:
        if each.is_online:
            by_state[each.state].append(each)
    parts = [_sentence(state, by_state[state]) for state in _WORDS if state in by_state]
    if offline := [each.cluster for each in found if not each.is_online]:
        parts.append(f"Offline: {some_of(offline)}.")
    message = " ".join(parts) or "The rule selects no cluster."
    for state in (State.FORBIDDEN, State.FAILED):
        if state in by_state:
            return failed(message, state)
    return running(message) if State.CATCHING_UP in by_state else passed(message)


def _sentence(state: State, found: Sequence[Coverage]) -> str:
    first, text = found[0], f"{_WORDS[state]} in {some_of([each.cluster for each in found])}."
    if first.mirror and state in (State.FORBIDDEN, State.FAILED, State.CAPPED):
        place = f"In {first.cluster}: " if found[1:] else ""
        return f"{text} {place}{first.mirror.message}"
    return text

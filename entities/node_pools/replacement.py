"""One round of replacing a pool's outdated machines. Each new one joins before the old one goes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from entities.clouds.cloud import InstanceType
from entities.machines.machine import Machine, MachinePhase
from entities.node_pools import scaling_state as state
from entities.node_pools.autoscaling import failure_of, note_sold_out
from entities.node_pools.pool import NodePool


@dataclass
class Replacement:
    pool: NodePool
    """The pool with its stored state updated."""
    launch: list[tuple[Machine, InstanceType]] = field(default_factory=list)
    """The old machine, and the size of the one that is to take its place."""
    replaced: list[Machine] = field(default_factory=list)
    """Nodes to drain and end."""
    abandoned: list[Machine] = field(default_factory=list)
    """Machines that failed, or that are no longer wanted and have no instance yet."""

    @property
    def is_empty(self) -> bool:
        return not (self.launch or self.replaced or self.abandoned)


def plan_replacement(
    pool: NodePool,
    machines: Sequence[Machine],
    outdated: Sequence[Machine],
    holders: Collection[str],
    moment: datetime,
    *,
    may_start: bool,
) -> Replacement:
    """`holders` names the machines that must stay for their volumes. Without `may_start`, it only
    finishes what has begun."""
    plan = Replacement(pool.model_copy(deep=True))
    by_name = {each.metadata.name: each for each in machines}
    pairs = [(by_name[new.replaces or ""], new) for new in state.surge(machines)]
    for old, new in pairs:
        _settle(plan, old, new, outdated, holders, moment)
    paired = {each.id for pair in pairs for each in pair}
    single = [each for each in outdated if state.is_serving(each) and each.id not in paired]
    plan.abandoned += [each for each in single if state.is_stalled(each, moment)]
    if may_start and not plan.pool.scaling.replacement_failure and plan.is_empty:
        nodes = [each for each in single if each.phase is MachinePhase.RUNNING]
        due = [each for each in nodes if each.metadata.name not in holders]
        room = max(0, pool.spec.max_surge - in_progress(machines))
        plan.launch = [(old, _size_for(pool, old, moment)) for old in due[:room]]
    return plan


def in_progress(machines: Sequence[Machine]) -> int:
    """How many machines the pool has beyond its size for the sake of replacing others."""
    leaving = sum(each.marked_for_deletion and each.is_replaced for each in machines)
    return len(state.surge(machines)) + leaving


def hold_shrinking(pool: NodePool, machines: Sequence[Machine], moment: datetime) -> None:
    """A new node is idle until the old one's pods have moved to it."""
    until, hold = pool.scaling.no_shrinking_until, timedelta(seconds=state.HOLD_SECONDS)
    if in_progress(machines) and (until is None or until < moment + hold / 2):
        pool.scaling.no_shrinking_until = moment + hold


def _settle(
    plan: Replacement,
    old: Machine,
    new: Machine,
    outdated: Sequence[Machine],
    holders: Collection[str],
    moment: datetime,
) -> None:
    pool = plan.pool
    is_unwanted = new in outdated or old not in outdated
    if new.is_broken:
        plan.abandoned.append(new)
        if not (new.joined_at or is_unwanted):
            failure = pool.last_failure = failure_of(new, moment)
            cause = f"{failure.machine_name} did not become a node: {failure.message.rstrip('.')}."
            pool.scaling.replacement_failure = cause
    elif new.phase is MachinePhase.RUNNING:
        goes = old if old in outdated else new
        if goes.metadata.name not in holders and (goes is new or not new.unready_since):
            plan.replaced.append(goes)
            pool.last_failure = pool.last_failure if _has_failures(pool) else None
    elif is_unwanted and not (new.holds_secret or new.secret_given_at):
        plan.abandoned.append(new)
    elif state.lacks_capacity(new):
        note_sold_out(pool, new.spec.instance_type, moment)
        if state.unsold_sizes(pool, moment):
            plan.abandoned.append(new)


def _has_failures(pool: NodePool) -> bool:
    return bool(pool.scaling.failed_attempts or pool.scaling.replacement_failure)


def _size_for(pool: NodePool, old: Machine, moment: datetime) -> InstanceType:
    """The old one's if the pool still has it, so that its pods fit."""
    sizes = state.available_sizes(pool, moment)
    return next((each for each in sizes if each.name == old.spec.instance_type), sizes[0])

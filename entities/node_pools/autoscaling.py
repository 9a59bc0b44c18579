"""One round of a pool's decisions: which machines to launch and which to retire."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from entities.clouds.cloud import InstanceType
from entities.machines.machine import Machine, MachinePhase
from entities.node_pools import scaling_state as state
from entities.node_pools.demand import Demand, Survey
from entities.node_pools.pool import NodePool, NodePoolFailure, Scaling

REPLACEMENTS, REPLACEMENT_WINDOW_SECONDS = 5, 300
STALE_SECONDS = 180
"""A longer gap between two surveys says nothing about what a node did meanwhile."""


@dataclass
class Decision:
    pool: NodePool
    """The pool with its autoscaler state updated."""
    launch: list[InstanceType] = field(default_factory=list)
    retire: list[Machine] = field(default_factory=list)


def decide(
    pool: NodePool,
    machines: Sequence[Machine],
    moment: datetime,
    seen: tuple[Survey, Demand] | None = None,
    holders: Collection[str] = (),
) -> Decision:
    """Without a survey of the cluster, it neither grows for pods nor shrinks for idleness.

    `holders` names the machines that hold local volumes. Shrinking skips them.
    """
    decision = Decision(pool.model_copy(deep=True))
    _clamp_future_times(decision.pool.scaling, moment)
    _note_success(decision.pool, machines)
    _retire_broken(decision, machines, moment)
    kept = _trim(decision, state.staying(machines), holders)
    _replace_sold_out(decision, kept, moment)
    growth = seen[1].growth.get(pool.metadata.name, []) if seen else []
    _fill(decision, kept, growth, moment)
    if seen:
        _note_idleness(decision.pool, kept, *seen, moment)
        _shrink(decision, kept, holders, moment)
    return decision


def explain(machine: Machine) -> str:
    """A machine's first error, or else an unfinished step's message, or else its phase."""
    checks = machine.status.checks.values()
    messages = [each.error for each in checks if each.error]
    messages += [each.message for each in checks if each.message and not each.status]
    return messages[0] if messages else machine.phase.lower()


def failure_of(machine: Machine, moment: datetime) -> NodePoolFailure:
    return NodePoolFailure(
        machine_name=machine.metadata.name,
        message=explain(machine),
        time=moment,
        console=machine.console_tail,
    )


def note_sold_out(pool: NodePool, instance_type: str, moment: datetime) -> None:
    if any(size.name == instance_type for size in state.unsold_sizes(pool, moment)):
        times = dict(pool.scaling.sold_out_at) | {instance_type: moment}
        pool.scaling.sold_out_at = list(times.items())


def _clamp_future_times(scaling: Scaling, moment: datetime) -> None:
    """Times recorded while the clock was ahead would block the pool until they pass."""
    latest = moment + timedelta(seconds=state.HOLD_SECONDS)
    scaling.no_growth_until = scaling.no_growth_until and min(scaling.no_growth_until, latest)
    scaling.no_shrinking_until = scaling.no_shrinking_until and min(
        scaling.no_shrinking_until, latest
    )
    scaling.failed_at = scaling.failed_at and min(scaling.failed_at, moment)
    scaling.idle_since = {name: min(at, moment) for name, at in scaling.idle_since.items()}
    scaling.replaced_at = [min(at, moment) for at in scaling.replaced_at]
    scaling.sold_out_at = [(name, min(at, moment)) for name, at in scaling.sold_out_at]


def _note_success(pool: NodePool, machines: Sequence[Machine]) -> None:
    failed_at = pool.scaling.failed_at
    if failed_at and any(each.joined_at and each.creation_time >= failed_at for each in machines):
        pool.scaling.failed_attempts, pool.scaling.failed_at, pool.last_failure = 0, None, None


def _retire_broken(decision: Decision, machines: Sequence[Machine], moment: datetime) -> None:
    pool, scaling = decision.pool, decision.pool.scaling
    for machine in machines:
        if machine.marked_for_deletion or not machine.is_broken:
            continue
        decision.retire.append(machine)
        if machine.joined_at:
            scaling.replacements_due += 1
            continue
        if scaling.failed_at is None or machine.creation_time >= scaling.failed_at:
            scaling.failed_attempts += 1
            scaling.failed_at = moment
        pool.last_failure = failure_of(machine, moment)


def _trim(decision: Decision, machines: list[Machine], holders: Collection[str]) -> list[Machine]:
    """Shrink to the maximum. Keeps machines with local volumes, then the oldest busy nodes."""
    limit, scaling = decision.pool.spec.max_count, decision.pool.scaling
    ranked = sorted(
        machines,
        key=lambda each: (
            each.metadata.name not in holders,
            each.joined_at is None,
            not each.status.is_ready,
            each.metadata.name in scaling.idle_since,
            each.id,
        ),
    )
    kept = ranked[: max(limit, sum(each.metadata.name in holders for each in machines))]
    decision.retire += ranked[len(kept) :]
    scaling.kept_over_max = max(0, len(kept) - limit)
    scaling.replacements_due = min(scaling.replacements_due, max(0, limit - len(kept)))
    names = {each.metadata.name for each in kept}
    scaling.idle_since = {name: at for name, at in scaling.idle_since.items() if name in names}
    return kept


def _replace_sold_out(decision: Decision, kept: list[Machine], moment: datetime) -> None:
    """A machine for which no other size is left stays, and retries its own size."""
    pool = decision.pool
    sizes = {size.name: size for size in pool.sizes}
    for machine in filter(state.lacks_capacity, kept):
        # The pool may no longer have the machine's size.
        refused = sizes.get(machine.spec.instance_type, pool.sizes[0])
        note_sold_out(pool, machine.spec.instance_type, moment)
        if others := state.unsold_sizes(pool, moment):
            as_large = [each for each in others if _is_as_large(each, refused)]
            decision.launch.append((as_large or others)[0])
            decision.retire.append(machine)


def _is_as_large(size: InstanceType, other: InstanceType) -> bool:
    return (
        size.vcpus >= other.vcpus
        and size.memory_mib >= other.memory_mib
        and size.gpus >= other.gpus
    )


def _fill(
    decision: Decision, kept: list[Machine], growth: list[InstanceType], moment: datetime
) -> None:
    pool, scaling = decision.pool, decision.pool.scaling
    allowance = state.launch_allowance(pool, kept, moment)
    missing = min(state.shortfall(pool, kept), allowance)
    growth = growth[: state.headroom(pool, kept, moment)]
    since = moment - timedelta(seconds=REPLACEMENT_WINDOW_SECONDS)
    recent = [time for time in scaling.replaced_at if time > since]
    allowed = max(0, REPLACEMENTS - len(recent))
    replacing = min(scaling.replacements_due, allowed, allowance - missing)
    scaling.replacements_due -= replacing
    scaling.replaced_at = recent + [moment] * replacing
    decision.launch += [state.available_sizes(pool, moment)[0]] * (missing + replacing) + growth


def _note_idleness(
    pool: NodePool, kept: list[Machine], survey: Survey, demand: Demand, moment: datetime
) -> None:
    scaling = pool.scaling
    last = scaling.surveyed_at
    known = scaling.idle_since if last and (moment - last).total_seconds() < STALE_SECONDS else {}
    nodes = (each.metadata.name for each in kept if each.phase is MachinePhase.RUNNING)
    scaling.idle_since = {
        name: known.get(name, moment)
        for name in nodes
        if survey.is_idle(name) and name not in demand.expected_on
    }
    scaling.surveyed_at = moment


def _shrink(
    decision: Decision, kept: list[Machine], holders: Collection[str], moment: datetime
) -> None:
    spec, scaling = decision.pool.spec, decision.pool.scaling
    if scaling.no_shrinking_until and moment < scaling.no_shrinking_until:
        return
    nodes = {each.metadata.name: each for each in kept if each.phase is MachinePhase.RUNNING}
    deadline = moment - timedelta(seconds=spec.scale_down_after_seconds)
    idle = ((at, name) for name, at in scaling.idle_since.items() if name not in holders)
    overdue = sorted((at, name) for at, name in idle if at <= deadline)
    for _, name in overdue[: max(0, len(nodes) - spec.min_count)]:
        decision.retire.append(nodes[name])
        del scaling.idle_since[name]

"""Derives from a pool's record and machines how far the pool may scale next."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from entities.clouds.cloud import CloudFailure, InstanceType
from entities.machines.machine import Machine, MachinePhase
from entities.node_pools.pool import NodePool
from entities.timing import TIMING

MAX_ATTEMPTS = 3
SOLD_OUT_SECONDS = 600
STALLED_SECONDS = 600
LAUNCHES_AT_ONCE = 50
HOLD_SECONDS = 300
"""How long the autoscaler does not undo a caller's adding or removing of a node."""

_ARRIVING = (MachinePhase.LAUNCHING, MachinePhase.JOINING)


def is_serving(machine: Machine) -> bool:
    """Whether the machine is a node or is becoming one."""
    phases = (*_ARRIVING, MachinePhase.RUNNING)
    return not machine.marked_for_deletion and machine.phase in phases


def staying(machines: Iterable[Machine]) -> list[Machine]:
    """Those that count towards a pool's size."""
    return [each for each in without_surge(list(machines)) if is_serving(each)]


def surge(machines: Sequence[Machine]) -> list[Machine]:
    """Those that were launched to replace a machine that is still serving."""
    serving = {each.metadata.name for each in machines if is_serving(each)}
    return [each for each in machines if each.replaces in serving and not each.marked_for_deletion]


def without_surge(machines: Sequence[Machine]) -> list[Machine]:
    """What the autoscaler sees: a replacement counts once the old machine no longer does."""
    hidden = {each.id for each in surge(machines)}
    return [each for each in machines if each.id not in hidden]


def is_arriving(machine: Machine) -> bool:
    return not machine.marked_for_deletion and machine.phase in _ARRIVING


def lacks_capacity(machine: Machine) -> bool:
    return _refusals(machine) == {CloudFailure.CAPACITY}


def is_stalled(machine: Machine, moment: datetime) -> bool:
    """Whether its launch waits for something that may take long: capacity, or a person."""
    is_overdue = moment - machine.creation_time > timedelta(seconds=STALLED_SECONDS)
    is_refused = bool(_refusals(machine) - {CloudFailure.TRANSIENT})
    return is_refused or (is_overdue and _awaits_instance(machine))


def _awaits_instance(machine: Machine) -> bool:
    return is_arriving(machine) and not machine.instance_id


def _refusals(machine: Machine) -> set[str]:
    if not _awaits_instance(machine):
        return set()
    return {check.reason for check in machine.status.checks.values() if check.error}


def unsold_sizes(pool: NodePool, moment: datetime) -> list[InstanceType]:
    since = moment - timedelta(seconds=SOLD_OUT_SECONDS)
    sold_out = {name for name, time in pool.scaling.sold_out_at if time > since}
    return [size for size in pool.sizes if size.name not in sold_out]


def available_sizes(pool: NodePool, moment: datetime) -> list[InstanceType]:
    return unsold_sizes(pool, moment) or pool.sizes


def has_given_up(pool: NodePool) -> bool:
    return pool.scaling.failed_attempts >= MAX_ATTEMPTS


def is_backing_off(pool: NodePool, moment: datetime) -> bool:
    attempts, failed_at = pool.scaling.failed_attempts, pool.scaling.failed_at
    if not attempts or failed_at is None:
        return False
    pause = timedelta(seconds=TIMING.pool_first_retry * 4 ** (min(attempts, MAX_ATTEMPTS) - 1))
    return has_given_up(pool) or moment < failed_at + pause


def launch_allowance(pool: NodePool, machines: Sequence[Machine], moment: datetime) -> int:
    """After a failure, machines are launched one at a time until one succeeds."""
    if pool.marked_for_deletion or is_backing_off(pool, moment):
        return 0
    if pool.scaling.failed_attempts:
        return 0 if any(map(is_arriving, machines)) else 1
    return LAUNCHES_AT_ONCE


def shortfall(pool: NodePool, machines: Sequence[Machine]) -> int:
    """How many it is below its minimum, not counting replacements that the rate limit delays."""
    return max(0, pool.spec.min_count - len(staying(machines)) - pool.scaling.replacements_due)


def headroom(pool: NodePool, machines: Sequence[Machine], moment: datetime) -> int:
    """How many it may launch now for pending pods."""
    held = pool.scaling.no_growth_until
    is_troubled = any(
        is_stalled(each, moment) or not (is_serving(each) or each.marked_for_deletion)
        for each in machines
    )
    if is_troubled or pool.scaling.replacements_due or (held and moment < held):
        return 0
    room = min(
        pool.spec.max_count - len(staying(machines)), launch_allowance(pool, machines, moment)
    )
    return max(0, room - shortfall(pool, machines))

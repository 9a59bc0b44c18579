"""What a pool's status says."""

from collections.abc import Sequence
from datetime import datetime

from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, remedy
from entities.machines.machine import Machine
from entities.node_pools import scaling_state as state
from entities.node_pools.autoscaling import REPLACEMENT_WINDOW_SECONDS, REPLACEMENTS, explain
from entities.node_pools.pool import REPLACEMENT_CHECK, NodePool
from entities.records.status import CheckMeta
from services.reconcilers.runtime.steps import Outcome, failed, passed, running

CLUSTER, MACHINES, AUTOSCALING, REMOVAL = "cluster", "machines", "autoscaling", "removal"
STEPS = (
    CheckMeta(name=CLUSTER, title="Cluster", description="The cluster is up and not paused."),
    CheckMeta(name=MACHINES, title="Machines", description="Every machine is a ready node."),
    CheckMeta(name=AUTOSCALING, title="Autoscaling", description="The cluster's pods are known."),
    CheckMeta(
        name=REPLACEMENT_CHECK,
        title="Replacement",
        description="Every machine has the pool's size, image and disk, and the cluster's version.",
        is_optional=True,
    ),
)
REMOVAL_STEPS = (
    CheckMeta(name=REMOVAL, title="Removal", description="Its machines are drained and ended."),
)
PAUSED = "The cluster is paused."
_NAMED_MACHINES = 5


def machines_outcome(pool: NodePool, machines: Sequence[Machine], moment: datetime) -> Outcome:
    unsettled = [each for each in machines if not _is_settled(each)]
    staying = state.staying(machines)
    ready = f"{sum(map(_is_settled, staying))} of {len(staying)} machines are ready."
    if (failure := pool.last_failure) and state.is_backing_off(pool, moment):
        outlook = (
            f"After {state.MAX_ATTEMPTS} attempts no more are launched. Remove the cause, then "
            "call infra_updateNodePool to try again."
            if state.has_given_up(pool)
            else "Another may be launched shortly."
        )
        cause = f"{failure.machine_name} did not become a node: {failure.message.rstrip('.')}."
        return failed(f"{cause} {outlook}", "JOIN")
    if pool.scaling.kept_over_max and (volumes := pool.scaling.spared_volumes):
        cause = f"It stays above its maxCount of {pool.spec.max_count} for local volumes"
        message = f"{ready} {cause}: {volumes}. {remedy('infra_removeNode')}"
        return failed(message, LOCAL_VOLUMES)
    if unsettled:
        return unsettled_outcome(ready, unsettled)
    if due := pool.scaling.replacements_due:
        return running(
            f"{ready} Lost machines wait for their turn to be replaced: {due}. The limit is "
            f"{REPLACEMENTS} in {REPLACEMENT_WINDOW_SECONDS} seconds."
        )
    if len(staying) < pool.spec.min_count:
        return running(f"{ready} The minimum is {pool.spec.min_count}.")
    if len(staying) > pool.spec.max_count:
        return running(f"{ready} The maximum is {pool.spec.max_count}.")
    return passed(ready)


def autoscaling_outcome(pool: NodePool, failure: ApiError | None) -> Outcome:
    if failure:
        return failed(str(failure), failure.code)
    if volumes := pool.scaling.spared_volumes:
        return passed(f"Machines that hold local volumes are kept: {volumes}.")
    is_fixed = pool.spec.min_count == pool.spec.max_count
    return passed("The pool has a fixed size." if is_fixed else "")


def unsettled_outcome(summary: str, machines: Sequence[Machine]) -> Outcome:
    """Name what the machines wait for, those with errors first."""
    worst_first = sorted(machines, key=lambda each: not _reasons(each))
    named = [f"{m.metadata.name}: {explain(m).rstrip('.')}." for m in worst_first[:_NAMED_MACHINES]]
    message = " ".join([summary, *named])
    if reasons := _reasons(worst_first[0]):
        return failed(message, reasons[0])
    return running(message)


def _reasons(machine: Machine) -> list[str]:
    return [each.reason for each in machine.status.checks.values() if each.error]


def _is_settled(machine: Machine) -> bool:
    is_current = machine.sync_status.record_version == machine.record_version
    return machine.status.is_ready and is_current and not machine.marked_for_deletion

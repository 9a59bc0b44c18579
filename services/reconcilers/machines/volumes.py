"""Blocks the removal of a machine that holds local volumes. Every removal runs this check."""

from adapters.kubernetes import Failure, tolerating
from entities.clouds.cloud import InstanceState
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, named, remedy
from entities.machines.machine import MachinePhase
from entities.timing import TIMING
from services.machines.life_cycle import reinstate
from services.machines.local_volumes import live_volumes
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.runtime.job import Superseded
from services.reconcilers.runtime.steps import Outcome, failed, passed, waiting

STEP = "volumes"


async def may_end(context: MachineContext) -> bool:
    """Whether no volume would be lost without consent. After a drain it checks again."""
    instance = context.instance
    has_ended = context.is_gone or (instance and instance.state is InstanceState.ENDING)
    if has_ended or not context.machine.may_hold_volumes:
        return True
    is_drained = context.steps.has_passed("drain")
    return await context.steps.run(
        STEP, lambda: _check(context), inputs=is_drained, rest=TIMING.pending_poll
    )


async def _check(context: MachineContext) -> Outcome:
    machine = context.machine
    try:
        volumes = await live_volumes(context.connector, context.cluster, [machine])
    except ApiError as error:
        return failed(f"It is kept until its volumes are known. {error}", error.code)
    if not volumes:
        return passed()
    await _uncordon(context)
    if not machine.removal_requested:
        # The volumes appeared after the pool's decision, so the pool decides again.
        await context.job.act(lambda tx: reinstate(tx, machine))
        raise Superseded
    machine.phase = MachinePhase.DRAINING
    context.steps.report("drain", waiting())
    return failed(
        f"It is kept, because it holds local volumes: {named(volumes)}. "
        + remedy("infra_removeNode"),
        LOCAL_VOLUMES,
    )


async def _uncordon(context: MachineContext) -> None:
    """The pods that use its volumes can run nowhere else."""
    if context.machine.was_cordoned:
        async with context.kube() as kube:
            with tolerating(Failure.NOT_FOUND):
                await kube.patch(context.node_path, {"spec": {"unschedulable": None}})
        context.machine.was_cordoned = False

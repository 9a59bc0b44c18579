"""The last guard of a machine's local volumes. Every removal passes it, whoever asked for it."""

from adapters.kubernetes import Failure, tolerating
from entities.clouds.cloud import InstanceState
from entities.errors import ApiError
from entities.machines.local_volumes import LOCAL_VOLUMES, named, remedy
from entities.machines.machine import MachinePhase
from services.machines.life_cycle import reinstate
from services.machines.local_volumes import live_volumes
from services.reconcilers.machines.context import Scene
from services.reconcilers.runtime import intervals
from services.reconcilers.runtime.job import Superseded
from services.reconcilers.runtime.steps import Blocked

STEP = "volumes"


async def may_end(scene: Scene) -> bool:
    """Whether that destroys no volume without consent. After a drain it asks the cluster anew."""
    instance = scene.instance
    has_ended = scene.is_gone or (instance and instance.state is InstanceState.ENDING)
    if has_ended or not scene.machine.may_hold_volumes:
        return True
    is_drained = scene.steps.holds("drain")
    return await scene.steps.run(
        STEP, lambda: _check(scene), subject=is_drained, rest=intervals.PENDING
    )


async def _check(scene: Scene) -> None:
    machine = scene.machine
    try:
        volumes = await live_volumes(scene.backend, scene.cluster, [machine])
    except ApiError as error:
        raise Blocked(error.code, f"It is kept until its volumes are known. {error}") from None
    if not volumes:
        return
    await _uncordon(scene)
    if not machine.removal_requested:
        # The volumes are newer than its pool's decision, which the pool now takes again.
        await scene.job.act(lambda tx: reinstate(tx, machine))
        raise Superseded
    machine.phase = MachinePhase.DRAINING
    scene.steps.progress.waiting("drain")
    raise Blocked(
        LOCAL_VOLUMES,
        f"It is kept, because it holds local volumes: {named(volumes)}. "
        + remedy("infra_removeNode"),
    )


async def _uncordon(scene: Scene) -> None:
    """The pods that use its volumes can run nowhere else."""
    if scene.machine.was_cordoned:
        async with scene.kube() as kube:
            with tolerating(Failure.NOT_FOUND):
                await kube.patch(scene.node_path, {"spec": {"unschedulable": None}})
        scene.machine.was_cordoned = False

"""Taking a machine out of its cluster and its cloud."""

from adapters.bootstrap import remove_etcd_member
from entities.built_clusters.distribution import Distribution
from entities.clouds.cloud import InstanceState
from entities.machines.machine import Machine, MachinePhase
from services.built_clusters.pki import pki_of
from services.machines.nodes import hand_over_leadership, readiness
from services.reconcilers.machines import volumes
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.machines.drain import drain
from services.reconcilers.machines.join import delete_token, withdraw_secret
from services.reconcilers.runtime.steps import Outcome, failed, passed, pending, running


async def remove(context: MachineContext) -> bool:
    """Returns whether the removal is complete."""
    machine, steps = context.machine, context.steps
    uses_api = await _concerns_the_cluster(context)
    if uses_api and machine.phase is not MachinePhase.TERMINATING:
        machine.phase = MachinePhase.DRAINING
        if not await _leave_cluster(context):
            return False
    _skip(context, "drain", "etcd")
    # Again, since a pod may have got a volume up to the end of the drain.
    if uses_api and not machine.is_control_plane and not await volumes.may_end(context):
        return False
    _skip(context, volumes.STEP)
    machine.phase = MachinePhase.TERMINATING
    await context.job.publish()
    if not await steps.run("terminate", lambda: _terminate(context), inputs=context.instance):
        return False
    return not uses_api or await steps.run("unregister", lambda: _unregister(context))


def _skip(context: MachineContext, *names: str) -> None:
    for name in names:
        if name in context.machine.status.checks and not context.steps.has_passed(name):
            context.steps.report(name, passed("Not needed."))


async def _concerns_the_cluster(context: MachineContext) -> bool:
    """Whether it may have a node or a token in a cluster that will outlive it."""
    machine = context.machine
    if context.cluster.marked_for_deletion or machine.is_abandoned:
        return False
    if not (machine.secret_given_at or machine.holds_secret or machine.sealed):
        return False
    if machine.is_control_plane and not (machine.joined_at and context.is_running):
        return any(each.joined_at for each in await context.other_control_plane())
    return True


async def _leave_cluster(context: MachineContext) -> bool:
    machine, steps = context.machine, context.steps
    if not machine.may_hold_volumes:
        _skip(context, volumes.STEP)
    elif not (steps.has_passed(volumes.STEP) or await volumes.may_end(context)):
        return False
    is_drained = steps.has_passed("drain") or not machine.joined_at
    if not (
        is_drained or await steps.run("drain", lambda: drain(context), inputs=context.is_running)
    ):
        return False
    if not machine.is_control_plane:
        return True
    # A member that has left etcd cannot be kept, so its second look at the volumes comes first.
    return await volumes.may_end(context) and await steps.run("etcd", lambda: _leave_etcd(context))


async def _leave_etcd(context: MachineContext) -> Outcome:
    others, home = await context.other_control_plane(), context.home
    members = [each for each in others if each.joined_at and _is_in_etcd(each)]
    if not members:
        return _no_quorum(context, 0, 0)
    if home is None or context.name in home.routed:
        return running("Waiting for the endpoint to lead elsewhere.")
    for other in others:
        if other.phase is MachinePhase.JOINING and other.holds_secret:
            return running(f"Waiting for {other.metadata.name} to join the control plane.")
    async with context.kube() as kube:
        ready = await readiness(kube)

        def is_healthy(machine: Machine) -> bool:
            instance = home.instance(machine.metadata.name)
            is_running = instance is not None and instance.state is InstanceState.RUNNING
            return is_running and ready.get(machine.metadata.name, False)

        # Members leave one at a time, dead ones first, which cannot harm the quorum.
        leaving = [each for each in others if each.phase is MachinePhase.DRAINING]
        first = min([context.machine, *leaving], key=lambda each: (is_healthy(each), each.id))
        if first is not context.machine:
            return pending(f"Waiting for {first.metadata.name} to leave the control plane.")
        if (healthy := sum(map(is_healthy, members))) * 2 <= len(members):
            return _no_quorum(context, healthy, len(members))
        distribution = context.cluster.spec.distribution
        if distribution is Distribution.KUBEADM and context.machine.is_replaced:
            # The newest is the last to be replaced.
            heir = max(filter(is_healthy, members), key=lambda each: each.creation_time)
            etcd_ca = pki_of(context.connector.keys, context.cluster).etcd_ca
            await hand_over_leadership(kube, etcd_ca, context.name, heir.metadata.name)
        await remove_etcd_member(kube, distribution, context.name)
    return passed()


def _is_in_etcd(machine: Machine) -> bool:
    return machine.phase is not MachinePhase.TERMINATING


def _no_quorum(context: MachineContext, healthy: int, members: int) -> Outcome:
    return failed(
        f"Removing {context.name} would leave etcd without a quorum: {healthy} of the {members} "
        "other control-plane machines are ready. It goes once most of them are.",
        "QUORUM",
    )


async def _terminate(context: MachineContext) -> Outcome:
    machine, instance, site = context.machine, context.instance, context.site
    if instance:
        if instance.state is not InstanceState.ENDING:
            await (await context.cloud()).terminate(context.owner, instance)
            machine.holds_secret = False
        return pending(f"Waiting for the instance {instance.id} to end.")
    if machine.launch_requested_at and site and not context.is_gone:
        for name, check in site.status.checks.items():
            if name in ("account", "instances") and check.error:
                return failed(check.error, check.reason)
        return running("Making sure that the cloud has no such instance.")
    await withdraw_secret(context)
    return passed()


async def _unregister(context: MachineContext) -> None:
    """Last, because a kubelet that still runs could register its node again."""
    async with context.kube() as kube:
        await delete_token(context, kube)
        await kube.delete_if_present(context.node_path)

"""Launches a machine, has it join, watches it, and removes it.

It never lists instances itself: its site does that for all of its machines at once.
"""

from functools import partial

from entities.base import at_most_now
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clusters.cluster import CLUSTERS
from entities.machines.machine import MACHINES, Machine, MachinePhase
from entities.records.status import CheckMeta
from entities.restores.machines import waits_for_restore
from entities.timing import TIMING
from services.backend import Backend
from services.clouds.sites import sites_of
from services.reconcilers.machines import certificates, volumes
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.machines.join import join
from services.reconcilers.machines.launch import launch, loss, note_instance
from services.reconcilers.machines.removal import remove
from services.reconcilers.machines.watch import watch
from services.reconcilers.runtime.controller import Reconciler
from services.reconcilers.runtime.job import Job, Superseded
from services.reconcilers.runtime.steps import Steps, failed, passed, waiting

_RUNNING = (
    CheckMeta(name="instance", title="Launch the instance"),
    CheckMeta(name="join", title="Join the cluster"),
    CheckMeta(name="node", title="Keep the node ready and labelled"),
)
_VOLUMES = CheckMeta(name=volumes.STEP, title="Check for local volumes")
_DRAIN = CheckMeta(name="drain", title="Drain the node")
_ETCD = CheckMeta(name="etcd", title="Leave etcd")
_ENDING = (
    CheckMeta(name="terminate", title="End the instance"),
    CheckMeta(name="unregister", title="Delete the node"),
)
_FINAL = (MachinePhase.FAILED, MachinePhase.LOST)


def machine_reconciler(backend: Backend) -> Reconciler[Machine]:
    reconcile = partial(_reconcile, backend)
    return Reconciler(MACHINES, reconcile, interruptible=False, follows={CLUSTERS: "clusterName"})


async def _reconcile(backend: Backend, job: Job[Machine]) -> float | None:
    machine = job.record
    clusters = backend.store.records(MANAGED_CLUSTERS, machine.account_name)
    if (cluster := await clusters.get({"_id": machine.cluster_id})) is None:
        await job.forget()
        return None
    goes_with_cluster = cluster.marked_for_deletion and not machine.marked_for_deletion
    if (cluster.paused and machine.marked_for_deletion) or cluster.forgotten or goes_with_cluster:
        return TIMING.machine_settled_poll
    if waits_for_restore(cluster, machine):
        return TIMING.machine_settled_poll
    machine.launch_requested_at = at_most_now(machine.launch_requested_at)
    machine.secret_given_at = at_most_now(machine.secret_given_at)
    machine.unready_since = at_most_now(machine.unready_since)
    steps = Steps(machine, _checks(machine), job.memory)
    sites = await sites_of(backend.store, cluster)
    context = MachineContext(
        backend.connector, backend.cloud_sites, backend.versions, job, steps, cluster, sites
    )
    this_version = {"_id": machine.id, "recordVersion": machine.record_version}
    stored = backend.store.records(MACHINES, machine.account_name)
    # Its site may just have moved to another secret, together with it.
    if context.site is None and not await stored.documents(this_version, ["_id"]):
        raise Superseded
    if cluster.paused:
        if machine.joined_at:
            await certificates.keep_valid(context)
            await job.publish()
        return TIMING.machine_settled_poll
    note_instance(context)
    if not machine.marked_for_deletion:
        await _keep_running(context)
    elif await remove(context):
        await job.forget()
        return None
    await job.publish()
    is_settled = machine.phase in (MachinePhase.RUNNING, *_FINAL)
    return TIMING.machine_settled_poll if is_settled else TIMING.busy_poll


def _checks(machine: Machine) -> tuple[CheckMeta, ...]:
    if not machine.marked_for_deletion:
        return (*_RUNNING, certificates.STEP) if machine.is_control_plane else _RUNNING
    if not machine.is_control_plane:
        return (_VOLUMES, _DRAIN, *_ENDING)
    return (*([_VOLUMES] if machine.is_replaced else []), _DRAIN, _ETCD, *_ENDING)


async def _keep_running(context: MachineContext) -> None:
    machine, steps = context.machine, context.steps
    if machine.phase is MachinePhase.FAILED:
        _resume_if_revised(context)
    if _was_restarted(context):
        machine.phase = MachinePhase.RUNNING
    if machine.phase in _FINAL:
        return
    if why := loss(context):
        machine.phase = MachinePhase.LOST
        steps.report("instance", failed(why, "LOST"))
        return
    if machine.phase is MachinePhase.LAUNCHING:
        await steps.run("instance", lambda: launch(context), inputs=machine.instance_id)
    else:
        steps.report("instance", passed())
    if machine.phase is MachinePhase.JOINING:
        await steps.run("join", lambda: join(context))
    if machine.phase is MachinePhase.RUNNING:
        steps.report("join", passed())
        await steps.run("node", lambda: watch(context))
        await certificates.keep_valid(context)


def _was_restarted(context: MachineContext) -> bool:
    """A stopped instance keeps its disk, so its node can come back until it has been replaced."""
    machine = context.machine
    was_stopped = machine.phase is MachinePhase.LOST and machine.status.checks["instance"].error
    return bool(was_stopped and machine.joined_at and context.is_running)


def _resume_if_revised(context: MachineContext) -> None:
    machine = context.machine
    failures = {name: check for name, check in machine.status.checks.items() if check.error}
    if all(check.generation < machine.record_version for check in failures.values()):
        machine.phase = MachinePhase.LAUNCHING
        machine.secret_given_at = machine.console_tail = None
        for name in failures:
            context.steps.report(name, waiting())

"""Launches a machine's instance, and tracks its state in the cloud."""

from adapters.bootstrap import NodeBoot, NodeRole, user_data
from entities.base import now
from entities.clouds.cloud import (
    CloudError,
    CloudFailure,
    Instance,
    InstanceState,
    MachinePlan,
    Network,
)
from entities.clouds.site import Site
from entities.machines.machine import MachinePhase
from entities.machines.outdated import version_of
from services.clouds.sites import ensure_site
from services.reconcilers.machines.context import MachineContext
from services.reconcilers.machines.labels import claim
from services.reconcilers.runtime.steps import StopStep, running

_UNCERTAIN = (CloudFailure.PENDING, CloudFailure.TRANSIENT)


async def launch(context: MachineContext) -> None:
    machine = context.machine
    if machine.instance_id is None:
        network = await _network(context)
        if not machine.founds_cluster and not any(
            each.joined_at for each in await context.other_control_plane()
        ):
            raise StopStep(running("Waiting for the control plane."))
        try:
            await _request(context, network)
        except CloudError as error:
            if error.failure is CloudFailure.INVALID:
                machine.phase = MachinePhase.FAILED
            raise
    if not context.is_running:
        raise StopStep(running("Waiting for the instance to start."))
    machine.phase = MachinePhase.JOINING


def note_instance(context: MachineContext) -> None:
    """Also adopts an instance whose launch was never answered."""
    if instance := context.instance:
        context.machine.was_listed = True
        _note(context, instance)


def loss(context: MachineContext) -> str | None:
    """Why the machine is lost, if the cloud shows its instance as stopped or ended."""
    instance, instance_id = context.instance, context.machine.instance_id
    if instance and instance.state is InstanceState.STOPPED:
        return f"The instance {instance_id} was stopped."
    if (instance and instance.state is InstanceState.ENDING) or (instance_id and context.is_gone):
        return f"The instance {instance_id} has ended."
    return None


def node_boot(context: MachineContext) -> NodeBoot:
    machine, spec, home = context.machine, context.cluster.spec, context.home
    if not (home and home.network and home.network.endpoint):
        raise StopStep(running("Waiting for the cluster's endpoint."))
    role = NodeRole.CONTROL_PLANE if machine.is_control_plane else NodeRole.WORKER
    return NodeBoot(
        cluster_id=context.cluster.id,
        node_name=context.name,
        cloud=context.cloud_sites.clouds[machine.spec.place.provider],
        region=machine.spec.place.region,
        distribution=spec.distribution,
        version=version_of(context.cluster, machine),
        role=NodeRole.FIRST if machine.founds_cluster else role,
        endpoint=home.network.endpoint,
        pod_cidr=spec.pod_cidr,
        service_cidr=spec.service_cidr,
        dns_domain=spec.dns_domain,
        registry_mirrors=spec.mirrors(),
        labels=machine.spec.all_labels(machine.pool_name),
        taints=machine.spec.node_taints,
        gpu=machine.spec.gpu,
        remote=context.site is not home,
        disabled_addons=context.cluster.disabled_addons,
        restores=machine.founds_cluster and context.cluster.is_restoring,
    )


async def _network(context: MachineContext) -> Network:
    spec, site = context.machine.spec, context.site
    if site is None:
        await context.job.write(
            lambda tx: ensure_site(tx, context.cluster, spec.place, [spec.zone])
        )
    elif _is_usable(context, site) and site.network and spec.zone in site.network.subnets:
        return site.network
    why = site and site.sync_status.error
    raise StopStep(
        running(f"Waiting for the network in {spec.zone}" + (f": {why}" if why else "."))
    )


def _is_usable(context: MachineContext, keeper: Site) -> bool:
    own = [each for each in context.sites if each.place == context.machine.spec.place]
    return all(
        not each.marked_for_deletion
        and (check := each.status.checks.get("account"))
        and check.status
        for each in (keeper, *own)
    )


async def _request(context: MachineContext, network: Network) -> None:
    machine, spec = context.machine, context.machine.spec
    try:
        script = user_data(node_boot(context))
    except ValueError as error:
        raise CloudError(CloudFailure.INVALID, f"The machine cannot boot: {error}") from None
    cloud = await context.cloud()
    plan = MachinePlan(
        name=context.name,
        is_control_plane=machine.is_control_plane,
        zone=spec.zone,
        instance_type=spec.instance_type,
        image=await cloud.image(spec.image, spec.architecture),
        spot=spec.spot,
        disk_gib=spec.disk_gib,
        disk_type=spec.disk_type,
        user_data=script,
    )
    earlier, machine.launch_requested_at = machine.launch_requested_at, now()
    claim(machine)
    await context.job.publish()
    try:
        _note(context, await cloud.launch(context.owner, network, plan))
    except CloudError as error:
        if error.failure not in _UNCERTAIN:
            machine.launch_requested_at = earlier
        raise


def _note(context: MachineContext, instance: Instance) -> None:
    machine = context.machine
    machine.instance_id = instance.id
    machine.private_address = instance.private_address
    machine.public_address = instance.public_address

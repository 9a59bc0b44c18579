"""From a record to a running instance, and what the cloud says of it afterwards."""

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
from entities.clouds.provider_secret import CloudProvider
from entities.clouds.site import Site
from entities.machines.machine import MachinePhase
from services.clouds.sites import ensure_site
from services.reconcilers.machines.context import Scene
from services.reconcilers.machines.labels import claim
from services.reconcilers.runtime.steps import Waiting

_UNCERTAIN = (CloudFailure.PENDING, CloudFailure.TRANSIENT)


async def launch(scene: Scene) -> None:
    machine = scene.machine
    if machine.instance_id is None:
        network = await _network(scene)
        if not machine.founds_cluster and not any(
            each.joined_at for each in await scene.other_control_plane()
        ):
            raise Waiting("Waiting for the control plane.")
        try:
            await _request(scene, network)
        except CloudError as error:
            if error.failure is CloudFailure.INVALID:
                machine.phase = MachinePhase.FAILED
            raise
    if not scene.is_running:
        raise Waiting("Waiting for the instance to start.")
    machine.phase = MachinePhase.JOINING


def note_instance(scene: Scene) -> None:
    """Also adopts an instance whose launch was never answered."""
    if instance := scene.instance:
        scene.machine.was_listed = True
        _note(scene, instance)


def loss(scene: Scene) -> str | None:
    """The cloud's word that the machine is of no more use."""
    instance, instance_id = scene.instance, scene.machine.instance_id
    if instance and instance.state is InstanceState.STOPPED:
        return f"The instance {instance_id} was stopped."
    if (instance and instance.state is InstanceState.ENDING) or (instance_id and scene.is_gone):
        return f"The instance {instance_id} has ended."
    return None


def node_boot(scene: Scene) -> NodeBoot:
    machine, spec, home = scene.machine, scene.cluster.spec, scene.home
    if not (home and home.network and home.network.endpoint):
        raise Waiting("Waiting for the cluster's endpoint.")
    role = NodeRole.CONTROL_PLANE if machine.is_control_plane else NodeRole.WORKER
    return NodeBoot(
        cluster_id=scene.cluster.id,
        node_name=scene.name,
        provider="aws" if machine.spec.place.provider is CloudProvider.AWS else "gcp",
        region=machine.spec.place.region,
        distribution=spec.distribution,
        version=spec.version,
        role=NodeRole.FIRST if machine.founds_cluster else role,
        endpoint=home.network.endpoint,
        pod_cidr=spec.pod_cidr,
        service_cidr=spec.service_cidr,
        dns_domain=spec.dns_domain,
        registry_mirrors=spec.mirrors(),
        labels=machine.spec.all_labels(machine.pool_name),
        taints=machine.spec.node_taints,
        gpu=machine.spec.gpu,
        remote=scene.site is not home,
        disabled_addons=scene.cluster.disabled_addons,
    )


async def _network(scene: Scene) -> Network:
    spec, site = scene.machine.spec, scene.site
    if site is None:
        await scene.job.write(lambda tx: ensure_site(tx, scene.cluster, spec.place, [spec.zone]))
    elif _is_usable(scene, site) and site.network and spec.zone in site.network.subnets:
        return site.network
    why = site and site.sync_status.error
    raise Waiting(f"Waiting for the network in {spec.zone}" + (f": {why}" if why else "."))


def _is_usable(scene: Scene, keeper: Site) -> bool:
    own = [each for each in scene.sites if each.place == scene.machine.spec.place]
    return all(
        not each.marked_for_deletion
        and (check := each.status.checks.get("account"))
        and check.status
        for each in (keeper, *own)
    )


async def _request(scene: Scene, network: Network) -> None:
    machine, spec = scene.machine, scene.machine.spec
    try:
        script = user_data(node_boot(scene))
    except ValueError as error:
        raise CloudError(CloudFailure.INVALID, f"The machine cannot boot: {error}") from None
    cloud = await scene.cloud()
    plan = MachinePlan(
        name=scene.name,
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
    await scene.job.publish()
    try:
        _note(scene, await cloud.launch(scene.owner, network, plan))
    except CloudError as error:
        if error.failure not in _UNCERTAIN:
            machine.launch_requested_at = earlier
        raise


def _note(scene: Scene, instance: Instance) -> None:
    machine = scene.machine
    machine.instance_id = instance.id
    machine.private_address = instance.private_address
    machine.public_address = instance.public_address

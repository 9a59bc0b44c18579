"""Compute Engine instances and their join secrets."""

from adapters.gcp import families
from adapters.gcp.references import INSTANCES, MACHINE_TYPES, SUBNETWORKS, Reference, name_of
from adapters.gcp.refusals import is_pending, is_under_way, never_quoting, pending
from adapters.gcp.region import RegionApi, checked_name
from adapters.gcp.resources.ownership import (
    Mark,
    control_plane_tag,
    instance_name,
    is_owned,
    label_filter,
    labels,
    read_mark,
)
from entities.base import Document
from entities.clouds.cloud import CloudError, Instance, InstanceState, MachinePlan, Owner, invalid

JOIN_SECRET_KEY = "fleetgraph-join"
"""The instance metadata key that holds a machine's join secret until it has joined."""
CONSOLE_BYTES = 64 * 1024
_STATES = {
    "RUNNING": InstanceState.RUNNING,
    "PENDING_STOP": InstanceState.ENDING,
    "STOPPING": InstanceState.ENDING,
    "DEPROVISIONING": InstanceState.ENDING,
    "STOPPED": InstanceState.STOPPED,
    "SUSPENDING": InstanceState.STOPPED,
    "SUSPENDED": InstanceState.STOPPED,
    # It still exists, and can be started again.
    "TERMINATED": InstanceState.STOPPED,
}
MAX_USER_DATA_BYTES = 256 * 1024
MAX_DISK_GIB = 65536
PUBLIC_ACCESS = {"name": "External NAT", "type": "ONE_TO_ONE_NAT"}


def instance_reference(api: RegionApi, instance: Instance) -> Reference:
    return api.reference(INSTANCES, instance_name(instance.name), instance.zone)


async def owned_instances(api: RegionApi, owner: Owner) -> dict[Reference, Document]:
    listed = await api.listing(INSTANCES, label_filter(owner.installation_id))
    return {target: machine for target, machine in listed.items() if is_owned(machine, owner)}


def has_started(machine: Document) -> bool:
    return machine.get("status") == "RUNNING" or "lastStartTimestamp" in machine


def as_instance(machine: Document) -> Instance:
    mark, interface = read_mark(machine), machine["networkInterfaces"][0]
    return Instance(
        name=(mark and mark.machine) or machine["name"],
        id=machine["id"],
        zone=name_of(machine["zone"]),
        instance_type=name_of(machine["machineType"]),
        state=_STATES.get(machine.get("status", ""), InstanceState.STARTING),
        private_address=interface.get("networkIP"),
        public_address=interface.get("accessConfigs", [{}])[0].get("natIP"),
    )


async def set_secret(api: RegionApi, owner: Owner, instance: Instance, secret: str | None) -> None:
    target = instance_reference(api, instance)
    machine = await _find(api, owner, instance)
    if machine is None:
        if secret is None:
            return
        raise pending(f"{target} is not visible yet")
    metadata = machine["metadata"]
    present = {item["key"]: item.get("value", "") for item in metadata.get("items", [])}
    if present.get(JOIN_SECRET_KEY) != secret:
        wanted = present | {JOIN_SECRET_KEY: secret}
        items = [{"key": key, "value": value} for key, value in wanted.items() if value is not None]
        body = {"items": items, "fingerprint": metadata["fingerprint"]}
        with never_quoting(secret or present[JOIN_SECRET_KEY]):
            await api.change(target, "setMetadata", body)


async def console_output(api: RegionApi, instance: Instance) -> str:
    parameters = instance_reference(api, instance).parameters | {"start": -CONSOLE_BYTES}
    try:
        output = await api.compute.get("instances", "getSerialPortOutput", parameters)
    except CloudError as error:
        # Only a running machine has a console.
        if is_pending(error):
            return ""
        raise
    return str((output or {}).get("contents", ""))


async def terminate(api: RegionApi, owner: Owner, instance: Instance) -> None:
    if await _find(api, owner, instance) is None:
        return
    try:
        await api.delete(instance_reference(api, instance))
    except CloudError as error:
        if not is_under_way(error):
            raise


async def _find(api: RegionApi, owner: Owner, instance: Instance) -> Document | None:
    machine = await api.find(instance_reference(api, instance))
    is_it = machine and machine["id"] == instance.id and is_owned(machine, owner)
    return machine if is_it else None


async def launch(api: RegionApi, owner: Owner, plan: MachinePlan) -> Instance:
    """Pending until the machine runs: before that, the zone can still turn out to have none."""
    name = instance_name(plan.name)
    # Compute Engine keeps names unique only within a zone.
    existing = [
        pair for pair in (await owned_instances(api, owner)).items() if pair[0].name == name
    ]
    if existing:
        target, machine = existing[0]
    else:
        await api.require_zones([plan.zone])
        target = api.reference(INSTANCES, name, plan.zone)
        machine = await api.ensure(owner, target, await _body(api, owner, plan))
    if not has_started(machine):
        raise pending(f"{target} is being created")
    return as_instance(machine)


async def _body(api: RegionApi, owner: Owner, plan: MachinePlan) -> Document:
    if len(plan.user_data.encode()) > MAX_USER_DATA_BYTES:
        raise invalid("the machine's user data exceeds 256 KiB; list fewer registry mirrors")
    size = api.reference(MACHINE_TYPES, checked_name(plan.instance_type, "machine type"), plan.zone)
    machine_type = await api.find(size)
    if machine_type is None:
        raise invalid(f"{plan.zone} does not offer {size.name}; choose another zone or type")
    description = Mark(owner, api.region, plan.name).description
    subnet = api.own(SUBNETWORKS, owner)
    metadata = {"user-data": plan.user_data, "block-project-ssh-keys": "true"}
    # No service account is named, so pods find no Google credentials on the machine.
    return {
        "description": description,
        "labels": labels(owner),
        "machineType": size.link,
        "tags": {"items": [control_plane_tag(owner, api.region)] if plan.is_control_plane else []},
        "canIpForward": True,
        "networkInterfaces": [{"subnetwork": subnet.link, "accessConfigs": [PUBLIC_ACCESS]}],
        "disks": [_boot_disk(plan, {"description": description, "labels": labels(owner)})],
        "scheduling": _scheduling(plan, machine_type),
        "metadata": {"items": [{"key": key, "value": value} for key, value in metadata.items()]},
    }


def _boot_disk(plan: MachinePlan, marks: Document) -> Document:
    if not 0 < plan.disk_gib <= MAX_DISK_GIB:
        raise invalid(f"a boot disk has at most {MAX_DISK_GIB} GiB; correct its size")
    kind = families.boot_disk_type(plan.instance_type, checked_name(plan.disk_type, "disk type"))
    contents = {
        "sourceImage": plan.image,
        "diskSizeGb": plan.disk_gib,
        "diskType": f"zones/{plan.zone}/diskTypes/{kind}",
    }
    return {"boot": True, "autoDelete": True, "initializeParams": contents | marks}


def _scheduling(plan: MachinePlan, machine_type: Document) -> Document:
    if plan.spot:
        return {
            "provisioningModel": "SPOT",
            "instanceTerminationAction": "DELETE",
            "onHostMaintenance": "TERMINATE",
            "automaticRestart": False,
        }
    maintenance = {} if families.can_migrate(machine_type) else {"onHostMaintenance": "TERMINATE"}
    return {"automaticRestart": True, **maintenance}

"""Creating a machine."""

from adapters.gcp import families
from adapters.gcp.references import INSTANCES, MACHINE_TYPES, SUBNETWORKS
from adapters.gcp.refusals import invalid, pending
from adapters.gcp.region import RegionApi, checked_name
from adapters.gcp.resources.machines import as_instance, has_started, owned_instances
from adapters.gcp.resources.ownership import Mark, control_plane_tag, instance_name, labels
from entities.base import Document
from entities.clouds.cloud import Instance, MachinePlan, Owner

MAX_USER_DATA_BYTES = 256 * 1024
MAX_DISK_GIB = 65536
PUBLIC_ACCESS = {"name": "External NAT", "type": "ONE_TO_ONE_NAT"}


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

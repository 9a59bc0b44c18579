"""Machines that exist: their state, their join secret, their console and their end."""

from adapters.gcp.references import INSTANCES, Reference, name_of
from adapters.gcp.refusals import is_pending, is_under_way, never_quoting, pending
from adapters.gcp.region import RegionApi
from adapters.gcp.resources.ownership import instance_name, is_owned, label_filter, read_mark
from entities.base import Document
from entities.clouds.cloud import CloudError, Instance, InstanceState, Owner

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
        output = await api.session.get("instances", "getSerialPortOutput", parameters)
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

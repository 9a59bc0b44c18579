"""What the simulated Compute Engine demands of a new resource, and what it fills in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_network

from tests.support.gcp.catalogue import MACHINE_TYPES, PUBLIC_IMAGES
from tests.support.gcp.store import Store, bad, fingerprint, link, path_of


@dataclass(frozen=True)
class Call:
    store: Store
    allocate: Callable
    require: Callable
    """Refuses the call unless the caller has these permissions."""
    parameters: dict
    path: str
    """Of the resource that the call is about."""
    body: dict

    @property
    def place(self):
        return self.path.rsplit("/", 2)[0]

    def resolve(self, url, kind, *permissions):
        self.require(*permissions)
        return self.store.resolve(self.parameters["project"], url, kind)


def check_labels(labels):
    for key, value in labels.items():
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", f"{key}={value}"):
            raise bad(f"Invalid value for field 'resource.labels': '{key}'")


def checked_metadata(metadata):
    items = metadata.get("items", [])
    if len({item["key"] for item in items}) < len(items):
        raise bad("Metadata has duplicate keys")
    for item in items:
        if len(item["value"].encode()) > 256 * 1024:
            raise bad(f"Invalid value for field 'resource.items[0].value': '{item['value'][:99]}'")
    return {"items": items, "fingerprint": fingerprint()}


def check_sources(rule):
    try:
        versions = {ip_network(source).version for source in rule.get("sourceRanges", [])}
    except ValueError:
        raise bad("Invalid value for field 'resource.sourceRanges'") from None
    if len(versions) > 1:
        raise bad("Mixture of IPv4 and IPv6 in the same rule is not allowed")


def check_backends(call, backends):
    for backend in backends:
        if not backend["group"].startswith("https://") or backend["balancingMode"] != "CONNECTION":
            raise bad("Invalid value for field 'resource.backends'")
        call.resolve(backend["group"], "instanceGroups", "instanceGroups.use")


def claim_address(call, address):
    call.require("addresses.use")
    for path, reserved in call.store.all("addresses").items():
        if reserved["address"] == address and call.store.ready(path) and not call.store.users(path):
            return address
    raise bad(f"The specified external IP address '{address}' is in use or was not found")


def access_config(call, wanted, private_address):
    call.require("subnetworks.useExternalIp")
    address = claim_address(call, wanted["natIP"]) if "natIP" in wanted else private_address
    return {"name": "external-nat"} | wanted | {"natIP": address}


def find_image(store, path):
    project, _, family = path.partition("/global/images/family/")
    for image_path, image in (store.offered | store.all("images")).items():
        if family and image_path.startswith(f"{project}/") and image.get("family") == family:
            return image
    return store.existing(path)


def _on_network(call):
    return {"network": call.resolve(call.body["network"], "networks", "networks.updatePolicy")}


def _google_route(call, network, next_hop):
    path = f"projects/{call.parameters['project']}/global/routes/default-route-{fingerprint()}"
    call.store.add(path, {"network": network, "goesWith": call.path} | next_hop)


def _network(call):
    if call.body.get("autoCreateSubnetworks") is not False:
        raise bad("Only custom mode networks are simulated")
    _google_route(call, link(call.path), {"nextHopGateway": "default-internet-gateway"})
    return {}


def _subnetwork(call):
    network = _on_network(call)["network"]
    try:
        wanted = ip_network(call.body["ipCidrRange"])
    except ValueError:
        raise bad("Invalid value for field 'resource.ipCidrRange'") from None
    for other in call.store.all("subnetworks").values():
        if other["network"] == network and wanted.overlaps(ip_network(other["ipCidrRange"])):
            raise bad(f"Invalid IPCidrRange: {wanted} conflicts with {other['name']}")
    _google_route(call, network, {"nextHopNetwork": network})
    return {"network": network}


def _firewall(call):
    check_sources(call.body)
    everyone = (
        {} if call.body.keys() & {"sourceRanges", "sourceTags"} else {"sourceRanges": ["0.0.0.0/0"]}
    )
    return _on_network(call) | everyone


def _address(call):
    return {"address": call.allocate(), "labels": {}, "labelFingerprint": fingerprint()}


def _instance_group(call):
    network = call.resolve(call.body["network"], "networks")
    call.store.members[call.path] = set()
    return {"network": network}


def _health_check(call):
    if f"{call.body['type'].lower()}HealthCheck" not in call.body:
        raise bad("The health check's type and its settings do not match")
    if call.body.get("timeoutSec", 5) > call.body.get("checkIntervalSec", 5):
        raise bad("timeoutSec must not exceed checkIntervalSec")
    return {}


def _backend_service(call):
    checks = call.body.get("healthChecks", [])
    if len(checks) != 1:
        raise bad("A backend service needs one health check")
    check_backends(call, call.body.get("backends", []))
    check = call.resolve(checks[0], "healthChecks", "regionHealthChecks.useReadOnly")
    return {"healthChecks": [check], "fingerprint": fingerprint()}


def _forwarding_rule(call):
    body = call.body
    service = call.resolve(body["backendService"], "backendServices", "regionBackendServices.use")
    scheme = call.store.existing(path_of(service))["loadBalancingScheme"]
    if scheme != body["loadBalancingScheme"]:
        raise bad("The load balancing schemes of the rule and its backend service differ")
    address = claim_address(call, body["IPAddress"]) if "IPAddress" in body else call.allocate()
    filled = {"backendService": service, "IPAddress": address}
    return filled | {"labels": {}, "labelFingerprint": fingerprint()}


def _instance(call):
    body, zone = call.body, call.parameters["zone"]
    for field in ("labels", "metadata", "tags"):
        if body.get(field):
            call.require(f"instances.set{field.title()}")
    if body.get("serviceAccounts"):
        call.require("instances.setServiceAccount")
    machine_type = call.resolve(body["machineType"], "machineTypes")
    size = MACHINE_TYPES[machine_type.rpartition("/")[2]]
    _check_scheduling(body.get("scheduling", {}), machine_type, size)
    (wanted,) = body["networkInterfaces"]
    subnet = call.resolve(wanted["subnetwork"], "subnetworks", "subnetworks.use")
    if f"/zones/{zone}/" not in machine_type or f"/regions/{zone[:-2]}/" not in subnet:
        raise bad("The machine type and the subnetwork must be where the instance is")
    metadata, disk = checked_metadata(body.get("metadata", {})), _boot_disk(call, size)
    address = call.allocate()
    interface = {
        "name": "nic0",
        "subnetwork": subnet,
        "network": call.store.existing(path_of(subnet))["network"],
        "networkIP": address,
        "accessConfigs": [access_config(call, a, address) for a in wanted.get("accessConfigs", [])],
    }
    source = call.store.add(f"{call.place}/disks/{body['name']}", disk)["selfLink"]
    return {
        "zone": link(call.place),
        "machineType": machine_type,
        "status": "PROVISIONING",
        "networkInterfaces": [interface],
        "metadata": metadata,
        "disks": [{"source": source, "autoDelete": body["disks"][0].get("autoDelete", False)}],
    }


def _check_scheduling(scheduling, machine_type, size):
    is_spot = scheduling.get("provisioningModel") == "SPOT"
    migrates = scheduling.get("onHostMaintenance", "MIGRATE") == "MIGRATE"
    if migrates and (is_spot or size.accelerator):
        raise bad("Spot instances and those with accelerators do not support live migration")
    if is_spot and (scheduling.get("automaticRestart", True) or "/m2-" in machine_type):
        raise bad("This scheduling is not valid for a Spot instance")
    if not is_spot and not migrates and "/e2-" in machine_type:
        raise bad("e2 instances do not support onHostMaintenance=TERMINATE unless preemptible")
    if not is_spot and "instanceTerminationAction" in scheduling:
        raise bad("A termination action needs a Spot instance")


def _boot_disk(call, size):
    (disk,) = call.body["disks"]
    wanted = disk["initializeParams"]
    call.require("disks.create", *(["disks.setLabels"] if wanted.get("labels") else []))
    check_labels(wanted.get("labels", {}))
    image = find_image(call.store, path_of(wanted["sourceImage"]))
    if f"/{PUBLIC_IMAGES}/" not in image["selfLink"]:
        call.require("images.useReadOnly")
    place, _, kind = wanted["diskType"].rpartition("/diskTypes/")
    if not place.endswith(call.parameters["zone"]) or kind not in size.disks:
        raise bad(f"{kind} disk type cannot be used by this machine type")
    if image["architecture"] != size.architecture:
        raise bad("The boot disk's architecture is not compatible with the machine type's")
    if int(wanted["diskSizeGb"]) < 10 or not disk.get("boot"):
        raise bad("The boot disk cannot be smaller than the image (10 GB)")
    marks = {field: wanted[field] for field in ("labels", "description") if field in wanted}
    return marks | {"type": wanted["diskType"], "sizeGb": wanted["diskSizeGb"]}


CREATORS = {
    "addresses": _address,
    "firewalls": _firewall,
    "forwardingRules": _forwarding_rule,
    "instanceGroups": _instance_group,
    "instances": _instance,
    "networks": _network,
    "regionBackendServices": _backend_service,
    "regionHealthChecks": _health_check,
    "subnetworks": _subnetwork,
}

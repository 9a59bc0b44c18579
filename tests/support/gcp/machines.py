"""The simulated Compute Engine's machines, as seen from inside and from the network."""

from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from tests.support.gcp.store import access_configs, path_of
from tests.support.simulated import SimulatedInstance

_METADATA = "/computeMetadata/v1/"


def running(store):
    return {path: one for path, one in store.all("instances").items() if one["status"] == "RUNNING"}


def shown(instance):
    private = instance["networkInterfaces"][0]["networkIP"]
    return SimulatedInstance(
        id=instance["id"],
        name=instance["name"],
        zone=instance["zone"].rpartition("/")[2],
        instance_type=instance["machineType"].rpartition("/")[2],
        user_data=_attributes(instance).get("user-data", ""),
        private_address=private,
        public_address=_public_address(instance) or private,
    )


def endpoints(store):
    machines = running(store)
    leads = {
        reserved["address"]: [
            one["id"] for one in machines.values() if _public_address(one) == reserved["address"]
        ]
        for reserved in store.all("addresses").values()
    }
    for rule in store.all("forwardingRules").values():
        if service := store.resources.get(path_of(rule.get("backendService", ""))):
            groups = [path_of(backend["group"]) for backend in service.get("backends", [])]
            members = {path for group in groups for path in store.members.get(group, ())}
            leads[rule["IPAddress"]] = [one["id"] for p, one in machines.items() if p in members]
    return leads


def admits(store, instance, source, protocol, port):
    tags = set(instance.get("tags", {}).get("items", []))
    return any(
        rule["network"] == instance["networkInterfaces"][0]["network"]
        and not rule.get("disabled")
        and (not rule.get("targetTags") or tags & set(rule["targetTags"]))
        and any(ip_address(source) in ip_network(cidr) for cidr in rule.get("sourceRanges", []))
        and any(
            entry["IPProtocol"] in ("all", protocol)
            and str(port) in entry.get("ports", [str(port)])
            for entry in rule["allowed"]
        )
        for rule in store.all("firewalls").values()
    )


def metadata(instance, method, target, headers):
    headers = {name.lower(): value for name, value in headers.items()}
    if headers.get("metadata-flavor") != "Google" or "x-forwarded-for" in headers:
        return 403, "Missing Metadata-Flavor:Google header."
    if method != "GET":
        return 405, "Method not allowed"
    project = path_of(instance["selfLink"]).split("/")[1]
    seen, interface = shown(instance), "instance/network-interfaces/0"
    values = {
        "project/project-id": project,
        "instance/id": seen.id,
        "instance/name": seen.name,
        "instance/hostname": f"{seen.name}.{seen.zone}.c.{project}.internal",
        "instance/zone": f"projects/123456789012/zones/{seen.zone}",
        "instance/machine-type": f"projects/123456789012/machineTypes/{seen.instance_type}",
        f"{interface}/ip": seen.private_address,
        f"{interface}/access-configs/0/external-ip": _public_address(instance) or "",
        **{f"instance/attributes/{key}": value for key, value in _attributes(instance).items()},
    }
    path = urlsplit(target).path
    value = values.get(path.removeprefix(_METADATA)) if path.startswith(_METADATA) else None
    return (404, "Not found") if value is None else (200, value)


def _attributes(instance):
    return {item["key"]: item["value"] for item in instance["metadata"]["items"]}


def _public_address(instance):
    return next((access["natIP"] for access in access_configs(instance)), None)

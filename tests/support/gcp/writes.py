"""The simulated Compute Engine's writes.

Each refuses a bad request at once, and returns what happens when its operation ends.
"""

from tests.support.gcp import creation
from tests.support.gcp.store import (
    Refused,
    access_configs,
    bad,
    check_fingerprint,
    fingerprint,
    kind_of,
    path_of,
)


def insert(call, service):
    store, path = call.store, call.path
    if path in store.resources:
        raise Refused(409, "alreadyExists", f"The resource '{path}' already exists")
    if len(call.body.get("description", "")) > 2048:
        raise bad("Invalid value for field 'resource.description': too long")
    creation.check_labels(call.body.get("labels", {}))
    resource = store.add(path, call.body | creation.CREATORS[service](call))
    store.unready.add(path)

    def finish():
        store.unready.discard(path)
        if service != "instances":
            return
        if shortage := _shortage(store.faults, call.parameters["zone"]):
            store.remove(path)
            raise shortage
        resource.update(status="RUNNING", lastStartTimestamp="2026-01-15T04:00:00.000-08:00")

    return finish


def _shortage(faults, zone):
    if faults.quota_exhausted:
        message = f"Quota 'CPUS' exceeded.  Limit: 24.0 in region {zone[:-2]}."
        return Refused(403, "QUOTA_EXCEEDED", message)
    if zone in faults.zones_without_capacity:
        message = f"The zone '{zone}' does not have enough resources available."
        return Refused(503, "ZONE_RESOURCE_POOL_EXHAUSTED", message)
    return None


def _delete(call, resource):
    store, path = call.store, call.path
    if kind_of(path) in ("firewalls", "routes"):
        call.require("networks.updatePolicy")
    if resource.get("deletionProtection") or "nextHopNetwork" in resource:
        raise bad(f"The resource '{path}' is protected against deletion")
    # A network's users come to light only as the operation runs.
    if kind_of(path) != "networks":
        _require_unused(store, path, "resourceInUseByAnotherResource")
    store.unready.add(path)
    if kind_of(path) == "instances":
        resource["status"] = "STOPPING"

    def finish():
        store.unready.discard(path)
        if path in store.resources:
            _require_unused(store, path, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")
            store.remove(path)

    return finish


def _require_unused(store, path, reason):
    if users := store.users(path):
        raise Refused(400, reason, f"The resource '{path}' is already being used by '{users[0]}'")


def _patch(call, resource):
    changes = call.body
    if kind_of(call.path) == "firewalls":
        call.require("networks.updatePolicy")
        creation.check_sources(changes)
    else:
        check_fingerprint(changes.get("fingerprint"), resource["fingerprint"])
        creation.check_backends(call, changes.get("backends", []))
        changes = changes | {"fingerprint": fingerprint()}
    return lambda: resource.update(changes)


def _set_labels(call, resource):
    check_fingerprint(call.body.get("labelFingerprint"), resource["labelFingerprint"])
    creation.check_labels(call.body["labels"])
    return lambda: resource.update(labels=call.body["labels"], labelFingerprint=fingerprint())


def _set_metadata(call, resource):
    check_fingerprint(call.body.get("fingerprint"), resource["metadata"]["fingerprint"])
    metadata = creation.checked_metadata(call.body)

    def finish():
        if call.body["fingerprint"] != resource["metadata"]["fingerprint"]:
            raise Refused(412, "CONDITION_NOT_MET", "Supplied fingerprint does not match")
        resource["metadata"] = metadata

    return finish


def _add_access_config(call, resource):
    interface = resource["networkInterfaces"][0]
    if call.parameters["networkInterface"] != "nic0" or interface["accessConfigs"]:
        raise bad("At most one access config is supported")
    access = creation.access_config(call, call.body, interface["networkIP"])
    return _while_unready(call, lambda: interface.update(accessConfigs=[access]))


def _delete_access_config(call, resource):
    if [access["name"] for access in access_configs(resource)] != [call.parameters["accessConfig"]]:
        raise bad("Invalid value for field 'accessConfig'")
    return _while_unready(call, access_configs(resource).clear)


def _while_unready(call, change):
    call.store.unready.add(call.path)

    def finish():
        call.store.unready.discard(call.path)
        change()

    return finish


def _named_instances(call, *permissions):
    listed = call.body["instances"]
    return {path_of(call.resolve(one["instance"], "instances", *permissions)) for one in listed}


def _add_instances(call, group):
    members, added = call.store.members[call.path], _named_instances(call, "instances.use")
    for path in added:
        network = call.store.existing(path)["networkInterfaces"][0]["network"]
        if not path.startswith(f"{call.place}/") or network != group["network"]:
            raise bad(f"'{path}' is not in the group's zone and network")
        if path in members:
            raise Refused(400, "memberAlreadyExists", f"'{path}' is already a member")
    return lambda: members.update(added & call.store.resources.keys())


def _remove_instances(call, _group):
    members, removed = call.store.members[call.path], _named_instances(call)
    if removed - members:
        raise Refused(400, "memberNotFound", "The instance is not a member of the group")
    return lambda: members.difference_update(removed)


CHANGES = {
    "addAccessConfig": _add_access_config,
    "addInstances": _add_instances,
    "delete": _delete,
    "deleteAccessConfig": _delete_access_config,
    "patch": _patch,
    "removeInstances": _remove_instances,
    "setLabels": _set_labels,
    "setMetadata": _set_metadata,
}

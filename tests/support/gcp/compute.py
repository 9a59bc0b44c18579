"""The simulated Compute Engine's methods: the permission that each needs, and its answer."""

import re

from tests.support.gcp.catalogue import ZONES
from tests.support.gcp.creation import CREATORS, find_image
from tests.support.gcp.store import Refused, bad, link, not_found
from tests.support.gcp.writes import CHANGES, insert

_PERMISSIONS = {
    "insert": "create",
    "patch": "update",
    "addInstances": "update",
    "removeInstances": "update",
    "listInstances": "list",
}


def permission_for(service, verb):
    return f"{service}.{_PERMISSIONS.get(verb, verb)}"


def target_of(url_path, verb, body):
    """The path of the resource, or for a list of the collection, that a request is about."""
    path = url_path.removeprefix("/compute/v1/")
    if verb == "insert":
        return f"{path}/{body.get('name')}"
    return re.sub(rf"/({verb}|serialPort)$", "", path)


def answer(cloud, call, service, verb):
    _check_place(call.parameters)
    store = call.store
    if verb == "insert" and service in CREATORS:
        return _operate(cloud, call, lambda: insert(call, service))
    if verb in CHANGES:
        return _operate(cloud, call, lambda: CHANGES[verb](call, store.ready(call.path)))
    return _read(cloud, call, service, verb)


def _read(cloud, call, service, verb):
    store, path = call.store, call.path
    match verb:
        case "get" if service.endswith("Operations"):
            if path not in store.operations:
                raise not_found(path)
            return store.operations[path]
        case "get":
            return store.read(path)
        case "getFromFamily":
            return find_image(store, path)
        case "list":
            return _page(cloud, call, store.listing(path, call.parameters.get("filter")))
        case "listInstances":
            store.existing(path)
            members = [{"instance": link(member)} for member in sorted(store.members[path])]
            return _page(cloud, call, members)
        case "getSerialPortOutput":
            instance = store.ready(path)
            if instance["status"] != "RUNNING":
                raise Refused(400, "resourceNotReady", f"The resource '{path}' is not ready")
            start = int(call.parameters.get("start", 0))
            return {"contents": cloud.consoles.get(instance["id"], "")[start:]}
    raise Refused(501, "notImplemented", f"{service}.{verb} is not simulated")


def _check_place(parameters):
    known = {"region": ZONES, "zone": [zone for zones in ZONES.values() for zone in zones]}
    for field, names in known.items():
        if field in parameters and parameters[field] not in names:
            raise bad(f"Invalid value for field '{field}': '{parameters[field]}'. Unknown {field}.")


def _operate(cloud, call, begin):
    request_id = call.parameters.get("requestId")
    return call.store.operate(call.path, request_id, cloud.operation_calls, begin)


def _page(cloud, call, items):
    """A page's token is the last name on it, so that deletions do not shift the next page."""
    size = min(int(call.parameters.get("maxResults", 0)) or 500, cloud.page_size)
    after = call.parameters.get("pageToken", "")
    rest = [item for item in items if _key(item) > after]
    page = {"items": rest[:size]} if rest else {}
    return page | ({"nextPageToken": _key(rest[size - 1])} if len(rest) > size else {})


def _key(item):
    return item.get("name") or item["instance"]

"""The simulated Compute Engine's resources, the links between them, and its operations.

Time is counted in API calls, so that a test sees the same states on every run.
"""

import itertools
import re
import secrets
import uuid

from tests.support.gcp.catalogue import offers

_BASE = "https://www.googleapis.com/compute/v1/"
_ids = itertools.count(4_100_000_000_000_000_001)


class Refused(Exception):
    def __init__(self, status, reason, message):
        super().__init__(message)
        self.status, self.reason = status, reason


def bad(message):
    return Refused(400, "invalid", message)


def not_found(path):
    return Refused(404, "notFound", f"The resource '{path}' was not found")


def link(path):
    return _BASE + path


def path_of(url):
    return url.removeprefix(_BASE)


def kind_of(path):
    return path.split("/")[-2]


def fingerprint():
    return secrets.token_hex(6)


def check_fingerprint(given, current):
    if given != current:
        raise Refused(412, "conditionNotMet", "Supplied fingerprint does not match the current one")


def access_configs(instance):
    return instance["networkInterfaces"][0]["accessConfigs"]


class Store:
    def __init__(self, faults):
        self.faults = faults
        self.resources = {}
        """By path, such as `projects/demo-project/global/networks/net`."""
        self.members = {}
        """The paths of each instance group's instances."""
        self.offered = {}
        self.unready = set()
        self.operations = {}
        self._hidden = {}
        self._running = []
        self._requests = {}
        self._clock = 0

    def open_project(self, project):
        for path, offer in offers(project, link):
            self.offered[path] = offer | {"name": path.rpartition("/")[2], "selfLink": link(path)}

    def add(self, path, resource):
        identity = {"name": path.rpartition("/")[2], "id": str(next(_ids)), "selfLink": link(path)}
        self.resources[path] = resource | identity
        self._hidden[path] = self.faults.invisible_for
        return self.resources[path]

    def remove(self, path):
        resource = self.resources.pop(path, {})
        self.unready.discard(path)
        self.members.pop(path, None)
        for members in self.members.values():
            members.discard(path)
        for disk in resource.get("disks", []):
            if disk.get("autoDelete"):
                self.remove(path_of(disk["source"]))
        for route_path, route in self.all("routes").items():
            if route.get("goesWith") == path:
                self.remove(route_path)

    def all(self, kind):
        return {path: found for path, found in self.resources.items() if kind_of(path) == kind}

    def existing(self, path):
        found = self.resources.get(path) or self.offered.get(path)
        if found is None:
            raise not_found(path)
        return found

    def ready(self, path):
        if path in self.unready:
            raise Refused(400, "resourceNotReady", f"The resource '{path}' is not ready")
        return self.existing(path)

    def resolve(self, project, url, kind):
        """The full link of what a request refers to."""
        path = path_of(url)
        path = path if path.startswith("projects/") else f"projects/{project}/{path}"
        if kind_of(path) != kind:
            raise bad(f"The URL '{url}' is malformed")
        return self.ready(path)["selfLink"]

    def read(self, path):
        if not self._shows(path):
            raise not_found(path)
        return self.existing(path)

    def listing(self, parent, expression):
        paths = [p for p in (*self.offered, *self.resources) if p.rpartition("/")[0] == parent]
        found = [self.existing(path) for path in sorted(paths) if self._shows(path)]
        if not expression:
            return found
        if not (term := re.fullmatch(r'labels\.([a-z0-9_-]+) = "([^"]*)"', expression)):
            raise bad("Invalid list filter expression")
        return [item for item in found if item.get("labels", {}).get(term[1]) == term[2]]

    def _shows(self, path):
        hidden = self._hidden.get(path, 0)
        if hidden:
            self._hidden[path] -= 1
        return not hidden

    def users(self, path):
        used = self.resources[path]
        return [
            other
            for other, resource in self.resources.items()
            if other != path and {used["selfLink"], used.get("address", "-")} & _uses(resource)
        ]

    def tick(self):
        self._clock += 1
        due = [entry for entry in self._running if entry[0] <= self._clock]
        self._running = [entry for entry in self._running if entry[0] > self._clock]
        for _, operation, finish in due:
            operation["status"] = "DONE"
            try:
                finish()
            except Refused as failure:
                operation["httpErrorStatusCode"] = failure.status
                operation["error"] = {"errors": [{"code": failure.reason, "message": str(failure)}]}

    def operate(self, path, request_id, calls, begin):
        """`begin` checks the request, and returns what happens when its operation ends."""
        if request_id in self._requests:
            return self._requests[request_id]
        if request_id is not None and not _is_uuid(request_id):
            raise bad("Invalid value for field 'requestId'")
        finish = begin()
        name = f"operation-{next(_ids)}"
        operation = {"name": name, "status": "RUNNING", "targetLink": link(path)}
        self.operations[f"{path.rsplit('/', 2)[0]}/operations/{name}"] = operation
        self._running.append((self._clock + calls, operation, finish))
        if request_id:
            self._requests[request_id] = operation
        return operation


def _is_uuid(text):
    try:
        return uuid.UUID(text).int != 0
    except ValueError:
        return False


def _uses(resource):
    if "goesWith" in resource:
        return set()
    fields = ("network", "subnetwork", "backendService", "target", "IPAddress")
    used = {
        part.get(f) for part in (resource, *resource.get("networkInterfaces", [])) for f in fields
    }
    used |= {backend["group"] for backend in resource.get("backends", [])}
    used |= {disk["source"] for disk in resource.get("disks", [])}
    if "networkInterfaces" in resource:
        used |= {access["natIP"] for access in access_configs(resource)}
    return used | set(resource.get("healthChecks", []))

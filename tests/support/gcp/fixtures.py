"""A simulated Google Cloud: a token service, Compute Engine and Cloud Storage.

Keys have the permissions of the shipped role, and no others. The `gcp` fixture is shared by the
whole run, so a test that throws a switch there needs its own project; `simulated_gcp` is new for
each test.
"""

import copy
import json
import re
import threading
from contextlib import ExitStack
from functools import cache, partial
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.components.canned_http import Answer
from tests.support.components.cloud_server import serving_on
from tests.support.gcp import compute, machines
from tests.support.gcp.accounts import Accounts
from tests.support.gcp.catalogue import PUBLIC_IMAGES
from tests.support.gcp.creation import Call
from tests.support.gcp.discovery import InvalidRequest, validate
from tests.support.gcp.storage import Storage
from tests.support.gcp.store import Refused, Store
from tests.support.simulated import Faults, loopback_address


def compute_error(status, reason, message, error_info=None):
    error = {
        "code": status,
        "message": message,
        "errors": [{"message": message, "domain": "global", "reason": reason}],
    }
    if error_info:
        error["details"] = [
            {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": error_info}
        ]
    return Answer(status, {"error": error})


@cache
def role_permissions():
    from adapters.gcp import role_definition

    return frozenset(re.findall(r"^  - (\S+)$", role_definition(), re.MULTILINE))


class SimulatedGcp:
    """A `SimulatedCloud`. Quota and capacity faults fail the operations that create instances."""

    def __init__(self, allocate=loopback_address, listener=None):
        self.url = None
        self.consoles = {}
        self.calls = []
        """Each valid Compute Engine request, as its method's id and its parameters."""
        self.operation_calls = 1
        """How many API calls later an operation ends."""
        self.page_size = 10
        self.used_permissions = set()
        self.store = Store(Faults())
        self.accounts = Accounts()
        self.storage = Storage(self)
        self._allocate, self._listener = allocate, listener
        self._refusals = {}
        self._denied = set()
        self._lock = threading.RLock()
        self._serving = ExitStack()

    @property
    def faults(self):
        return self.store.faults

    @faults.setter
    def faults(self, faults):
        self.store.faults = faults

    def __enter__(self):
        self.url = self._serving.enter_context(serving_on(self._listener, self.respond))
        return self

    def __exit__(self, *_):
        self._serving.close()

    async def __aenter__(self):
        return self.__enter__()

    async def __aexit__(self, *_):
        self.__exit__()

    def create_key(self, project="demo-project", *, unique=False, **overrides):
        """The key file of a new service account. `overrides` replace fields of the file.

        Private keys are slow to make, so only a `unique` account has one of its own.
        """
        with self._lock:
            self.store.open_project(project)
        return self.accounts.create_key(project, f"{self.url}/token", overrides, unique=unique)

    def create_bucket(self, name, *key_files):
        """Its objects by name. The keys get the role `roles/storage.objectUser` on it."""
        return self.storage.create_bucket(
            name, [json.loads(it)["client_email"] for it in key_files]
        )

    def revoke(self, key_json):
        self.accounts.revoke(key_json)

    def disable_api(self, project):
        message = f"Compute Engine API has not been used in project {project} or it is disabled."
        self.refuse(project, compute_error(403, "accessNotConfigured", message, "SERVICE_DISABLED"))

    def delete_project(self, project):
        message = f"The resource 'projects/{project}' was not found"
        self.refuse(project, compute_error(404, "notFound", message))

    def deny(self, project, permission="compute.regions.list"):
        self._denied.add((project, permission))

    def refuse(self, project, answer):
        """Give this answer to every Compute Engine request about the project."""
        self._refusals[project] = answer

    def restore(self, project):
        """Undo the project's switches."""
        self._refusals.pop(project, None)
        self._denied = {denial for denial in self._denied if denial[0] != project}

    def may_pull(self, token, project):
        """From the project's Artifact Registry."""
        account = self.accounts.bearer(f"Bearer {token}", "registry")
        permission = "artifactregistry.repositories.downloadArtifacts"
        is_granted = account and account.project == project and permission in role_permissions()
        if not is_granted or (project, permission) in self._denied:
            return False
        self.used_permissions.add(permission)
        return True

    def instances(self):
        with self._lock:
            return [machines.shown(one) for one in machines.running(self.store).values()]

    def endpoints(self):
        with self._lock:
            return machines.endpoints(self.store)

    def vanish(self, instance_id):
        with self._lock:
            self.store.remove(self._paths_by_id()[instance_id])

    def leftovers(self):
        with self._lock:
            return sorted(p for p, found in self.store.resources.items() if "goesWith" not in found)

    def metadata(self, instance_id, method, path, headers):
        with self._lock:
            if instance_id not in self._paths_by_id():
                return 404, "Not found"
            return machines.metadata(self.instance(instance_id), method, path, headers)

    def instance(self, instance_id):
        """The instance's resource; changing it changes the cloud."""
        with self._lock:
            return self.store.resources[self._paths_by_id()[instance_id]]

    def admits(self, instance_id, source, port, protocol="tcp"):
        """Whether the firewall rules let this traffic reach the instance."""
        with self._lock:
            return machines.admits(self.store, self.instance(instance_id), source, protocol, port)

    def _paths_by_id(self):
        return {one["id"]: path for path, one in self.store.all("instances").items()}

    def respond(self, request):
        if (request.verb, request.target) == ("POST", "/token"):
            return self.accounts.issue_token(dict(parse_qsl(request.body.decode())))
        if "/storage/v1/" in request.target:
            return self.storage.respond(request)
        target = urlsplit(request.target)
        path, query = unquote(target.path), dict(parse_qsl(target.query, keep_blank_values=True))
        try:
            body = json.loads(request.body or "null")
            method, parameters = validate(request.verb, path, query, body)
        except (InvalidRequest, ValueError) as error:
            return compute_error(400, "invalid", str(error))
        headers = {name.lower(): value for name, value in request.headers.items()}
        account = self.accounts.bearer(headers.get("authorization"))
        with self._lock:
            self.calls.append((method, parameters))
            self.faults.calls.append(method)
            self.store.tick()
            answer = self._turn_away(account, parameters.get("project")) or self._compute(
                account, method, path, parameters, body or {}
            )
        after_call = self.faults.after_call
        return None if after_call and after_call(method) else answer

    def _turn_away(self, account, project):
        if account is None:
            return compute_error(401, "authError", "Invalid Credentials")
        if self.faults.throttled > 0:
            self.faults.throttled -= 1
            return compute_error(403, "rateLimitExceeded", "Rate Limit Exceeded")
        return self._refusals.get(project)

    def _compute(self, account, method, url_path, parameters, body):
        _, service, verb = method.split(".")
        require = partial(self._require, account, parameters.get("project"))
        path = compute.target_of(url_path, verb, body)
        call = Call(self.store, self._allocate, require, parameters, path, body)
        try:
            if (service, parameters.get("project")) != ("images", PUBLIC_IMAGES):
                require(compute.permission_for(service, verb))
            return Answer(200, copy.deepcopy(compute.answer(self, call, service, verb)))
        except Refused as refused:
            return compute_error(refused.status, refused.reason, str(refused))

    def _require(self, account, project, *names):
        for permission in (f"compute.{name}" for name in names):
            is_granted = project == account.project and permission in role_permissions()
            if not is_granted or (project, permission) in self._denied:
                message = f"Required '{permission}' permission for 'projects/{project}'"
                raise Refused(403, "forbidden", message)
            self.used_permissions.add(permission)


@pytest.fixture(scope="session")
def gcp():
    with SimulatedGcp() as cloud:
        yield cloud


@pytest.fixture
def simulated_gcp():
    with SimulatedGcp() as cloud:
        yield cloud

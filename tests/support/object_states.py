"""Kubernetes objects in generated states, and a client that puts them into an API server."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import httpx

from entities.mirror.mirrored import SOURCES
from tests.support.seeding import claim, manifest, pod, volume

HOLD = "test.example/hold"
_KINDS = {source.kind: (kind, source) for kind, source in SOURCES}
_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
_PATCH = {"Content-Type": "application/merge-patch+json"}
_WAITING = ("", "PodInitializing", "ContainerCreating", "CrashLoopBackOff", "ImagePullBackOff")
_ENDINGS = (
    *[{"exitCode": 0, "reason": "Completed"}] * 4,
    {"exitCode": 0},
    {"exitCode": 1, "reason": "Error"},
    {"exitCode": 137, "reason": "OOMKilled"},
    {"exitCode": 143, "signal": 15},
    {"exitCode": 3},
)


def container_status(name, state, *, ready=False, restarts=0, **more):
    known = {"name": name, "image": "none:1", "imageID": ""}
    return known | {"state": state, "ready": ready, "restartCount": restarts, **more}


def waiting_pod(name, phase, reason, restarts=0, **metadata):
    waiting = container_status("main", {"waiting": {"reason": reason}}, restarts=restarts)
    return pod(name, **metadata) | {"status": {"phase": phase, "containerStatuses": [waiting]}}


def generated(chance, pods, others):
    """Those with the finalizer `HOLD` are to be deleted."""
    makers = [_pod] * pods + [_node, _volume, _claim, _namespace] * others
    objects = [make(chance, f"o{number}") for number, make in enumerate(makers)]
    for each in objects:
        if chance.random() < 0.15:
            each["metadata"]["finalizers"] = [HOLD]
    return objects


def _pod(chance, name):
    main = [{"name": f"c{n}", "image": "none:1"} for n in range(chance.randint(1, 3))]
    init = [
        {"name": f"i{n}", "image": "none:1"} | chance.choice(({}, {"restartPolicy": "Always"}))
        for n in range(chance.choice((0, 0, 1, 2, 3)))
    ]
    made = manifest("Pod", name, {"containers": main, "initContainers": init}, "default")
    if chance.random() < 0.03:
        made["spec"]["schedulingGates"] = [{"name": "test.example/gate"}]
        return made
    has_started = chance.random() < 0.85
    status = {
        "phase": chance.choice(("Pending", "Running", "Running", "Succeeded", "Failed", "Unknown")),
        "reason": chance.choice((None, None, None, "Evicted", "NodeLost")),
        "conditions": _conditions(chance, "Initialized", "Ready"),
        "initContainerStatuses": [_container(chance, each) for each in init if has_started],
        "containerStatuses": [_container(chance, each) for each in main if has_started],
    }
    return made | {"status": status}


def _container(chance, container):
    state = chance.choice(
        (
            {"running": {}},
            {"waiting": {"reason": chance.choice(_WAITING)}},
            {"terminated": chance.choice(_ENDINGS)},
        )
    )
    likelihood = 0.75 if "running" in state else 0.1
    ready, started = (chance.random() < likelihood for _ in range(2))
    restarts = chance.choice((0, 0, 1, 7))
    return container_status(
        container["name"], state, ready=ready, restarts=restarts, started=started
    )


def _conditions(chance, *types):
    statuses = {each: chance.choice(("True", "True", "False", "Unknown", None)) for each in types}
    return [{"type": each, "status": status} for each, status in statuses.items() if status]


def _node(chance, name):
    node = manifest("Node", name, {"unschedulable": chance.random() < 0.5})
    return node | {"status": {"conditions": _conditions(chance, "DiskPressure", "Ready")}}


def _volume(chance, name):
    phases = ("Pending", "Available", "Bound", "Released", "Failed")
    return volume(name) | {"status": {"phase": chance.choice(phases)}}


def _claim(chance, name):
    return claim(name) | {"status": {"phase": chance.choice(("Pending", "Bound", "Lost"))}}


def _namespace(_, name):
    return manifest("Namespace", name, {})


class StateClient:
    def __init__(self, http):
        self._http = http

    async def put(self, objects):
        """Creates each with its status, and begins to delete those that a finalizer holds."""
        for start in range(0, len(objects), 10):
            await asyncio.gather(*map(self._put, objects[start : start + 10]))

    async def table(self, kind):
        """The API server's own table: by name, each row's cells by their column."""
        table = (await self._call("GET", kind.path, headers=_TABLE)).json()
        columns = [each["name"] for each in table["columnDefinitions"]]
        rows = [dict(zip(columns, each["cells"], strict=True)) for each in table["rows"]]
        return {row["Name"]: row for row in rows}

    async def _put(self, made):
        (kind, source), metadata = _KINDS[made["kind"]], made["metadata"]
        within = f"/namespaces/{metadata['namespace']}" if kind.namespaced else ""
        collection = f"/api/v1{within}/{source.resource}"
        path = f"{collection}/{metadata['name']}"
        await self._call("POST", collection, json=made)
        if status := made.get("status"):
            await self._call("PATCH", f"{path}/status", json={"status": status}, headers=_PATCH)
        if HOLD in metadata.get("finalizers", ()):
            await self._call("DELETE", path)

    async def _call(self, method, path, **options):
        response = await self._http.request(method, path, **options)
        assert response.is_success, response.text
        return response


@asynccontextmanager
async def state_client(plane):
    """For a control plane without controllers, which would change the states."""
    await plane.kubectl("create", "serviceaccount", "default")
    tls = ssl.create_default_context(cadata=plane.ca_pem)
    tls.load_cert_chain(*plane.admin.write(plane.directory, "states"))
    async with httpx.AsyncClient(
        base_url=plane.url, verify=tls, trust_env=False, timeout=60
    ) as http:
        yield StateClient(http)

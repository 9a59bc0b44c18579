"""The chart in `deploy/`, through the real helm, and its pods as processes."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import yaml

from adapters.toolchain import HELM, locate
from tests.support.components.server import COMMAND
from tests.support.lab.processes import run
from tests.support.waiting import eventually

CHART = Path(__file__).parents[3] / "deploy/fleetgraph"
IMAGE = "registry.invalid/fleetgraph:1"
POD_IP = "127.0.0.1"


async def helm(home, *args, **values):
    return await run(
        await locate(HELM),
        *args,
        "--values=-",
        stdin=json.dumps({"image": IMAGE} | values),
        env={"HOME": str(home)},
    )


async def render(home, release="fleetgraph", **values):
    """The objects, by kind and name."""
    found = yaml.safe_load_all(await helm(home, "template", release, CHART, **values))
    return {(each["kind"], each["metadata"]["name"]): each for each in found if each}


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def environment_of(pod, secrets):
    """As kubelet makes it: `$(NAME)` is an earlier variable, and `$$` is `$`."""
    found = {}

    def expanded(match):
        return found.get(match[1], match[0]) if match[1] else "$"

    for each in pod["containers"][0]["env"]:
        assert each["name"] not in found
        match each:
            case {"value": text}:
                value = re.sub(r"\$\$|\$\(([^)]+)\)", expanded, text)
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = secrets[name][key]
            case _:
                assert each["valueFrom"] == {"fieldRef": {"fieldPath": "status.podIP"}}
                value = POD_IP
        found[each["name"]] = value
    return found


class PodProcess:
    """A pod's container, run as a process. Its volumes are folders under `root`."""

    def __init__(self, root, pod, secrets):
        (self.container,) = pod["containers"]
        self.ports = {each["name"]: each["containerPort"] for each in self.container["ports"]}
        self._root, self._log = root, root / "log"
        volumes = {each["name"]: each for each in pod["volumes"]}
        mounts = {each["mountPath"]: each["name"] for each in self.container["volumeMounts"]}
        for path, name in mounts.items():
            _mount(Path(f"{root}{path}"), volumes[name], secrets)
        # What the tests' own environment says keeps every server away from the real clouds.
        self._env = os.environ | {"TMPDIR": f"{root}/tmp"}
        for name, value in environment_of(pod, secrets).items():
            is_mounted = any(Path(value).is_relative_to(each) for each in mounts)
            assert is_mounted or not value.startswith("/"), f"{name} is outside every volume"
            self._env[name] = f"{root}{value}" if is_mounted else value

    @property
    def output(self):
        return self._log.read_text()

    @asynccontextmanager
    async def running(self):
        """From its start-up probe's first success, until it has ended well on SIGTERM."""
        with self._log.open("w") as log:
            process = subprocess.Popen(
                [COMMAND, *self.container["args"]],
                cwd=self._root,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        async def has_started():
            return process.poll() is not None or await self.passes("startupProbe")

        try:
            await eventually(has_started, 300)
            assert process.poll() is None, self.output
            yield self
            process.terminate()
            assert await asyncio.to_thread(process.wait, 60) == 0, self.output
        finally:
            process.kill()
            process.wait()

    async def passes(self, probe):
        request = self.container[probe]["httpGet"]
        try:
            async with self.client(request["port"], request["scheme"].lower()) as client:
                return (await client.get(request["path"])).is_success
        except httpx.TransportError:
            return False

    def client(self, port, scheme="http"):
        """Like kubelet, it checks no certificate."""
        url = f"{scheme}://{POD_IP}:{self.ports[port]}"
        return httpx.AsyncClient(base_url=url, verify=False, trust_env=False, timeout=60)

    async def exec(self, *args):
        return await run(COMMAND, *args, env=self._env)


def _mount(folder, volume, secrets):
    folder.mkdir(parents=True)
    if source := volume.get("secret"):
        data = secrets[source["secretName"]]
        for item in source.get("items") or [{"key": key, "path": key} for key in data]:
            (folder / item["path"]).write_text(data[item["key"]])
            (folder / item["path"]).chmod(source["defaultMode"])

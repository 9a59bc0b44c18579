"""A client that keeps writing to a lab cluster's API, and calling a Service of two replicas."""

import asyncio
import itertools
import json
import time
from contextlib import suppress

from adapters.kubernetes import KubeClient, KubeError
from adapters.system.tasks import stop
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy

_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
_NODE_PORT = 30080
_PAUSE = 0.2
_SERVE = "mkdir /tmp/www && echo hello >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www"


class Tally:
    def __init__(self):
        self.passed = self.failed = self.longest_gap = 0
        self._last = time.monotonic()

    def note(self, has_passed):
        moment = time.monotonic()
        self.longest_gap = max(self.longest_gap, moment - self._last)
        self.passed, self.failed = self.passed + has_passed, self.failed + (not has_passed)
        self._last = moment if has_passed else self._last


class Traffic:
    """Neither client repeats a request. The Service is called at the node port of the oldest
    machine that is not being removed, as a load balancer with instant health checks would."""

    def __init__(self, cluster, pool):
        self._cluster, self._pool = cluster, pool
        self.acknowledged = set()

    async def __aenter__(self):
        cluster = self._cluster
        listing = {"apiVersion": "v1", "kind": "List", "items": self._manifests()}
        await cluster.kubectl("create", "--filename=-", stdin=json.dumps(listing))
        await cluster.kubectl("rollout", "status", "deployment/shop", timeout=120)
        await self._choose_node()
        await cluster.until("the Service answers", self._call)
        self._access = await cluster.lab.reachable(parse_kubeconfig(cluster.kubeconfig, None))
        self.writes, self.calls, self._began = Tally(), Tally(), time.monotonic()
        loops = (self._keep_writing(), self._keep_calling(), self._keep_choosing())
        self._tasks = [asyncio.ensure_future(each) for each in loops]
        return self

    async def __aexit__(self, *_):
        self._seconds = time.monotonic() - self._began
        for task in self._tasks:
            if task.done():
                task.result()
            await stop(task)

    def figures(self):
        return {"seconds": round(self._seconds)} | {
            name: {"passed": it.passed, "failed": it.failed, "gap": round(it.longest_gap, 1)}
            for name, it in (("writes", self.writes), ("calls", self.calls))
        }

    async def stored(self):
        return {each["metadata"]["name"] for each in await self._cluster.items("configmaps")}

    async def _keep_writing(self):
        policy = EgressPolicy(allow_loopback=True)
        async with KubeClient(self._access, policy, request_timeout=5) as kube:
            for name in map("write-{}".format, itertools.count()):
                with suppress(KubeError):
                    await kube.create(_CONFIG_MAPS, {"metadata": {"name": name}})
                    self.acknowledged.add(name)
                self.writes.note(name in self.acknowledged)
                await asyncio.sleep(_PAUSE)

    async def _keep_calling(self):
        while True:
            self.calls.note(await self._call())
            await asyncio.sleep(_PAUSE)

    async def _keep_choosing(self):
        while True:
            await asyncio.sleep(0.5)
            await self._choose_node()

    async def _choose_node(self):
        workers = (await self._cluster.machines(self._pool)).values()
        serving = [each for each in workers if each["phase"] == "Running"]
        chosen = min(serving, key=lambda each: each["joinedAt"])
        self._address = self._cluster.lab.machine(chosen["instanceId"]).address

    async def _call(self):
        async def get():
            async with asyncio.timeout(2):
                reader, writer = await asyncio.open_connection(self._address, _NODE_PORT)
                try:
                    writer.write(b"GET / HTTP/1.0\r\n\r\n")
                    return (await reader.read()).endswith(b"hello\n")
                finally:
                    writer.close()

        try:
            return await self._cluster.lab.lab.network.inside(get())
        except OSError:
            return False

    def _manifests(self):
        labels, named = {"app": "shop"}, {"metadata": {"name": "shop"}}
        container = {
            "name": "main",
            "image": self._cluster.lab.image,
            "command": ["sh", "-c", _SERVE],
            "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
        }
        # As process 1 it ignores SIGTERM, and so serves until its endpoint has been withdrawn.
        pod = {"terminationGracePeriodSeconds": 5, "containers": [container]}
        selector = {"selector": {"matchLabels": labels}}
        template = {"metadata": {"labels": labels}, "spec": pod}
        port = {"port": 8080, "nodePort": _NODE_PORT}
        specs = {
            ("apps/v1", "Deployment"): {"replicas": 2, "template": template, **selector},
            ("policy/v1", "PodDisruptionBudget"): {"minAvailable": 1, **selector},
            ("v1", "Service"): {"type": "NodePort", "selector": labels, "ports": [port]},
        }
        return [
            {"apiVersion": version, "kind": kind, "spec": spec, **named}
            for (version, kind), spec in specs.items()
        ]

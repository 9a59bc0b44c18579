"""Many Kubernetes API servers behind one port, as far as the mirror and bindings go.

Each has its own certificate authority, token and `kube-system` UID. A second port, without TLS,
takes the benchmark's orders.
"""

import argparse
import asyncio
import random
import resource
import secrets
import ssl
import time
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import orjson
import uvloop
from aiohttp import web

from adapters.kubernetes.credentials import load_identity
from benchmarks.fleet import objects
from entities.base import Document
from entities.bindings.objects import OWNED_KINDS
from entities.built_clusters.pki import ClusterPki, issue_leaf
from entities.clusters.kubeconfig import ClusterAccess
from entities.mirror.kinds import PODS

BOOKMARK_SECONDS = 60
WATCH_SECONDS = (1800, 3600)
"""kube-apiserver ends each watch after a time in this range."""
IDLE_CONNECTION_SECONDS = 90
READY = "simulating"
_OWNED_COLLECTIONS = {kind.path() for kind in OWNED_KINDS}
_EXPIRED = {"kind": "Status", "code": 410, "message": "too old resource version"}


class _Cluster:
    def __init__(self, number: int, port: int, templates: dict[str, list[bytes]]) -> None:
        self.host, self._digits = f"c{number}.example.test", b"%08d" % number
        self._templates = templates
        authority = ClusterPki.generate().server_ca
        leaf = issue_leaf(authority, "kube-apiserver", timedelta(days=1), names=[self.host])
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_identity(self.tls, leaf.certificate, leaf.key)
        self.access = ClusterAccess(
            server=f"https://127.0.0.1:{port}",
            tls_server_name=self.host,
            certificate_authority=authority.certificate,
            # As long as a ServiceAccount's.
            token=secrets.token_urlsafe(700),
        )
        self.version = self._oldest = 1
        self.applied: dict[str, bytes] = {}
        self._changed_pods: dict[int, bytes] = {}
        self._pod_events: list[tuple[int, bytes]] = []
        self.watches: defaultdict[str, set[asyncio.Queue[bytes | None]]] = defaultdict(set)

    def own(self, template: bytes) -> bytes:
        return template.replace(objects.CLUSTER.encode(), self._digits)

    def page(self, path: str, start: int, limit: int) -> bytes:
        templates, changed = self._templates[path], self._changed_pods if path == PODS.path else {}
        end = min(start + limit, len(templates))
        items = b",".join(changed.get(index, templates[index]) for index in range(start, end))
        more = {"continue": str(end)} if end < len(templates) else {}
        metadata = orjson.dumps({"resourceVersion": str(self.version), **more})
        return self.own(b'{"metadata":%b,"items":[%b]}' % (metadata, items))

    def events_since(self, path: str, version: int) -> list[bytes | None]:
        """None ends the watch."""
        if version < self._oldest:
            return [_event("ERROR", _EXPIRED), None]
        return [event for at, event in self._pod_events if at > version and path == PODS.path]

    def restart_a_pod(self) -> Document:
        self.version += 1
        index = random.randrange(len(self._templates[PODS.path]))
        pod = objects.pod(index, restarts=self.version)
        pod["metadata"]["resourceVersion"] = str(self.version)
        self._changed_pods[index] = orjson.dumps(pod)
        event = self.own(_event("MODIFIED", pod))
        self._pod_events.append((self.version, event))
        for watch in self.watches[PODS.path]:
            watch.put_nowait(event)
        return {"name": pod["metadata"]["name"], "restarts": self.version}

    def forget_history(self) -> None:
        self.version = self._oldest = self.version + 1
        for path, watches in self.watches.items():
            for watch in watches:
                for event in self.events_since(path, 0):
                    watch.put_nowait(event)
            watches.clear()


class _Simulator:
    def __init__(self, clusters: int, count: int, port: int) -> None:
        made = objects.objects_by_path(count)
        self._templates = {path: list(map(orjson.dumps, each)) for path, each in made.items()}
        self._clusters = [_Cluster(number, port, self._templates) for number in range(clusters)]
        self._by_host = {each.host: each for each in self._clusters}
        self._by_token = {f"Bearer {each.access.token}": each for each in self._clusters}
        self._plain = {
            "/version": orjson.dumps({"gitVersion": "v1.34.1"}),
            "/api/v1/namespaces/kube-system": orjson.dumps(objects.namespace(0)),
        }
        self._lists = self._timeouts = 0

    def choose_certificate(self, connection: ssl.SSLObject, host: str | None, _: object) -> None:
        connection.context = self._by_host[host or ""].tls

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        path, query = request.path, request.query
        if (cluster := self._by_token.get(request.headers.get("Authorization", ""))) is None:
            return web.Response(status=401)
        if path in self._plain:
            return _json(cluster.own(self._plain[path]))
        if path not in self._templates:
            return await _answer_about_bindings(request, cluster)
        if query.get("watch"):
            return await self._watch(request, cluster)
        self._lists += "continue" not in query
        return _json(cluster.page(path, int(query.get("continue", 0)), int(query["limit"])))

    async def obey(self, request: web.BaseRequest) -> web.StreamResponse:
        answer: object
        if request.path == "/kubeconfigs":
            answer = [each.access.to_kubeconfig() for each in self._clusters]
        elif request.path == "/change":
            # The monotonic clock is the machine's, so the benchmark can compare it with its own.
            started = time.monotonic()
            answer = self._clusters[int(request.query["cluster"])].restart_a_pod() | {"at": started}
        else:
            if request.path == "/expire":
                for cluster in self._clusters:
                    cluster.forget_history()
            watches = sum(len(some) for each in self._clusters for some in each.watches.values())
            answer = {
                "watches": watches,
                "collections": len(self._clusters) * len(self._templates),
                "lists": self._lists,
                "timeouts": self._timeouts,
            }
        return _json(orjson.dumps(answer))

    async def _watch(self, request: web.BaseRequest, cluster: _Cluster) -> web.StreamResponse:
        events: asyncio.Queue[bytes | None] = asyncio.Queue()
        for missed in cluster.events_since(request.path, int(request.query["resourceVersion"])):
            events.put_nowait(missed)
        cluster.watches[request.path].add(events)
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        # Each watch starts at a random point of its life, so that a short run sees as many end
        # as it would on a server that has been up for hours.
        lifetime = random.random() * random.uniform(*WATCH_SECONDS)
        try:
            await response.prepare(request)
            async with asyncio.timeout(lifetime):
                while event := await _next_event(cluster, events):
                    await response.write(event)
        except TimeoutError:
            self._timeouts += 1
        except ConnectionError:
            pass
        finally:
            cluster.watches[request.path].discard(events)
        return response


async def _answer_about_bindings(request: web.BaseRequest, cluster: _Cluster) -> web.Response:
    """It keeps what is applied, but lists nothing."""
    if request.method == "PATCH":
        cluster.applied[request.path] = await request.read()
    if request.path in cluster.applied:
        return _json(cluster.applied[request.path])
    if request.path.endswith("/selfsubjectaccessreviews"):
        return _json(b'{"status":{"allowed":true}}')
    if request.path in _OWNED_COLLECTIONS:
        return _json(b'{"metadata":{"resourceVersion":"1"},"items":[]}')
    return web.json_response({"kind": "Status", "code": 404}, status=404)


async def _next_event(cluster: _Cluster, events: asyncio.Queue[bytes | None]) -> bytes | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(BOOKMARK_SECONDS):
            return await events.get()
    return _event("BOOKMARK", {"metadata": {"resourceVersion": str(cluster.version)}})


def _event(type_: str, subject: Document) -> bytes:
    return orjson.dumps({"type": type_, "object": subject}, option=orjson.OPT_APPEND_NEWLINE)


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")


def allow_many_connections() -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if ceiling == resource.RLIM_INFINITY else ceiling
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, ceiling))


async def _serve(clusters: int, count: int, port: int, control_port: int) -> None:
    simulator, loop = _Simulator(clusters, count, port), asyncio.get_running_loop()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.sni_callback = simulator.choose_certificate
    api = web.Server(
        simulator.answer,
        handler_cancellation=True,
        access_log=None,
        keepalive_timeout=IDLE_CONNECTION_SECONDS,
    )
    await loop.create_server(api, "127.0.0.1", port, ssl=tls, backlog=4096)
    await loop.create_server(web.Server(simulator.obey, access_log=None), "127.0.0.1", control_port)
    print(READY, flush=True)  # noqa: T201
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("clusters", "count", "port", "control_port"):
        parser.add_argument(name, type=int)
    allow_many_connections()
    uvloop.run(_serve(**vars(parser.parse_args())))

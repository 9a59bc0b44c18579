"""A container's log, at once or as it is written."""

import asyncio
import codecs
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC

from adapters.kubernetes import KubeClient, segment
from entities.access.rules import Caller
from entities.access.streams import still_covers
from entities.base import Document, objects_at, text_at, value_at
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict, NotFound
from entities.live import MAX_LOG_BYTES, LogRequest, LogStreamRequest, containers_of, latest_part
from entities.records.kind import NAME
from entities.timing import TIMING
from services.clusters.credentials import ClusterConnector
from services.live.client import ANSWER_SECONDS, client_as
from services.records import records

BYTES = "bytes"
_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")


async def read_log(connector: ClusterConnector, caller: Caller, wanted: LogRequest) -> Document:
    cluster = await records.load(connector.store, caller, CLUSTERS, {NAME: wanted.cluster_name})
    async with (
        client_as(connector, caller, cluster, connector.live_reads) as kube,
        asyncio.timeout(ANSWER_SECONDS),
    ):
        source, log = await _source(kube, wanted), bytearray()
        async with aclosing(_parts(kube, wanted, source["container"], follow=False)) as parts:
            async for part in parts:
                log += part
                del log[: -MAX_LOG_BYTES - 1]
    is_cut = len(log) > MAX_LOG_BYTES
    kept = latest_part(bytes(log)) if is_cut else bytes(log)
    return source | {BYTES: kept, "text": kept.decode(errors="replace"), "truncated": is_cut}


async def stream_log(
    connector: ClusterConnector, caller: Caller, wanted: LogStreamRequest
) -> AsyncGenerator[Document]:
    """The next part is read only when the last has been taken. The socket watches the caller's
    access, and this watches that the cluster is still there."""
    store = connector.store
    cluster = await records.load(store, caller, CLUSTERS, {NAME: wanted.cluster_name})
    still_there = {"_id": cluster.id, "markedForDeletion": cluster.marked_for_deletion}
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    async with client_as(connector, caller, cluster, connector.live_streams) as kube:
        source, follow = await _source(kube, wanted), wanted.follow is not False
        async with aclosing(_parts(kube, wanted, source["container"], follow=follow)) as parts:
            yield source | {BYTES: await anext(parts), "text": ""}
            checked = time.monotonic()
            async for part in parts:
                if time.monotonic() - checked >= TIMING.revocation_poll:
                    if not await store.records(CLUSTERS, caller.scope).documents(
                        still_there, ["_id"]
                    ):
                        raise records.missing(CLUSTERS, caller.account, {NAME: wanted.cluster_name})
                    checked = time.monotonic()
                if part:
                    yield source | {BYTES: part, "text": decoder.decode(part)}
    if rest := decoder.decode(b"", final=True):
        yield source | {BYTES: b"", "text": rest}


def may_go_on(wanted: LogRequest, at_start: Caller, current: Caller) -> bool:
    groups, first = (each.scope.groups_in(wanted.cluster_name) for each in (current, at_start))
    return still_covers(groups, first, wanted.namespace)


async def _source(kube: KubeClient, wanted: LogRequest) -> Document:
    pod = await kube.get(_path(wanted))
    container = wanted.container_in(pod)
    subject = f"Container {container!r} of pod {wanted.name!r}"
    # For such a pod the API server would answer with an empty log.
    if not text_at(pod, "spec.nodeName"):
        raise Conflict(f"{subject} has not started: the pod is not scheduled to a node.")
    statuses = (each for key in _STATUS_LISTS for each in objects_at(pod, f"status.{key}"))
    status = next((each for each in statuses if each.get("name") == container), {})
    if wanted.previous and not value_at(status, "lastState.terminated"):
        raise NotFound(f"{subject} has no previous run: it has not been restarted.")
    return {"container": container, "containers": containers_of(pod)}


def _parts(
    kube: KubeClient, wanted: LogRequest, container: str, *, follow: bool
) -> AsyncGenerator[bytes]:
    since = wanted.since_time and f"{wanted.since_time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    options: Document = {
        "container": container,
        "follow": follow,
        "previous": wanted.previous,
        "timestamps": wanted.timestamps,
        "tailLines": wanted.tail_lines,
        "sinceSeconds": wanted.since_seconds,
        "sinceTime": since,
    }
    params = {key: value for key, value in options.items() if value is not None}
    return kube.stream(f"{_path(wanted)}/log", params, TIMING.revocation_poll)


def _path(wanted: LogRequest) -> str:
    return f"/api/v1/namespaces/{segment(wanted.namespace)}/pods/{segment(wanted.name)}"

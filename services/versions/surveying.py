"""Reads from a cluster what an upgrade plan needs. Each function raises `KubeError`."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from itertools import combinations

from adapters.helm.errors import HelmError
from adapters.helm.storage import record_in
from adapters.kubernetes import KubeClient, segment
from entities.base import Document, objects_at, text_at, value_at
from entities.machines.local_volumes import has_data_to_keep
from entities.mirror.kinds import NODES, VOLUMES
from entities.records.kind import NAME
from entities.versions.obstacles import METRIC, blocking_budget, manifest_removals
from entities.versions.plan import BlockingBudget, RemovedApiUse
from entities.versions.table import VersionTable
from entities.versions.version import Version
from services.actions.eviction import selects

_DEPLOYED: dict[str, str | int] = {"labelSelector": "owner=helm,status=deployed", "limit": 20}
_MAX_LINE_BYTES, _MAX_LINES = 4096, 10_000
_QUIET_SECONDS = 5


async def deprecated_requests(kube: KubeClient) -> list[str]:
    """The metric's lines. A large cluster's metrics are tens of megabytes, so none are kept."""
    found: list[str] = []
    rest, prefix = b"", f"{METRIC}{{".encode()
    async with aclosing(kube.stream("/metrics", {}, _QUIET_SECONDS)) as parts:
        async for part in parts:
            *lines, rest = (rest + part).split(b"\n")
            rest = rest[:_MAX_LINE_BYTES]
            found += [each.decode(errors="replace") for each in lines if each.startswith(prefix)]
            del found[_MAX_LINES:]
    return found


async def release_removals(
    kube: KubeClient, table: VersionTable, goal: Version
) -> tuple[list[RemovedApiUse], list[str]]:
    """With the releases whose records cannot be read."""
    found, unreadable = [], []
    async for secret in kube.items("/api/v1/secrets", _DEPLOYED):
        name = f"{text_at(secret, 'metadata.namespace')}/{text_at(secret, 'metadata.labels.name')}"
        try:
            found += await asyncio.to_thread(_removals_in, table, name, secret, goal)
        except (HelmError, ValueError):
            unreadable.append(name)
    return found, unreadable


def _removals_in(
    table: VersionTable, name: str, secret: Document, goal: Version
) -> list[RemovedApiUse]:
    content = record_in(secret).content
    parts = [text_at(each, "manifest") for each in (content, *objects_at(content, "hooks"))]
    return manifest_removals(table, name, "\n---\n".join(parts), goal)


async def nodes(kube: KubeClient) -> list[Document]:
    return [
        {"metadata": each["metadata"], "status": {"nodeInfo": value_at(each, "status.nodeInfo")}}
        async for each in kube.items(NODES.path)
    ]


async def pinned_volumes(kube: KubeClient) -> list[Document]:
    return [
        each
        async for each in kube.items(VOLUMES.path)
        if value_at(each, "spec.nodeAffinity") and has_data_to_keep(each)
    ]


async def blocking_budgets(kube: KubeClient) -> list[BlockingBudget]:
    by_namespace = defaultdict(list)
    async for budget in kube.items("/apis/policy/v1/poddisruptionbudgets"):
        by_namespace[text_at(budget, "metadata.namespace")].append(budget)
    found = []
    for namespace, budgets in by_namespace.items():
        shared = await _sharing_pods(kube, namespace, budgets) if len(budgets) > 1 else {}
        found += [blocking_budget(it, sorted(shared.get(text_at(it, NAME), ()))) for it in budgets]
    return list(filter(None, found))


async def _sharing_pods(
    kube: KubeClient, namespace: str, budgets: list[Document]
) -> dict[str, set[str]]:
    """For each budget, the others that select one of its running pods."""
    selectors = {text_at(each, NAME): value_at(each, "spec.selector") for each in budgets}
    shared = defaultdict(set)
    path, running = f"/api/v1/namespaces/{segment(namespace)}/pods", "status.phase=Running"
    async for page in kube.list_pages(path, {"fieldSelector": running}, metadata_only=True):
        for pod in page.items:
            labels = pod["metadata"].get("labels") or {}
            own = [n for n, it in selectors.items() if it is not None and selects(it, labels)]
            for one, other in combinations(own, 2):
                shared[one].add(other)
                shared[other].add(one)
    return shared

"""The fleet summary's counts and expiries, computed from the database alone in nine reads."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from datetime import timedelta
from functools import cache
from typing import Any

from adapters.mongo.store import Store
from adapters.mongo.summary import (
    expiring_clusters,
    is_among,
    is_recent,
    tally,
    values_of_keys,
)
from entities.access.rules import Caller
from entities.base import Document, now
from entities.clusters.cluster import CLUSTERS, ONLINE_FOR
from entities.kubernetes.integers import LONG_RANGE
from entities.kubernetes.quantity import to_units
from entities.mirror.descriptor import MirroredKind
from entities.mirror.kinds import NODES, VOLUMES
from entities.node_pools.pool import NODE_POOLS
from entities.releases.release import RELEASES
from entities.vpns.device import VPN_DEVICES
from services.mirror.reading import stale_clusters

CONNECTED_FOR = timedelta(minutes=5)
_READY = {"ready": "status.isReady"}
_STATUS = {"status": "status.displayStatus"}
_STALE = {"ready": False, "status": "Stale"}
_Rows = list[Document]


async def fleet_summary(
    store: Store, caller: Caller, selected: Collection[str], expiring_within: timedelta, limit: int
) -> Document:
    scope = caller.scope
    counts = _Counts(store, caller)
    parts: dict[str, Callable[[], Awaitable[object]]] = {
        "clusters": counts.clusters,
        "nodePools": counts.node_pools,
        "nodes": counts.nodes,
        "nodesByStatus": counts.nodes_by_status,
        "releases": counts.releases,
        "volumes": counts.volumes,
        "vpnDevices": counts.devices,
        "capacity": counts.capacity,
        "expiring": lambda: expiring_clusters(store, scope, now() + expiring_within, limit),
    }
    wanted = [name for name in parts if name in selected]
    return dict(zip(wanted, await asyncio.gather(*(parts[n]() for n in wanted)), strict=True))


class _Counts:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store, self._caller, self._scope = store, caller, caller.scope
        # Counts and capacity share these.
        self._node_rows = cache(lambda: asyncio.ensure_future(self._tally_nodes()))
        self._volume_rows = cache(lambda: asyncio.ensure_future(self._tally_volumes()))

    async def clusters(self) -> Document:
        by: dict[str, str | Document] = {
            **_READY,
            "online": is_recent("lastOnlineAt", ONLINE_FOR),
            "provider": "spec.cloudProvider",
            "region": "spec.region",
            "phase": "status.phase",
        }
        rows = await tally(self._store, CLUSTERS, self._scope, by)
        # A cluster's record can still say ready while no reconciler is running.
        rows = [row | {"ready": row["ready"] and row["online"]} for row in rows]
        counts = _counts(rows, "ready", "online")
        return counts | {
            "offline": counts["total"] - counts["online"],
            "byProvider": _by(rows, "provider"),
            "byRegion": _by(rows, "region"),
            "byPhase": _by(rows, "phase"),
        }

    async def node_pools(self) -> Document:
        return _counts(await tally(self._store, NODE_POOLS, self._scope, _READY), "ready")

    async def nodes(self) -> Document:
        return _counts(await self._node_rows(), "ready")

    async def nodes_by_status(self) -> list[Document]:
        return _by(await self._node_rows(), "status")

    async def releases(self) -> Document:
        by = _READY | {"drifted": "status.drifted"}
        return _counts(await tally(self._store, RELEASES, self._scope, by), *by)

    async def volumes(self) -> Document:
        rows = await self._volume_rows()
        return _counts(rows) | {"byPhase": _by(rows, "phase"), "byStatus": _by(rows, "status")}

    async def devices(self) -> Document:
        by = {"connected": is_recent("lastHandshakeAt", CONNECTED_FOR)}
        return _counts(await tally(self._store, VPN_DEVICES, self._scope, by), *by)

    async def capacity(self) -> Document:
        nodes, volumes = await asyncio.gather(self._node_rows(), self._volume_rows())
        return {
            "cpuMillicores": _long(row["cpu"] for row in nodes),
            "memoryBytes": _long(row["memory"] for row in nodes),
            "gpus": _long(row["count"] * _units(row["gpus"]) for row in nodes),
            "pods": _long(row["count"] * _units([row["pods"]]) for row in nodes),
            "storageBytes": _long(row["bytes"] for row in volumes),
        }

    async def _tally_nodes(self) -> _Rows:
        # These two are stored as quantities, such as `1k`, and few of them differ.
        by: dict[str, str | Document] = {
            **_READY,
            **_STATUS,
            "pods": "status.capacity.pods",
            "gpus": values_of_keys("status.capacity", "/gpu$"),
        }
        sums = {"cpu": "status.cpuMillicores", "memory": "status.memoryBytes"}
        return await self._tally_mirrored(NODES, by, sums)

    async def _tally_volumes(self) -> _Rows:
        by, sums = {"phase": "status.phase", **_STATUS}, {"bytes": "spec.capacityBytes"}
        return await self._tally_mirrored(VOLUMES, by, sums)

    async def _tally_mirrored(
        self, kind: MirroredKind[Any], by: Mapping[str, str | Document], sums: Mapping[str, str]
    ) -> _Rows:
        is_stale = is_among("clusterName", await stale_clusters(self._store, self._caller, kind))
        rows = await tally(self._store, kind, self._scope, {**by, "stale": is_stale}, sums)
        return [row | _STALE if row["stale"] else row for row in rows]


def _counts(rows: _Rows, *flags: str) -> Document:
    flagged = {flag: sum(row["count"] for row in rows if row[flag]) for flag in flags}
    return {"total": sum(row["count"] for row in rows), **flagged}


def _by(rows: _Rows, name: str) -> list[Document]:
    counts: Counter[str | None] = Counter()
    for row in rows:
        counts[row[name]] += row["count"]
    ranked = sorted(counts.items(), key=lambda each: (-each[1], each[0] or ""))
    return [{"value": value, "count": count} for value, count in ranked]


def _units(quantities: Iterable[str | None]) -> int:
    return sum(to_units(each) or 0 for each in quantities)


def _long(amounts: Iterable[float]) -> int:
    """Shared file systems claim exabytes each, so a sum can outgrow 64 bits."""
    return max(0, min(int(sum(amounts)), LONG_RANGE[-1]))

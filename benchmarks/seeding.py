"""A fleet of claims, stored as the mirror stores them. The same count gives the same objects."""

import random
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import cast
from uuid import UUID

from adapters.mongo.store import Store
from entities.access.accounts import DEFAULT_ACCOUNT
from entities.base import Document
from entities.clusters.cluster import (
    BYOK_CLUSTERS,
    BYOKCluster,
    ClusterVisibility,
    ClusterVisibilityMode,
)
from entities.mirror.kinds import CLAIMS, PersistentVolumeClaim
from entities.mirror.observation import Observation
from entities.records.record import SYSTEM, Metadata

_BATCH = 1000
_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
_APPS = ("postgres", "kafka", "redis", "minio", "clickhouse", "prometheus", "opensearch")
_TEAMS = ("payments", "search", "identity", "analytics", "platform")
_DRIVER = "ebs.csi.aws.com"


async def seed_fleet(
    store: Store, claims: int, *, clusters: int = 5, account: str = DEFAULT_ACCOUNT
) -> list[BYOKCluster]:
    """Indexes are the server's to make, before or after this."""
    homes = await seed_clusters(store, clusters, account)
    records = claim_records(homes, claims)
    while batch := list(islice(records, _BATCH)):
        await store.records(CLAIMS, account).replace(batch)
    return homes


async def seed_clusters(
    store: Store, count: int, account: str = DEFAULT_ACCOUNT
) -> list[BYOKCluster]:
    """They wait for agents that never come, so no reconciler touches what they hold."""
    clusters = [
        BYOKCluster(
            account_name=account,
            display_name=name,
            created_by=SYSTEM,
            metadata=Metadata(name=name),
            visibility=ClusterVisibility(mode=ClusterVisibilityMode.PRIVATE),
            cluster_dns_suffix=f"{name}.local",
        )
        for name in (f"cluster-{number}" for number in range(count))
    ]
    for cluster in clusters:
        await store.records(BYOK_CLUSTERS, account).insert(cluster)
    return clusters


def claim_records(clusters: Sequence[BYOKCluster], count: int) -> Iterator[PersistentVolumeClaim]:
    for number in range(count):
        observed = Observation.of(CLAIMS, claim_object(number))
        assert observed
        yield cast(PersistentVolumeClaim, observed.record(clusters[number % len(clusters)], None))


def claim_object(number: int) -> Document:
    """A bound claim, restored from a snapshot and being resized, as Kubernetes reports it."""
    chance = random.Random(number)
    app, team = chance.choice(_APPS), chance.choice(_TEAMS)
    uid, size = UUID(int=chance.getrandbits(128), version=4), chance.choice((8, 20, 50, 100, 500))
    created = _EPOCH + timedelta(seconds=number * 20 + chance.randrange(20))
    resized = (created + timedelta(hours=chance.randrange(1, 500))).isoformat()
    source = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": f"{app}-0"}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": f"data-{app}-{number}",
            "namespace": team,
            "uid": str(uid),
            "creationTimestamp": created.isoformat(),
            "labels": {
                "app.kubernetes.io/name": app,
                "app.kubernetes.io/instance": f"{team}-{app}",
                "app.kubernetes.io/managed-by": "Helm",
                "team": team,
            },
            "annotations": {
                "pv.kubernetes.io/bind-completed": "yes",
                "pv.kubernetes.io/bound-by-controller": "yes",
                "volume.kubernetes.io/selected-node": f"worker-{chance.randrange(40)}",
                "volume.kubernetes.io/storage-provisioner": _DRIVER,
            },
        },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "dataSource": source,
            "dataSourceRef": source,
            "resources": {"requests": {"storage": f"{size * 2}Gi"}},
            "storageClassName": chance.choice(("gp3", "io2", "standard")),
            "volumeAttributesClassName": "balanced",
            "volumeMode": "Filesystem",
            "volumeName": f"pvc-{uid}",
        },
        "status": {
            "phase": "Bound",
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": f"{size}Gi"},
            "allocatedResources": {"storage": f"{size * 2}Gi"},
            "allocatedResourceStatuses": {"storage": "NodeResizePending"},
            "currentVolumeAttributesClassName": "balanced",
            "conditions": [
                {
                    "type": "FileSystemResizePending",
                    "status": "True",
                    "reason": "WaitingForPod",
                    "message": "The file system grows when a pod next mounts the volume.",
                    "lastProbeTime": resized,
                    "lastTransitionTime": resized,
                }
            ],
        },
    }

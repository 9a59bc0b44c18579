"""Keeping a cluster's backups in step with the provider secrets that the cluster moves to."""

from collections.abc import Callable

from adapters.mongo.store import Store
from entities.built_clusters.cluster import BuiltCluster
from entities.cluster_backups.backup import CLUSTER_BACKUPS, ClusterBackup
from entities.records.record import SYSTEM


async def revise_backups(
    tx: Store, cluster: BuiltCluster, change: Callable[[ClusterBackup], None]
) -> None:
    backups = tx.records(CLUSTER_BACKUPS, cluster.account_name)
    for before in await backups.all(cluster.contents()):
        change(after := before.model_copy(deep=True))
        # Only a new version stops a running reconciler from writing its own copy back.
        is_idle = after.is_settled and not after.marked_for_deletion
        if after != before:
            await backups.save(before, after if is_idle else after.revised(SYSTEM))

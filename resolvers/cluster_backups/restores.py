"""Restoring a cluster from one of its backups."""

from typing import Annotated

from entities.base import Document
from entities.built_clusters.cluster import Cluster
from entities.names import Line
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.restores import requests

fields = Fields()


@fields.mutation("infra_restoreCluster", Cluster | None)
async def restore_cluster(
    call: Call,
    name: ClusterName,
    backup_id: Annotated[
        Line | None,
        about("A backup's id or name; by default the last good one that no restore took."),
    ] = None,
    destroy_volumes: Annotated[
        bool, about("End the machines that must end, even if they hold local volumes.")
    ] = False,
    skip_backup: Annotated[bool, about("Do not first back up what is there.")] = False,
) -> Document:
    """Put a managed or hosted cluster back to a backup and its Kubernetes version, or revive a
    deleted one. It brings back Kubernetes objects, and not the contents of volumes. That happens
    in the background; `restore` and `status` tell how it goes. For admins."""
    return await requests.restore_cluster(
        call.backend,
        call.caller,
        name,
        backup_id,
        destroy_volumes=destroy_volumes,
        skip_backup=skip_backup,
    )

"""Deleting what is gone answers true. These refuse a name that stands for something still there."""

from adapters.mongo.store import Store
from entities.access.rules import Scope
from entities.clusters.cluster import CLUSTERS
from entities.errors import BadInput
from entities.records.kind import NAME
from entities.releases.release import RELEASES


async def refuse_other_kind_of_cluster(tx: Store, scope: Scope, name: str, mutation: str) -> None:
    """For a name that no cluster of the mutation's own kind has."""
    if await tx.records(CLUSTERS, scope).documents({NAME: name}, [NAME], 1):
        raise BadInput.at(
            "name", f"is a cluster of another kind, and was not deleted; use {mutation}"
        )


async def refuse_helms_name(tx: Store, scope: Scope, cluster_name: str, name: str) -> None:
    """For a name that no release's record has."""
    where = {"clusterName": cluster_name, "spec.releaseName": name}
    if found := await tx.records(RELEASES, scope).documents(where, [NAME], 1):
        raise BadInput.at(
            "releaseName",
            f"is Helm's name for the release {found[0]['metadata']['name']!r}, which was not "
            "deleted; give that `metadata.name` instead",
        )

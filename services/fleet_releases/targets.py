"""The clusters that a fleet release selects, or has a release in."""

from adapters.mongo.store import Store
from entities.base import value_at
from entities.clusters.cluster import CLUSTERS, is_online
from entities.fleet_releases.fleet_release import ATTEMPT, OWNER_ID, FleetRelease
from entities.fleet_releases.values import ClusterValues
from entities.hosted_clusters.cluster import PROCESS_CLUSTERS
from entities.labels import selects
from entities.records.conditions import none_of
from entities.records.kind import NAME
from entities.releases.release import RELEASES
from entities.rollouts.enrolling import Candidate

_LABELS, _FINISHED, _REVISION = (
    "metadata.labels",
    "status.ledger.finished",
    "status.ledger.revision",
)
_FAULT = "status.failure.message"
_OF_RELEASES = (
    *("clusterId", "markedForDeletion", "rollout.number"),
    *(OWNER_ID, ATTEMPT, _FINISHED, _REVISION, _FAULT),
)


async def candidates(store: Store, fleet: FleetRelease, values: ClusterValues) -> list[Candidate]:
    account = fleet.account_name
    allowed = {} if fleet.is_operators else none_of(PROCESS_CLUSTERS.subset)
    clusters = await store.records(CLUSTERS, account).documents(
        {"markedForDeletion": False, **allowed}, (NAME, _LABELS, "lastOnlineAt")
    )
    namesakes = store.records(RELEASES, account)
    releases = await namesakes.documents({NAME: fleet.metadata.name}, _OF_RELEASES)
    by_cluster, found = {each["clusterId"]: each for each in releases}, []
    for cluster in clusters:
        labels, release = value_at(cluster, _LABELS), by_cluster.get(cluster["_id"], {})
        is_wanted = not fleet.marked_for_deletion and selects(fleet.spec.cluster_selector, labels)
        has_it = value_at(release, OWNER_ID) == fleet.id
        if is_wanted or has_it:
            is_complete = value_at(release, _FINISHED) == value_at(release, "rollout.number")
            found.append(
                Candidate(
                    id=cluster["_id"],
                    name=value_at(cluster, NAME),
                    labels=labels,
                    is_online=is_online(cluster.get("lastOnlineAt")),
                    is_wanted=is_wanted,
                    variant=values.variant(labels),
                    has_it=has_it,
                    is_losing_it=has_it and release["markedForDeletion"],
                    in_place=value_at(release, _REVISION) if is_complete else None,
                    attempt=value_at(release, ATTEMPT) or "",
                    fault=value_at(release, _FAULT) or "",
                )
            )
    return found

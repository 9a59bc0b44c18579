"""Hosting rules for other services: who may install where, and which hosts cannot be deleted."""

from collections.abc import Iterable

from adapters.mongo.store import Store
from entities.access.grants import GRANTS
from entities.access.hosts import COVERAGE_PATHS, opens_secrets, reached_clusters
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.clusters.cluster import CLUSTERS, ClusterRecord
from entities.errors import Conflict, Forbidden, InUse
from entities.hosted_clusters.cluster import (
    HOST_CLUSTER,
    HOSTED_CLUSTERS,
    PROCESS_CLUSTERS,
    HostedCluster,
)
from entities.names import some_of
from entities.records.conditions import In
from entities.records.kind import NAME

NO_PROCESSES = "This server runs no control planes as processes (FLEETGRAPH_MAX_PROCESS_CLUSTERS)."
PORT_FIELDS = ("spec.hosted.access", "status.hosted")
_MAX_NAMED = 20


def require_operator_for_processes(caller: Caller, action: str) -> None:
    if not caller.may(Action.USE_PROCESS_CLUSTER):
        raise Forbidden(
            "A cluster without a hostCluster runs on the server's machine and can dial from there, "
            f"so only an operator may {action}. Ask one, or use a cluster that has a hostCluster."
        )


async def require_may_install(store: Store, caller: Caller, *cluster_names: str) -> None:
    """Before a caller's change puts anything into these clusters."""
    if caller.may(Action.USE_PROCESS_CLUSTER):
        return
    where = {NAME: In(cluster_names)}
    clusters = store.records(PROCESS_CLUSTERS, caller.whole_account)
    for found in await clusters.documents(where, [NAME], 1):
        require_operator_for_processes(caller, f"install into {value_at(found, NAME)!r}")


async def require_no_outsiders(tx: Store, caller: Caller, cluster: HostedCluster) -> None:
    """For a new cluster. Whoever holds the whole of its host would be able to read its keys."""
    clusters = tx.records(CLUSTERS, caller.whole_account)
    host = await clusters.get({NAME: cluster.spec.hosted.host_cluster})
    assert host
    candidates = [
        each
        for each in await tx.records(GRANTS, caller.whole_account).all({})
        if opens_secrets(each)
        and not each.has_expired()
        and each.covers(host.metadata.name, host.metadata.labels)
        and not each.covers(cluster.metadata.name, cluster.metadata.labels)
    ]
    found = await clusters.documents({}, COVERAGE_PATHS) if candidates else []
    outside = [
        repr(each.metadata.name)
        for each in candidates
        if host.metadata.name in reached_clusters(each, found)
    ]
    if outside:
        named = f" ({some_of(outside, _MAX_NAMED)})" if caller.may(Action.MANAGE_GRANTS) else ""
        raise Conflict(
            f"A member grant{named} covers the host {host.metadata.name!r} but not "
            "this cluster, whose keys its holders could read there. Give the cluster labels that "
            "the grant selects, choose another host, or have an admin change the grant."
        )


async def require_no_guests(tx: Store, cluster: ClusterRecord) -> None:
    """In the transaction that marks a cluster for deletion."""
    name = cluster.metadata.name
    hosted = tx.records(HOSTED_CLUSTERS, cluster.account_name)
    if guests := await hosted.documents({HOST_CLUSTER: name}, [NAME]):
        names = some_of(sorted(repr(value_at(each, NAME)) for each in guests), _MAX_NAMED)
        raise InUse(f"The cluster {name!r} hosts {names}. Delete those first.")


def ports_of(clusters: Iterable[Document]) -> set[int]:
    """The ports that these process-hosted clusters have or have asked for."""
    ports: set[int] = set()
    for cluster in clusters:
        ports |= {each["port"] for each in value_at(cluster, "status.hosted.ports") or ()}
        ports |= {value_at(cluster, "spec.hosted.access.port")} - {None}
    return ports

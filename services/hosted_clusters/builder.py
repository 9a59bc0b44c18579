"""Creating and changing hosted clusters."""

from adapters.mongo.store import Store
from adapters.mongo.transactions.locks import take_lock
from entities.access.rules import Caller
from entities.base import value_at
from entities.built_clusters.inputs import ClusterIn
from entities.clusters.cluster import CLUSTERS
from entities.errors import Conflict, LimitExceeded, Unsupported, Violation
from entities.hosted_clusters import rules, upgrading
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS, PROCESS_CLUSTERS, HostedCluster
from entities.records.kind import NAME
from entities.versions.skew import lagging_refusal
from entities.versions.table import VersionTable
from entities.versions.version import parsed
from services.backend import Backend
from services.built_clusters.builder import new_record, refuse_faults
from services.hosted_clusters.hosting import (
    NO_PROCESSES,
    PORT_FIELDS,
    ports_of,
    require_may_install,
    require_no_outsiders,
    require_operator_for_processes,
)
from services.versions.nodes import mirrored_nodes


class _HostedBuilder:
    kind = HOSTED_CLUSTERS

    def with_defaults(self, versions: VersionTable, wanted: ClusterIn) -> ClusterIn:
        return wanted.model_copy(update={"spec": rules.with_defaults(versions, wanted.spec)})

    def as_input(self, cluster: HostedCluster) -> ClusterIn:
        return ClusterIn.model_validate(cluster.document() | {"spec": rules.as_input(cluster.spec)})

    async def new(self, backend: Backend, caller: Caller, wanted: ClusterIn) -> HostedCluster:
        spec = rules.with_defaults(backend.versions, wanted.spec)
        faults = [*rules.faults(backend.versions, spec), *_address_faults(backend, wanted)]
        if host := spec.hosted and spec.hosted.host_cluster:
            faults += await _host_faults(backend.store, caller, host)
        elif not backend.processes.capacity:
            raise Unsupported(f"{NO_PROCESSES} Name a cluster in spec.hosted.hostCluster.")
        else:
            require_operator_for_processes(caller, "create one")
        refuse_faults(faults, wanted.past_expiry(None))
        planned = rules.plan(backend.versions, caller.account, spec)
        return new_record(HostedCluster, backend.keys, caller, wanted, planned)

    async def changed(
        self, backend: Backend, caller: Caller, before: HostedCluster, wanted: ClusterIn
    ) -> HostedCluster:
        faults = [*rules.change_faults(before.spec, wanted.spec)]
        after = before.model_copy(deep=True)
        after.spec.hosted = rules.changed_plan(before.spec.hosted, wanted.spec.hosted)
        faults += await _change_version(backend, before, after, wanted.spec.version)
        if after.spec.hosted.access != before.spec.hosted.access:
            faults += _address_faults(backend, wanted)
        refuse_faults(faults, wanted.past_expiry(before.expires_at))
        wanted.apply_to(after)
        if before.runs_as_processes and _labels(after) != _labels(before):
            require_operator_for_processes(caller, "change the labels that plugins select it by")
        if before.runs_as_processes and after.spec.version != before.spec.version:
            require_operator_for_processes(caller, "change its version")
        changes_pods = after.spec.hosted != before.spec.hosted
        host = before.spec.hosted.host_cluster
        if host and (changes_pods or after.spec.api_cidrs != before.spec.api_cidrs):
            await require_may_install(backend.store, caller, host)
        return after

    async def hold(
        self, backend: Backend, tx: Store, caller: Caller, cluster: HostedCluster
    ) -> None:
        if host := cluster.spec.hosted.host_cluster:
            refuse_faults(await _host_faults(tx, caller, host))
            await require_no_outsiders(tx, caller, cluster)
            # Makes a concurrent deletion of the host conflict with this transaction.
            await tx.records(CLUSTERS, caller.scope).set({NAME: host}, {})
        else:
            await _hold_process_slot(tx, backend.processes.capacity, cluster)


HOSTED_BUILDER = _HostedBuilder()


async def _change_version(
    backend: Backend, before: HostedCluster, after: HostedCluster, text: str | None
) -> list[Violation]:
    try:
        version = upgrading.wanted_version(backend.versions, before, text)
    except ValueError as error:
        return [Violation("version", str(error))]
    if parsed(version).minor > parsed(before.spec.version).minor:
        nodes = await mirrored_nodes(backend.store, before)
        if refusal := lagging_refusal(nodes, version):
            return [Violation("version", refusal)]
    return list(upgrading.change_version(backend.versions, before, after, version))


def _labels(cluster: HostedCluster) -> dict[str, str]:
    return cluster.metadata.labels or {}


def _address_faults(backend: Backend, wanted: ClusterIn) -> list[Violation]:
    path = "hosted.access.address"
    refusal = backend.connector.egress.host_refusal(value_at(wanted.spec.document(), path) or "")
    return [Violation(path, refusal)] if refusal else []


async def _host_faults(store: Store, caller: Caller, name: str) -> list[Violation]:
    host = await store.records(CLUSTERS, caller.scope).get({NAME: name})
    if host is None or host.marked_for_deletion:
        state = "is being deleted" if host else "does not exist"
        message = f"the cluster {name!r} {state}; name another managed or attached cluster"
        return [Violation("hosted.hostCluster", message)]
    await require_may_install(store, caller, name)
    return []


async def _hold_process_slot(tx: Store, capacity: int, cluster: HostedCluster) -> None:
    await take_lock(tx, "processClusters")
    others = await tx.across_accounts(PROCESS_CLUSTERS, {}, PORT_FIELDS)
    if len(others) >= capacity:
        raise LimitExceeded(
            f"This server already runs its limit of {capacity} control planes as processes. Delete "
            "one, name a hostCluster, or raise FLEETGRAPH_MAX_PROCESS_CLUSTERS."
        )
    port = cluster.spec.hosted.access.port
    if port and port in ports_of(others):
        raise Conflict(f"Another cluster has the port {port}. Choose another, or leave it out.")

"""Attaching, changing and detaching bring-your-own clusters."""

from dataclasses import replace
from typing import Any

from adapters.mongo.reconciling.leases import lease_key, revoke
from adapters.mongo.store import Store
from entities.access.quotas import Resource
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.built_clusters.inputs import CANNOT_CHANGE
from entities.clusters.cluster import (
    BYOK_CLUSTERS,
    BYOKCluster,
    BYOKClusterChange,
    BYOKClusterIn,
    ClusterVisibility,
    ClusterVisibilityMode,
    record_protection,
    require_unprotected,
)
from entities.clusters.kubeconfig import ClusterAccess
from entities.errors import BadInput, InUse, Violation
from entities.names import some_of
from entities.plugins.installation import INSTALLATIONS
from entities.records.kind import NAME, Kind
from entities.records.status import Status
from entities.registry import RecordKind
from entities.releases.release import RELEASES
from entities.validation import validated
from services.access.quotas import require_room
from services.agents.setup import close_tunnels, give_token, offered_bundle
from services.backend import Backend
from services.clusters.credentials import ClusterConnector, require_usable
from services.clusters.detaching import detach
from services.hosted_clusters.hosting import require_no_guests
from services.records import records
from services.records.kinds import KindService, Write
from services.records.name_check import refuse_other_kind_of_cluster
from services.vpns.changes import join_vpn

_MAX_NAMED = 20


async def create_cluster(backend: Backend, caller: Caller, wanted: BYOKClusterIn) -> Document:
    caller.require(Action.CREATE_CLUSTER)
    cluster = BYOKCluster(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        owned_by=wanted.owned_by or None,
        visibility=ClusterVisibility(mode=wanted.visibility.mode),
        cluster_dns_suffix=f"{wanted.metadata.name}.local",
    )
    _protect(caller, cluster, wanted.deletion_protection)
    give_token(backend.keys, cluster)
    if wanted.access:
        _check_address(backend, wanted.access, "cluster.kubeconfig")
        _give_access(backend, cluster, wanted.access)
    elif wanted.kubeconfig:
        raise BadInput.at("cluster.kubeconfig", "is the mask, and a new cluster has none to keep")

    async def create(tx: Store) -> Document:
        await require_room(backend.quotas, tx, caller, Resource.CLUSTERS)
        await join_vpn(backend.keys, tx, caller, cluster, wanted.global_vpn)
        return await records.create(tx, caller, BYOK_CLUSTERS, cluster)

    return await backend.store.transaction(create)


async def update_cluster(backend: Backend, caller: Caller, change: BYOKClusterChange) -> Document:
    caller.require(Action.CHANGE_CLUSTER, change.cluster_name)

    async def current(store: Store) -> BYOKCluster:
        key = {NAME: change.cluster_name}
        return await records.load_for_update(
            store, caller, BYOK_CLUSTERS, key, change.expected_version
        )

    if change.access:
        if change.use_agent:
            raise BadInput.at("useAgent", "contradicts `kubeconfig`; send one of them")
        _check_address(backend, change.access, "kubeconfig")
        await require_usable(
            backend.connector,
            await current(backend.store),
            change.access,
            any_cluster=change.confirm_different_cluster,
        )

    async def update(tx: Store) -> Document:
        before = await current(tx)
        after = before.model_copy(deep=True)
        after.metadata = before.metadata.relabelled(change.labels, change.annotations)
        if change.display_name is not None:
            after.display_name = change.display_name
        if change.owned_by is not None:
            after.owned_by = change.owned_by or None
        _protect(caller, after, change.deletion_protection)
        _change_access(backend, after, change)
        if (after.sealed, after.cluster_uid) != (before.sealed, before.cluster_uid):
            await close_tunnels(tx, after)
        return await records.update(tx, caller, BYOK_CLUSTERS, before, after)

    return await backend.store.transaction(update)


async def delete_cluster(
    connector: ClusterConnector, caller: Caller, name: str, *, cascade: bool
) -> bool:
    caller.require(Action.CHANGE_CLUSTER, name)

    async def mark(tx: Store) -> BYOKCluster | None:
        cluster = await tx.records(BYOK_CLUSTERS, caller.scope).get({NAME: name})
        if cluster is None:
            await refuse_other_kind_of_cluster(tx, caller.scope, name, "infra_deleteCluster")
        if cluster is None or cluster.marked_for_deletion:
            return cluster
        require_unprotected(cluster, "infra_updateBYOKCluster")
        await require_no_guests(tx, cluster)
        if not cascade:
            await _require_nothing_installed(tx, cluster)
        # Stops the mirror from writing new records during the purge.
        await revoke(tx, lease_key(BYOK_CLUSTERS, cluster.id))
        return await records.mark_for_deletion(tx, caller, BYOK_CLUSTERS, cluster)

    if marked := await connector.store.transaction(mark):
        await connector.store.once_committed(
            lambda outside: detach(replace(connector, store=outside), marked)
        )
    return True


async def _require_nothing_installed(tx: Store, cluster: BYOKCluster) -> None:
    name, found = cluster.metadata.name, []
    users: list[tuple[Kind[Any], str, str]] = [
        (RELEASES, NAME, "releases"),
        (INSTALLATIONS, "pluginName", "plugins"),
    ]
    for kind, path, noun in users:
        where = {"clusterName": name, "clusterId": cluster.id}
        if stored := await tx.records(kind, cluster.account_name).documents(where, [path]):
            names = sorted(repr(value_at(each, path)) for each in stored)
            found.append(f"the {noun} {some_of(names, _MAX_NAMED)}")
    if found:
        raise InUse(
            f"The cluster {name!r} has {' and '.join(found)}. Remove them first, or detach with "
            "cascade, which leaves them running and forgets their records and values."
        )


def _protect(caller: Caller, cluster: BYOKCluster, asked: bool | None) -> None:
    if asked is not None:
        was_protected, cluster.deletion_protection = cluster.deletion_protection, asked
        record_protection(caller, cluster, was_protected=was_protected, asked=asked)


def _check_address(backend: Backend, access: ClusterAccess, path: str) -> None:
    if refusal := backend.connector.egress.host_refusal(access.host):
        raise BadInput.at(path, refusal)


def _change_access(backend: Backend, cluster: BYOKCluster, change: BYOKClusterChange) -> None:
    if change.access and change.access != backend.keys.open(cluster, ClusterAccess):
        _give_access(backend, cluster, change.access)
    if change.use_agent:
        _wait_for_agent(backend, cluster)
    if change.confirm_different_cluster:
        cluster.cluster_uid, cluster.status, cluster.bindings = None, Status(), None


def _give_access(backend: Backend, cluster: BYOKCluster, access: ClusterAccess) -> None:
    cluster.sealed = backend.keys.seal(cluster, access)
    cluster.endpoint = access.server
    cluster.status = Status()
    cluster.through_agent, cluster.agent, cluster.agent_upgrade = False, None, None
    if cluster.visibility.mode is ClusterVisibilityMode.PUBLIC:
        cluster.visibility.public_endpoint = access.server


def _wait_for_agent(backend: Backend, cluster: BYOKCluster) -> None:
    # Refuse if no agent could connect, because the kubeconfig cannot be recovered.
    offered_bundle(backend.agent_bundle)
    if cluster.sealed:
        cluster.sealed = cluster.endpoint = cluster.visibility.public_endpoint = None
        cluster.status = Status()
    if not cluster.sealed_token:
        give_token(backend.keys, cluster)


async def _apply_manifest(it: Write, before: BYOKCluster) -> None:
    wanted: BYOKClusterIn = it.wanted
    stored = before.document()
    BadInput.raise_for(
        [
            Violation(path, CANNOT_CHANGE)
            for path in ("visibility.mode", "globalVPN")
            if value_at(it.step.given, path) not in (None, "", value_at(stored, path))
        ]
    )
    change = wanted.model_dump(include={"display_name", "owned_by", "deletion_protection"})
    change |= wanted.metadata.model_dump(include={"labels", "annotations"})
    # Unchanged credentials need no call to verify the cluster's identity.
    if wanted.access != it.backend.keys.open(before, ClusterAccess):
        change |= wanted.model_dump(include={"kubeconfig", "kubeconfig_context"})
    checked = validated(BYOKClusterChange, change | {"clusterName": it.step.name})
    await update_cluster(it.backend, it.caller, checked)


SERVICE = KindService(
    RecordKind.BYOK_CLUSTER,
    lambda it: create_cluster(it.backend, it.caller, it.wanted),
    _apply_manifest,
    delete=lambda it: delete_cluster(it.backend.connector, it.caller, it.name, cascade=False),
)

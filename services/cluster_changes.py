"""Creating and changing the clusters that the server builds, in a cloud or hosted."""

from dataclasses import replace
from typing import Any

from adapters.mongo.store import Store
from entities.access import Caller, Role
from entities.base import Document
from entities.errors import BadInput
from entities.kind import NAME
from entities.managed_cluster import BUILT_CLUSTERS
from entities.managed_cluster_input import ClusterIn
from entities.provider_secret import CloudProvider
from services import records
from services.backend import Backend
from services.cloud_cluster_builder import CLOUD_BUILDER
from services.cluster_builder import ClusterBuilder
from services.hosted_clusters import HOSTED_BUILDER
from services.vpn_members import join_vpn


def builder_for(provider: CloudProvider) -> ClusterBuilder[Any]:
    return HOSTED_BUILDER if provider is CloudProvider.HOSTED else CLOUD_BUILDER


async def create_cluster(backend: Backend, caller: Caller, wanted: ClusterIn) -> Document:
    caller.require(Role.MEMBER)
    wanted.require_supported()
    builder = builder_for(wanted.spec.cloud_provider)
    planned = await builder.new(backend, caller, builder.with_defaults(wanted))

    async def create(tx: Store) -> Document:
        cluster = planned.model_copy(deep=True)
        await builder.hold(backend, tx, caller, cluster)
        await join_vpn(backend, tx, caller, cluster, wanted.global_vpn)
        return await records.create(tx, caller, builder.kind, cluster)

    return await backend.store.transaction(create)


async def update_cluster(
    backend: Backend, caller: Caller, wanted: ClusterIn, expected_version: int | None
) -> Document:
    caller.require(Role.MEMBER)
    wanted.require_supported()
    key = {NAME: wanted.metadata.name}

    async def update(tx: Store) -> Document:
        found = await records.load_for_update(tx, caller, BUILT_CLUSTERS, key, expected_version)
        builder = builder_for(found.spec.cloud_provider)
        before = await records.load(tx, caller, builder.kind, key)
        if wanted.global_vpn not in (None, "", before.global_vpn):
            raise BadInput.at("cluster.globalVPN", "cannot change once the cluster exists")
        after = await builder.changed(replace(backend, store=tx), caller, before, wanted)
        return await records.update(tx, caller, builder.kind, before, after)

    return await backend.store.transaction(update)

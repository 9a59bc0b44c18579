"""Handing one manifest to its kind's own service. `backend.store` is the transaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic

from entities.access.rules import Caller
from entities.base import now, value_at
from entities.built_clusters.cluster import BuiltCluster
from entities.built_clusters.inputs import CANNOT_CHANGE, ClusterIn
from entities.clouds.provider_secret import CloudProviderSecret
from entities.clusters.cluster import BYOKCluster, BYOKClusterChange, BYOKClusterIn
from entities.clusters.kubeconfig import ClusterAccess
from entities.domains.domain import DomainEntry
from entities.errors import BadInput, Violation
from entities.manifests.plan import Step
from entities.node_pools.inputs import NodePoolIn
from entities.node_pools.pool import NodePool
from entities.plugins.plugin import ClusterPlugin, ClusterPluginChange
from entities.records.kind import R
from entities.records.record import Record
from entities.releases.change import differ
from entities.releases.release import HelmRelease, HelmReleaseIn, TemplateOrigin
from entities.templates.inputs import ManagedServiceIn
from entities.validation import validated
from entities.vpns.device import GlobalVPNDevice
from entities.vpns.vpn import GlobalVPN
from services.backend import Backend
from services.built_clusters import changes
from services.clouds import provider_secrets
from services.clusters import attaching
from services.domains import entries
from services.node_pools import changes as node_pools
from services.plugins import changes as plugins
from services.releases import changes as releases
from services.releases.secrets import secrets_of
from services.templates import installing
from services.vpns import changes as vpns
from services.vpns import devices

# A new record's creation time and its expiry are taken from the clock one after the other.
_SAME_MOMENT = timedelta(seconds=5)


@dataclass(frozen=True)
class Write(Generic[R]):
    backend: Backend
    caller: Caller
    step: Step
    wanted: Any
    before: R | None


async def secret(it: Write[CloudProviderSecret]) -> None:
    if it.before is None:
        await provider_secrets.create_secret(it.backend, it.caller, it.wanted)
    else:
        await provider_secrets.update_secret(it.backend, it.caller, it.wanted, None)


async def vpn(it: Write[GlobalVPN]) -> None:
    if it.before is None:
        await vpns.create_vpn(it.backend, it.caller, it.wanted)
        return
    if "nonClusterUseAllowedIPs" not in it.step.given:
        it.wanted.non_cluster_use_allowed_ips = it.before.non_cluster_use_allowed_ips
    await vpns.update_vpn(it.backend.store, it.caller, it.wanted, None)


async def attached_cluster(it: Write[BYOKCluster]) -> None:
    wanted: BYOKClusterIn = it.wanted
    if it.before is None:
        await attaching.create_cluster(it.backend, it.caller, wanted)
        return
    stored = it.before.document()
    if faults := [
        Violation(path, CANNOT_CHANGE)
        for path in ("visibility.mode", "globalVPN")
        if value_at(it.step.given, path) not in (None, "", value_at(stored, path))
    ]:
        raise BadInput(faults)
    change = wanted.model_dump(include={"display_name", "owned_by", "deletion_protection"})
    change |= wanted.metadata.model_dump(include={"labels", "annotations"})
    # The same credentials again need no call to the cluster to show that it is the same one.
    if wanted.access != it.backend.keys.open(it.before, ClusterAccess):
        change |= wanted.model_dump(include={"kubeconfig", "kubeconfig_context"})
    checked = validated(BYOKClusterChange, change | {"clusterName": it.step.name})
    await attaching.update_cluster(it.backend, it.caller, checked)


async def cluster(it: Write[BuiltCluster]) -> None:
    wanted: ClusterIn = it.wanted
    if it.before is None:
        await changes.create_cluster(it.backend, it.caller, wanted)
        return
    if seconds := wanted.ttl_seconds:
        expiry = _expiry(it.before, it.before.expires_at, seconds, "ttlSeconds")
        wanted.ttl_seconds, wanted.expires_at = None, expiry
    await changes.update_cluster(it.backend, it.caller, wanted, None)


async def pool(it: Write[NodePool]) -> None:
    wanted: NodePoolIn = it.wanted
    cluster_name = it.step.cluster_name
    if it.before is None:
        await node_pools.create_pool(it.backend, it.caller, cluster_name, wanted)
        return
    after = it.before.model_copy(deep=True)
    wanted.apply_to(after)
    # An update with nothing new would still retry a pool that has failed.
    if after != it.before or [*wanted.spec.changes_to(it.before), *wanted.spec.misplaced()]:
        await node_pools.update_pool(it.backend, it.caller, cluster_name, wanted, None)


async def release(it: Write[HelmRelease]) -> None:
    is_service = isinstance(it.wanted, ManagedServiceIn)
    if it.before is None:
        create = installing.install_service if is_service else releases.create_release
        await create(it.backend, it.caller, it.step.cluster_name, it.wanted)
    elif is_service:
        await _update_service(it, it.before, it.wanted)
    else:
        await _update_release(it, it.before, it.wanted)


async def plugin(it: Write[ClusterPlugin]) -> None:
    if it.before is None:
        await plugins.create_plugin(it.backend, it.caller, it.wanted)
    else:
        change = validated(ClusterPluginChange, it.step.given)
        await plugins.update_plugin(it.backend, it.caller, change, None)


async def domain(it: Write[DomainEntry]) -> None:
    if it.before is None:
        await entries.create_domain(it.backend.store, it.caller, it.wanted)
    else:
        await entries.update_domain(it.backend.store, it.caller, it.wanted, None)


async def device(it: Write[GlobalVPNDevice]) -> None:
    if it.before is None:
        await devices.create_device(it.backend, it.caller, it.wanted)
        return
    if seconds := it.wanted.expires_in_seconds:
        expiry = _expiry(it.before, it.before.expires_at, seconds, "expiresInSeconds")
        remaining = max(round((expiry - now()).total_seconds()), 1)
        it.wanted.expires_in_seconds = None if expiry == it.before.expires_at else remaining
    await devices.update_device(it.backend.store, it.caller, it.wanted, None)


def _expiry(record: Record, current: datetime | None, seconds: int, path: str) -> datetime:
    """In a manifest a lifetime counts from the creation, so that applying it again is no change."""
    expiry = record.creation_time + timedelta(seconds=seconds)
    if current and abs(current - expiry) <= _SAME_MOMENT:
        return current
    if expiry <= now():
        age = int((now() - record.creation_time).total_seconds())
        raise BadInput.at(path, f"counts from the record's creation, {age} s ago; give more")
    return expiry


async def _update_release(
    it: Write[HelmRelease], before: HelmRelease, wanted: HelmReleaseIn
) -> None:
    after, secrets = releases.proposed(it.backend, before, wanted)
    # An update with nothing new would still retry a release that has failed.
    if after.document() != before.document() or differ(secrets_of(it.backend, before), secrets):
        await releases.update_release(it.backend, it.caller, before.cluster_name, wanted)


async def _update_service(
    it: Write[HelmRelease], before: HelmRelease, wanted: ManagedServiceIn
) -> None:
    if before.template != TemplateOrigin(category=wanted.category, name=wanted.template):
        raise BadInput.at("template", "is not what this release was made from; use another name")
    update = wanted.model_dump(include={"display_name", "metadata"})
    update["spec"] = wanted.model_dump(include={"wait", "timeout_seconds"})
    update["spec"] |= installing.spec_with_answers(it.backend, before, wanted.fields)
    await _update_release(it, before, validated(HelmReleaseIn, update))

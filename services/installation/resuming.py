"""What ending the pause after a restore would do, and ending it."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from adapters.mongo.installation.identity import Pause, end_pause
from adapters.mongo.store import Store
from entities.base import Document, now, value_at
from entities.built_clusters.cluster import (
    BUILT_CLUSTERS,
    EXPIRY_HELD,
    MANAGED_CLUSTERS,
    RESTORING,
    Cluster,
)
from entities.clouds.cloud import CloudError, Instance, InstanceState
from entities.clouds.site import SITES, Site, site_at
from entities.events.event import AuditAction
from entities.fleet_releases.fleet_release import FLEET_RELEASES
from entities.fleet_upgrades.fleet_upgrade import FLEET_UPGRADES
from entities.machines.machine import MACHINES, Machine, MachinePhase
from entities.machines.unrecorded import unrecorded_instances
from entities.node_pools.pool import NODE_POOLS
from entities.node_pools.scaling_state import staying
from entities.plugins.installation import FAILED_PHASES, INSTALLATIONS, PluginPhase
from entities.plugins.plugin import PLUGINS
from entities.records.conditions import Above, Not, NotIn, ValueAt, any_of, none_of
from entities.records.kind import Kind
from entities.releases.release import RELEASES
from entities.webhooks.webhook import WEBHOOKS
from services.access.tokens import LOCAL_OPERATOR
from services.clouds.sites import CloudSites, sites_of
from services.installation.restored_credentials import Credential, restored_credentials
from services.machines.life_cycle import machines_of
from services.records import records

_CLOUD_SECONDS = 60
_CLUSTERS_AT_ONCE = 8
_AT_RISK = "so it may be replaced, and its disk lost."
_GOING, _STAYING = {"markedForDeletion": True}, {"markedForDeletion": False}
_ROLLING_OUT = {"status.ledger.finished": Not(ValueAt("rollout.number"))}
_TO_REPAIR = {"repairs": Above(ValueAt("status.ledger.repaired", default=0))}
_NOT_RUN = {"phase": NotIn([PluginPhase.INSTALLED, *FAILED_PHASES])}
_EFFECTS: tuple[tuple[Kind[Any], Document, str], ...] = (
    (BUILT_CLUSTERS, _GOING, "Its deletion goes on."),
    (
        BUILT_CLUSTERS,
        _STAYING | RESTORING | {"paused": Not(True)},
        "Its restore goes on, which discards its present state.",
    ),
    (NODE_POOLS, _GOING, "Its deletion goes on."),
    (MACHINES, _GOING, "Its removal goes on."),
    (RELEASES, _GOING, "It is uninstalled."),
    (FLEET_RELEASES, _GOING, "It is uninstalled."),
    (FLEET_RELEASES, _STAYING | {"status.isReady": False}, "The recorded rollout goes on."),
    (FLEET_UPGRADES, {"status.isReady": False}, "The recorded rollout goes on."),
    (PLUGINS, _GOING, "It is uninstalled."),
    (RELEASES, _STAYING | _ROLLING_OUT, "The recorded version and values are deployed."),
    (
        RELEASES,
        _STAYING | any_of({"spec.correctDrift": True}, _TO_REPAIR) | none_of(_ROLLING_OUT),
        "Its drift is corrected, which undoes any later upgrade or uninstall.",
    ),
    (INSTALLATIONS, _NOT_RUN | {"action": "install"}, "The recorded install runs."),
    (INSTALLATIONS, _NOT_RUN | {"action": "uninstall"}, "The recorded uninstall runs."),
    (
        BUILT_CLUSTERS,
        _STAYING | {"spec.hosted.hostCluster": Not(None), "paused": Not(True)},
        "Its control plane is set to the recorded size.",
    ),
    (WEBHOOKS, {}, "New events go to its recorded URL. Those that were pending need a resend."),
)
_HELD = (
    "Its expiry comes from a backup and may have been extended since, so it is held. Set a new "
    "one, or delete the cluster."
)


@dataclass(frozen=True, order=True)
class Item:
    account: str
    subject: str
    text: str


@dataclass
class Review:
    credentials: list[Credential]
    undone: list[Item] = field(default_factory=list)
    """What reconcilers would do that may undo a change made after the backup."""
    kept: list[Item] = field(default_factory=list)
    """What still needs an operator's decision after resuming."""
    listed: list[Site] = field(default_factory=list)
    """With the instances that their clouds show now."""

    @property
    def needs_confirmation(self) -> bool:
        return bool(self.credentials or self.undone or self.kept)


async def review(cloud_sites: CloudSites, pause: Pause, *, trust_expiries: bool) -> Review:
    """Asks the clouds, and changes nothing there."""
    store = cloud_sites.store
    if pause.restored_at is None:
        await hold_expiries(store)
    found = Review(await restored_credentials(store, pause))
    for kind, where, text in _EFFECTS:
        found.undone += [_item(kind, each, text) for each in await _named(store, kind, where)]
    for each in await _named(store, BUILT_CLUSTERS, EXPIRY_HELD | _STAYING):
        due = f"{each['expiresAt']:%Y-%m-%d %H:%M:%S} UTC"
        if trust_expiries:
            found.undone.append(_item(BUILT_CLUSTERS, each, f"Its expiry of {due} deletes it."))
        else:
            found.kept.append(_item(BUILT_CLUSTERS, each, f"Its expiry of {due} is held."))
    limit = asyncio.Semaphore(_CLUSTERS_AT_ONCE)

    async def compare(cluster: Document) -> None:
        async with limit:
            await _compare(cloud_sites, Cluster.model_validate(cluster), found)

    await asyncio.gather(*map(compare, await store.across_accounts(MANAGED_CLUSTERS, _STAYING)))
    return found


async def resume(store: Store, reviewed: Review, *, trust_expiries: bool) -> None:
    for site in reviewed.listed:
        # So that no reconciler starts from the backup's outdated list of instances.
        listing = site.document()
        fields = {name: listing[name] for name in ("instances", "observedAt")}
        await store.records(SITES, site.account_name).set({"_id": site.id}, fields)
    # The time since the backup must not count against a node that is not ready.
    await _restart_clock(store, "unreadySince", {})
    await _restart_clock(store, "secretGivenAt", {"phase": MachinePhase.JOINING})
    if trust_expiries:
        await release_expiries(store)
    await announce_held_expiries(store)
    await end_pause(store)


async def hold_expiries(store: Store) -> None:
    """A restored expiry may have been extended after the backup, so it must delete nothing."""
    where = {"expiresAt": Not(None), "markedForDeletion": False}
    for each in await store.across_accounts(BUILT_CLUSTERS, where, ("accountName", "expiresAt")):
        await _set_held_expiry(store, each, each["expiresAt"])


async def release_expiries(store: Store) -> None:
    for each in await store.across_accounts(BUILT_CLUSTERS, EXPIRY_HELD, ("accountName",)):
        await _set_held_expiry(store, each, None)


async def announce_held_expiries(store: Store) -> None:
    """Adds an event to the timeline of each cluster whose expiry is held."""

    async def announce(cluster: Document, tx: Store) -> None:
        action = AuditAction.UPDATE
        await records.audit(
            tx, LOCAL_OPERATOR, action, BUILT_CLUSTERS, cluster, ["expiryHeld"], message=_HELD
        )

    for each in await store.across_accounts(BUILT_CLUSTERS, EXPIRY_HELD):
        await store.transaction(partial(announce, each))


async def _set_held_expiry(store: Store, cluster: Document, expiry: object) -> None:
    clusters = store.records(BUILT_CLUSTERS, cluster["accountName"])
    await clusters.set({"_id": cluster["_id"]}, {"heldExpiry": expiry})


async def _restart_clock(store: Store, path: str, where: Document) -> None:
    running = where | {path: Not(None)}
    for each in await store.across_accounts(MACHINES, running, ("accountName",)):
        await store.records(MACHINES, each["accountName"]).set({"_id": each["_id"]}, {path: now()})


async def _compare(cloud_sites: CloudSites, cluster: Cluster, found: Review) -> None:
    store, account, name = cloud_sites.store, cluster.account_name, cluster.metadata.name
    sites, machines = await sites_of(store, cluster), await machines_of(store, cluster)
    if not cluster.paused:
        allowed = ", ".join(cluster.spec.api_cidrs) or "0.0.0.0/0"
        text = f"Its firewall is set to admit {allowed} to the API."
        found.undone.append(Item(account, f"cluster {name}", text))
    for site in sites:
        if site.shares or site.built_at is None:
            continue
        if problem := await _list_instances(cloud_sites, cluster, site):
            text = f"Its machines in {site.place.region} could not be compared: {problem}"
            found.undone.append(Item(account, f"cluster {name}", text))
            continue
        found.listed.append(site)
        found.kept += [
            Item(account, f"machine {name}/{each.name}", f"{each.id} has no record, and runs on.")
            for each in unrecorded_instances(site, machines)
        ]
        own = [each for each in machines if site_at(sites, each.spec.place) is site]
        found.undone += _replaced(site, own)
    for pool in await store.records(NODE_POOLS, account).all(cluster.contents() | _STAYING):
        count = sum(each.pool_name == pool.metadata.name for each in staying(machines))
        if count > (most := pool.spec.max_count):
            text = f"It has {count} machines and a maxCount of {most}, so some may be ended."
            found.undone.append(_item(NODE_POOLS, pool.document(), text))


async def _list_instances(cloud_sites: CloudSites, cluster: Cluster, site: Site) -> str | None:
    """Stores the listing in `site`. Returns the error, if there was one."""
    began = now()
    try:
        async with asyncio.timeout(_CLOUD_SECONDS):
            cloud = await cloud_sites.open_pinned(site.account_name, site.place, [site])
            listed = await cloud.instances(cluster.owner(cloud_sites.clouds.installation_id))
    except CloudError as error:
        return str(error)
    except TimeoutError:
        return "The cloud did not answer in time."
    site.instances, site.observed_at = sorted(listed, key=lambda each: (each.name, each.id)), began
    return None


def _replaced(site: Site, machines: list[Machine]) -> Iterator[Item]:
    for machine in machines:
        name = machine.metadata.name
        if not machine.marked_for_deletion and (text := _effect(machine, site.instance(name))):
            yield Item(site.account_name, f"machine {site.cluster_name}/{name}", text)


def _effect(machine: Machine, instance: Instance | None) -> str | None:
    if instance is None:
        return "It has no instance, so one may be launched."
    if instance.state is InstanceState.STOPPED:
        return f"It is stopped, {_AT_RISK}"
    if machine.is_broken:
        return f"It is recorded as {machine.phase.lower()}, {_AT_RISK}"
    return None


async def _named(store: Store, kind: Kind[Any], where: Document) -> list[Document]:
    fields = ("accountName", "clusterName", "expiresAt", kind.name_path)
    return await store.across_accounts(kind, where, fields)


def _item(kind: Kind[Any], stored: Document, text: str) -> Item:
    name = "/".join(filter(None, [stored.get("clusterName"), value_at(stored, kind.name_path)]))
    return Item(stored["accountName"], f"{kind.noun} {name}", text)

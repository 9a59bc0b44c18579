"""Sites: signing in at a place, and giving a cluster a network there."""

from collections.abc import Iterable
from dataclasses import dataclass

from adapters.cloud import CloudAccount, Clouds, CloudSite
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import value_at
from entities.built_clusters.cluster import MANAGED_CLUSTERS, Cluster
from entities.clouds.cloud import CloudError, CloudFailure, Endpoint
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.clouds.site import SITES, Place, Site, free_cidr, site_name
from entities.clusters.cluster import CLUSTERS
from entities.records.kind import NAME
from entities.records.record import SYSTEM, Metadata
from services.records import records

OWN_SECRET = "spec.controlPlane.place.secretName"


@dataclass(frozen=True)
class CloudSites:
    """Opens a place with its provider secret, as `store` sees that secret."""

    store: Store
    clouds: Clouds

    async def open(self, account: str, place: Place) -> CloudSite:
        secret = await secret_at(self.store, account, place)
        return account_of(self.clouds, secret).site(place.region)

    async def open_pinned(self, account: str, place: Place, sites: Iterable[Site]) -> CloudSite:
        """The cloud at a place, but only in the account that the site there is in.

        A secret can change at any moment, so the version that is checked is the one that is used.
        """
        secret = await secret_at(self.store, account, place)
        cloud = account_of(self.clouds, secret)
        site = next((each for each in sites if each.place == place), None)
        if site and site.cloud_account and site.secret_version != secret.record_version:
            require_same_account(site, await cloud.id())
        return cloud.site(place.region)


def require_same_account(site: Site, found: str) -> None:
    """An empty listing from another account would look as if every machine was lost."""
    if found != site.cloud_account:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"The provider secret {site.place.secret_name!r} now leads to {found}, but the "
            f"machines are in {site.cloud_account}. Give it credentials for that again.",
        )


def account_of(clouds: Clouds, secret: CloudProviderSecret) -> CloudAccount:
    if (account := clouds.account(secret)) is None:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"The provider secret {secret.metadata.name!r} has no keys yet. "
            "Add them with infra_updateProviderSecret.",
        )
    return account


async def secret_at(store: Store, account: str, place: Place) -> CloudProviderSecret:
    secret = await store.records(PROVIDER_SECRETS, account).get({NAME: place.secret_name})
    if secret is None or secret.cloud_provider_name != place.provider:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"There is no provider secret {place.secret_name!r} for {place.provider}. "
            "Create it with infra_createProviderSecret.",
        )
    return secret


async def usable_secret(store: Store, caller: Caller, name: str) -> CloudProviderSecret:
    """One that the caller sees, or else the one of a cluster whose pools it may change."""
    key = {NAME: name}
    if secret := await store.records(PROVIDER_SECRETS, caller.scope).get(key):
        return secret
    built = await store.records(MANAGED_CLUSTERS, caller.scope).documents(
        {OWN_SECRET: name}, [NAME]
    )
    if any(caller.may(Action.CHANGE_NODES, value_at(each, NAME)) for each in built):
        secret = await store.records(PROVIDER_SECRETS, caller.whole_account).get(key)
    if secret is None:
        raise records.missing(PROVIDER_SECRETS, caller.account, key)
    return secret


async def hold_secret(tx: Store, caller: Caller, name: str) -> CloudProviderSecret:
    """Load and lock the secret, so that a concurrent deletion conflicts with `tx`."""
    secret = await usable_secret(tx, caller, name)
    await tx.records(PROVIDER_SECRETS, caller.whole_account).set({"_id": secret.id}, {})
    return secret


async def sites_of(store: Store, cluster: Cluster) -> list[Site]:
    return await store.records(SITES, cluster.account_name).all(cluster.contents())


async def hold_sites(tx: Store, cluster: Cluster) -> list[Site]:
    """A cluster's sites. Any other transaction that holds them, or ends the cluster, conflicts."""
    await tx.records(CLUSTERS, cluster.account_name).set({"_id": cluster.id}, {})
    return await sites_of(tx, cluster)


async def ensure_site(
    tx: Store,
    cluster: Cluster,
    place: Place,
    zones: Iterable[str],
    endpoint: Endpoint = Endpoint.NONE,
) -> Site:
    """Create the record, or add zones or the endpoint to it.

    One that is being deleted is returned as it is. Machines at its place wait until it has gone,
    and then make a new one.
    """
    sites = tx.records(SITES, cluster.account_name)
    before = await sites.get({"clusterName": cluster.metadata.name, NAME: site_name(place)})
    if before is None:
        taken = [each.cidr for each in await hold_sites(tx, cluster)]
        site = Site(
            **records.envelope_in(cluster, site_name(place)),
            metadata=Metadata(name=site_name(place)),
            place=place,
            cidr=free_cidr([cluster.spec.pod_cidr, cluster.spec.service_cidr, *taken]),
            zones=list(dict.fromkeys(zones)),
            endpoint=endpoint,
        )
        await sites.insert(site)
        return site
    after = before.model_copy(update={"zones": list(dict.fromkeys([*before.zones, *zones]))})
    if endpoint is not Endpoint.NONE:
        after.endpoint = endpoint
        after.is_changing_endpoint |= before.endpoint not in (endpoint, Endpoint.NONE)
    if after == before or before.marked_for_deletion:
        return before
    after = after.revised(SYSTEM)
    await sites.save(before, after)
    return after

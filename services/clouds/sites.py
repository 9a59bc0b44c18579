"""Sites: signing in at a place, and giving a cluster a network there."""

from collections.abc import Iterable

from adapters.cloud_site import CloudSite
from adapters.mongo.store import Store
from entities.built_clusters.cluster import Cluster
from entities.clouds.cloud import CloudError, CloudFailure, Endpoint
from entities.clouds.credentials import AwsKeys, AwsRole
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudProviderSecret
from entities.clouds.site import SITES, Place, Site, free_cidr, site_name
from entities.clusters.cluster import CLUSTERS
from entities.errors import Unsupported
from entities.records.kind import NAME
from entities.records.record import SYSTEM, Metadata
from services.backend import Backend
from services.clouds.checks import aws_credentials, gcp_key


async def cloud_site(backend: Backend, account: str, place: Place) -> CloudSite:
    return _signed_in(backend, await secret_at(backend.store, account, place), place)


async def pinned_cloud_site(
    backend: Backend, account: str, place: Place, sites: Iterable[Site]
) -> CloudSite:
    """The cloud at a place, but only in the account that the site there is in.

    A secret can change at any moment, so the one that is judged is the one that is used.
    """
    secret = await secret_at(backend.store, account, place)
    site = next((each for each in sites if each.place == place), None)
    if site and site.cloud_account and site.secret_version != secret.record_version:
        require_same_account(site, await cloud_account(backend, secret))
    return _signed_in(backend, secret, place)


def require_same_account(site: Site, found: str) -> None:
    """Another account's empty listing would pass for the loss of every machine."""
    if found != site.cloud_account:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"The provider secret {site.place.secret_name!r} now leads to {found}, but the "
            f"machines are in {site.cloud_account}. Give it credentials for that again.",
        )


def _signed_in(backend: Backend, secret: CloudProviderSecret, place: Place) -> CloudSite:
    if secret.aws is None:
        return backend.gcp.site(gcp_key(backend, secret), place.region)
    profile = secret.aws.cf_param_instance_profile_name
    return backend.aws.site(_usable_aws_credentials(backend, secret), place.region, profile)


async def secret_at(store: Store, account: str, place: Place) -> CloudProviderSecret:
    secret = await store.records(PROVIDER_SECRETS, account).get({NAME: place.secret_name})
    if secret is None or secret.cloud_provider_name != place.provider:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"There is no provider secret {place.secret_name!r} for {place.provider}. "
            "Create it with infra_createProviderSecret.",
        )
    return secret


async def cloud_account(backend: Backend, secret: CloudProviderSecret) -> str:
    """The AWS account or Google Cloud project that a secret leads to."""
    if secret.gcp:
        return secret.gcp.project_id
    check = await backend.aws.check_access(_usable_aws_credentials(backend, secret))
    if not (check.ok and check.identity):
        raise CloudError(
            CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS,
            f"The provider secret {secret.metadata.name!r} cannot sign in: {check.reason}",
        )
    return check.identity.split(":")[4]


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
    records = tx.records(SITES, cluster.account_name)
    before = await records.get({"clusterName": cluster.metadata.name, NAME: site_name(place)})
    if before is None:
        taken = [each.cidr for each in await hold_sites(tx, cluster)]
        site = Site(
            account_name=cluster.account_name,
            display_name=site_name(place),
            created_by=SYSTEM,
            metadata=Metadata(name=site_name(place)),
            cluster_name=cluster.metadata.name,
            cluster_id=cluster.id,
            place=place,
            cidr=free_cidr([cluster.spec.pod_cidr, cluster.spec.service_cidr, *taken]),
            zones=list(dict.fromkeys(zones)),
            endpoint=endpoint,
        )
        await records.insert(site)
        return site
    after = before.model_copy(update={"zones": list(dict.fromkeys([*before.zones, *zones]))})
    if endpoint is not Endpoint.NONE:
        after.endpoint = endpoint
    if after == before or before.marked_for_deletion:
        return before
    after = after.revised(SYSTEM)
    await records.save(before, after)
    return after


def _usable_aws_credentials(backend: Backend, secret: CloudProviderSecret) -> AwsKeys | AwsRole:
    credentials = aws_credentials(backend, secret)
    if credentials is None:
        raise CloudError(
            CloudFailure.CREDENTIALS,
            f"The provider secret {secret.metadata.name!r} has no keys yet. "
            "Add them with infra_updateProviderSecret.",
        )
    if isinstance(credentials, AwsRole):
        try:
            backend.aws.require_broker()
        except Unsupported as error:
            raise CloudError(CloudFailure.CREDENTIALS, str(error)) from None
    return credentials

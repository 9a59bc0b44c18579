"""Finding cloud resources whose cluster is no longer on record. Nothing here deletes one."""

import asyncio

from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clouds.cloud import CloudError, CloudFailure, CloudResource
from entities.clouds.site import Place
from entities.errors import Conflict, Unavailable
from services.clouds.catalogue import place_of, regions, require_region
from services.clouds.sites import CloudSites

TIMEOUT_SECONDS = 120
_REGIONS_AT_ONCE = 8
_TEMPORARY = (CloudFailure.PENDING, CloudFailure.TRANSIENT, CloudFailure.CAPACITY)


async def list_orphans(
    cloud_sites: CloudSites, caller: Caller, secret_name: str, region: str | None
) -> list[Document]:
    caller.require(Action.LIST_ORPHANS)
    places = await _places(cloud_sites, caller, secret_name, region)
    # Read before and after, so that a cluster created or deleted meanwhile is not an orphan.
    known = await _cluster_ids(cloud_sites.store, caller)
    tagged = await _tagged(cloud_sites, caller.account, places)
    known |= await _cluster_ids(cloud_sites.store, caller)
    orphans = {
        (each.cluster_id, each.region, each.type, each.id): each
        for each in tagged
        if each.account_name == caller.account and each.cluster_id not in known
    }
    return [orphans[key].document() for key in sorted(orphans)]


async def _places(
    cloud_sites: CloudSites, caller: Caller, secret_name: str, region: str | None
) -> list[Place]:
    place = await place_of(cloud_sites.store, caller, secret_name, region or None)
    if region:
        await require_region(cloud_sites, caller.account, place, "region")
        return [place]
    found = await regions(cloud_sites, caller.account, place)
    return [place.model_copy(update={"region": each.name}) for each in found]


async def _cluster_ids(store: Store, caller: Caller) -> set[str]:
    found = await store.records(MANAGED_CLUSTERS, caller.whole_account).documents({}, ["id"])
    return {each["id"] for each in found}


async def _tagged(
    cloud_sites: CloudSites, account: str, places: list[Place]
) -> list[CloudResource]:
    """A region that cannot be read fails the whole answer, which would otherwise look clean."""
    limit = asyncio.Semaphore(_REGIONS_AT_ONCE)

    async def read(place: Place) -> list[CloudResource]:
        try:
            async with limit:
                site = await cloud_sites.open(account, place)
                return await site.resources(cloud_sites.clouds.installation_id, None)
        except CloudError as error:
            refusal = Unavailable if error.failure in _TEMPORARY else Conflict
            raise refusal(f"{place.region} cannot be searched: {error}") from None

    reads = [asyncio.ensure_future(read(place)) for place in places]
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return [each for found in await asyncio.gather(*reads) for each in found]
    except TimeoutError:
        raise Unavailable("The cloud did not answer in time. Try one region at a time.") from None
    finally:
        for unfinished in reads:
            unfinished.cancel()

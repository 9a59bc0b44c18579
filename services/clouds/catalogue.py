"""Regions and instance types, as a provider secret's cloud account sees them."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

from adapters.cloud import Clouds, CloudSite
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.base import Document
from entities.clouds.catalogue import (
    InstanceTypeFiltersIn,
    advice_on,
    fits_control_plane,
    type_named,
)
from entities.clouds.cloud import (
    DISK_GIB,
    GPU_DISK_GIB,
    CloudError,
    CloudFailure,
    InstanceType,
    Region,
)
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.providers import provider_named
from entities.clouds.site import Place, site_name
from entities.errors import ApiError, BadInput, Conflict, Unavailable
from entities.machines.machine import MachineRole, MachineSpec
from entities.records.kind import NAME
from entities.timing import TIMING
from services.clouds.sites import CloudSites, usable_secret
from services.records import records

T = TypeVar("T")

CACHE_SECONDS = 3600
CACHE_ENTRIES = 64
_READ_SECONDS = 180
_REFUSALS = (CloudFailure.CREDENTIALS, CloudFailure.PERMISSION, CloudFailure.INVALID)


class _Listings(Generic[T]):
    """Callers share one read. It continues after their timeout, so a retry finds it cached."""

    def __init__(self, noun: str, read: Callable[[CloudSite], Awaitable[list[T]]]) -> None:
        self._noun, self._read = noun, read
        self._entries: TTLCache[Hashable, asyncio.Task[list[T]], float] = TTLCache(
            CACHE_ENTRIES, CACHE_SECONDS
        )

    async def get(self, cloud_sites: CloudSites, account: str, place: Place, scope: str) -> list[T]:
        where = {NAME: place.secret_name}
        secret = await cloud_sites.store.records(PROVIDER_SECRETS, account).get(where)
        if secret is None:
            raise records.missing(PROVIDER_SECRETS, account, where)
        # With the time, because a dry run can give other credentials the same version number.
        key = (account, secret.id, secret.record_version, secret.update_time, place.provider, scope)
        try:
            # Made here, because the read may outlast a transaction that `cloud_sites.store` is.
            site = await cloud_sites.open(account, place)
            question = (self._noun, place.secret_name, secret.record_version, scope)
            return list(
                await cloud_sites.store.slow_call(question, lambda: self._shared(key, site))
            )
        except TimeoutError:
            raise Unavailable(
                f"{place.provider} did not list its {self._noun} in time. Try again."
            ) from None
        except CloudError as error:
            raise self._for_caller(place, error) from None

    async def _shared(self, key: Hashable, site: CloudSite) -> list[T]:
        def forget_failure(done: asyncio.Task[list[T]]) -> None:
            if (done.cancelled() or done.exception()) and self._entries.get(key) is done:
                del self._entries[key]

        if (task := self._entries.get(key)) is None:
            task = self._entries[key] = asyncio.create_task(self._fetch(site))
            task.add_done_callback(forget_failure)
        async with asyncio.timeout(TIMING.catalogue_timeout):
            return await asyncio.shield(task)

    async def _fetch(self, site: CloudSite) -> list[T]:
        async with asyncio.timeout(_READ_SECONDS):
            return await self._read(site)

    def _for_caller(self, place: Place, error: CloudError) -> ApiError:
        kind = Conflict if error.failure in _REFUSALS else Unavailable
        return kind(
            f"The {self._noun} cannot be listed with the provider secret "
            f"{place.secret_name!r}: {error}"
        )


_REGIONS = _Listings[Region]("regions", lambda site: site.regions())
_TYPES = _Listings[InstanceType]("instance types", lambda site: site.instance_types())


async def list_regions(cloud_sites: CloudSites, caller: Caller, secret_name: str) -> list[Document]:
    place = await place_of(cloud_sites.store, caller, secret_name, None)
    return [each.document() for each in await regions(cloud_sites, caller.account, place)]


async def list_instance_types(
    cloud_sites: CloudSites,
    caller: Caller,
    secret_name: str,
    region: str,
    filters: InstanceTypeFiltersIn,
) -> list[Document]:
    place = await place_of(cloud_sites.store, caller, secret_name, region)
    await require_region(cloud_sites, caller.account, place, "region")
    found = filter(filters.admits, await instance_types(cloud_sites, caller.account, place))
    in_order = sorted(found, key=lambda each: (each.vcpus, each.memory_mib, each.name))
    return [each.document() for each in in_order]


async def place_of(store: Store, caller: Caller, secret_name: str, region: str | None) -> Place:
    secret = await usable_secret(store, caller, secret_name)
    provider = secret.cloud_provider_name
    region = provider_named(provider).default_region if region is None else region
    return Place(provider=provider, region=region, secret_name=secret_name)


async def regions(cloud_sites: CloudSites, account: str, place: Place) -> list[Region]:
    return await _REGIONS.get(cloud_sites, account, place, scope="")


async def instance_types(cloud_sites: CloudSites, account: str, place: Place) -> list[InstanceType]:
    """Those of a region that is known to exist."""
    return await _TYPES.get(cloud_sites, account, place, scope=place.region)


async def require_region(cloud_sites: CloudSites, account: str, place: Place, path: str) -> Region:
    known = {each.name: each for each in await regions(cloud_sites, account, place)}
    if place.region not in known:
        raise BadInput.at(
            path,
            f"{place.region!r} is not a region that this {place.provider} account can use; "
            + advice_on(place.region, list(known), "infra_listRegions"),
        )
    return known[place.region]


async def control_plane_size(
    cloud_sites: CloudSites, account: str, place: Place, name: str, path: str
) -> tuple[InstanceType, list[str]]:
    """With the zones that offer it. The paths of its violations start within a cluster's spec."""
    region = await require_region(cloud_sites, account, place, f"{place.provider}.region")
    size = type_named(await instance_types(cloud_sites, account, place), place.region, name, path)
    advice = "infra_listInstanceTypes lists the types that fit a control plane"
    if not fits_control_plane(size):
        raise BadInput.at(path, f"{size.name} is too small; {advice}")
    if not (zones := [zone for zone in region.zones if zone in size.zones]):
        raise BadInput.at(path, f"no usable zone of {place.region} offers it; {advice}")
    return size, zones


async def require_image(
    cloud_sites: CloudSites, account: str, place: Place, image: str, architecture: str
) -> None:
    try:
        site = await cloud_sites.open(account, place)
        question = ("image", site_name(place), image, architecture)
        await cloud_sites.store.slow_call(question, lambda: site.image(image, architecture))
    except CloudError as error:
        if error.failure is CloudFailure.INVALID:
            raise BadInput.at("image", str(error)) from None
        raise Unavailable(f"The image could not be checked: {error}") from None


def machine_spec(
    clouds: Clouds, role: MachineRole, place: Place, zone: str, size: InstanceType, wants_gpu: bool
) -> MachineSpec:
    gpu = bool(size.gpus and wants_gpu)
    return MachineSpec(
        role=role,
        place=place,
        zone=zone,
        instance_type=size.name,
        architecture=size.architecture,
        gpu=gpu,
        disk_gib=GPU_DISK_GIB if gpu else DISK_GIB,
        disk_type=clouds[place.provider].disk_type(size.name),
    )

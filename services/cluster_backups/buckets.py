"""Keeping backups in a bucket: its chunks, and a cluster's choice of one."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from adapters.cloud import CloudBucket
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import value_at
from entities.built_clusters.cluster import BuiltCluster
from entities.clouds.bucket import BackupBucket, MissingBucket
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.providers import provider_named
from entities.cluster_backups.backup import CHUNK_NAME, ClusterBackup
from entities.errors import BadInput, Unavailable
from entities.records.kind import NAME
from entities.timing import TIMING
from services.clouds.sites import CloudSites, account_of, hold_secret
from services.cluster_backups.revising import revise_backups

T = TypeVar("T")

_PATH = "cluster.spec.backups.bucket"
_REPEATS = 3


@dataclass(frozen=True)
class BucketChunks:
    """A `ChunkStore`. One lost answer among hundreds of calls must not fail a backup."""

    bucket: CloudBucket
    folder: str

    async def put(self, name: str, data: bytes) -> None:
        await _repeated(lambda: self.bucket.put(self.folder + name, data))

    async def get(self, name: str) -> bytes | None:
        return await _repeated(lambda: self.bucket.get(self.folder + name))

    async def delete_all(self) -> None:
        with suppress(MissingBucket):
            for key in await _repeated(lambda: self.bucket.keys(self.folder)):
                if CHUNK_NAME.fullmatch(key.removeprefix(self.folder)):
                    await _repeated(partial(self.bucket.delete, key))


class _Abandoned:
    """The `ChunkStore` of a backup whose provider secret was deleted by force."""

    def __init__(self, secret_name: str | None) -> None:
        message = f"the provider secret {secret_name!r} of its bucket has been deleted"
        self._error = CloudError(CloudFailure.CREDENTIALS, message)

    async def put(self, name: str, data: bytes) -> None:
        raise self._error

    async def get(self, name: str) -> bytes | None:
        raise self._error

    async def delete_all(self) -> None:
        pass


async def chunks_in_bucket(
    cloud_sites: CloudSites, backup: ClusterBackup, bucket: BackupBucket
) -> BucketChunks | _Abandoned:
    secrets = cloud_sites.store.records(PROVIDER_SECRETS, backup.account_name)
    if (secret := await secrets.get({NAME: bucket.secret_name})) is None:
        return _Abandoned(bucket.secret_name)
    opened = account_of(cloud_sites.clouds, secret).bucket(bucket.name, bucket.region)
    return BucketChunks(opened, backup.folder_in(bucket))


def bucket_of(cluster: BuiltCluster) -> BackupBucket | None:
    return cluster.spec.backups.bucket if cluster.spec.backups else None


async def take_bucket(
    cloud_sites: CloudSites, caller: Caller, before: BuiltCluster | None, after: BuiltCluster
) -> None:
    """In the transaction that writes the cluster, which `cloud_sites` is bound to."""
    bucket = bucket_of(after)
    if bucket is None or (before and bucket == bucket_of(before)):
        return
    await _require_reachable(cloud_sites, caller, bucket)
    if before:
        await _hand_over(cloud_sites.store, before, bucket)


async def _require_reachable(cloud_sites: CloudSites, caller: Caller, bucket: BackupBucket) -> None:
    """It only lists, because a dry run must write nothing."""
    caller.require(Action.USE_PROVIDER_SECRET)
    tx, name = cloud_sites.store, str(bucket.secret_name)
    if not await tx.records(PROVIDER_SECRETS, caller.scope).documents({NAME: name}, [NAME]):
        raise BadInput.at(
            f"{_PATH}.secretName",
            f"there is no provider secret {name!r}; create it with infra_createProviderSecret",
        )
    secret = await hold_secret(tx, caller, name)
    provider = provider_named(secret.cloud_provider_name)
    if provider.has_regional_buckets and not bucket.region:
        raise BadInput.at(f"{_PATH}.region", f"is required for a bucket on {provider.title}")
    try:
        account = account_of(cloud_sites.clouds, secret)
        opened, nothing = account.bucket(bucket.name, bucket.region), bucket.folder("-")
        question = ("bucket", account, bucket.name, bucket.region, nothing)
        await tx.slow_call(question, lambda: opened.keys(nothing))
    except CloudError as error:
        if error.failure is CloudFailure.TRANSIENT:
            raise Unavailable(f"The bucket could not be checked: {error}") from None
        raise BadInput.at(_PATH, f"cannot be used: {error}") from None


async def _hand_over(tx: Store, cluster: BuiltCluster, bucket: BackupBucket) -> None:
    """Earlier backups in the same bucket take its new secret, so that the old one can go."""
    secrets = tx.records(PROVIDER_SECRETS, cluster.account_name)
    found = await secrets.documents({}, [NAME, "cloudProviderName"])
    clouds = {value_at(each, NAME): each["cloudProviderName"] for each in found}

    def place(it: BackupBucket) -> tuple[str | None, str]:
        return clouds.get(it.secret_name), it.name

    def hand_over(backup: ClusterBackup) -> None:
        if backup.bucket and place(backup.bucket) == place(bucket):
            backup.bucket.secret_name, backup.bucket.region = bucket.secret_name, bucket.region
            if backup.saved_cluster:
                # What a revived cluster starts with.
                backup.saved_cluster["spec"].setdefault("backups", {})["bucket"] = bucket.document()

    await revise_backups(tx, cluster, hand_over)


async def _repeated(call: Callable[[], Awaitable[T]]) -> T:
    for attempt in range(_REPEATS):
        try:
            return await call()
        except CloudError as error:
            if error.failure is not CloudFailure.TRANSIENT:
                raise
        await asyncio.sleep(TIMING.busy_poll * 2**attempt)
    return await call()

"""Storing cloud credentials, and trying them against their cloud."""

from dataclasses import asdict

from adapters.cloud import Clouds
from adapters.mongo.store import Store
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.built_clusters.cluster import BUILT_CLUSTERS, MANAGED_CLUSTERS
from entities.clouds.cloud import AccessCheck
from entities.clouds.provider_secret import (
    PROVIDER_SECRETS,
    CloudProviderSecret,
    CloudProviderSecretIn,
)
from entities.clouds.providers import blocks_of, require_supported
from entities.clouds.site import SITES
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from entities.errors import BadInput, InUse, violations_under
from entities.fleet_releases.fleet_release import FLEET_RELEASES
from entities.names import some_of
from entities.node_pools.pool import NODE_POOLS
from entities.records.conditions import Not
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.release import RELEASES
from services.clouds.sites import OWN_SECRET, CloudSites
from services.records import records
from services.records.kinds import KindService

_NO_KEYS = AccessCheck.refused(
    "The secret has no keys yet. Create a user, and add its keys with infra_updateProviderSecret."
)


async def create_secret(
    cloud_sites: CloudSites, caller: Caller, wanted: CloudProviderSecretIn
) -> Document:
    caller.require(Action.CHANGE_PROVIDER_SECRET)
    require_supported(wanted.cloud_provider_name, "secret.cloudProviderName")
    secret = CloudProviderSecret(
        **records.envelope(caller, wanted.display_name, wanted.metadata),
        cloud_provider_name=wanted.cloud_provider_name,
    )
    _take_credentials(cloud_sites.clouds, secret, wanted)
    return await cloud_sites.store.transaction(
        lambda tx: records.create(tx, caller, PROVIDER_SECRETS, secret)
    )


async def update_secret(
    cloud_sites: CloudSites,
    caller: Caller,
    wanted: CloudProviderSecretIn,
    expected_version: int | None,
) -> Document:
    caller.require(Action.CHANGE_PROVIDER_SECRET)

    async def update(tx: Store) -> Document:
        key = {NAME: wanted.metadata.name}
        before = await records.load_for_update(tx, caller, PROVIDER_SECRETS, key, expected_version)
        if wanted.cloud_provider_name != before.cloud_provider_name:
            raise BadInput.at(
                "secret.cloudProviderName",
                f"cannot change from {before.cloud_provider_name}; create another secret",
            )
        after = before.model_copy(update={"display_name": wanted.display_name}, deep=True)
        after.metadata = after.metadata.relabelled(
            wanted.metadata.labels, wanted.metadata.annotations
        )
        _take_credentials(cloud_sites.clouds, after, wanted)
        await _require_no_loss_of_access(cloud_sites.clouds, tx, before, after)
        return await records.update(tx, caller, PROVIDER_SECRETS, before, after)

    return await cloud_sites.store.transaction(update)


async def delete_secret(store: Store, caller: Caller, name: str, *, force: bool = False) -> bool:
    caller.require(Action.CHANGE_PROVIDER_SECRET)
    if force:
        caller.require(Action.PURGE_BACKUPS)

    async def delete(tx: Store) -> None:
        if secret := await tx.records(PROVIDER_SECRETS, caller.scope).get({NAME: name}):
            if users := await _users_of(tx, caller.account, name):
                raise InUse(
                    f"The provider secret {name!r} is in use by {', '.join(users)}. "
                    "Move those to another secret, or delete them first."
                )
            await _give_up_backups(tx, caller, name, force=force)
            await records.remove(tx, caller, PROVIDER_SECRETS, secret)

    await store.transaction(delete)
    return True


async def check_access(
    store: Store, clouds: Clouds, caller: Caller, provider: str, name: str
) -> Document:
    secret = await records.load(store, caller, PROVIDER_SECRETS, {NAME: name})
    cloud = clouds[secret.cloud_provider_name]
    if (own := cloud.provider).name != provider:
        raise BadInput.at("cloudproviderName", f"is a secret for {own.name}; use {own.check_query}")
    account = clouds.account(secret)
    check = await account.check() if account else _NO_KEYS
    hints = {} if check.ok else cloud.setup_hints(secret.block)
    return own.check_output.model_validate(asdict(check) | {"result": check.ok} | hints).document()


async def _give_up_backups(tx: Store, caller: Caller, name: str, *, force: bool) -> None:
    """Those in a bucket can be neither read nor removed without their secret."""
    backups = tx.records(CLUSTER_BACKUPS, caller.whole_account)
    # One that failed and was cleaned up has nothing there.
    needing = {"bucket.secretName": name, "snapshot": Not(None)}
    found = await backups.documents(needing, ["clusterName"])
    if found and not force:
        clusters = some_of(sorted({repr(each["clusterName"]) for each in found}))
        raise InUse(
            f"The provider secret {name!r} opens the bucket that holds backups of {clusters}. "
            "Give the cluster's bucket another secret, or purge a deleted cluster's backups. With "
            "force, an admin gives them up, and their objects stay in the bucket."
        )
    for each in await backups.all(needing | {"markedForDeletion": False}):
        await records.mark_for_deletion(tx, caller, CLUSTER_BACKUPS, each)


async def _users_of(tx: Store, account: str, name: str) -> list[str]:
    clusters = await tx.records(MANAGED_CLUSTERS, account).documents({OWN_SECRET: name}, [NAME])
    clusters += await tx.records(BUILT_CLUSTERS, account).documents(
        {"spec.backups.bucket.secretName": name}, [NAME]
    )
    placed = {"place.secretName": name}
    sites = await tx.records(SITES, account).documents(placed, ["clusterName"])
    pools = await tx.records(NODE_POOLS, account).documents(placed, ["clusterName", NAME])
    releases = await tx.records(RELEASES, account).documents(
        {"spec.providerSecretName": name}, ["clusterName", NAME]
    )
    fleets = await tx.records(FLEET_RELEASES, account).documents(
        {"spec.providerSecretName": name}, [NAME]
    )
    names = {value_at(each, NAME) for each in clusters} | {each["clusterName"] for each in sites}
    return [
        *(MANAGED_CLUSTERS.describe({NAME: each}) for each in sorted(names)),
        *(NODE_POOLS.describe(NODE_POOLS.key_of(each)) for each in pools),
        *(RELEASES.describe(RELEASES.key_of(each)) for each in releases),
        *(FLEET_RELEASES.describe(FLEET_RELEASES.key_of(each)) for each in fleets),
    ]


def _take_credentials(
    clouds: Clouds, secret: CloudProviderSecret, wanted: CloudProviderSecretIn
) -> None:
    provider, sent = secret.cloud_provider_name, blocks_of(wanted)
    if foreign := next((name for name in sent if name != provider), None):
        raise BadInput.at(f"secret.{foreign}", f"does not belong in a secret for {provider}")
    with violations_under(f"secret.{provider}"):
        clouds.take_credentials(secret, sent.get(provider))


async def _require_no_loss_of_access(
    clouds: Clouds, tx: Store, before: CloudProviderSecret, after: CloudProviderSecret
) -> None:
    """Refuse credentials that the cloud rejects, if they would replace ones that it accepts."""
    old, new = clouds.account(before), clouds.account(after)
    if old is None or new is None or old == new or after.block.needs_setup_after(before.block):
        return
    check = await tx.slow_call(("cloud credentials", new), new.check)
    if check.ok or check.retryable:
        return
    if (await tx.slow_call(("cloud credentials", old), old.check)).ok:
        reason = (check.reason or "").rstrip(".")
        fault = f"does not work: {reason}. The stored credentials do, and were kept"
        raise BadInput.at(after.block.KEY, fault).under(f"secret.{after.cloud_provider_name}")


SERVICE = KindService(
    RecordKind.CLOUD_PROVIDER_SECRET,
    create=lambda it: create_secret(it.backend.cloud_sites, it.caller, it.wanted),
    update=lambda it, _: update_secret(it.backend.cloud_sites, it.caller, it.wanted, None),
    delete=lambda it: delete_secret(it.backend.store, it.caller, it.name),
)

"""The interface of a cloud's adapter: a `Cloud`, an account in it, and that account in a region."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

from adapters.keys.ring import KeyRing
from entities.base import Document
from entities.charts.chart import RepoCredentials
from entities.clouds import cloud
from entities.clouds.blocks import Provider, SecretBlock
from entities.clouds.cloud import AccessCheck, CloudResource, Instance, Network, Owner
from entities.clouds.provider_secret import CloudCredentials, CloudProviderSecret
from entities.clouds.providers import PROVIDERS, provider_named


class CloudSite(Protocol):
    """One account in one region, as the reconcilers see it.

    Each method can be repeated after a crash at any point, finds what exists by its tags, and fails
    only with `CloudError`. None waits for the cloud: a write that is not done yet raises `PENDING`.
    """

    async def regions(self) -> list[cloud.Region]:
        """Every region that the account can use, whichever this site is in."""

    async def instance_types(self) -> list[cloud.InstanceType]: ...

    async def image(self, wanted: str | None, architecture: str) -> str:
        """The id of the wanted image, checked, or else of the current Ubuntu LTS."""

    async def ensure_network(self, owner: Owner, plan: cloud.NetworkPlan) -> Network: ...

    async def set_firewall(self, owner: Owner, network: Network, firewall: cloud.Firewall) -> None:
        """Add and remove rules to match."""

    async def launch(self, owner: Owner, network: Network, plan: cloud.MachinePlan) -> Instance:
        """The machine of that name; it is never launched twice while it exists."""

    async def instances(self, owner: Owner) -> list[Instance]:
        """A machine that was just launched may be missing for a while."""

    async def give_secret(self, owner: Owner, instance: Instance, secret: str) -> None:
        """Put text of up to 8 KB where only this machine can read it, replacing what was there."""

    async def withdraw_secret(self, owner: Owner, instance: Instance) -> None: ...

    async def route_endpoint(
        self, owner: Owner, network: Network, instances: Sequence[Instance]
    ) -> None:
        """Point the stable endpoint at exactly these machines."""

    async def console_output(self, instance: Instance) -> str: ...

    async def terminate(self, owner: Owner, instance: Instance) -> None:
        """Begin to end the machine, with its disk and its secret."""

    async def resources(self, installation_id: str, cluster_id: str | None) -> list[CloudResource]:
        """What one cluster owns here, or all of an installation's clusters."""

    async def sweep(self, owner: Owner) -> list[CloudResource]:
        """Delete what can be deleted now, and return what remains, with what blocks it."""


class CloudBucket(Protocol):
    """A bucket that somebody else made. Each method can be repeated, and fails only with
    `CloudError`. An object passes through memory whole, so it has `MAX_OBJECT_BYTES` at most."""

    async def put(self, key: str, data: bytes) -> None:
        """If its caller is cancelled, it still ends first, so that a later removal sees it."""

    async def get(self, key: str) -> bytes | None:
        """None if the bucket has no such object."""

    async def keys(self, prefix: str) -> list[str]: ...

    async def delete(self, key: str) -> None: ...


class CloudAccount(Hashable, Protocol):
    """What one provider secret leads to. Two are equal if their credentials are."""

    async def check(self) -> AccessCheck: ...

    async def id(self) -> str:
        """The cloud's name for the account or project. Raises `CloudError`."""

    def site(self, region: str) -> CloudSite:
        """This calls nothing. Raises `CloudError` if the server cannot use such credentials."""

    def bucket(self, name: str, region: str | None) -> CloudBucket:
        """As `site`. The region is given if the provider `has_regional_buckets`."""

    async def registry_login(self, host: str) -> RepoCredentials:
        """For a host that matches the provider's `registry_hosts`. Raises `CloudError`."""


class Cloud(Protocol):
    """Each `Any` is the provider's own block, which an implementation names exactly."""

    provider: Provider
    fetch_secret_script: str
    """Bash for a new machine: `fetch_secret` prints what `CloudSite.give_secret` left for it."""

    def updated_secret(
        self, secret_id: str, sent: Any, stored: Any, sealed: str
    ) -> tuple[SecretBlock, str]:
        """The block to store and the text to seal. `sent` and `stored` may be None, and the paths
        of violations start inside the block."""

    def account(self, secret_name: str, stored: Any, sealed: str) -> CloudAccount | None:
        """None while the secret has no keys. This calls nothing."""

    def setup_hints(self, stored: Any) -> Document:
        """The further fields of the provider's `check_output` after a failure."""
        return {}

    def disk_type(self, instance_type: str) -> str:
        return self.provider.disk_type

    def boot_settings(self, cluster_id: str, node_name: str, region: str) -> dict[str, str]:
        """The variables that `fetch_secret_script` reads."""

    def provider_id(
        self, account: str | None, zone: str, name: str, instance_id: str
    ) -> str | None:
        """A node's `spec.providerID`; None if that needs the account's id and none is given."""


class Clouds:
    """The adapter of each provider, and the accounts that provider secrets lead to."""

    def __init__(self, keys: KeyRing, adapters: Iterable[Cloud], installation_id: str) -> None:
        self._keys, self.installation_id = keys, installation_id
        self._adapters = {each.provider.name: each for each in adapters}
        if missing := PROVIDERS.keys() - self._adapters.keys():
            raise ValueError(f"no adapter is given for {', '.join(sorted(missing))}")

    def __getitem__(self, provider: str) -> Cloud:
        return self._adapters[provider_named(provider).name]

    def account(self, secret: CloudProviderSecret) -> CloudAccount | None:
        adapter = self[secret.cloud_provider_name]
        return adapter.account(secret.metadata.name, secret.block, self._open(secret))

    def take_credentials(self, secret: CloudProviderSecret, sent: object) -> None:
        """Put a request's block into the secret, and seal what must not be shown."""
        adapter, before = self[secret.cloud_provider_name], self._open(secret)
        name, field = adapter.provider.name, adapter.provider.sealed_field
        block, after = adapter.updated_secret(secret.id, sent, getattr(secret, name), before)
        setattr(secret, name, block)
        if after != before:
            secret.sealed = self._keys.seal(secret, CloudCredentials(**{field: after}))

    def _open(self, secret: CloudProviderSecret) -> str:
        field = provider_named(secret.cloud_provider_name).sealed_field
        opened = self._keys.open(secret, CloudCredentials)
        return str(getattr(opened, field)) if opened else ""

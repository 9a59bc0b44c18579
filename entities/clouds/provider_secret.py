"""Cloud credentials. A record shows the mask; the values are in its sealed `CloudCredentials`."""

from typing import Annotated, Any

from pydantic import Field, create_model

from entities.base import GeneratedModel, Model
from entities.clouds.blocks import SecretBlock
from entities.clouds.providers import PROVIDERS, CloudProvider, block_paths, blocks_of, with_blocks
from entities.names import Line
from entities.records.descriptor import ManifestKind, PublicKind, ResType
from entities.records.kind import Kind
from entities.records.readiness import always_ready
from entities.records.record import MetadataIn, NamedRecord
from entities.records.search import Matches, MatchFilterIn, NamedSearch
from entities.records.visibility import Hidden

_SEALED: dict[str, Any] = {p.sealed_field: (str, Field("", repr=False)) for p in PROVIDERS.values()}
CloudCredentials = create_model("CloudCredentials", __base__=GeneratedModel, **_SEALED)


@with_blocks(lambda cloud: cloud.secret, "Set for {}.", after="cloud_provider_name")
class CloudProviderSecret(NamedRecord):
    """Credentials for a cloud account, sealed at rest and never shown."""

    cloud_provider_name: CloudProvider
    """The cloud; it never changes."""

    @property
    def block(self) -> SecretBlock:
        own: SecretBlock = blocks_of(self)[self.cloud_provider_name]
        return own


@with_blocks(lambda cloud: cloud.secret_in, "For {}.", after="cloud_provider_name")
class CloudProviderSecretIn(Model):
    """Credentials for a cloud account. An update keeps whatever it leaves out."""

    display_name: Line
    """The name to show to people."""
    metadata: MetadataIn
    """The name and labels."""
    cloud_provider_name: CloudProvider
    """The cloud; it never changes."""


class SearchProviderSecret(NamedSearch):
    """Filters for provider secrets; all must match."""

    cloud_provider_name: Annotated[MatchFilterIn | None, Matches("cloudProviderName")] = None
    """Matches the cloud."""


PROVIDER_SECRETS = Kind(
    CloudProviderSecret, "provider secret", "provider_secrets", visibility=Hidden.FROM_GUESTS
)
PROVIDER_SECRET = PublicKind(
    PROVIDER_SECRETS,
    always_ready,
    ManifestKind(CloudProviderSecretIn, ("secret",), blocks_dependants=True),
    secret_paths=tuple(block_paths(lambda cloud: (cloud.secret.MASKED,))),
    res_types=(ResType.PROVIDERSECRET,),
)

"""Provider secrets, and their checks against the clouds."""

from typing import Annotated

from entities.base import Document
from entities.clouds.blocks import Provider
from entities.clouds.provider_secret import (
    PROVIDER_SECRETS,
    CloudProviderSecret,
    CloudProviderSecretIn,
    SearchProviderSecret,
)
from entities.clouds.providers import PROVIDERS
from entities.names import Line
from entities.records.kind import NAME
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.clouds import provider_secrets
from services.records import listing, records

fields = Fields()

_SecretName = Annotated[Line, about("The provider secret's name.")]
_Secret = Annotated[CloudProviderSecretIn, about("The secret.")]


@fields.query("infra_listProviderSecrets", connection(CloudProviderSecret) | None)
async def list_secrets(
    call: Call, search: Filters[SearchProviderSecret] = None, pagination: Pagination = None
) -> Document:
    """The account's provider secrets, with their credentials masked."""
    request = list_request(call, search, pagination, as_stored=True)
    return await listing.page(call.store, call.caller, PROVIDER_SECRETS, request)


@fields.query("infra_getProviderSecret", CloudProviderSecret | None)
async def get_secret(call: Call, name: _SecretName) -> Document:
    """One provider secret, with its credentials masked."""
    return await records.get(call.store, call.caller, PROVIDER_SECRETS, {NAME: name})


def _add_access_check(provider: Provider) -> None:
    @fields.query(
        provider.check_query, provider.check_output, description=provider.check_description
    )
    async def check_access(call: Call, cloudprovider_name: _SecretName) -> Document:
        backend, caller = call.backend, call.caller
        return await provider_secrets.check_access(
            backend.store, backend.cloud_sites.clouds, caller, provider.name, cloudprovider_name
        )


for each in PROVIDERS.values():
    _add_access_check(each)


@fields.mutation("infra_createProviderSecret", CloudProviderSecret | None)
async def create_secret(call: Call, secret: _Secret) -> Document:
    """Store credentials. An AWS secret may start without keys."""
    return await provider_secrets.create_secret(call.backend.cloud_sites, call.caller, secret)


@fields.mutation("infra_updateProviderSecret", CloudProviderSecret | None)
async def update_secret(
    call: Call, secret: _Secret, expected_version: ExpectedVersion = None
) -> Document:
    """Rename a secret or replace its credentials. What is left out or masked stays."""
    return await provider_secrets.update_secret(
        call.backend.cloud_sites, call.caller, secret, expected_version
    )


@fields.mutation("infra_deleteProviderSecret", bool)
async def delete_secret(
    call: Call,
    secret_name: _SecretName,
    force: Annotated[
        bool,
        about("Give up the backups whose bucket it opens; their objects stay. Needs an admin."),
    ] = False,
) -> bool:
    """Delete a secret. The credentials stay valid in the cloud."""
    return await provider_secrets.delete_secret(call.store, call.caller, secret_name, force=force)

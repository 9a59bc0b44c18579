"""Grants."""

from typing import Annotated

from entities.access.grant_inputs import GrantIn, SearchGrants
from entities.access.grants import Grant
from entities.base import Document, now
from entities.names import Line
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.access import grants

fields = Fields()

_Name = Annotated[Line, about("The grant's name.")]
_Grant = Annotated[GrantIn, about("The grant.")]


@fields.on(Grant, "expired", bool)
def expired(call: Call) -> bool:
    """True once `expiresAt` has passed."""
    expiry = call.parent.get("expiresAt")
    return expiry is not None and expiry <= now()


@fields.query("infra_listGrants", connection(Grant) | None)
async def list_grants(
    call: Call, search: Filters[SearchGrants] = None, pagination: Pagination = None
) -> Document:
    """The account's grants, expired ones too. For admins."""
    return await grants.list_grants(call.store, call.caller, list_request(call, search, pagination))


@fields.query("infra_getGrant", Grant | None)
async def get_grant(call: Call, name: _Name) -> Document:
    """One grant. For admins."""
    return await grants.get_grant(call.store, call.caller, name)


@fields.mutation("infra_createGrant", Grant | None)
async def create_grant(call: Call, grant: _Grant) -> Document:
    """Give somebody a role in some clusters or namespaces. For admins."""
    issuers = call.backend.authenticator.issuers
    return await grants.create_grant(call.store, issuers, call.caller, grant)


@fields.mutation("infra_updateGrant", Grant | None)
async def update_grant(
    call: Call, grant: _Grant, expected_version: ExpectedVersion = None
) -> Document:
    """Replace a grant's `spec`. With the same `ttlSeconds`, its expiry stays. For admins."""
    issuers = call.backend.authenticator.issuers
    return await grants.update_grant(call.store, issuers, call.caller, grant, expected_version)


@fields.mutation("infra_renewGrant", Grant | None)
async def renew_grant(call: Call, name: _Name) -> Document:
    """Count a grant's `ttlSeconds` from now, even if it has expired. For admins."""
    return await grants.renew_grant(call.store, call.caller, name)


@fields.mutation("infra_deleteGrant", bool)
async def delete_grant(call: Call, name: _Name) -> bool:
    """End a grant at once. For admins."""
    return await grants.delete_grant(call.store, call.caller, name)

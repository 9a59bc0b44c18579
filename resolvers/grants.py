"""Grants, and who may do what."""

from typing import Annotated

from entities.access.accounts import Me
from entities.access.grant_inputs import GrantIn, SearchGrants
from entities.access.grants import Grant
from entities.access.permissions import (
    PERMISSIONS,
    AccessAnswer,
    ClusterAccessEntry,
    HeldGrant,
    PermissionName,
    SubjectIn,
)
from entities.base import Document, now
from entities.names import Line, Name
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.grants import can_i, changes, cluster_access

fields = Fields()

_Name = Annotated[Line, about("The grant's name.")]
_Grant = Annotated[GrantIn, about("The grant.")]
_Cluster = Annotated[Name | None, about("In this cluster. Without it, in the whole account.")]
_Namespace = Annotated[Name | None, about("In this namespace. Without it, in the whole cluster.")]
_Subject = Annotated[SubjectIn | None, about("Somebody other than the caller. For admins.")]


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
    return await changes.list_grants(
        call.store, call.caller, list_request(call, search, pagination)
    )


@fields.query("infra_getGrant", Grant | None)
async def get_grant(call: Call, name: _Name) -> Document:
    """One grant. For admins."""
    return await changes.get_grant(call.store, call.caller, name)


@fields.mutation("infra_createGrant", Grant | None)
async def create_grant(call: Call, grant: _Grant) -> Document:
    """Give somebody a role in some clusters or namespaces. For admins."""
    issuers = call.backend.authenticator.issuers
    return await changes.create_grant(call.store, issuers, call.caller, grant)


@fields.mutation("infra_updateGrant", Grant | None)
async def update_grant(
    call: Call, grant: _Grant, expected_version: ExpectedVersion = None
) -> Document:
    """Replace a grant's `spec`. With the same `ttlSeconds`, its expiry stays. For admins."""
    issuers = call.backend.authenticator.issuers
    return await changes.update_grant(call.store, issuers, call.caller, grant, expected_version)


@fields.mutation("infra_renewGrant", Grant | None)
async def renew_grant(call: Call, name: _Name) -> Document:
    """Count a grant's `ttlSeconds` from now, even if it has expired. For admins."""
    return await changes.renew_grant(call.store, call.caller, name)


@fields.mutation("infra_deleteGrant", bool)
async def delete_grant(call: Call, name: _Name) -> bool:
    """End a grant at once. For admins."""
    return await changes.delete_grant(call.store, call.caller, name)


@fields.on(Me, "grants", list[HeldGrant])
async def own_grants(call: Call) -> list[Document]:
    """The grants that the caller holds in the request's account, by name."""
    return await can_i.own_grants(call.store, call.caller)


@fields.on(Me, "subjects", list[str])
def own_subjects(call: Call) -> list[str]:
    """What a grant's `subjects` can name the caller by. An unproven address is left out."""
    return [call.caller.author.user_id] if call.caller.token else sorted(call.caller.subjects)


@fields.on(Me, "groups", list[str])
def own_groups(call: Call) -> list[str]:
    """What a grant's `groups` can name the caller by."""
    return sorted(call.caller.groups)


@fields.query("infra_canI", AccessAnswer | None)
async def check_access(
    call: Call,
    action: Annotated[PermissionName, about("One from `infra_listPermissions`, such as `read`.")],
    cluster_name: _Cluster = None,
    namespace: _Namespace = None,
    subject: _Subject = None,
) -> Document:
    """Whether the caller may do something, and through which role or grants."""
    question = can_i.Question([PERMISSIONS[action]], cluster_name, namespace, subject)
    issuers = call.backend.authenticator.issuers
    return (await can_i.answers(call.store, issuers, call.caller, question))[0]


@fields.query("infra_listPermissions", list[AccessAnswer] | None)
async def list_permissions(
    call: Call,
    cluster_name: _Cluster = None,
    namespace: _Namespace = None,
    subject: _Subject = None,
) -> list[Document]:
    """The answer of `infra_canI` for every action."""
    question = can_i.Question(PERMISSIONS.values(), cluster_name, namespace, subject)
    issuers = call.backend.authenticator.issuers
    return await can_i.answers(call.store, issuers, call.caller, question)


@fields.query("infra_listClusterAccess", list[ClusterAccessEntry] | None)
async def list_cluster_access(
    call: Call,
    cluster_name: Annotated[Name, about("The cluster's name.")],
    namespace: Annotated[Name | None, about("Only what reaches this namespace.")] = None,
) -> list[Document]:
    """The tokens, sign-in rules and grants that reach a cluster now. For admins."""
    issuers = call.backend.authenticator.issuers
    return await cluster_access.who_reaches(
        call.store, issuers, call.caller, cluster_name, namespace
    )

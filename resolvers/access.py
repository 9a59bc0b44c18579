"""The caller, accounts, tokens and cut-offs."""

from typing import Annotated

from entities.access.accounts import (
    Account,
    AccountAccess,
    Me,
    SearchTokens,
    Token,
    TokenIn,
)
from entities.access.cut_offs import CutOff, CutOffResult
from entities.access.quotas import Quotas, QuotasIn
from entities.base import Document, Id
from entities.names import Line, Name
from resolvers.request.arguments import Filters, Pagination, list_request
from resolvers.request.context import Call
from schema.connections import connection
from schema.fields import Fields, about
from services.access import accounts, cut_offs, quotas, tokens

fields = Fields()


@fields.query("infra_me", Me)
def me(call: Call) -> Document:
    """Who the caller is, and its role in the request's account."""
    return call.caller.me().document()


@fields.on(Me, "accounts", list[AccountAccess])
async def accounts_of(call: Call) -> list[Document]:
    """The accounts that the caller can act in, by name."""
    return await accounts.list_access(call.store, call.caller)


@fields.query("infra_listAccounts", list[Account])
async def list_accounts(call: Call) -> list[Document]:
    """The accounts that the caller can act in, by name."""
    return await accounts.list_accounts(call.store, call.caller)


@fields.mutation("infra_createAccount", Account | None)
async def create_account(call: Call, name: Annotated[Name, about("The new name.")]) -> Document:
    """Create an account. For operators."""
    return await accounts.create_account(call.store, call.caller, name)


@fields.query("infra_getQuotas", Quotas | None)
async def get_quotas(call: Call) -> Document:
    """The account's quotas, and how much of each is used."""
    return await quotas.get_quotas(call.store, call.backend.quotas, call.caller)


@fields.mutation("infra_setQuotas", Quotas | None)
async def set_quotas(
    call: Call, limits: Annotated[QuotasIn, about("They replace all of the account's own.")]
) -> Document:
    """Set the quotas of the request's account. One below present use only stops growth. For
    operators."""
    return await quotas.set_quotas(call.store, call.backend.quotas, call.caller, limits)


@fields.query("infra_listTokens", connection(Token) | None)
async def list_tokens(
    call: Call, search: Filters[SearchTokens] = None, pagination: Pagination = None
) -> Document:
    """The account's tokens, without their secrets. For admins."""
    request = list_request(call, search, pagination)
    return await tokens.list_tokens(call.store, call.caller, request)


@fields.mutation("infra_createToken", Token | None)
async def create_token(call: Call, token: Annotated[TokenIn, about("What to create.")]) -> Document:
    """Create a token. Its secret is shown only here. For admins."""
    return await tokens.create_token(call.store, call.caller, token)


@fields.on(Token, "secret", str | None)
def secret(call: Call) -> str | None:
    """Send it as `Authorization: Bearer SECRET`. Null everywhere but in `infra_createToken`."""
    return call.parent.get("secret")


@fields.mutation("infra_revokeToken", bool)
async def revoke_token(call: Call, id: Annotated[Id, about("The token's id.")]) -> bool:  # noqa: A002
    """End a token at once; those that it created keep working. True also for a token that the
    timeline shows as revoked. Anything else is `NOT_FOUND`. For admins."""
    return await tokens.revoke_token(call.store, call.caller, id)


_Subject = Annotated[Line, about("`oidc:ISSUER#SUB`, or a name or address that only one has.")]


@fields.mutation("infra_cutOffSubject", CutOffResult | None)
async def cut_off_subject(call: Call, subject: _Subject) -> Document:
    """Refuse a sign-in subject's JWTs, sessions and kubeconfigs from this moment: in this account,
    or in all if an operator asks. For admins."""
    issuers = call.backend.authenticator.issuers
    return await cut_offs.cut_off(call.store, issuers, call.caller, subject)


@fields.mutation("infra_liftCutOff", bool)
async def lift_cut_off(call: Call, subject: _Subject) -> bool:
    """Let a subject sign in again. What it was issued before stays refused. For admins."""
    return await cut_offs.lift(call.store, call.caller, subject)


@fields.query("infra_listCutOffs", list[CutOff] | None)
async def list_cut_offs(call: Call) -> list[Document]:
    """The account's cut-offs, oldest first; for an operator, also operators'. For admins."""
    return await cut_offs.list_cut_offs(call.store, call.caller)

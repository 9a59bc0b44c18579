"""API tokens: issuing, listing and revoking them, and finding the caller behind one."""

from datetime import timedelta

from adapters.mongo.store import Store
from entities.access.accounts import (
    ACCOUNTS,
    DEFAULT_ACCOUNT,
    TOKENS,
    CreatingToken,
    Role,
    Token,
    TokenIn,
    new_secret,
    secret_digest,
)
from entities.access.rules import Action, Caller
from entities.base import Document, now
from entities.errors import Forbidden, NotFound, Unauthenticated
from entities.events.event import AUDIT, AuditAction
from entities.records.conditions import In
from entities.records.record import SYSTEM
from services.access.accounts import require_account
from services.grants.granted_tokens import is_granted
from services.kubeconfigs.holders import remove_kubeconfigs
from services.records import listing, records
from services.records.listing import ListRequest

LOCAL_OPERATOR = Caller(SYSTEM, DEFAULT_ACCOUNT, Role.ADMIN, is_operator=True)
"""Whoever runs a command on the server's machine, with access to the database itself."""


async def find(store: Store, secret: str) -> Token:
    found = await store.across_accounts(TOKENS, {"digest": secret_digest(secret)})
    if not found:
        raise Unauthenticated("The token is unknown or was revoked. Ask an admin for a new one.")
    token = Token.model_validate(found[0])
    if token.has_expired():
        raise Unauthenticated("The token has expired. Ask an admin for a new one.")
    return token


async def usable(store: Store, token_id: str) -> Token | None:
    """None once it is revoked or has expired."""
    found = map(Token.model_validate, await store.across_accounts(TOKENS, {"_id": token_id}))
    return next((token for token in found if not token.has_expired()), None)


async def caller_of(store: Store, token: Token, account: str | None, request_id: str) -> Caller:
    account = account or token.account_name
    if account != token.account_name:
        if not token.is_operator:
            raise Forbidden(
                f"This token belongs to account {token.account_name!r} and can act in no other."
            )
        await require_account(store, account)
    return Caller(token.subject(), account, token.role, token.is_operator, request_id, token=token)


async def create_token(
    store: Store, caller: Caller, wanted: TokenIn, *, operator: bool = False
) -> Document:
    caller.require(Action.MANAGE_TOKENS)
    if operator:
        caller.require(Action.MANAGE_OPERATOR_TOKENS)
    account = wanted.account_name or caller.account
    if account != caller.account:
        if not caller.may_in(account, Action.MANAGE_TOKENS):
            raise Forbidden(f"Only an admin of account {account!r} may create its tokens.")
        await require_account(store, account)
    secret = new_secret()
    token = await store.transaction(
        lambda tx: add_token(tx, caller, wanted, secret, operator=operator)
    )
    return token | {"secret": secret}


async def add_token(
    tx: Store, caller: Caller, wanted: TokenIn, secret: str, *, operator: bool
) -> Document:
    lifetime = wanted.expires_in_seconds
    token = Token(
        account_name=wanted.account_name or caller.account,
        name=wanted.name,
        display_name=wanted.name,
        created_by=caller.author,
        role=wanted.role,
        is_operator=operator,
        expires_at=now() + timedelta(seconds=lifetime) if lifetime else None,
        digest=secret_digest(secret),
    )
    if token.tracks_grants:
        token.was_granted = await is_granted(tx, token.account_name, token.name)
    message = "It is an operator's." if operator else f"Its role is {token.role}."
    if maker := caller.token:
        limit = maker.expires_at
        is_capped = limit is not None and (token.expires_at is None or token.expires_at > limit)
        token.created_by_token = CreatingToken(
            id=maker.id, name=maker.name, capped_expiry=is_capped
        )
        message += f" It was created with the token {maker.id}."
        if is_capped:
            token.expires_at = limit
            message += " It expires when that one does."
    return await records.create(tx, caller, TOKENS, token, message=message)


async def list_tokens(store: Store, caller: Caller, request: ListRequest) -> Document:
    caller.require(Action.MANAGE_TOKENS)
    return await listing.page(store, caller, TOKENS, request)


async def revoke_token(store: Store, caller: Caller, token_id: str) -> bool:
    """`token_id` may be a secret that was sent by mistake, so no error repeats it."""
    caller.require(Action.MANAGE_TOKENS)
    anywhere = caller.may(Action.MANAGE_ACCOUNTS)

    async def revoke(tx: Store) -> None:
        reach = {} if anywhere else {"accountName": caller.account}
        if found := await tx.across_accounts(TOKENS, {"_id": token_id} | reach):
            token = Token.model_validate(found[0])
            if token.is_operator:
                caller.require(Action.MANAGE_OPERATOR_TOKENS)
            await remove_token(tx, caller, token)
        elif not await _was_revoked(tx, caller, token_id):
            where = "" if anywhere else f" in account {caller.account!r}"
            raise NotFound(
                f"No token{where} has that id, so nothing was revoked. Give the `id` from "
                "infra_listTokens or `fleetgraph token list`, not a token's name or secret."
            )

    await store.transaction(revoke)
    return True


async def remove_token(tx: Store, caller: Caller, token: Token) -> None:
    await records.remove(tx, caller, TOKENS, token)
    await remove_kubeconfigs(tx, token.id, None if token.is_operator else token.account_name)


async def _was_revoked(tx: Store, caller: Caller, token_id: str) -> bool:
    """A revoked token's record is gone, but the timeline remembers it."""
    accounts = [caller.account]
    if caller.may(Action.MANAGE_ACCOUNTS):
        # The timeline's indexes all start with the account.
        accounts = [each["name"] for each in await tx.across_accounts(ACCOUNTS, {}, ("name",))]
    revocation = {
        "accountName": In(accounts),
        "subjectId": token_id,
        "subjectKind": TOKENS.name,
        "action": AuditAction.DELETE,
    }
    return bool(await tx.across_accounts(AUDIT, revocation, ("_id",)))

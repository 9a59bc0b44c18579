"""Finding the caller behind a credential: an API token, a trusted issuer's JWT, or a session."""

from datetime import timedelta

from adapters.mongo.store import Store
from adapters.oidc import Issuer, claimed_issuer
from entities.access.accounts import DEFAULT_ACCOUNT, Role, Token
from entities.access.issuers import Identity
from entities.access.rules import Caller
from entities.access.session import SESSION_PREFIX, OpenedSession
from entities.errors import Forbidden, Unauthenticated
from entities.names import some_of
from services.access import sessions, tokens
from services.access.accounts import first_existing
from services.backend import Backend


async def authenticate(
    backend: Backend, secret: str, account: str | None, request_id: str
) -> Caller:
    holder = await _holder(backend, secret)
    await _require_resumed(backend, holder)
    if isinstance(holder, Token):
        return await tokens.caller_of(backend.store, holder, account, request_id)
    return await _admit(backend.store, holder, account, request_id)


async def sign_in(backend: Backend, secret: str, lifetime: timedelta) -> OpenedSession:
    """The session does not outlast the token or JWT, and cannot itself open another."""
    if issuer := _trusted_issuer(backend, secret):
        claims = await issuer.verified_claims(secret)
        identity, left = issuer.trusted.identity(claims), sessions.remaining_life(claims, lifetime)
        await _require_resumed(backend, identity)
        return await sessions.open_for_identity(backend.store, identity, claims, left)
    token = await _token(backend.store, secret)
    await _require_resumed(backend, token)
    return await sessions.open_for_token(backend.store, token, lifetime)


async def _require_resumed(backend: Backend, holder: Token | Identity) -> None:
    if not holder.is_operator:
        await backend.pause.require_resumed(backend.store)


async def _holder(backend: Backend, secret: str) -> Token | Identity:
    if issuer := _trusted_issuer(backend, secret):
        return await issuer.identify(secret)
    if secret.startswith(SESSION_PREFIX) and (
        holder := await sessions.holder_of(backend.store, backend.issuers, secret)
    ):
        return holder
    return await _token(backend.store, secret)


def _trusted_issuer(backend: Backend, secret: str) -> Issuer | None:
    return backend.issuers.by_url.get(claimed_issuer(secret) or "")


async def _token(store: Store, secret: str) -> Token:
    try:
        # An operator may have chosen any text as the first token, even a JWT.
        return await tokens.find(store, secret)
    except Unauthenticated:
        if secret.startswith(SESSION_PREFIX):
            raise Unauthenticated("The session has ended. Sign in again.") from None
        if (url := claimed_issuer(secret)) is None:
            raise
    raise Unauthenticated(
        f"This server does not trust JWTs from {url[:255]!r}. Its operator can add that issuer, "
        "spelled exactly so, to the file that FLEETGRAPH_OIDC_ISSUERS names."
    )


async def _admit(store: Store, identity: Identity, wanted: str | None, request_id: str) -> Caller:
    author, grants = identity.author, identity.grants
    if identity.is_operator:
        account = await first_existing(store, [wanted] if wanted else [*grants, DEFAULT_ACCOUNT])
        return Caller(author, account, Role.ADMIN, True, request_id)
    identity.require_admission()
    if wanted and wanted not in grants:
        raise Forbidden(
            f"No sign-in rule admits {author.user_name!r} to that account. {identity.causes()}"
            f"X-Account may be: {some_of(list(grants), 20)}."
        )
    account = await first_existing(store, [wanted] if wanted else list(grants))
    others = {name: role for name, role in grants.items() if name != account}
    return Caller(author, account, grants[account], False, request_id, others)

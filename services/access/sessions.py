"""Opening and ending browser sessions, and finding who is behind one."""

import secrets
from datetime import UTC, datetime, timedelta

import orjson

from adapters.mongo.store import Store
from adapters.oidc import Issuers
from entities.access.accounts import TOKENS, Token, secret_digest
from entities.access.issuers import Identity
from entities.access.session import (
    LINK_MINUTES,
    MAX_SESSIONS,
    NO_ACCOUNT,
    SESSIONS,
    SIGN_IN_LINKS,
    OpenedSession,
    Session,
    SignInLink,
    new_session_secret,
)
from entities.base import Document, now
from entities.errors import Unauthenticated
from entities.events.event import AuditAction
from entities.records.conditions import Above, AtMost, In
from entities.records.record import CreatedOrUpdatedBy
from services.access import cut_offs, tokens
from services.access.accounts import first_existing
from services.kubeconfigs.holders import remove_kubeconfigs
from services.records import records


async def open_for_token(store: Store, token: Token, lifetime: timedelta) -> OpenedSession:
    if token.expires_at:
        lifetime = min(lifetime, token.expires_at - now())
    return await _open(store, token.subject(), token.id, lifetime)


async def open_for_identity(
    store: Store, identity: Identity, claims: Document, lifetime: timedelta
) -> OpenedSession:
    identity.require_admission()
    identity = await cut_offs.admitted(store, identity)
    if not identity.is_operator:
        await first_existing(store, list(identity.grants))
    author = identity.author
    return await _open(store, author, author.user_id, lifetime, orjson.dumps(claims).decode())


def remaining_life(claims: Document, at_most: timedelta) -> timedelta:
    left = float(claims["exp"]) - datetime.now(UTC).timestamp()
    if left < 1:
        raise Unauthenticated("The JWT has expired. Get a new one from its issuer.")
    return timedelta(seconds=min(left, at_most.total_seconds()))


async def find(store: Store, secret: str) -> Session | None:
    return await store.records(SESSIONS, NO_ACCOUNT).get({"digest": secret_digest(secret)})


async def holder_of(store: Store, issuers: Issuers, secret: str) -> Token | Identity | None:
    """None if there is no such session, or no longer."""
    session = await find(store, secret)
    if session is None or session.expires_at <= now():
        return None
    if session.claims is None:
        return await tokens.usable(store, session.holder)
    if identity := admitted_identity(issuers, session.claims):
        return identity
    await end(store, secret)
    return None


def admitted_identity(issuers: Issuers, kept_claims: str) -> Identity | None:
    """By today's rules."""
    claims = orjson.loads(kept_claims)
    issuer = issuers.by_url.get(claims["iss"])
    identity = issuer.trusted.identity(claims) if issuer else None
    return identity if identity and identity.is_admitted else None


async def sign_out(store: Store, secret: str) -> None:
    """Also ends the session's kubeconfigs, which signing in again does not."""
    if session := await find(store, secret):
        await remove_kubeconfigs(store, session.holder, None, session.id)
        await end(store, secret)


async def end(store: Store, secret: str) -> None:
    await end_by_digest(store, secret_digest(secret))


async def end_by_digest(store: Store, digest: str) -> None:
    await store.records(SESSIONS, NO_ACCOUNT).delete({"digest": digest})


async def create_link(store: Store, token_secret: str) -> str:
    """A code that opens one session of that token."""
    token, code = await tokens.find(store, token_secret), secrets.token_urlsafe(24)
    link = SignInLink(
        account_name=NO_ACCOUNT,
        display_name=token.name,
        created_by=token.subject(),
        digest=secret_digest(code),
        expires_at=now() + timedelta(minutes=LINK_MINUTES),
        token_id=token.id,
    )

    async def add(tx: Store) -> None:
        await add_link(tx, link)
        await records.audit(
            tx,
            tokens.LOCAL_OPERATOR,
            AuditAction.ISSUE_CREDENTIAL,
            TOKENS,
            token.document(),
            message="A link that signs in once.",
        )

    await store.transaction(add)
    return code


async def open_by_link(store: Store, code: str, lifetime: timedelta) -> OpenedSession:
    async def redeem(tx: Store) -> OpenedSession:
        link = await take_link(tx, code)
        token = link and link.token_id and await tokens.usable(tx, link.token_id)
        if not token:
            raise Unauthenticated(
                "This sign-in link has been used or has expired. `fleetgraph token link` prints "
                "a new one on the server's machine."
            )
        return await open_for_token(tx, token, lifetime)

    return await store.transaction(redeem)


async def add_link(store: Store, link: SignInLink) -> None:
    links = store.records(SIGN_IN_LINKS, NO_ACCOUNT)
    await links.delete({"expiresAt": AtMost(now())})
    await links.insert(link)


async def take_link(tx: Store, code: str) -> SignInLink | None:
    links = tx.records(SIGN_IN_LINKS, NO_ACCOUNT)
    if link := await links.get({"digest": secret_digest(code), "expiresAt": Above(now())}):
        await links.delete({"_id": link.id})
    return link


async def _open(
    store: Store,
    subject: CreatedOrUpdatedBy,
    holder: str,
    lifetime: timedelta,
    claims: str | None = None,
) -> OpenedSession:
    sessions, secret = store.records(SESSIONS, NO_ACCOUNT), new_session_secret()
    await sessions.delete({"expiresAt": AtMost(now())})
    held = sorted(each["_id"] for each in await sessions.documents({"holder": holder}, ["_id"]))
    if oldest := held[: -(MAX_SESSIONS - 1)]:
        await sessions.delete({"_id": In(oldest)})
    await sessions.insert(
        Session(
            account_name=NO_ACCOUNT,
            display_name=subject.user_name,
            created_by=subject,
            digest=secret_digest(secret),
            expires_at=now() + lifetime,
            holder=holder,
            claims=claims,
        )
    )
    return OpenedSession(secret, lifetime)

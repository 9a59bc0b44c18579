"""Signing in at an issuer. The browser carries the attempt, sealed, so any replica can end it."""

import base64
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlencode

import orjson
from pydantic import Field

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.store import Store
from adapters.oidc import Attempt, Login
from entities.access.accounts import secret_digest
from entities.access.issuers import Identity
from entities.access.session import NO_ACCOUNT, OpenedSession, SignInLink
from entities.base import Document, Model, now
from entities.errors import ApiError, NotFound, Unauthenticated
from entities.records.record import Sealed
from entities.timing import TIMING
from services.access import sessions
from services.access.authentication import Authenticator


class Terminal(Model):
    """A command that waits on a loopback port of the browser's machine."""

    port: int = Field(ge=1024, le=65535)
    challenge: str = Field(pattern="^[0-9a-f]{64}$")
    """The digest of a verifier that only the command holds."""

    def address(self, **answer: str) -> str:
        return f"http://127.0.0.1:{self.port}/{self.challenge}?{urlencode(answer)}"


class _Ticket(Model):
    attempt: Attempt
    destination: str | Terminal
    expires_at: datetime
    replaces: str | None = None
    """The digest of the browser's session, whose cookie does not come back from another site."""


class Logins:
    def __init__(self, keys: KeyRing, authenticator: Authenticator, lifetime: timedelta) -> None:
        self._store, self._keys, self._lifetime = authenticator.store, keys, lifetime
        self._issuers = authenticator.issuers
        self.by_id = {
            client.id: Login(issuer, client)
            for issuer in authenticator.issuers.by_url.values()
            if (client := issuer.trusted.login)
        }

    async def begin(
        self,
        login_id: str,
        redirect_uri: str,
        destination: str | Terminal,
        session_secret: str | None,
    ) -> tuple[str, str]:
        """Where to send the browser, and the ticket that it must come back with."""
        attempt = Attempt.new(redirect_uri)
        url = await self._login(login_id).authorization_url(attempt)
        expiry = now() + timedelta(seconds=TIMING.login_lifetime)
        replaces = session_secret and secret_digest(session_secret)
        ticket = _Ticket(
            attempt=attempt, destination=destination, expires_at=expiry, replaces=replaces
        )
        sealed = self._keys.seal_bytes(ticket.model_dump_json().encode(), f"login/{login_id}")
        return url, f"{sealed.key_id}.{base64.urlsafe_b64encode(sealed.data).decode().rstrip('=')}"

    async def finish(
        self, login_id: str, sealed_ticket: str, answer: Mapping[str, str]
    ) -> tuple[OpenedSession | None, str]:
        """The session and the page that `begin` was given; for a terminal, only its address."""
        login, ticket = self._login(login_id), self._opened(login_id, sealed_ticket)
        trusted, state = login.issuer.trusted, answer.get("state", "").encode(errors="replace")
        if not (
            ticket
            and ticket.expires_at > now()
            and secrets.compare_digest(state, ticket.attempt.state.encode())
            and answer.get("iss", trusted.url) == trusted.url
        ):
            raise Unauthenticated(
                "This sign-in was not started in this browser, or took over "
                f"{TIMING.login_lifetime // 60} minutes. Try again."
            )
        if isinstance(destination := ticket.destination, Terminal):
            try:
                claims = await _claims(login, ticket, answer)
                code = await self._code_for(destination, trusted.identity(claims), claims)
            except ApiError as error:
                return None, destination.address(error=str(error))
            return None, destination.address(code=code)
        claims = await _claims(login, ticket, answer)
        identity = trusted.identity(claims)
        session = await sessions.open_for_identity(self._store, identity, claims, self._lifetime)
        if ticket.replaces:
            await sessions.end_by_digest(self._store, ticket.replaces)
        return session, destination

    async def redeem(self, code: str, verifier: str) -> OpenedSession:
        """A terminal's own session, once."""

        async def open_session(tx: Store) -> OpenedSession:
            link = await sessions.take_link(tx, f"{code} {secret_digest(verifier)}")
            claims = orjson.loads(link.claims) if link and link.claims else {}
            if (issuer := self._issuers.by_url.get(claims.get("iss", ""))) is None:
                raise Unauthenticated("This sign-in has been used or has expired. Try again.")
            identity = issuer.trusted.identity(claims)
            return await sessions.open_for_identity(tx, identity, claims, self._lifetime)

        return await self._store.transaction(open_session)

    async def _code_for(self, terminal: Terminal, identity: Identity, claims: Document) -> str:
        identity.require_admission()
        code = secrets.token_urlsafe(24)
        link = SignInLink(
            account_name=NO_ACCOUNT,
            display_name=identity.author.user_name,
            created_by=identity.author,
            digest=secret_digest(f"{code} {terminal.challenge}"),
            expires_at=now() + timedelta(seconds=TIMING.login_lifetime),
            claims=orjson.dumps(claims).decode(),
        )
        await sessions.add_link(self._store, link)
        return code

    def _login(self, login_id: str) -> Login:
        if login_id not in self.by_id:
            raise NotFound("This server has no such way to sign in. Choose another.")
        return self.by_id[login_id]

    def _opened(self, login_id: str, text: str) -> _Ticket | None:
        key_id, _, data = text.rpartition(".")
        with suppress(BrokenSeal, ValueError):
            sealed = Sealed(key_id=key_id, data=base64.urlsafe_b64decode(f"{data}=="))
            return _Ticket.model_validate_json(self._keys.open_bytes(sealed, f"login/{login_id}"))
        return None


async def _claims(login: Login, ticket: _Ticket, answer: Mapping[str, str]) -> Document:
    if not answer.get("code"):
        raise login.refusal(answer.get("error"))
    return await login.claims(ticket.attempt, answer["code"])

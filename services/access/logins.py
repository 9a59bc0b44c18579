"""Signing in at an issuer. The browser carries the attempt, sealed, so any replica can end it."""

import base64
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.oidc import Attempt, Login
from entities.access.accounts import secret_digest
from entities.access.session import OpenedSession
from entities.base import Model, now
from entities.errors import NotFound, Unauthenticated
from entities.records.record import Sealed
from entities.timing import TIMING
from services.access import sessions
from services.access.authentication import Authenticator


class _Ticket(Model):
    attempt: Attempt
    page: str
    expires_at: datetime
    replaces: str | None = None
    """The digest of the browser's session, whose cookie does not come back from another site."""


class Logins:
    def __init__(self, keys: KeyRing, authenticator: Authenticator, lifetime: timedelta) -> None:
        self._store, self._keys, self._lifetime = authenticator.store, keys, lifetime
        self.by_id = {
            client.id: Login(issuer, client)
            for issuer in authenticator.issuers.by_url.values()
            if (client := issuer.trusted.login)
        }

    async def begin(
        self, login_id: str, redirect_uri: str, page: str, session_secret: str | None
    ) -> tuple[str, str]:
        """Where to send the browser, and the ticket that it must come back with."""
        attempt = Attempt.new(redirect_uri)
        url = await self._login(login_id).authorization_url(attempt)
        expiry = now() + timedelta(seconds=TIMING.login_lifetime)
        replaces = session_secret and secret_digest(session_secret)
        ticket = _Ticket(attempt=attempt, page=page, expires_at=expiry, replaces=replaces)
        sealed = self._keys.seal_bytes(ticket.model_dump_json().encode(), f"login/{login_id}")
        return url, f"{sealed.key_id}.{base64.urlsafe_b64encode(sealed.data).decode().rstrip('=')}"

    async def finish(
        self, login_id: str, sealed_ticket: str, answer: Mapping[str, str]
    ) -> tuple[OpenedSession, str]:
        """The session, and the page that `begin` was given."""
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
        if not answer.get("code"):
            raise login.refusal(answer.get("error"))
        claims = await login.claims(ticket.attempt, answer["code"])
        identity = trusted.identity(claims)
        session = await sessions.open_for_identity(self._store, identity, claims, self._lifetime)
        if ticket.replaces:
            await sessions.end_by_digest(self._store, ticket.replaces)
        return session, ticket.page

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

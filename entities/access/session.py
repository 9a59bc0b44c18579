"""Sessions, and the links that start one. Only hashes of their secrets are stored."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden

NO_ACCOUNT = ""
"""A person may act in several accounts, so these records are kept under a name that none has."""
SESSION_PREFIX = "fgs_"
TOKEN_COOKIE = "hotspot-session"
LINK_MINUTES = 30
MAX_SESSIONS = 100
"""For each token or identity. One more ends the oldest."""


class Session(Record):
    """It holds no rights. Each request gets those that its token or its claims have by then."""

    digest: str
    expires_at: datetime
    holder: str
    """The id of its token, or the `userId` of its identity."""
    claims: str | None = None
    """An identity's verified claims. They are JSON text, since their names may hold dots."""


class SignInLink(Record):
    digest: str
    expires_at: datetime
    token_id: str | None = None
    claims: str | None = None
    """In place of a token, for the command line's single sign-on."""


@dataclass(frozen=True)
class OpenedSession:
    secret: str = field(repr=False)
    lifetime: timedelta


def new_session_secret() -> str:
    return SESSION_PREFIX + secrets.token_urlsafe(32)


SESSIONS = Kind(
    Session,
    "session",
    "sessions",
    name_path="displayName",
    key=("digest",),
    orders={},
    lookups=(("expiresAt",), ("holder",)),
    visibility=Hidden.FROM_GUESTS,
)
SIGN_IN_LINKS = Kind(
    SignInLink,
    "sign-in link",
    "signInLinks",
    name_path="displayName",
    key=("digest",),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)

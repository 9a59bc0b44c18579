"""Accounts, tokens and roles."""

import hashlib
import secrets
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field, field_validator

from entities.access.quotas import QuotasIn
from entities.base import Id, Internal, Model, now
from entities.names import Name
from entities.records.kind import RECORD_ORDERS, Kind
from entities.records.record import SYSTEM, CreatedOrUpdatedBy, Record
from entities.records.search import Matches, MatchFilterIn, OneOf, Search
from entities.records.visibility import Hidden

DEFAULT_ACCOUNT = "default"
NO_TOKEN = (
    "Send a token in the header `Authorization: Bearer TOKEN`. "
    "`fleetgraph token create` makes one on the server's machine."
)


class Role(StrEnum):
    """What a caller may do in an account: only what its grants say, read, also change
    infrastructure, also manage tokens and grants."""

    GUEST = "guest"
    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        ranks = list(Role)
        return ranks.index(self) >= ranks.index(other)


class Me(CreatedOrUpdatedBy):
    """The caller."""

    account_name: str
    """The account that this request acts in."""
    role: Role
    """The caller's role there."""
    is_operator: bool
    """Operators manage accounts and are admins of each."""
    token_id: Id | None = None
    """The API token of this request or of its session. Null for an issuer's identity."""
    token_expires_at: datetime | None = None
    """When that token stops working. No token that it creates lasts longer."""


class AccountAccess(Model):
    """An account that the caller can act in."""

    name: str
    """The value for the `X-Account` header."""
    role: Role
    """The caller's role there."""


class Account(Record):
    """A tenant. Records never cross accounts."""

    name: str
    """The value for the `X-Account` header."""
    quotas: Annotated[QuotasIn, Internal] = Field(default_factory=QuotasIn)


class CreatingToken(Model):
    """The API token that created another. Revoking it leaves the other working."""

    id: Id
    """It may have been revoked since."""
    name: str
    """The subject that it acted as."""
    capped_expiry: bool
    """True if the new token got this one's expiry, because it asked for a later one or none."""


class Token(Record):
    """An API token. Only a hash of its secret is stored."""

    name: str
    """The subject that the token acts as. Tokens of one name are one subject."""
    role: Role
    """What the token may do in its account."""
    is_operator: bool = False
    """Operator tokens manage accounts and are admins of each."""
    expires_at: datetime | None = None
    """When the token stops working."""
    created_by_token: CreatingToken | None = None
    """Null if it was made on the server's machine, by an issuer's identity, or before 0.2.0."""
    digest: Annotated[str, Internal]
    was_granted: Annotated[bool, Internal] = False
    """For a viewer's: whether a grant has ever named it."""

    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()

    @property
    def tracks_grants(self) -> bool:
        """Whether `was_granted` is kept. A guest's token always needs grants, a member's never."""
        return self.role is Role.VIEWER

    def subject(self) -> CreatedOrUpdatedBy:
        # No name has a colon, so an account's admin cannot pose as an operator.
        user_id = f"operator:{self.name}" if self.is_operator else self.name
        return CreatedOrUpdatedBy(user_id=user_id, user_name=self.name)


class TokenIn(Model):
    """A token to create."""

    name: Name
    """The subject that the token acts as. Reuse a name to rotate its token."""
    role: Role
    """What the token may do."""
    account_name: Name | None = None
    """The request's account by default. Only operators may name another."""
    expires_in_seconds: int | None = Field(default=None, ge=1, le=2**31 - 1)
    """Without it, the token lasts until it is revoked. Either way it expires no later than the
    API token that creates it."""

    @field_validator("name")
    @classmethod
    def _not_the_server(cls, name: str) -> str:
        if name == SYSTEM.user_id:
            raise ValueError("is reserved for the server's own changes; choose another name")
        return name


class SearchTokens(Search):
    """Filters for tokens; all must match."""

    text: Annotated[MatchFilterIn | None, Matches("name")] = None
    """Matches the name."""
    role: Annotated[MatchFilterIn | None, Matches("role", OneOf(Role))] = None
    """Matches the role."""


def new_secret() -> str:
    return f"fg_{secrets.token_urlsafe(32)}"


def secret_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


ACCOUNTS = Kind(
    Account,
    "account",
    "accounts",
    name_path="name",
    key=("name",),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)
TOKENS = Kind(
    Token,
    "token",
    "tokens",
    name_path="name",
    key=("digest",),
    orders=RECORD_ORDERS,
    visibility=Hidden.FROM_GUESTS,
)

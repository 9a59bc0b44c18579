"""Trusted OpenID Connect issuers, and the rules that turn their claims into access."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from entities.access import Role
from entities.base import Document, Model, value_at
from entities.errors import BadInput, Forbidden, Violation
from entities.names import Name
from entities.open_rules import why_too_open
from entities.record import CreatedOrUpdatedBy

MAX_SUBJECT_LENGTH = 700
"""With the issuer's URL, a `userId` stays within the 1,000 characters that `ownedBy` takes."""
_MAX_URL_LENGTH = 255
_MAX_NAME_LENGTH = 255


def is_loopback_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _issuer_url(url: str) -> str:
    is_plain = len(url) <= _MAX_URL_LENGTH and re.fullmatch(r"https?://[^\s?#@/][^\s?#@]*", url)
    if not is_plain or not (url.startswith("https:") or is_loopback_url(url)):
        raise ValueError(
            "must be the tokens' `iss` claim: an https URL without a query (http on loopback only)"
        )
    return url


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int) else value


def _as_list(value: Any) -> list[Any]:
    return [_as_text(each) for each in (value if isinstance(value, list) else [value])]


_Text = Annotated[str, Field(min_length=1)]
_Texts = Annotated[list[_Text], BeforeValidator(_as_list), Field(min_length=1)]


class _Setting(Model):
    # A mistyped key must not quietly widen a rule.
    model_config = ConfigDict(extra="forbid")


class Rule(_Setting):
    claims: dict[str, _Texts] = Field(default_factory=dict)
    """Every claim must match one of its patterns, in which `*` stands for any text."""
    everyone: bool = False
    """Says that the rule is meant to admit all the issuer's subjects."""
    accounts: Annotated[list[Name], BeforeValidator(_as_list)] = Field(default_factory=list)
    role: Role | None = None
    operator: bool = False

    @model_validator(mode="after")
    def _grants_one_thing(self) -> Self:
        is_whole = bool(self.accounts and self.role)
        if (self.accounts or self.role) if self.operator else not is_whole:
            raise ValueError("needs either `accounts` and `role`, or `operator: true` alone")
        return self

    def matches(self, claims: Document) -> bool:
        return all(
            any(_fits(value, pattern) for value in _values(claims, name) for pattern in patterns)
            for name, patterns in self.claims.items()
        )


@dataclass(frozen=True)
class Identity:
    author: CreatedOrUpdatedBy
    grants: dict[str, Role]
    """The highest role in each account, in the order of the rules."""
    is_operator: bool

    @property
    def is_admitted(self) -> bool:
        return self.is_operator or bool(self.grants)

    def require_admission(self) -> None:
        if not self.is_admitted:
            raise Forbidden(
                "The JWT is valid, but no sign-in rule matches the claims of "
                f"{self.author.user_id!r}. Ask this server's operator for one."
            )


class LoginClient(_Setting):
    """How this server is registered with an issuer, for people who sign in with a browser."""

    id: Name = "sso"
    """The end of the redirect URI."""
    name: _Text = "Single sign-on"
    client_id: _Text
    client_secret: SecretStr | None = None
    scopes: _Texts = Field(default_factory=lambda: ["email", "profile"])


class TrustedIssuer(_Setting):
    url: Annotated[str, AfterValidator(_issuer_url)]
    audiences: _Texts
    rules: list[Rule] = Field(min_length=1)
    name_claim: _Text | None = None
    ca_file: Path | None = None
    login: LoginClient | None = None

    @model_validator(mode="after")
    def _accepts_its_own_client(self) -> Self:
        if self.login and self.login.client_id not in self.audiences:
            raise BadInput.at("login.clientId", "must also be one of the issuer's `audiences`")
        return self

    @model_validator(mode="after")
    def _admits_nobody_by_accident(self) -> Self:
        faults = [
            Violation(f"rules.{index}", why)
            for index, rule in enumerate(self.rules)
            if (why := why_too_open(self.url, rule.claims, on_purpose=rule.everyone))
        ]
        if faults:
            raise BadInput(faults)
        return self

    def identity(self, claims: Document) -> Identity:
        """Whom a verified token's claims stand for."""
        if _as_text(claims.get("email_verified", True)) != "true":
            claims = {name: value for name, value in claims.items() if name != "email"}
        rules = [rule for rule in self.rules if rule.matches(claims)]
        grants: dict[str, Role] = {}
        for rule in rules:
            for account in rule.accounts:
                if rule.role and rule.role.includes(grants.get(account, Role.VIEWER)):
                    grants[account] = rule.role
        author = CreatedOrUpdatedBy(
            # No token's name has a colon, and no issuer's URL a `#`.
            user_id=f"oidc:{self.url}#{claims['sub']}",
            user_name=_label(claims, self.name_claim, "preferred_username", "email", "sub"),
            user_email=_label(claims, "email", "user_email"),
        )
        return Identity(author, grants, any(rule.operator for rule in rules))


class TrustedIssuers(_Setting):
    issuers: list[TrustedIssuer]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        urls = [each.url for each in self.issuers]
        for index, url in enumerate(urls):
            if url in urls[:index]:
                raise BadInput.at(f"issuers.{index}.url", "is listed twice; merge the two entries")
        ids = [each.login and each.login.id for each in self.issuers]
        for index, login_id in enumerate(ids):
            if login_id and login_id in ids[:index]:
                raise BadInput.at(f"issuers.{index}.login.id", "must differ from the other logins'")
        return self


def _values(claims: Document, name: str) -> list[str]:
    """A name may itself hold dots, as URLs do. Otherwise they lead into nested claims."""
    found = _as_list(claims[name] if name in claims else value_at(claims, name))
    return [each for each in found if isinstance(each, str)]


def _fits(value: str, pattern: str) -> bool:
    return fnmatchcase(value, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def _label(claims: Document, *names: str | None) -> str:
    texts = (text for name in names if name for text in _values(claims, name))
    return next((text[:_MAX_NAME_LENGTH] for text in texts if text and text.isprintable()), "")

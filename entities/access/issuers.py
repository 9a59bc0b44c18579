"""Trusted OpenID Connect issuers, and the rules that turn their claims into access."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from entities.access.accounts import Role
from entities.access.open_rules import why_too_open
from entities.base import Document, Model, value_at
from entities.errors import BadInput, Forbidden, Violation
from entities.names import Name
from entities.records.record import CreatedOrUpdatedBy

SUBJECT_PREFIX = "oidc:"
MAX_SUBJECT_LENGTH = 700
"""With the issuer's URL, a `userId` stays within the 1,000 characters that `ownedBy` takes."""
_MAX_URL_LENGTH = 255
_MAX_NAME_LENGTH = 255
GOOGLE = "https://accounts.google.com"
PROOFS = ("email_verified", "xms_edov")
"""The standard claim, and Entra's, which says that the address's domain belongs to the tenant."""
ADDRESS_CLAIMS = ("email", "sub", "preferred_username")
"""Some issuers fill the last two with the address too."""

_GOOGLES_OWN = re.compile(r"(gmail|googlemail|.+\.gserviceaccount)\.com")
# No top-level domain starts with a digit. A CI job's subject may end in a tag such as `app@1.2.3`.
_ADDRESS = re.compile(r".+@[^@\s:/]+\.(?!\d)[^@\s:/.]+\.?", re.DOTALL)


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

    def matches(self, claims: Document, unproven: Collection[str] = ()) -> bool:
        """A pattern for an address does not match the claims in `unproven`."""
        return all(
            any(
                _fits(value, pattern)
                for pattern in patterns
                if name not in unproven or (name != "email" and _is_for_a_prefix(pattern))
                for value in _values(claims, name)
            )
            for name, patterns in self.claims.items()
        )


@dataclass(frozen=True)
class Identity:
    author: CreatedOrUpdatedBy
    grants: dict[str, Role]
    """The highest role in each account, in the order of the rules."""
    is_operator: bool
    causes: Callable[[], str] = field(default=str, compare=False, repr=False)
    """Why rules did not match, as sentences that each end with a space."""
    groups: frozenset[str] = frozenset()
    subjects: frozenset[str] = frozenset()
    """The names by which a grant can mean it: its `userId` and its address, where proven."""
    issued_at: float | None = None

    @property
    def is_admitted(self) -> bool:
        return self.is_operator or bool(self.grants)

    def require_admission(self) -> None:
        if not self.is_admitted:
            raise Forbidden(
                "The JWT is valid, but no sign-in rule matches the claims of "
                f"{self.author.user_id!r}. {self.causes()}Ask this server's operator."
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
    trust_emails: bool = False
    """Says that nobody can choose their own address at this issuer, so it needs no proof."""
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
        BadInput.raise_for(faults)
        return self

    def identity(self, claims: Document) -> Identity:
        """The caller identity for a verified token's claims."""
        unproven = self._unproven(claims)
        rules = [rule for rule in self.rules if rule.matches(claims, unproven)]
        grants: dict[str, Role] = {}
        for rule in rules:
            for account in rule.accounts:
                if rule.role and rule.role.includes(grants.get(account, Role.GUEST)):
                    grants[account] = rule.role
        shown = claims | {"email": None} if "email" in unproven else claims
        author = CreatedOrUpdatedBy(
            # No token's name has a colon, and no issuer's URL a `#`.
            user_id=f"{SUBJECT_PREFIX}{self.url}#{claims['sub']}",
            user_name=_label(shown, self.name_claim, "preferred_username", "email", "sub"),
            user_email=_label(shown, "email", "user_email"),
        )
        is_operator = any(rule.operator for rule in rules)
        groups = frozenset(_values(claims, "groups"))
        issued_at = claims["iat"] if isinstance(claims.get("iat"), int | float) else None
        subjects = {each.lower() for each in _values(shown, "email") if is_email(each)}
        if "sub" not in unproven:
            subjects.add(author.user_id)
        return Identity(
            author,
            grants,
            is_operator,
            causes=lambda: "".join(self._causes(claims)),
            groups=groups,
            subjects=frozenset(subjects),
            issued_at=issued_at,
        )

    def assumed_identity(self, claims: Document) -> Identity:
        """As if this issuer had sent the claims, and proven each address among them."""
        return self.model_copy(update={"trust_emails": True}).identity(claims)

    def admits_to(self, account: str) -> bool:
        """Whether a rule gives a role there. Operators need none."""
        return any(account in rule.accounts for rule in self.rules)

    def absent_claims(self, claims: Document) -> set[str]:
        """Those that the rules or `nameClaim` need, and `claims` lacks."""
        named = self._named_claims() | ({self.name_claim} if self.name_claim else set())
        absent = {name for name in named if name not in claims and value_at(claims, name) is None}
        if "email" in absent or named & self._unproven(claims):
            absent |= {"email", *PROOFS} - claims.keys()
        return absent

    def _named_claims(self) -> set[str]:
        return {name for rule in self.rules for name in rule.claims}

    def _unproven(self, claims: Document) -> set[str]:
        """The claims that hold an address for which the issuer does not vouch."""
        if self.trust_emails and not is_email_denied(claims):
            return set()
        domains = [each for rule in self.rules for each in rule.claims.get("hd", ())]
        proven = _values(claims, "email") if has_proven_email(self.url, claims, domains) else []
        return {
            name
            for name in ADDRESS_CLAIMS
            for value in _values(claims, name)
            if (name == "email" or is_address(value))
            and value.lower() not in map(str.lower, proven)
        }

    def _causes(self, claims: Document) -> Iterator[str]:
        unproven = self._unproven(claims)
        failed = [rule for rule in self.rules if not rule.matches(claims, unproven)]

        def would_match(changed: Document) -> bool:
            return any(rule.matches(claims | changed) for rule in failed)

        if would_match({}):
            proof = "`hd`" if self.url == GOOGLE else "`email_verified`, or Entra's `xms_edov`"
            yield f"A rule matches your address, but the issuer sent no proof of it ({proof}). "
            if is_email_denied(claims):
                yield "Verify the address at the issuer. "
            else:
                yield "If nobody can choose their address there, `trustEmails` waives the proof. "
            return
        absent = sorted(self.absent_claims(claims) & self._named_claims())
        is_overage = claims.get("hasgroups") or value_at(claims, "_claim_names.groups")
        if "groups" in absent and is_overage:
            yield (
                "The issuer left `groups` out because you are in too many groups; Entra does "
                "above 200. Have it send only the groups assigned to the application, or match "
                "app roles in `roles`. "
            )
        elif absent:
            yield f"The issuer sent no claim `{'` or `'.join(absent)}`. "
        if would_match({"groups": [each.removeprefix("/") for each in _values(claims, "groups")]}):
            yield "Your groups come as full paths, so a rule must name them with the leading `/`. "
        if would_match({"sub": re.sub(r"@\d+(?=[/:])", "", claims["sub"])}):
            yield "This `sub` holds ids that the rule lacks; match `repository` instead. "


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


def _is_for_a_prefix(pattern: str) -> bool:
    """Such as `ldap|*`, which says where a subject comes from and nothing of its address."""
    return bool(re.fullmatch(r"([^@*]*[|:/])?\*", pattern))


def _label(claims: Document, *names: str | None) -> str:
    texts = (text for name in names if name for text in _values(claims, name))
    return next((text[:_MAX_NAME_LENGTH] for text in texts if text and text.isprintable()), "")


def has_proven_email(issuer: str, claims: Document, named_domains: Collection[str]) -> bool:
    """`named_domains` are the values of `hd` that the operator's rules name."""
    if _verified_flags(claims) != {True}:
        return False
    if issuer != GOOGLE:
        return True
    # Anybody who once read mail at an address can keep a Google account under it.
    domain = str(claims.get("email")).rpartition("@")[2].lower()
    return bool(_GOOGLES_OWN.fullmatch(domain)) or claims.get("hd") in (domain, *named_domains)


def is_email_denied(claims: Document) -> bool:
    return False in _verified_flags(claims)


def is_address(value: str) -> bool:
    return bool(_ADDRESS.fullmatch(value))


def is_email(value: str) -> bool:
    """An address that a grant can name. It is never a token's name or a `userId`, and ASCII, since
    lowercasing turns some other letters into ASCII ones."""
    return value.isascii() and is_address(value) and not re.search(r"[\s:*,<>]", value)


def _verified_flags(claims: Document) -> set[bool]:
    return {str(claims[name]).lower() in ("true", "1") for name in PROOFS if name in claims}

"""Whether an issuer vouches for the address in a token. Many let a user type in any address."""

import re
from collections.abc import Collection

from entities.base import Document

GOOGLE = "https://accounts.google.com"
PROOFS = ("email_verified", "xms_edov")
"""The standard claim, and Entra's, which says that the address's domain belongs to the tenant."""
ADDRESS_CLAIMS = ("email", "sub", "preferred_username")
"""Some issuers fill the last two with the address too."""

_GOOGLES_OWN = re.compile(r"(gmail|googlemail|.+\.gserviceaccount)\.com")
# No top-level domain starts with a digit. A CI job's subject may end in a tag such as `app@1.2.3`.
_ADDRESS = re.compile(r".+@[^@\s:/]+\.(?!\d)[^@\s:/.]+\.?", re.DOTALL)


def has_proven_email(issuer: str, claims: Document, named_domains: Collection[str]) -> bool:
    """`named_domains` are the values of `hd` that the operator's rules name."""
    if _verdicts(claims) != {True}:
        return False
    if issuer != GOOGLE:
        return True
    # Anybody who once read mail at an address can keep a Google account under it.
    domain = str(claims.get("email")).rpartition("@")[2].lower()
    return bool(_GOOGLES_OWN.fullmatch(domain)) or claims.get("hd") in (domain, *named_domains)


def is_email_denied(claims: Document) -> bool:
    return False in _verdicts(claims)


def is_address(value: str) -> bool:
    return bool(_ADDRESS.fullmatch(value))


def _verdicts(claims: Document) -> set[bool]:
    return {str(claims[name]).lower() in ("true", "1") for name in PROOFS if name in claims}

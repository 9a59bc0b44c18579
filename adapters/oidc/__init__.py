"""OpenID Connect issuers: their keys, the tokens that those have signed, and signing in."""

from adapters.oidc.issuers import Issuer, Issuers, claimed_issuer
from adapters.oidc.login import Attempt, Login

__all__ = ["Attempt", "Issuer", "Issuers", "Login", "claimed_issuer"]

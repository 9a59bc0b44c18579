"""OpenID Connect issuers: their published keys, and the tokens that those have signed."""

from adapters.oidc.issuers import Issuer, Issuers, claimed_issuer

__all__ = ["Issuer", "Issuers", "claimed_issuer"]

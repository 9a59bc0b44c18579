"""Settings for signing in with OpenID Connect."""

from pydantic import BaseModel

from adapters.oidc import Issuers


class IdentitySettings(BaseModel):
    def issuers(self) -> Issuers:
        return Issuers()

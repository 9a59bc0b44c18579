"""The authorization-code flow, with PKCE and a nonce."""

import base64
import hashlib
import secrets
from urllib.parse import quote_plus

import structlog
from yarl import URL

from adapters.oidc.issuers import Issuer
from adapters.oidc.provider import Provider, ProviderError
from entities.access.issuers import PROOFS, LoginClient
from entities.base import Document, Model
from entities.errors import Unauthenticated, Unavailable

log = structlog.get_logger()

_CHECK_CLIENT = "Ask this server's operator to check its `clientId` and `clientSecret`."
_REMEDIES = {
    "invalid_client": _CHECK_CLIENT,
    "unauthorized_client": _CHECK_CLIENT,
    "invalid_scope": (
        "Ask this server's operator to take out of `scopes` those that the issuer lacks. "
        "Keycloak has no `groups` scope unless one is added."
    ),
}


class Attempt(Model):
    """The state that is kept while the browser is at the issuer's sign-in page."""

    redirect_uri: str
    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls, redirect_uri: str) -> "Attempt":
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        return cls(redirect_uri=redirect_uri, state=state, nonce=nonce, verifier=verifier)


class Login:
    def __init__(self, issuer: Issuer, client: LoginClient) -> None:
        self.issuer, self.client = issuer, client
        self._provider = Provider(issuer.trusted)

    async def authorization_url(self, attempt: Attempt) -> str:
        digest = hashlib.sha256(attempt.verifier.encode()).digest()
        discovery = await self.issuer.keys.discovery()
        try:
            url = URL(self._provider.endpoint(discovery, "authorization_endpoint"))
        except ProviderError as error:
            raise self._failure(error) from None
        return str(
            url.update_query(
                response_type="code",
                client_id=self.client.client_id,
                redirect_uri=attempt.redirect_uri,
                scope=" ".join(dict.fromkeys(["openid", *self.client.scopes])),
                state=attempt.state,
                nonce=attempt.nonce,
                code_challenge=base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
                code_challenge_method="S256",
            )
        )

    async def claims(self, attempt: Attempt, code: str) -> Document:
        """The verified claims of the ID token for `code`, plus the userinfo that rules need."""
        tokens = await self._tokens(attempt, code)
        claims = await self.issuer.verified_claims(tokens["id_token"])
        ours, audience = self.client.client_id, claims["aud"]
        is_ours = ours in (audience if isinstance(audience, list) else [audience])
        if not is_ours or claims.get("azp", ours) != ours or claims.get("nonce") != attempt.nonce:
            raise Unauthenticated("The issuer's ID token is for another sign-in. Try again.")
        return await self._with_userinfo(claims, tokens.get("access_token"))

    async def _with_userinfo(self, claims: Document, access_token: object) -> Document:
        trusted, discovery = self.issuer.trusted, await self.issuer.keys.discovery()
        absent = trusted.absent_claims(claims)
        if not (absent and isinstance(access_token, str) and "userinfo_endpoint" in discovery):
            return claims
        try:
            userinfo = await self._provider.userinfo(discovery, access_token)
            if userinfo.get("sub") != claims["sub"]:
                raise ProviderError("its userinfo is about another `sub` than the ID token")
        except ProviderError as error:
            if not trusted.identity(claims).is_admitted:
                raise self._failure(error) from None
            log.warning("an issuer's userinfo cannot be read", issuer=trusted.url, cause=str(error))
            return claims
        return _completed(claims, userinfo, absent)

    async def _tokens(self, attempt: Attempt, code: str) -> Document:
        discovery = await self.issuer.keys.discovery()
        fields, headers = self._client_credentials(discovery)
        form = fields | {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        try:
            url = self._provider.endpoint(discovery, "token_endpoint")
            answer = await self._provider.post(url, form, headers)
        except ProviderError as error:
            raise self._failure(error) from None
        if isinstance(answer.get("id_token"), str):
            return answer
        raise self.refusal(answer.get("error"))

    def refusal(self, code: object) -> Unauthenticated:
        """Only the error's code is repeated. Its description is untrusted text."""
        is_plain = isinstance(code, str) and len(code) <= 64 and code.isidentifier()
        remedy = _REMEDIES.get(str(code), "Try again, or ask this server's operator.")
        cause = code if is_plain else "no ID token"
        return Unauthenticated(f"{self.client.name} did not sign you in ({cause}). {remedy}")

    def _client_credentials(self, discovery: Document) -> tuple[dict[str, str], dict[str, str]]:
        """Form fields and headers."""
        fields = {"client_id": self.client.client_id}
        if self.client.client_secret is None:
            return fields, {}
        secret = self.client.client_secret.get_secret_value()
        methods = discovery.get("token_endpoint_auth_methods_supported")
        if isinstance(methods, list) and "client_secret_basic" not in methods:
            return fields | {"client_secret": secret}, {}
        pair = f"{quote_plus(self.client.client_id)}:{quote_plus(secret)}"
        return {}, {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}

    def _failure(self, error: ProviderError) -> Unavailable:
        return Unavailable(f"Cannot sign in with {self.client.name}: {error}.")


def _completed(claims: Document, userinfo: Document, absent: set[str]) -> Document:
    """Userinfo replaces nothing that the ID token says."""
    wanted = absent | {name.partition(".")[0] for name in absent}
    has_its_own = any(name in claims for name in ("email", *PROOFS))
    if has_its_own and userinfo.get("email") != claims.get("email"):
        # The verification of one email address must not count for another.
        wanted -= {"email", *PROOFS}
    return {name: userinfo[name] for name in wanted & userinfo.keys()} | claims

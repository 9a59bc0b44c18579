"""Requests to an issuer: for its discovery document, its signing keys, tokens and userinfo."""

import asyncio
import ssl
from dataclasses import dataclass
from typing import Any

import aiohttp
import jwt
from yarl import URL

from adapters.system.tls_trust import accepting_private_cas
from entities.access.issuers import TrustedIssuer, is_loopback_url
from entities.base import Document, json_object
from entities.errors import StartupError
from entities.timing import TIMING

_MAX_BYTES = 2**20
_SHORTEST_RSA_KEY = 2048
KEY_TYPES = {
    **{f"{family}{bits}": "RSA" for family in ("RS", "PS") for bits in (256, 384, 512)},
    **{f"ES{bits}": "EC" for bits in (256, 384, 512)},
    "EdDSA": "OKP",
}
"""By algorithm. With a symmetric one, whoever can check a token could also make one."""


class ProviderError(Exception):
    """Its message is a cause, to follow a colon."""


@dataclass(frozen=True)
class SigningKey:
    jwk: jwt.PyJWK
    only_for: str | None

    def could_have_signed(self, header: Document) -> bool:
        return (
            header.get("kid") in (None, self.jwk.key_id)
            and self.only_for in (None, header["alg"])
            and self.jwk.key_type == KEY_TYPES[header["alg"]]
        )


class Provider:
    """The operator chose its address, so the egress policy for callers does not apply."""

    def __init__(self, issuer: TrustedIssuer) -> None:
        self._url, self._is_local = issuer.url, is_loopback_url(issuer.url)
        self._tls: ssl.SSLContext | bool = True
        try:
            if issuer.ca_file or issuer.url.startswith("https:"):
                self._tls = accepting_private_cas(ssl.create_default_context(cafile=issuer.ca_file))
        except OSError as error:
            raise StartupError(
                f"The caFile of the issuer {issuer.url} must be a file of PEM certificates, and "
                f"{issuer.ca_file} cannot be read as one: {error.strerror}"
            ) from None

    async def discover(self) -> Document:
        found = await self._get(f"{self._url.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != self._url:
            raise ProviderError(f"it calls itself {str(found.get('issuer'))[:255]!r}")
        return found

    async def keys(self, discovery: Document) -> list[SigningKey]:
        listed = (await self._get(self.endpoint(discovery, "jwks_uri"))).get("keys")
        if not isinstance(listed, list):
            raise ProviderError("its `jwks_uri` does not lead to a key set")
        return [key for each in listed if (key := _signing_key(each))]

    def endpoint(self, discovery: Document, name: str) -> str:
        url = discovery.get(name)
        if not isinstance(url, str) or not self._is_safe(url):
            raise ProviderError(f"its discovery document has no https `{name}`")
        return url

    async def post(self, url: str, form: dict[str, str], headers: dict[str, str]) -> Document:
        """Also returns an OAuth error, which comes with status 400 or 401."""
        return await self._send("POST", url, (200, 400, 401), data=form, headers=headers)

    async def userinfo(self, discovery: Document, access_token: str) -> Document:
        url = self.endpoint(discovery, "userinfo_endpoint")
        headers = {"Authorization": f"Bearer {access_token}"}
        return await self._send("GET", url, (200,), headers=headers)

    def _is_safe(self, url: str) -> bool:
        try:
            scheme = URL(url).scheme
            return scheme == "https" or (
                scheme == "http" and self._is_local and is_loopback_url(url)
            )
        except ValueError:
            return False

    async def _get(self, url: str) -> Document:
        return await self._send("GET", url, (200,))

    async def _send(
        self, method: str, url: str, statuses: tuple[int, ...], **content: Any
    ) -> Document:
        body = bytearray()
        try:
            async with (
                asyncio.timeout(TIMING.oidc_timeout),
                aiohttp.ClientSession(trust_env=not self._is_local) as session,
                session.request(
                    method, url, allow_redirects=False, ssl=self._tls, **content
                ) as response,
            ):
                if response.status not in statuses:
                    raise ProviderError(f"{url} answered with status {response.status}")
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_BYTES:
                        raise ProviderError(f"{url} sent more than {_MAX_BYTES // 2**20} MiB")
        except TimeoutError:
            raise ProviderError(f"{url} did not answer in {TIMING.oidc_timeout} seconds") from None
        except aiohttp.ClientSSLError:
            raise ProviderError(f"TLS with {url} failed; a private CA needs `caFile`") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise ProviderError(f"{url} cannot be reached") from None
        if (found := json_object(body)) is None:
            raise ProviderError(f"{url} did not answer with a JSON object")
        return found


def _signing_key(listed: object) -> SigningKey | None:
    """None for an unusable key, so that it does not invalidate the other keys."""
    if not isinstance(listed, dict) or listed.get("use", "sig") != "sig" or "d" in listed:
        return None
    try:
        jwk = jwt.PyJWK(listed)
    except (jwt.PyJWTError, ValueError, TypeError, KeyError):
        return None
    if jwk.key_type == "RSA" and jwk.key.key_size < _SHORTEST_RSA_KEY:
        return None
    return SigningKey(jwk, listed.get("alg"))

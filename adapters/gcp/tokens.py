"""Exchanging a service account's key for an access token (RFC 7523).

google-auth only signs. Its own exchange would follow redirects from a caller's `token_uri`, quote
the answer in errors, and make lookups of its own at Google's hosts.
"""

import asyncio
import json
import re
import socket
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp import AddrInfoType, TCPConnector
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from adapters.gcp.refusals import from_check
from adapters.system.peer_threads import PeerThreads
from entities.clouds.cloud import AccessCheck
from entities.clouds.gcp_key import GOOGLE_TOKEN_URI, GcpKey
from entities.egress import EgressPolicy, EgressRefused
from entities.timing import TIMING

THREADS = PeerThreads("gcp")
"""Where the SDK loads and runs, with a queue for each key."""
# A token lasts an hour.
_RENEW_AFTER_SECONDS = 30 * 60
_MAX_ANSWER_BYTES = 64 * 1024
_GOOGLE_DOMAINS = (".googleapis.com", ".google.com")
_KEY_ERRORS = ("invalid_grant", "invalid_client", "unauthorized_client", "disabled_client")
_OTHER_ERRORS = ("invalid_request", "invalid_scope", "unsupported_grant_type", "access_denied")


class NoToken(Exception):
    def __init__(self, check: AccessCheck) -> None:
        super().__init__(check.reason)
        self.check = check


@dataclass(frozen=True)
class TokenSource:
    endpoint: str | None
    policy: EgressPolicy

    async def fetch(self, key: GcpKey, scope: str = "compute") -> str:
        assertion = await THREADS.run(key, lambda: _assertion(key, scope))
        if self.endpoint and _is_googles(key.token_uri):
            status, answer = await _post(f"{self.endpoint}/token", assertion, policy=None)
        else:
            status, answer = await _post(key.token_uri, assertion, self.policy)
        token = answer.get("access_token")
        if status == 200 and isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
            return token
        raise NoToken(_explain(status, answer))


class KeptToken:
    """One key's token for one scope, renewed before it ends."""

    def __init__(self, source: TokenSource, key: GcpKey, scope: str) -> None:
        self._source, self._key, self._scope = source, key, scope
        self._token, self._renew_at = "", 0.0
        self._renewing = asyncio.Lock()

    async def current(self) -> str:
        """Raises `CloudError`."""
        async with self._renewing:
            if time.monotonic() >= self._renew_at:
                try:
                    self._token = await self._source.fetch(self._key, self._scope)
                except NoToken as failure:
                    raise from_check(failure.check) from None
                self._renew_at = time.monotonic() + _RENEW_AFTER_SECONDS
            return self._token

    def discard(self) -> None:
        self._renew_at = 0.0


def _is_googles(uri: str) -> bool:
    return f".{urlsplit(uri).hostname}".rstrip(".").endswith(_GOOGLE_DOMAINS)


def _assertion(key: GcpKey, scope: str) -> str:
    from google.auth import crypt, jwt

    issued = int(time.time())
    claims = {"iss": key.client_email, "aud": GOOGLE_TOKEN_URI, "iat": issued, "exp": issued + 3600}
    claims["scope"] = f"https://www.googleapis.com/auth/{scope}"
    # `parse_gcp_key` has tested the primes, which blocks every thread for 50 ms.
    rsa = load_pem_private_key(key.private_key.encode(), None, unsafe_skip_rsa_key_validation=True)
    signer = crypt.RSASigner(rsa, key.private_key_id)  # type: ignore[no-untyped-call]
    signed: bytes = jwt.encode(signer, claims)  # type: ignore[no-untyped-call]
    return signed.decode()


async def _post(
    url: str, assertion: str, policy: EgressPolicy | None
) -> tuple[int, dict[str, Any]]:
    form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
    connector = GuardedConnector(policy)
    try:
        async with (
            aiohttp.ClientSession(
                connector=connector,
                timeout=aiohttp.ClientTimeout(total=TIMING.gcp_token_timeout),
                headers={"Accept-Encoding": "identity"},
                auto_decompress=False,
            ) as session,
            session.post(url, data=form, allow_redirects=False) as response,
        ):
            return response.status, await _json_object(response)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if connector.refusal:
            check = AccessCheck.refused(f"the key's token_uri is refused: {connector.refusal}")
        elif isinstance(error, ValueError) and not isinstance(error, OSError):
            check = AccessCheck.refused("the key's token_uri has no valid host; download a new key")
        else:
            check = AccessCheck.unanswered(
                f"the token service could not be reached: {_network_problem(error)}; check the "
                "server's network and the key's token_uri"
            )
        raise NoToken(check) from None


async def _json_object(response: aiohttp.ClientResponse) -> dict[str, Any]:
    body = b""
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _MAX_ANSWER_BYTES:
            return {}
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _network_problem(error: Exception) -> str:
    # Never the error's own text, which quotes what the other side sent.
    match error:
        case TimeoutError():
            return "the request timed out"
        case aiohttp.ClientConnectorDNSError():
            return "its name did not resolve"
        case aiohttp.ClientSSLError():
            return "TLS failed"
        case _:
            return "the connection failed"


def _explain(status: int, answer: dict[str, Any]) -> AccessCheck:
    if status == 429 or status >= 500:
        return AccessCheck.unanswered(
            f"the token service is busy or unavailable (HTTP {status}); try again shortly"
        )
    if 300 <= status < 400:
        return AccessCheck.refused(
            "the key's token_uri answered with a redirect, which the server does not follow; "
            "use the key file as Google issued it"
        )
    code = answer.get("error")
    # Any JSON service may have an `error` field; only OAuth's own codes show an OAuth answer.
    if code not in _KEY_ERRORS + _OTHER_ERRORS:
        return AccessCheck.refused(
            f"the key's token_uri did not answer like a token service (HTTP {status}); "
            "use the key file as Google issued it"
        )
    description = answer.get("error_description")
    said = str(code)
    if isinstance(description, str):
        said += ": " + re.sub(r"[^ -~]", " ", description[:200])
    if "reasonable timeframe" in said:
        return AccessCheck.refused(
            "the server's clock is too far from Google's; its operator must synchronise it"
        )
    if code in _KEY_ERRORS:
        return AccessCheck.refused(
            f"the key is revoked or invalid, or its service account is disabled ({said}); "
            "create a new key"
        )
    return AccessCheck.refused(
        f"the token service refused the request ({said}); check the service account"
    )


class GuardedConnector(TCPConnector):
    """Checks each address as its socket is made, so a name cannot change after the check."""

    def __init__(self, policy: EgressPolicy | None) -> None:
        super().__init__(socket_factory=self._open_socket)
        self._policy = policy
        self._allowed_any = False
        self._refusal: EgressRefused | None = None

    @property
    def refusal(self) -> EgressRefused | None:
        """Set when the policy refused every address. aiohttp merges their errors into one."""
        return None if self._allowed_any else self._refusal

    def _open_socket(self, address_info: AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = address_info
        if self._policy is not None:
            try:
                self._policy.check(str(address[0]))
            except EgressRefused as refusal:
                self._refusal = refusal
                raise
        self._allowed_any = True
        return socket.socket(family, kind, protocol)

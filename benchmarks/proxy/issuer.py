"""An OpenID Connect issuer on loopback, with one subject whom it admits as a guest."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import jwt
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from entities.access.accounts import DEFAULT_ACCOUNT

GROUP = "shop-team"
_AUDIENCE = "fleetgraph"


@asynccontextmanager
async def signed_in_guest(issuers_file: Path) -> AsyncIterator[str]:
    """Writes the file that makes a server trust the issuer, and yields the subject's JWT."""
    key = ec.generate_private_key(ec.SECP256R1())
    keys = [ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}]

    async def answer(_: web.BaseRequest) -> web.Response:
        """Both the discovery document and the key set."""
        return web.json_response({"issuer": url, "jwks_uri": f"{url}/keys", "keys": keys})

    async with RawTestServer(answer) as server:
        url = f"http://127.0.0.1:{server.port}"
        rule = {"claims": {"groups": GROUP}, "accounts": DEFAULT_ACCOUNT, "role": "guest"}
        trusted = {"url": url, "audiences": _AUDIENCE, "rules": [rule]}
        issuers_file.write_text(json.dumps({"issuers": [trusted]}))  # noqa: ASYNC240
        claims = {"iss": url, "aud": _AUDIENCE, "sub": "on-call", "groups": [GROUP]}
        yield jwt.encode(claims | {"exp": int(time.time()) + 86400}, key, "ES256", {"kid": "1"})

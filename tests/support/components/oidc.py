"""OpenID Connect issuers on loopback: a real provider, and a bare one whose keys a test holds."""

import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from entities.access.issuers import TrustedIssuer
from tests.support.components.canned_http import Answer, serving

AUDIENCE = "fleetgraph"
DISCOVERY = "/.well-known/openid-configuration"


class Key:
    def __init__(self, algorithm="ES256", private=None):
        self.id, self.algorithm = secrets.token_hex(4), algorithm
        self.private = private or ec.generate_private_key(ec.SECP256R1())

    @property
    def jwk(self):
        algorithm = jwt.get_algorithm_by_name(self.algorithm)
        return algorithm.to_jwk(self.private.public_key(), as_dict=True) | {"kid": self.id}


class BareIssuer:
    def __init__(self):
        self.url, self.keys, self.requests = "", [Key()], []
        self.answers = {}
        """By path: what to say instead."""
        self.is_awake = threading.Event()
        self.is_awake.set()

    def token(self, key=None, headers=None, **claims):
        key = key or self.keys[0]
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "job", "exp": int(time.time()) + 3600}
        payload = {name: value for name, value in (usual | claims).items() if value is not None}
        headers = {"kid": key.id} if headers is None else headers
        return jwt.encode(payload, key.private, key.algorithm, headers)

    def trusted(self, **settings):
        rule = {"everyone": True, "accounts": "default", "role": "viewer"}
        usual = {"url": self.url, "audiences": AUDIENCE, "rules": [rule]}
        return TrustedIssuer.model_validate(usual | settings)

    def respond(self, request):
        self.requests.append(request.target)
        self.is_awake.wait()
        usual = {
            DISCOVERY: {"issuer": self.url, "jwks_uri": f"{self.url}/keys"},
            "/keys": {"keys": [key.jwk for key in self.keys]},
        }
        return self.answers.get(request.target) or Answer(200, usual[request.target])


@contextmanager
def bare_issuer(tls=None):
    issuer = BareIssuer()
    with serving(issuer.respond, tls) as issuer.url:
        try:
            yield issuer
        finally:
            issuer.is_awake.set()


async def sign_in(provider_url, subject, **claims):
    """The ID token that the authorization-code flow of `oidc-provider-mock` ends with."""
    client = {"client_id": AUDIENCE, "redirect_uri": f"{provider_url}/back"}
    async with httpx.AsyncClient(base_url=provider_url, trust_env=False, timeout=60) as http:
        (await http.put(f"/users/{subject}", json=claims)).raise_for_status()
        asked = client | {"response_type": "code", "scope": "openid email profile"}
        consent = await http.post("/oauth2/authorize", params=asked, data={"sub": subject})
        (code,) = parse_qs(urlsplit(consent.headers["location"]).query)["code"]
        grant = {"grant_type": "authorization_code", "code": code, "client_secret": "any"}
        return (await http.post("/oauth2/token", data=client | grant)).json()["id_token"]

"""The simulated Google Cloud's service accounts and its token service."""

import base64
import json
import secrets
import time
from dataclasses import dataclass
from functools import cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.components.canned_http import Answer

_AUDIENCE = "https://oauth2.googleapis.com/token"
_SCOPES = {
    f"https://www.googleapis.com/auth/{name}": apis
    for name, apis in {
        "compute": {"compute"},
        "devstorage.read_only": {"registry"},
        "devstorage.read_write": {"storage"},
        "cloud-platform": {"compute", "registry", "storage"},
    }.items()
}


@dataclass(frozen=True)
class _Account:
    email: str
    project: str
    public_key: rsa.RSAPublicKey


def _oauth_error(code, description):
    return Answer(400, {"error": code, "error_description": description})


def _decoded(segment):
    return base64.urlsafe_b64decode(segment + "==")


def _new_private_key():
    return rsa.generate_private_key(65537, 2048)


_shared_private_key = cache(_new_private_key)


class Accounts:
    def __init__(self):
        self._accounts = {}
        self._tokens = {}

    def create_key(self, project, token_uri, overrides, *, unique):
        """The key file of a new service account. `overrides` replace fields of the file."""
        private_key = _new_private_key() if unique else _shared_private_key()
        key_id = secrets.token_hex(20)
        email = f"fleetgraph-{key_id[:8]}@{project}.iam.gserviceaccount.com"
        self._accounts[key_id] = _Account(email, project, private_key.public_key())
        pem = private_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        fields = {
            "type": "service_account",
            "project_id": project,
            "private_key_id": key_id,
            "private_key": pem.decode(),
            "client_email": email,
            "client_id": str(secrets.randbelow(10**21)),
            "token_uri": token_uri,
            "universe_domain": "googleapis.com",
        }
        return json.dumps(fields | overrides, indent=2)

    def revoke(self, key_json):
        del self._accounts[json.loads(key_json)["private_key_id"]]

    def expire_tokens(self):
        self._tokens.clear()

    def bearer(self, authorization, api="compute"):
        key_id, apis = self._tokens.get(authorization, (None, ()))
        return self._accounts.get(key_id) if api in apis else None

    def issue_token(self, form):
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return _oauth_error("unsupported_grant_type", "Invalid grant_type")
        try:
            key_id, claims = self._verified(form["assertion"])
        except (KeyError, ValueError, InvalidSignature):
            return _oauth_error("invalid_grant", "Invalid JWT Signature.")
        if claims.get("aud") != _AUDIENCE:
            return _oauth_error("invalid_grant", "Invalid JWT: Failed audience check.")
        issued, expires = claims.get("iat", 0), claims.get("exp", 0)
        if not (issued - 300 <= time.time() < expires <= issued + 3600):
            return _oauth_error(
                "invalid_grant",
                "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable "
                "timeframe.",
            )
        apis = {api for scope in claims.get("scope", "").split() for api in _SCOPES.get(scope, ())}
        if not apis:
            return _oauth_error("invalid_scope", "Invalid OAuth scope.")
        token = secrets.token_urlsafe()
        self._tokens[f"Bearer {token}"] = key_id, apis
        return Answer(200, {"access_token": token, "expires_in": 3599, "token_type": "Bearer"})

    def _verified(self, assertion):
        head, body, signature = assertion.split(".")
        header, claims = json.loads(_decoded(head)), json.loads(_decoded(body))
        account = self._accounts[header["kid"]]
        if (header["alg"], claims["iss"]) != ("RS256", account.email):
            raise InvalidSignature
        account.public_key.verify(
            _decoded(signature), f"{head}.{body}".encode(), padding.PKCS1v15(), hashes.SHA256()
        )
        return header["kid"], claims

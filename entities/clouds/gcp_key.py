"""Reading a Google Cloud service account's key file."""

import base64
import hashlib
import json
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from entities.clouds.cloud import is_web_address
from entities.errors import BadInput

GOOGLE_TOKEN_URI = "https://oauth2.googleapis.com/token"

_RSA_BITS = range(1024, 4096 + 1)
# Digests of keys whose primes were tested. That takes 50 ms, and each cloud call reads its key.
_SOUND_KEYS: deque[bytes] = deque(maxlen=4096)
# Older projects carry their organisation's domain: `example.com:shop`.
_PROJECT_ID = r"([a-z0-9][a-z0-9.-]{0,252}:)?[a-z][a-z0-9-]{0,62}"
_EMAIL = r"[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9.-]{1,253}"
_REMEDY = "send the whole text of the file that `gcloud iam service-accounts keys create` writes"
_OTHER_TYPES = {
    "authorized_user": "a person's gcloud login",
    "external_account": "a workload identity federation configuration",
    "external_account_authorized_user": "a workforce identity login",
    "gdch_service_account": "a Google Distributed Cloud credential",
    "impersonated_service_account": "an impersonation configuration",
}


@dataclass(frozen=True)
class GcpKey:
    """The only parts of a service account's key file that are ever used."""

    project_id: str
    client_email: str
    token_uri: str
    private_key: str = field(repr=False)
    private_key_id: str | None = field(default=None, repr=False)


def parse_gcp_key(text: str) -> GcpKey:
    """Read a service account's key file. An error never quotes it."""
    fields = _json_object(text.strip().removeprefix("\ufeff").strip())
    _require_service_account(fields)
    return GcpKey(
        project_id=_matching(fields, "project_id", _PROJECT_ID),
        client_email=_matching(fields, "client_email", _EMAIL),
        token_uri=_token_uri(fields),
        private_key=_private_key(fields),
        private_key_id=(
            _matching(fields, "private_key_id", r"[!-~]{1,128}")
            if fields.get("private_key_id")
            else None
        ),
    )


def _bad(problem: str) -> BadInput:
    return BadInput.at("", f"{problem}; {_REMEDY}")


def _json_object(text: str) -> dict[str, Any]:
    try:
        # Not strict: shells and editors turn the private key's `\n` into real line breaks.
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise _bad(_instead_of_json(text, error)) from None
    if isinstance(value, str) and value.lstrip().startswith("{"):
        raise _bad("is JSON that was encoded twice")
    if not isinstance(value, dict):
        raise _bad("is not a JSON object")
    return value


def _instead_of_json(text: str, error: Exception) -> str:
    if not text:
        return "is empty"
    if text.startswith("{") and isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON at line {error.lineno}, column {error.colno}"
    if text.startswith("-----BEGIN"):
        return "is a PEM block without the rest of the key file"
    if _is_base64_json(text):
        return "is base64, which must be decoded first"
    if re.fullmatch(r"([/~.@]|[A-Za-z]:\\).*|.*\.(json|p12)", text):
        return "looks like a file path, and the server reads no files"
    return "is not JSON"


def _is_base64_json(text: str) -> bool:
    try:
        decoded = base64.b64decode("".join(text.split()) + "==").decode("utf-8-sig")
    except ValueError:
        return False
    return decoded.lstrip().startswith("{")


def _require_service_account(fields: dict[str, Any]) -> None:
    kind = fields.get("type")
    if isinstance(kind, str) and kind in _OTHER_TYPES:
        raise _bad(f"is {_OTHER_TYPES[kind]} ({kind}), not a service_account key")
    if kind is None and fields.keys() & {"installed", "web"}:
        raise _bad("is an OAuth client's secret, not a service_account key")
    if kind != "service_account":
        raise _bad('does not have "type": "service_account"')
    if fields.get("universe_domain") not in (None, "", "googleapis.com"):
        raise BadInput.at(
            "", "has a universe_domain other than googleapis.com; use a key of public Google Cloud"
        )


def _matching(fields: dict[str, Any], name: str, pattern: str) -> str:
    value = fields.get(name)
    if value in (None, ""):
        raise _bad(f"has no {name}")
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise _bad(f"has a malformed {name}")
    return value


def _token_uri(fields: dict[str, Any]) -> str:
    if fields.get("token_uri") in (None, ""):
        return GOOGLE_TOKEN_URI
    uri = _matching(fields, "token_uri", r"[!-\[\]-~]{1,2048}")
    if not is_web_address(uri):
        raise _bad("has a token_uri that is not an http or https address without a user name")
    return uri


def _private_key(fields: dict[str, Any]) -> str:
    pem = _matching(fields, "private_key", r"[ -~\t\r\n]+").replace("\\n", "\n")
    try:
        # Full validation tests primes, which takes minutes on a huge key: look at sizes first.
        key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
        usable = isinstance(key, RSAPrivateKey) and _has_usable_size(key)
        if usable and (digest := hashlib.sha256(pem.encode()).digest()) not in _SOUND_KEYS:
            load_pem_private_key(pem.encode(), None)
            _SOUND_KEYS.append(digest)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _bad("has a private_key that is damaged or encrypted") from None
    if not usable:
        raise _bad(f"has a private_key that is not RSA of {_RSA_BITS[0]} to {_RSA_BITS[-1]} bits")
    return pem


def _has_usable_size(key: RSAPrivateKey) -> bool:
    numbers = key.private_numbers()
    longest_prime = max(numbers.p, numbers.q).bit_length()
    return key.key_size in _RSA_BITS and longest_prime <= _RSA_BITS[-1] // 2

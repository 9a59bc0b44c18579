"""Checks of a kubeconfig's single values. Each returns the clean value and never echoes it."""

import base64
import re
import ssl
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote, urlsplit

import idna
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

_CERTIFICATE = re.compile(
    r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----"
)
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_REDACTED = ("REDACTED", "DATA+OMITTED")


class FieldError(Exception):
    """What is wrong with a value, worded to follow its name."""


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise FieldError("must be text")
    if value in _REDACTED:
        raise FieldError(
            "was blanked by kubectl; use `kubectl config view --raw --minify --flatten`"
        )
    return value


def line(value: Any) -> str:
    if not text(value).isprintable():
        raise FieldError("must be one line without control characters")
    return str(value)


def lines(value: Any) -> list[str]:
    if not isinstance(value, list):
        raise FieldError("must be a list")
    return [line(item) for item in value]


def lines_by_key(value: Any) -> dict[str, list[str]]:
    if not isinstance(value, dict):
        raise FieldError("must map names to lists")
    return {line(key): lines(items) for key, items in value.items()}


def flag(value: Any) -> bool:
    # kubectl reads YAML 1.1, where these words are booleans too.
    word = str(value).lower()
    if word not in ("true", "yes", "y", "on", "false", "no", "n", "off"):
        raise FieldError("must be true or false")
    return word in ("true", "yes", "y", "on")


def token(value: Any) -> str:
    stripped = text(value).strip()
    if stripped.lower().startswith("bearer "):
        raise FieldError("must be the token alone, without the word Bearer")
    if not re.fullmatch(r"[!-~]+", stripped):
        raise FieldError("must be one line of ASCII without spaces; it may have been wrapped")
    return stripped


def host_name(value: Any) -> str:
    host = text(value).strip().lower()
    try:
        if "%" not in host:
            return str(ip_address(host))
    except ValueError:
        pass
    try:
        host = host if host.isascii() else idna.encode(host, uts46=True).decode()
    except UnicodeError:
        raise FieldError("does not name a valid host") from None
    # Resolvers read names such as 127.1 as addresses, each in its own way.
    if len(host) > 254 or not _HOST_NAME.fullmatch(host) or re.fullmatch(r"[0-9.]+", host):
        raise FieldError("does not name a valid host")
    return host


def server_url(value: Any) -> str:
    scheme, credentials, address, path = _url(value, "https://HOST:6443")
    if credentials:
        raise FieldError("must not hold a user name or password; put them in the user entry")
    return f"{scheme}://{address}{path}"


def proxy_url(value: Any) -> str:
    if text(value).strip().lower().startswith("socks"):
        raise FieldError("is a SOCKS proxy, which is not supported; use an HTTP or HTTPS proxy")
    scheme, credentials, address, _ = _url(value, "http://HOST:3128")
    return f"{scheme}://{credentials}{address}"


def _url(value: Any, example: str) -> tuple[str, str, str, str]:
    malformed = FieldError(f"must be an http or https URL such as {example}")
    try:
        url = urlsplit(line(text(value).strip()))
        port = url.port
    except ValueError:
        raise malformed from None
    if url.scheme not in ("http", "https") or not url.hostname or port == 0:
        raise malformed
    if url.query or url.fragment:
        raise FieldError("must not have a query or a fragment")
    host = host_name(url.hostname)
    address = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    user, at, _ = url.netloc.rpartition("@")
    path = quote(url.path.rstrip("/"), safe="/%:@!$&'()*+,;=")
    return url.scheme, quote(user, safe="%:") + at, address, path


def certificates(value: Any) -> str:
    blocks = ["".join(body.split()) for body in _CERTIFICATE.findall(_pem(value))]
    try:
        pem = "".join(ssl.DER_cert_to_PEM_cert(base64.b64decode(block)) for block in blocks)
        # Parsed by OpenSSL: cryptography rejects the serial number 0 that many clusters' CAs have.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, TypeError, ssl.SSLError):
        raise FieldError("does not hold a complete PEM certificate; copy it again") from None
    return pem


def private_key(value: Any) -> str:
    try:
        key = serialization.load_pem_private_key(
            _pem(value).encode(),
            password=None,
            # Testing the primes of a huge key takes minutes, and a bad one only fails to sign in.
            unsafe_skip_rsa_key_validation=True,
        )
    except TypeError:
        raise FieldError("is protected by a passphrase; remove it with `openssl pkey`") from None
    except (ValueError, UnsupportedAlgorithm):
        raise FieldError("does not hold a complete PEM private key; copy it again") from None
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def is_key_of(certificate: str, key: str) -> bool:
    private = serialization.load_pem_private_key(
        key.encode(), password=None, unsafe_skip_rsa_key_validation=True
    )
    try:
        public = x509.load_pem_x509_certificate(certificate.encode()).public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return False
    return public == private.public_key()


def _pem(value: Any) -> str:
    if "-----BEGIN" in text(value):
        return str(value)
    try:
        return base64.b64decode("".join(value.split()), validate=True).decode(errors="replace")
    except ValueError:
        raise FieldError("is not valid base64; it may have been cut short") from None

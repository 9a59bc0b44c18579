"""Why a call to a cluster failed, in words that are safe to show to any caller."""

import base64
import os
import re
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import ContentEncodingError

from adapters.agent_program.messages import UNREACHABLE, UNREACHABLE_REASON
from adapters.guarded_http import egress_refusal
from entities.base import Document
from entities.clusters.kubeconfig import ClusterAccess
from entities.errors import OutsideError
from entities.quoted_secrets import without_secrets

MISFITS_SCHEMA = "failed to create typed patch object"
_SHORTEST_SECRET = 4


class Failure(StrEnum):
    DNS = "DNS"
    TLS = "TLS"
    CONNECTION = "CONNECTION"
    TIMEOUT = "TIMEOUT"
    EGRESS = "EGRESS"
    AUTHENTICATION = "AUTHENTICATION"
    PERMISSION = "PERMISSION"
    NOT_FOUND = "NOT_FOUND"
    CONFLICT = "CONFLICT"
    EXPIRED = "EXPIRED"
    INVALID = "INVALID"
    SERVER = "SERVER"
    PROTOCOL = "PROTOCOL"


class KubeError(OutsideError):
    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure: Failure = failure
        self.without_address = message
        """For those who may hold only a namespace. The cluster's own status has the address."""
        self.said = ""
        """The message of the cluster's Status, without our advice."""
        self.is_throttling = False
        """Whether the answer was a 429."""
        self.retry_after = 0.0
        """The server's `Retry-After`, in seconds."""


NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)
"""What aiohttp raises; `from_network` gives each a message."""

MAX_RETRY_AFTER = 300
_MAX_MESSAGE = 1000
_BY_CODE = {
    401: Failure.AUTHENTICATION,
    403: Failure.PERMISSION,
    404: Failure.NOT_FOUND,
    409: Failure.CONFLICT,
    410: Failure.EXPIRED,
    429: Failure.SERVER,
}
_WORDING = {
    Failure.AUTHENTICATION: (
        "the cluster rejected the credentials ({}); they may have expired or been revoked, "
        "so supply new ones"
    ),
    Failure.PERMISSION: "the credentials lack a permission ({}); grant it in the cluster's RBAC",
    Failure.NOT_FOUND: "the cluster has no such object ({}); check its name",
    Failure.CONFLICT: "the object has changed or already exists ({}); read it again and retry",
    Failure.EXPIRED: "the cluster no longer has that version ({}); list again",
    Failure.INVALID: "the cluster refused the request as invalid ({}); correct it",
    Failure.SERVER: "the API server is failing or overloaded ({}); try again later",
}
# OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH.
_NAME_MISMATCHES = (62, 64)
_NAME_IN_MISMATCH = re.compile(r", certificate is not valid for '[^']*'\.")


def not_kubernetes(what: str) -> KubeError:
    return KubeError(
        Failure.PROTOCOL,
        f"the server {what}; check that the kubeconfig's `server` is a Kubernetes API server",
    )


def from_status(status: Document, code: int, secrets: Iterable[str]) -> KubeError:
    """An error that the cluster described in a Status object."""
    message = status.get("message")
    message = message if isinstance(message, str) and message else f"HTTP {code}"
    is_anonymous = 'User "system:anonymous"' in message
    # Masks shorten it, so more is read than is shown.
    message = without_secrets(message[: 20 * _MAX_MESSAGE], secrets)
    message = "".join(c if c.isprintable() else " " for c in message[:_MAX_MESSAGE])
    if status.get("reason") == UNREACHABLE_REASON:
        return KubeError(Failure.CONNECTION, message.removeprefix(UNREACHABLE))
    failure = _BY_CODE.get(code, Failure.INVALID if 400 <= code < 500 else Failure.SERVER)
    # A server-side apply answers a misspelt or mistyped field with status 500.
    if message.startswith(MISFITS_SCHEMA):
        failure = Failure.INVALID
    if failure is Failure.PERMISSION and is_anonymous:
        failure = Failure.AUTHENTICATION
    error = KubeError(failure, _WORDING[failure].format(message))
    error.said, error.is_throttling = message, code == 429
    details = status.get("details")
    if failure is Failure.SERVER and isinstance(details, dict):
        error.retry_after = retry_seconds(details.get("retryAfterSeconds"))
    return error


def retry_seconds(asked: object) -> float:
    """As in client-go, only whole seconds count."""
    text = str(asked).strip()
    return min(float(text), MAX_RETRY_AFTER) if text.isascii() and text.isdigit() else 0


def from_http_code(code: int, *, is_api_server: bool) -> KubeError:
    """An error without a Status, as from a gateway. Its body may be anybody's and is not shown."""
    if 300 <= code < 400:
        return not_kubernetes(f"answered with a redirect (HTTP {code}), which is not followed")
    # A gateway's 404 must not be read as "already deleted".
    if code in (401, 403, 429) or code >= 500 or (code == 404 and is_api_server):
        return from_status({}, code, ())
    return not_kubernetes(f"answered HTTP {code} without a Kubernetes status")


def from_network(error: Exception, access: ClusterAccess) -> KubeError:
    """aiohttp's own messages can quote headers, bodies and proxy passwords, so none is used."""
    if refusal := egress_refusal(error):
        found = KubeError(Failure.EGRESS, refusal)
        found.without_address = "the server may not dial its address; see FLEETGRAPH_EGRESS_ALLOW"
    elif access.is_relay:
        found = _from_network(error, "the cluster's agent", None)
    else:
        proxy = access.proxy_url and f"the proxy {urlsplit(access.proxy_url).hostname}"
        found = _from_network(error, urlsplit(access.server).netloc, proxy)
        unnamed = _from_network(error, "the API server", proxy and "the proxy")
        found.without_address = _NAME_IN_MISMATCH.sub("", str(unnamed))
    return found


def _from_network(error: Exception, server: str, proxy: str | None) -> KubeError:
    dialled = proxy or server
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    if isinstance(error, aiohttp.ClientConnectorDNSError) or isinstance(cause, socket.gaierror):
        return KubeError(
            Failure.DNS, f"the name of {dialled} does not resolve; check its spelling and DNS"
        )
    if isinstance(cause, ssl.SSLError):
        return _from_tls(cause, server)
    if isinstance(error, TimeoutError):
        return KubeError(
            Failure.TIMEOUT,
            f"{server} did not answer in time; check that it is up and no firewall is in the way",
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return KubeError(
            Failure.CONNECTION,
            f"{dialled} answered HTTP {error.status} instead of connecting to {server}; "
            "check `proxy-url` and its credentials",
        )
    is_garbled = isinstance(error.__cause__, ContentEncodingError)
    if is_garbled or isinstance(error, aiohttp.ClientResponseError):
        return not_kubernetes("did not answer in valid HTTP")
    if isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no connection"
        return KubeError(
            Failure.CONNECTION,
            f"cannot connect to {dialled} ({reason}); check the address and that it is running",
        )
    return KubeError(
        Failure.CONNECTION, f"the connection to {server} broke; it may be restarting, so try again"
    )


def _from_tls(error: ssl.SSLError, server: str) -> KubeError:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return KubeError(
            Failure.TLS,
            f"TLS with {server} failed ({getattr(error, 'reason', None) or 'no reason given'}); "
            "check that this port serves HTTPS and accepts the client certificate",
        )
    remedy = (
        "use a name that the certificate lists, or set `tls-server-name` to one"
        if error.verify_code in _NAME_MISMATCHES
        else "check its dates and the kubeconfig's `certificate-authority-data`"
    )
    return KubeError(
        Failure.TLS,
        f"the certificate of {server} is not trusted ({error.verify_message}); {remedy}",
    )


@contextmanager
def tolerating(*failures: Failure) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.failure not in failures:
            raise


def secrets_in(subject: Any) -> list[str]:
    """What a refusal of this object must not quote: Secrets' contents and containers' variables."""
    return [
        each for each in _values(subject) if isinstance(each, str) and len(each) >= _SHORTEST_SECRET
    ]


def _values(subject: Any) -> Iterator[Any]:
    if isinstance(subject, list):
        for item in subject:
            yield from _values(item)
    elif isinstance(subject, dict):
        if subject.get("kind") == "Secret":
            yield from (subject.get("stringData") or {}).values()
            for encoded in (subject.get("data") or {}).values():
                yield encoded
                with suppress(ValueError):
                    yield base64.b64decode(encoded).decode()
        if isinstance(variables := subject.get("env"), list):
            yield from (each.get("value") for each in variables if isinstance(each, dict))
        yield from _values(list(subject.values()))

"""Why a download failed. Only hosts are named: paths, queries and bodies can hold secrets."""

import os
import re
import socket
import ssl

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from adapters.guarded_http import egress_refusal
from entities.charts.chart import ChartError

NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)
_HUNG_UP = (aiohttp.ServerDisconnectedError, ConnectionResetError, BrokenPipeError, ssl.SSLEOFError)


class Missing(ChartError):
    """The server answered 404."""


class Denied(ChartError):
    """The server answered 401 or 403, which registries also say of charts that do not exist."""


def from_status(status: int, url: URL, what: str, *, sent_credentials: bool) -> ChartError:
    answered = f"{url.host_port_subcomponent} answered HTTP {status} for {what}"
    if status in (401, 403):
        return Denied(
            f"{answered}; check the username and password, and that they may read this chart"
            if sent_credentials
            else f"{answered}; if it is private, give credentials, or renew the signature in its "
            "URL. Credentials go to another host or port only with passCredentials"
        )
    if status == 407:
        return _proxy_refused(status, url)
    if status in (404, 410):
        return Missing(f"{answered}; check the repository's URL and that the chart is published")
    if status in (408, 429) or status >= 500:
        return ChartError(f"{answered}; it is failing or busy, so try later", permanent=False)
    # This is how nginx refuses a client's certificate, or the lack of one.
    need = "a client certificate" if url.scheme == "https" else "TLS"
    return ChartError(f"{answered}; check the repository's URL, and whether it needs {need}")


def from_proxy(error: Exception, url: URL, proxy: URL) -> ChartError | None:
    """None if the failure is not the proxy's."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return _proxy_refused(error.status, url)
    if isinstance(error, aiohttp.ClientConnectorError) and error.host == proxy.raw_host:
        return ChartError(
            f"the server's proxy for {url.host_port_subcomponent} cannot be used: "
            f"{from_network(error, proxy)}",
            permanent=False,
        )
    return None


def _proxy_refused(status: int, url: URL) -> ChartError:
    return ChartError(
        f"the server's proxy answered HTTP {status} for {url.host_port_subcomponent}; check the "
        f"address, or have the operator check {url.scheme.upper()}_PROXY and NO_PROXY",
        permanent=False,
    )


def from_network(error: Exception, url: URL) -> ChartError:
    host = url.host_port_subcomponent
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    if refusal := egress_refusal(error):
        return ChartError(refusal)
    if refusal := _tls_refusal(error, url):
        return ChartError(refusal)
    if isinstance(error, ValueError):
        return ChartError(f"{host} is not an address that can be requested; check the URL")
    if isinstance(error, aiohttp.ClientConnectorDNSError) or isinstance(cause, socket.gaierror):
        message = f"the name {url.host} does not resolve; check its spelling and DNS"
    elif isinstance(error, TimeoutError):
        message = f"{host} did not answer in time; check that it is up and reachable"
    elif url.scheme == "https" and isinstance(cause, _HUNG_UP):
        message = (
            f"{host} closed the TLS connection without a reason; check whether it needs a client "
            "certificate, or try later"
        )
    elif isinstance(cause, ssl.SSLError):
        message = f"TLS with {host} failed ({_reason(cause)}); check its settings, or try later"
    elif isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no connection"
        message = f"cannot connect to {host} ({reason}); check the address and that it is running"
    else:
        message = f"the answer of {host} broke off or was not HTTP; check the port, or try later"
    return ChartError(message, permanent=False)


def _reason(error: ssl.SSLError) -> str:
    return getattr(error, "reason", None) or "no reason given"


def _tls_refusal(error: BaseException | None, url: URL) -> str | None:
    """In TLS 1.3 a server refuses a client after the handshake, so it shows as a failed read."""
    found = None
    while error:
        found = error if isinstance(error, ssl.SSLError) else found
        error = error.__cause__
    if found is None or isinstance(found, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        return None
    host, reason = url.host_port_subcomponent, _reason(found)
    if isinstance(found, ssl.SSLCertVerificationError):
        return (
            f"the certificate of {host} is not trusted ({found.verify_message}); check its names "
            "and dates, or give the certificate of its authority"
        )
    if "ALERT" in reason and re.search("CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED|DECRYPT", reason):
        remedy = "it wants a client certificate that it trusts: give repoCertPem and repoKeyPem"
    elif "HANDSHAKE_FAILURE" in reason:
        remedy = "it wants a client certificate (repoCertPem and repoKeyPem), or has no safe cipher"
    elif re.search("PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL", reason):
        remedy = "its owner has to enable TLS 1.2 or newer"
    elif "ALERT" in reason:
        remedy = "it refused the handshake; check that it serves this host name"
    elif re.search("WRONG_VERSION|RECORD_LAYER|PACKET_LENGTH|UNKNOWN_PROTOCOL", reason):
        remedy = "if it serves no TLS, use http://, or ask for plain HTTP with an oci:// URL"
    else:
        return None
    return f"TLS with {host} failed ({reason}); {remedy}"

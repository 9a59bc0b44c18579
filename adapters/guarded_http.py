"""HTTP sessions for addresses that callers supply."""

import socket
from collections.abc import Callable
from typing import Any

import aiohttp

from entities.egress import EgressPolicy, EgressRefused

# When all addresses of a name fail, aiohttp merges the errors and keeps only a shared errno.
_REFUSED_ERRNO = -403


def guarded_session(
    policy: EgressPolicy,
    connector: Callable[..., aiohttp.TCPConnector] = aiohttp.TCPConnector,
    **options: Any,
) -> aiohttp.ClientSession:
    """A session that asks `policy` before every connection; `options` go to `ClientSession`.

    With a proxy, the connection is to the proxy: what that dials is beyond this check.
    """

    def open_socket(address: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, target = address
        try:
            policy.check(str(target[0]))
        except EgressRefused as refusal:
            refusal.errno = _REFUSED_ERRNO
            raise
        except ValueError:
            raise OSError("the host is not a valid IP address") from None
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=connector(socket_factory=open_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,
        **options,
    )


def egress_refusal(error: BaseException) -> str | None:
    """The policy's reason, if that is why a guarded session raised `error`."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(cause, EgressRefused):
        return str(cause)
    if isinstance(cause, OSError) and cause.errno == _REFUSED_ERRNO:
        return str(cause.strerror).removeprefix("Multiple exceptions: ")
    return None

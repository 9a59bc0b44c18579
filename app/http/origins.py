"""Where requests may come from: through which proxies, and from which other sites' pages."""

from ipaddress import IPv4Network

from starlette.middleware import Middleware

from app.settings.settings import Settings
from entities.records.idempotency import KEY_HEADER, REPLAY_HEADER

_SENT = ["Authorization", "X-Account", KEY_HEADER, "traceparent", "tracestate"]
_SHOWN = ["Retry-After", "WWW-Authenticate", "X-Request-Id", REPLAY_HEADER]
_MAPPED_PREFIX = 96


def proxy_middleware(settings: Settings) -> list[Middleware]:
    if not settings.trusted_proxies:
        return []
    from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

    trusted = [str(each) for each in settings.trusted_proxies]
    # That is how a listener on `::` sees its IPv4 peers.
    trusted += [
        f"::ffff:{each.network_address}/{_MAPPED_PREFIX + each.prefixlen}"
        for each in settings.trusted_proxies
        if isinstance(each, IPv4Network)
    ]
    return [Middleware(ProxyHeadersMiddleware, trusted)]


def cors_middleware(settings: Settings) -> list[Middleware]:
    """Never with credentials: other origins send a token, and get no use of the session cookie."""
    if not settings.cors_origins:
        return []
    from starlette.middleware.cors import CORSMiddleware

    return [
        Middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=_SENT,
            expose_headers=_SHOWN,
            allow_private_network=True,
        )
    ]

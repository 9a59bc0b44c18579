"""Finds a request's token and account, in headers or in a browser's cookies."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from entities.access.session import TOKEN_COOKIE
from entities.base import Document
from entities.errors import Forbidden, Unauthenticated

ACCOUNT_COOKIE = "kloudlite-account"
_AUTHORIZATION, _ACCOUNT = "authorization", "x-account"


def credentials(request: HTTPConnection, public_url: str | None) -> tuple[str | None, str | None]:
    account = request.headers.get(_ACCOUNT)
    if header := request.headers.get(_AUTHORIZATION):
        return bearer_token(header), account
    if cookie := request.cookies.get(TOKEN_COOKIE):
        if not is_from_our_pages(request, public_url):
            raise Forbidden(
                "The session cookie is not accepted from pages of another origin. "
                "Send the token in the Authorization header."
            )
        return cookie, account or request.cookies.get(ACCOUNT_COOKIE)
    return None, account


def socket_credentials(
    handshake: HTTPConnection, payload: Document, public_url: str | None
) -> tuple[str, str | None]:
    """Pages cannot set a WebSocket's headers, so `connection_init` may hold them: at its top
    level, or under `headers`."""
    nested = payload.get("headers")
    given = {
        name.lower(): value
        for name, value in (payload | (nested if isinstance(nested, dict) else {})).items()
        if isinstance(value, str)
    }
    secret: str | None
    if header := given.get(_AUTHORIZATION):
        secret, account = bearer_token(header), handshake.headers.get(_ACCOUNT)
    else:
        secret, account = credentials(handshake, public_url)
    if secret is None:
        raise Unauthenticated(
            'Send {"Authorization": "Bearer TOKEN"} as connection_init\'s payload.'
        )
    return secret, given.get(_ACCOUNT) or account


def bearer_token(header: str) -> str:
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("The Authorization header must have the form `Bearer TOKEN`.")
    return token.strip()


def is_from_our_pages(request: HTTPConnection, public_url: str | None) -> bool:
    """Browsers attach cookies to any page's requests, but pages cannot forge these headers."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin")
    ours = {request.headers.get("host"), urlsplit(public_url).netloc if public_url else None}
    return origin is None or origin.partition("://")[2] in ours

"""The cookies of signing in, scoped to the address at which the browser sees the server."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from app.http.credentials import ACCOUNT_COOKIE, TOKEN_COOKIE
from entities.access.session import OpenedSession
from entities.timing import TIMING

LOGIN_COOKIE = "fleetgraph-login"


class Cookies:
    def __init__(self, request: Request, public_url: str | None) -> None:
        self.root = _root(request, public_url)
        """The server's address, with a slash at its end."""
        self._path = urlsplit(self.root).path
        self._secure = self.root.startswith("https:")

    def start_session(self, response: Response, session: OpenedSession) -> None:
        self._set(response, TOKEN_COOKIE, session.secret, int(session.lifetime.total_seconds()))

    def end_session(self, response: Response) -> None:
        self._set(response, TOKEN_COOKIE, "", 0)
        self.forget_account(response)

    def forget_account(self, response: Response) -> None:
        for path in {"/", self._path}:
            response.delete_cookie(ACCOUNT_COOKIE, path)

    def keep_ticket(self, response: Response, ticket: str | None) -> None:
        """Lax, because the browser must send it on its way back from the issuer's site."""
        response.set_cookie(
            LOGIN_COOKIE,
            ticket or "",
            max_age=TIMING.login_lifetime if ticket else 0,
            path=f"{self._path}auth/callback/",
            secure=self._secure,
            httponly=True,
            samesite="lax",
        )

    def _set(self, response: Response, name: str, value: str, seconds: int) -> None:
        response.set_cookie(
            name,
            value,
            max_age=seconds,
            path=self._path,
            secure=self._secure,
            httponly=True,
            samesite="strict",
        )


def _root(request: Request, public_url: str | None) -> str:
    """`Origin` tells of a proxy that ends TLS, and of a port forwarded past the public address."""
    origin = request.headers.get("origin", "")
    public = f"{public_url.rstrip('/')}/" if public_url else None
    if not origin.startswith(("http://", "https://")):
        return public or str(request.base_url)
    return public if public and public.startswith(f"{origin}/") else f"{origin}/"

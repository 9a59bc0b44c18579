"""`/auth`: how a browser or the command line signs in and out."""

import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from app.http.credentials import ACCOUNT_COOKIE, is_from_our_pages
from app.http.gate import Gate
from app.http.messages import JSON, error_response, is_json, read_body
from app.http.security_headers import COMMON_HEADERS
from app.settings.settings import Settings
from entities.access.rules import Caller
from entities.access.session import TOKEN_COOKIE, OpenedSession
from entities.base import now
from entities.errors import ApiError, BadInput, Forbidden, NotFound, Unauthenticated
from entities.timing import TIMING
from entities.validation import validated
from services.access import sessions
from services.access.failed_sign_ins import TooManyFailures
from services.access.logins import Logins, Terminal
from services.backend import Backend

_Handler = Callable[[Request], Awaitable[Response]]

_MAX_BODY_BYTES = 128 * 1024
_OUR_PAGE = re.compile(r"/((?:graphql|ui(?:/[\w-][\w~%:.-]*)*/?)(?:[?#][!-~]*)?)", re.ASCII)
_LONGEST_PAGE = 1500
"""The page travels in a cookie, which may hold 4,096 bytes."""
LOGIN_COOKIE = "fleetgraph-login"


def routes(backend: Backend, settings: Settings, gate: Gate) -> list[BaseRoute]:
    auth = _AuthEndpoints(backend, settings, gate)
    return [
        Route(f"/auth/{path}", _answering(handler), methods=[method])
        for method, path, handler in (
            ("GET", "session", auth.status),
            ("POST", "session", auth.sign_in),
            ("DELETE", "session", auth.sign_out),
            ("POST", "token", auth.terminal_session),
            ("GET", "providers", auth.providers),
            ("GET", "login/{id}", auth.to_issuer),
            ("GET", "callback/{id}", auth.from_issuer),
        )
    ]


class _AuthEndpoints:
    def __init__(self, backend: Backend, settings: Settings, gate: Gate) -> None:
        self._gate = gate
        self._authenticator = backend.authenticator
        self._lifetime = timedelta(hours=settings.session_hours)
        self._logins = Logins(backend.keys, backend.authenticator, self._lifetime)
        self._public_url = str(settings.public_url) if settings.public_url else None

    async def status(self, request: Request) -> Response:
        """Lets a page ask without provoking a 401, which browsers log as an error."""
        self._require_our_page(request)
        if secret := request.cookies.get(TOKEN_COOKIE):
            # Whoever has an old cookie must get to the sign-in form, even from a throttled address.
            with (
                suppress(Unauthenticated, Forbidden, NotFound, TooManyFailures),
                self._gate.work_for(await self._caller(request, secret)),
            ):
                return JSONResponse({"signedIn": True})
        return JSONResponse({"signedIn": False})

    async def sign_in(self, request: Request) -> Response:
        self._require_our_page(request)
        match await _sent_json(request):
            case {"token": str(token), **rest} if not rest:
                with self._gate.work_for(await self._caller(request, token.strip())):
                    session = await self._authenticator.sign_in(token.strip(), self._lifetime)
            case {"code": str(code), **rest} if not rest:
                redeem = partial(
                    sessions.open_by_link, self._authenticator.store, code, self._lifetime
                )
                session = await self._gate.checked(request, code, redeem)
            case _:
                raise BadInput.at("", f'Send {{"token": "..."}} or {{"code": "..."}} as {JSON}.')
        return await self._admit(request, session, JSONResponse({"signedIn": True}))

    async def terminal_session(self, request: Request) -> Response:
        match await _sent_json(request):
            case {"code": str(code), "verifier": str(verifier)}:
                redeem = partial(self._logins.redeem, code, verifier)
                session = await self._gate.checked(request, f"{code} {verifier}", redeem)
            case _:
                raise BadInput.at("", f'Send {{"code": "...", "verifier": "..."}} as {JSON}.')
        expiry = (now() + session.lifetime).isoformat(timespec="seconds")
        return JSONResponse({"token": session.secret, "expiresAt": expiry})

    async def sign_out(self, request: Request) -> Response:
        self._require_our_page(request)
        if secret := request.cookies.get(TOKEN_COOKIE):
            with self._gate.work_for_anonymous(request, "auth"):
                await sessions.sign_out(self._authenticator.store, secret)
        response = JSONResponse({"signedIn": False})
        self._cookies(request).end_session(response)
        return response

    async def providers(self, request: Request) -> Response:
        root = self._cookies(request).root
        return JSONResponse(
            [
                {"name": login.client.name, "loginUrl": f"{root}auth/login/{login_id}"}
                for login_id, login in self._logins.by_id.items()
            ]
        )

    async def to_issuer(self, request: Request) -> Response:
        cookies, login_id = self._cookies(request), request.path_params["id"]
        try:
            destination = _destination(request.query_params)
            callback = f"{cookies.root}auth/callback/{login_id}"
            earlier = request.cookies.get(TOKEN_COOKIE)
            with self._gate.work_for_anonymous(request, "auth"):
                url, ticket = await self._logins.begin(login_id, callback, destination, earlier)
        except ApiError as error:
            return _back_to(f"#error={quote(str(error))}")
        response = RedirectResponse(url, 303)
        cookies.keep_ticket(response, ticket)
        return response

    async def from_issuer(self, request: Request) -> Response:
        ticket = request.cookies.get(LOGIN_COOKIE, "")
        answer = request.query_params
        finish = partial(self._logins.finish, request.path_params["id"], ticket, answer)
        try:
            session, address = await self._gate.checked(request, f"{ticket} {answer}", finish)
            if session:
                response = await self._admit(request, session, _back_to(address))
            else:
                response = RedirectResponse(address, 303)
        except ApiError as error:
            return _back_to(f"#error={quote(str(error))}")
        self._cookies(request).keep_ticket(response, None)
        return response

    async def _admit(
        self, request: Request, session: OpenedSession, response: Response
    ) -> Response:
        cookies = self._cookies(request)
        if earlier := request.cookies.get(TOKEN_COOKIE):
            await sessions.end(self._authenticator.store, earlier)
        cookies.start_session(response, session)
        if account := request.cookies.get(ACCOUNT_COOKIE):
            try:
                await self._authenticator.authenticate(session.secret, account, "")
            except (Forbidden, NotFound):
                # It was the choice of whoever used this browser before.
                cookies.forget_account(response)
        return response

    async def _caller(self, request: Request, secret: str) -> Caller:
        check = partial(self._authenticator.authenticate, secret, None, "")
        return await self._gate.checked(request, secret, check)

    def _cookies(self, request: Request) -> "_Cookies":
        return _Cookies(request, self._public_url)

    def _require_our_page(self, request: Request) -> None:
        if not is_from_our_pages(request, self._public_url):
            raise Forbidden("Only this server's own pages may sign in or out.")


async def _sent_json(request: Request) -> object:
    """None for anything else. No form on another site can send this media type."""
    too_large = f"The body is larger than {_MAX_BODY_BYTES} bytes."
    if is_json(request):
        with suppress(ClientDisconnect, orjson.JSONDecodeError):
            return orjson.loads(await read_body(request, _MAX_BODY_BYTES, too_large))
    return None


def _destination(query: Mapping[str, str]) -> str | Terminal:
    if "challenge" in query:
        return validated(Terminal, dict(query))
    wanted = _OUR_PAGE.fullmatch(query.get("next", ""))
    return wanted[1] if wanted and len(wanted[1]) <= _LONGEST_PAGE else ""


def _back_to(page: str) -> Response:
    """Relative to `/auth/STEP/ID`, so that it leads to no other host and keeps a path prefix."""
    return RedirectResponse(f"../../{page}", 303)


def _answering(handler: _Handler) -> _Handler:
    async def answer(request: Request) -> Response:
        try:
            response = await handler(request)
        except Exception as error:
            response = error_response(error)
        response.headers.update(COMMON_HEADERS | {"Cache-Control": "no-store"})
        return response

    return answer


class _Cookies:
    """Scoped to the address at which the browser sees the server."""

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
        seconds, path = TIMING.login_lifetime if ticket else 0, f"{self._path}auth/callback/"
        self._set(response, LOGIN_COOKIE, ticket or "", seconds, path=path, samesite="lax")

    def _set(self, response: Response, name: str, value: str, seconds: int, **others: Any) -> None:
        options: dict[str, Any] = {"path": self._path, "samesite": "strict"} | others
        response.set_cookie(name, value, seconds, secure=self._secure, httponly=True, **options)


def _root(request: Request, public_url: str | None) -> str:
    """`Origin` tells of a proxy that ends TLS, and of a port forwarded past the public address."""
    origin = request.headers.get("origin", "")
    public = f"{public_url.rstrip('/')}/" if public_url else None
    if not origin.startswith(("http://", "https://")):
        return public or str(request.base_url)
    return public if public and public.startswith(f"{origin}/") else f"{origin}/"

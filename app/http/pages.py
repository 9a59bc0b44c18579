"""The dashboard and GraphiQL, from the bundle that is built into `app/web`."""

import gzip
import re
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from app.http import security_headers as security
from app.http.graphql_request import HTML, accepted_types
from app.settings.settings import Settings
from entities.access.issuers import is_loopback_url

BUNDLE = Path(__file__).parents[1] / "web"

_Handler = Callable[[Request], Awaitable[Response]]

_FILE_NAME = re.compile(r"[\w-][\w.-]{0,200}", re.ASCII)
# Not `mimetypes`, whose answers depend on the machine.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".ttf": "font/ttf",
    ".woff2": "font/woff2",
}
_ALREADY_COMPRESSED = {".png", ".woff2"}
_NOT_BUILT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>fleetgraph</title>
<main>
<h1>The dashboard and GraphiQL are not built</h1>
<p>Run <code>make web</code> in the checkout that this server runs from, then reload this page.
It uses Node from <code>PATH</code>, or fetches it.</p>
<p>The API works without them: send queries to <code>/graphql</code> with POST.</p>
</main>
</html>
"""


class Pages:
    def __init__(self, settings: Settings) -> None:
        url = settings.public_url
        self._https_host = url.host if url and url.scheme == "https" else None

    def routes(self) -> list[BaseRoute]:
        return [
            *(Route(path, self._dashboard) for path in ("/", "/ui", "/ui/{page:path}")),
            Route("/assets/{name}", self._asset),
        ]

    def with_graphiql(self, api: _Handler) -> _Handler:
        """A browser that opens the API's address gets GraphiQL."""

        async def handle(request: Request) -> Response:
            is_visit = request.method != "POST" and "query" not in request.query_params
            if is_visit and HTML in accepted_types(request):
                headers = security.GRAPHIQL_POLICY | {"Vary": "Accept"}
                return await self._page(request, "graphiql.html", headers)
            return await api(request)

        return handle

    async def _dashboard(self, request: Request) -> Response:
        return await self._page(request, "index.html", security.STRICT_POLICY)

    async def _page(self, request: Request, name: str, own: dict[str, str]) -> Response:
        headers = self._headers(request) | own | {"Cache-Control": "no-cache"}
        try:
            html = await run_in_threadpool((BUNDLE / name).read_text, encoding="utf-8")
        except FileNotFoundError:
            return HTMLResponse(_NOT_BUILT, 503, headers)
        # The page's links are relative, so that they hold under any path prefix.
        depth = request.scope["raw_path"].partition(b"?")[0].count(b"/") - 1
        return HTMLResponse(html.replace('="./', f'="./{"../" * depth}'), headers=headers)

    async def _asset(self, request: Request) -> Response:
        name = request.path_params["name"]
        path = BUNDLE / "assets" / name
        # A worker runs under the policy that came with its script.
        headers = self._headers(request) | security.STRICT_POLICY
        if not (_FILE_NAME.fullmatch(name) and path.is_file()):
            headers["Cache-Control"] = "no-store"
            return PlainTextResponse("There is no such file. Reload the page.", 404, headers)
        # Each name holds a hash of the content.
        headers["Cache-Control"] = "public, max-age=31536000, immutable"
        headers["Vary"] = "Accept-Encoding"
        if path.suffix not in _ALREADY_COMPRESSED and _takes_gzip(request):
            headers["Content-Encoding"] = "gzip"
            body = await run_in_threadpool(_compressed, path)
        else:
            body = await run_in_threadpool(path.read_bytes)
        media_type = _MEDIA_TYPES.get(path.suffix, "application/octet-stream")
        return Response(body, headers=headers, media_type=media_type)

    def _headers(self, request: Request) -> dict[str, str]:
        host = request.headers.get("host", "")
        # Strict transport would also bind every other server on the user's own machine.
        if _is_loopback(host):
            return security.COMMON_HEADERS | security.SECURE_CONTEXT_HEADERS
        if request.scope["scheme"] == "https" or host.partition(":")[0] == self._https_host:
            return security.COMMON_HEADERS | security.HTTPS_HEADERS
        return security.COMMON_HEADERS


def _is_loopback(host: str) -> bool:
    try:
        return is_loopback_url(f"//{host}")
    except ValueError:
        return False


def _takes_gzip(request: Request) -> bool:
    codings = request.headers.get("accept-encoding", "").lower().replace(" ", "").split(",")
    return any(re.fullmatch(r"gzip(;q=(?!0\.?0*$).*)?", each) for each in codings)


@lru_cache(maxsize=256)
def _compressed(path: Path) -> bytes:
    return gzip.compress(path.read_bytes(), compresslevel=6, mtime=0)

"""A proxy before a real API server, which records requests and can fail or delay them."""

import inspect
import ssl
from base64 import b64encode
from contextlib import AsyncExitStack, suppress

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.api.operations import kubeconfig_for
from tests.support.waiting import free_port


def status(code, **headers):
    body = {"kind": "Status", "code": code, "message": f"HTTP {code} from the proxy"}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.json_response(body, status=code, headers=headers)


class ApiProxy:
    """It signs in as the cluster's admin."""

    def __init__(self, plane):
        self._plane, self._stack = plane, AsyncExitStack()
        self.requests, self._watches = [], {}
        self.intercept = None
        """Given a request, it may wait, and may return the response to send."""

    async def __aenter__(self):
        plane, port = self._plane, free_port()
        self._upstream_tls = ssl.create_default_context(cadata=plane.ca_pem)
        self._upstream_tls.load_cert_chain(*plane.admin.write(plane.directory, "proxy-client"))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*plane.authority.server("127.0.0.1").write(plane.directory, "proxy"))
        self._session = await self._stack.enter_async_context(aiohttp.ClientSession())
        server = web.Server(self._handle, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
        self._url = f"https://127.0.0.1:{port}"
        self.kubeconfig = self.kubeconfig_with("any")
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def kubeconfig_with(self, token):
        trust = {"certificate-authority-data": b64encode(self._plane.ca_pem.encode()).decode()}
        return kubeconfig_for(self._url, token, **trust)

    def lists(self, path):
        """The query of each request for a list, or for one of its pages."""
        return [url.query for url in self.requests if url.path == path and "watch" not in url.query]

    def watches(self, path):
        return [url.query for url in self.requests if url.path == path and "watch" in url.query]

    def cut_watch(self, path):
        self._watches.pop(path)[0].transport.abort()

    def end_watch(self, path):
        """In good order, as an API server does after a while."""
        self._watches.pop(path)[1].close()

    async def _handle(self, request):
        self.requests.append(request.rel_url)
        answer = self.intercept and self.intercept(request)
        if (answer := await answer if inspect.isawaitable(answer) else answer) is not None:
            return answer
        url = URL(self._plane.url + request.raw_path, encoded=True)
        async with self._session.get(url, ssl=self._upstream_tls) as upstream:
            if "watch" in request.query:
                self._watches[request.path] = request, upstream
            response = web.StreamResponse(status=upstream.status)
            with suppress(ConnectionError, aiohttp.ClientError):
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
            return response

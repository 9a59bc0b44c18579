"""A stand-in for an API server: one small object, and a log of any length.

A real one has no logs without a kubelet, and its own variance would hide the proxy's share.
"""

import asyncio
import ssl
import sys

import uvloop
from aiohttp import web

READY = "serving"
UID = "0b5e7c1a-0000-4000-8000-000000000000"
SMALL = "/api/v1/namespaces/shop/configmaps/settings"
LOG = "/api/v1/namespaces/shop/pods/web/log"
_PART = b"x" * 2**15
"""As much as kube-apiserver copies at a time."""


async def _answer(request: web.BaseRequest) -> web.StreamResponse:
    if request.path == LOG:
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(0, int(request.query["limitBytes"]), len(_PART)):
            await response.write(_PART)
        return response
    user = {"username": request.headers.get("Impersonate-User")}
    return web.json_response(
        {"metadata": {"uid": UID}, "status": {"userInfo": user}, "data": {"text": "x" * 1000}}
    )


async def _serve(port: str, certificate: str, key: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = web.Server(_answer, handler_cancellation=True, access_log=None)
    await asyncio.get_running_loop().create_server(server, "127.0.0.1", int(port), ssl=tls)
    print(READY, flush=True)  # noqa: T201
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))

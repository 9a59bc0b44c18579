"""The routes for VPN gateways. A gateway's credential works nowhere else.

GET answers with the gateway's plan, and POST takes its report.
"""

import hashlib
from functools import partial

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from app.http.gate import Gate
from app.http.messages import JSON, error_response, read_body
from entities.base import Document
from entities.errors import BadInput
from entities.validation import validated
from entities.vpns.gateway import VPNGateway
from entities.vpns.gateway_protocol import CLUSTER_PATH, HUB_PATH, ClusterReport, HubReport
from entities.vpns.vpn import GlobalVPN
from services.backend import Backend
from services.vpns import gateway_protocol, gateways

_MAX_REPORT_BYTES = 512 * 1024
_NO_STORE = {"Cache-Control": "no-store"}


def routes(backend: Backend, gate: Gate) -> list[BaseRoute]:
    return [
        Route(path, partial(_handle, backend, gate, path == HUB_PATH), methods=["GET", "POST"])
        for path in (HUB_PATH, CLUSTER_PATH)
    ]


async def _handle(backend: Backend, gate: Gate, is_hub: bool, request: Request) -> Response:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    credential = sent.strip() if scheme.lower() == "bearer" else ""
    check = partial(gateways.authenticate, backend.store, credential, as_hub=is_hub)
    try:
        # First, because a gateway whose credential is refused takes its network down.
        await backend.authenticator.pause.require_resumed(backend.store)
        gateway, vpn = await gate.checked(request, credential, check)
        with gate.work_as(f"gateway:{gateway.id}"):
            return await _answer(backend, is_hub, request, gateway, vpn)
    except Exception as error:
        response = error_response(error)
        response.headers.update(_NO_STORE)
        return response


async def _answer(
    backend: Backend, is_hub: bool, request: Request, gateway: VPNGateway, vpn: GlobalVPN
) -> Response:
    store = backend.store
    if request.method != "POST":
        if is_hub:
            return _plan(request, await gateway_protocol.hub_plan(backend.store, backend.keys, vpn))
        return _plan(request, await gateway_protocol.cluster_plan(store, vpn, gateway))
    sent = await _report(request)
    if is_hub:
        await gateway_protocol.take_hub_report(store, vpn, gateway, validated(HubReport, sent))
    else:
        report = validated(ClusterReport, sent)
        await gateway_protocol.take_cluster_report(store, vpn, gateway, report)
    return Response(status_code=204)


async def _report(request: Request) -> object:
    too_large = f"A report may have {_MAX_REPORT_BYTES} bytes."
    try:
        return orjson.loads(await read_body(request, _MAX_REPORT_BYTES, too_large))
    except (ClientDisconnect, orjson.JSONDecodeError):
        raise BadInput.at("", "Send the report as one JSON object.") from None


def _plan(request: Request, plan: Document) -> Response:
    body = orjson.dumps(plan)
    version = f'"{hashlib.sha256(body).hexdigest()}"'
    headers = _NO_STORE | {"ETag": version}
    # A proxy that compresses marks the tag as weak.
    if request.headers.get("if-none-match", "").removeprefix("W/") == version:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=JSON)

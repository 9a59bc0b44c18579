"""`/graphql`, by the GraphQL-over-HTTP specification."""

import secrets

import orjson
from graphql import OperationType
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from strawberry.http.ides import get_graphql_ide_html

from app.http.credentials import credentials
from app.http.graphql_request import (
    GRAPHQL_JSON,
    HTML,
    JSON,
    HttpRefusal,
    accepted_types,
    read_request,
    response_type,
)
from app.settings import Settings
from entities.access import Caller, Role
from entities.base import Document
from entities.errors import ApiError, BadInput, Forbidden, NotFound, Unauthenticated, Unavailable
from resolvers.context import Context
from schema.errors import internal, refusal
from schema.execution import Executor, InvalidRequest, Operation
from services.authentication import authenticate
from services.backend import Backend

_STATUSES: dict[type[ApiError], tuple[int, dict[str, str]]] = {
    Unauthenticated: (401, {"WWW-Authenticate": "Bearer"}),
    Forbidden: (403, {}),
    NotFound: (404, {}),
    Unavailable: (503, {"Retry-After": "2"}),
}


class GraphQLEndpoint:
    def __init__(self, backend: Backend, executor: Executor, settings: Settings) -> None:
        self._backend, self._executor = backend, executor
        self._max_body_bytes = settings.max_body_bytes
        self._public_url = str(settings.public_url) if settings.public_url else None

    async def handle(self, request: Request) -> Response:
        if request.method != "POST" and _wants_a_page(request):
            return HTMLResponse(get_graphql_ide_html(), headers={"X-Frame-Options": "DENY"})
        request_id, media_type = secrets.token_hex(8), response_type(request)
        # Clients of plain JSON expect 200 for every well-formed request.
        status, invalid = 200, 400 if media_type == GRAPHQL_JSON else 200
        headers: dict[str, str] = {}
        try:
            if media_type is None:
                raise HttpRefusal(406, BadInput.at("", f"Accept {JSON} or {GRAPHQL_JSON}."))
            body = _encoded(await self._answer(request, request_id))
        except HttpRefusal as refused:
            status, headers = refused.status, refused.headers
            body = _encoded({"errors": [refusal(refused.error)]})
        except InvalidRequest as error:
            status, body = invalid, _encoded({"errors": error.entries})
        except ApiError as error:
            status, headers = _STATUSES.get(type(error), (invalid, {}))
            body = _encoded({"errors": [refusal(error)]})
        except Exception as error:
            status, body = 500, _encoded({"errors": [internal(error, request_id)]})
        headers = headers | {"X-Request-Id": request_id, "Cache-Control": "no-store"}
        return Response(body, status, headers, f"{media_type or JSON}; charset=utf-8")

    async def _answer(self, request: Request, request_id: str) -> Document:
        secret, account = credentials(request, self._public_url)
        caller = await authenticate(self._backend, secret, account, request_id) if secret else None
        sent = await read_request(request, self._max_body_bytes)
        operation = await self._executor.prepare(
            sent.query, sent.operation_name, sent.variables, anonymous=caller is None
        )
        _admit(request, operation, caller)
        return await self._executor.run(operation, Context(self._backend, caller), request_id)


def _wants_a_page(request: Request) -> bool:
    return "query" not in request.query_params and HTML in accepted_types(request)


def _admit(request: Request, operation: Operation, caller: Caller | None) -> None:
    """The services check access too. Refusing here gives the response its proper status."""
    is_mutation = operation.definition.operation is OperationType.MUTATION
    if is_mutation and request.method != "POST":
        raise HttpRefusal(405, BadInput.at("", "Send mutations with POST."), {"Allow": "POST"})
    if caller and is_mutation:
        caller.require(Role.MEMBER)


def _encoded(body: Document) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_UTC_Z)

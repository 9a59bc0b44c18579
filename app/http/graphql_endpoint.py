"""`/graphql`, by the GraphQL-over-HTTP specification."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from graphql import OperationType
from starlette.requests import Request
from starlette.responses import Response

from adapters.system.tasks import race
from adapters.telemetry import served
from app.http.addresses import configured_addresses, sender_of
from app.http.credentials import credentials
from app.http.gate import Gate, Work
from app.http.graphql_request import GRAPHQL_JSON, HttpRefusal, read_request, response_type
from app.http.messages import JSON, status_of
from app.settings.settings import Settings
from entities.access.rules import Action, Caller
from entities.base import Document
from entities.errors import ApiError, BadInput, Forbidden, NotFound, Unauthenticated, Unavailable
from entities.records.idempotency import KEY_HEADER, REPLAY_HEADER, KeyedRequest
from resolvers.request.context import Context
from resolvers.request.idempotency import KeyedContext
from schema.errors import internal, refusal
from schema.execution import Executor, InvalidRequest
from schema.operations import Operation
from schema.scalars import encoded
from services.access.revocation import AccessWatch
from services.backend import Backend
from services.records.shared_reads import SharedReads

_STATUSES = {Unauthenticated: 401, Forbidden: 403, NotFound: 404}
_FOR_ANY_CALLER = ("infra_revokeKubeconfig",)
"""A kubeconfig outlasts the grant that allowed it, and would work again with the next."""


class GraphQLEndpoint:
    def __init__(
        self, backend: Backend, executor: Executor, settings: Settings, gate: Gate
    ) -> None:
        self._gate = gate
        self._backend, self._executor = backend, executor
        self._watch = AccessWatch(backend.authenticator)
        self._callers: SharedReads[Caller] = SharedReads()
        self._addresses = configured_addresses(settings)
        self._max_body_bytes = settings.max_body_bytes
        self._public_url = str(settings.public_url) if settings.public_url else None

    async def handle(self, request: Request) -> Response:
        request_id, media_type = served.request_id(), response_type(request)
        # Clients of plain JSON expect 200 for every well-formed request.
        status, invalid = 200, 400 if media_type == GRAPHQL_JSON else 200
        headers: dict[str, str] = {}
        try:
            if media_type is None:
                raise HttpRefusal(406, BadInput.at("", f"Accept {JSON} or {GRAPHQL_JSON}."))
            answer, headers = await self._answer(request, request_id)
            body = encoded(answer)
        except HttpRefusal as refused:
            status, headers = refused.status, refused.headers
            body = encoded({"errors": [refusal(refused.error)]})
        except InvalidRequest as error:
            status, body = invalid, encoded({"errors": error.entries})
        except ApiError as error:
            status, headers = status_of(error, _STATUSES, invalid)
            headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
            body = encoded({"errors": [refusal(error)]})
        except Exception as error:
            status, body = 500, encoded({"errors": [internal(error, request_id)]})
        headers = headers | {"X-Request-Id": request_id, "Cache-Control": "no-store"}
        return Response(body, status, headers, f"{media_type or JSON}; charset=utf-8")

    async def _answer(self, request: Request, request_id: str) -> tuple[Document, dict[str, str]]:
        secret, account = credentials(request, self._public_url)
        caller = await self._caller(request, secret, account, request_id) if secret else None
        if caller:
            served.note_caller(caller.account, caller.author.user_id)
        gate = self._gate
        with gate.work_for(caller) if caller else gate.work_for_anonymous(request, "api") as work:
            context = Context(self._backend, caller)
            if secret and caller:
                context.sender = partial(sender_of, request, secret, self._addresses)
                access_lost = partial(self._watch.raise_when_lost, secret, account, caller)
                context.watch_client = partial(
                    _watch_client, request, work, caller.account, access_lost
                )
            return await self._run(request, request_id, context, caller, work)

    async def _run(
        self, request: Request, request_id: str, context: Context, caller: Caller | None, work: Work
    ) -> tuple[Document, dict[str, str]]:
        sent = await read_request(request, self._max_body_bytes)
        operation = await self._executor.prepare(
            sent.query, sent.operation_name, sent.variables, anonymous=caller is None
        )
        _admit(request, operation, caller)
        if keyed := _keyed_request(request, operation):
            context = KeyedContext(context, keyed)
        answer = await self._executor.run(operation, context, request_id)
        if work.refusal:
            raise work.refusal
        is_replay = isinstance(context, KeyedContext) and context.has_replayed
        return answer, {REPLAY_HEADER: "true"} if is_replay else {}

    async def _caller(
        self, request: Request, secret: str, account: str | None, request_id: str
    ) -> Caller:
        look_up = partial(self._backend.authenticator.authenticate, secret, account, "")
        check = partial(self._callers.read, (secret, account), look_up)
        return replace(await self._gate.checked(request, secret, check), request_id=request_id)


def _admit(request: Request, operation: Operation, caller: Caller | None) -> None:
    """The services check access too. Refusing here gives the response its proper status."""
    is_mutation = operation.definition.operation is OperationType.MUTATION
    if is_mutation and request.method != "POST":
        raise HttpRefusal(405, BadInput.at("", "Send mutations with POST."), {"Allow": "POST"})
    if caller and is_mutation and operation.checked.root_fields != _FOR_ANY_CALLER:
        caller.require(Action.MUTATE)


def _keyed_request(request: Request, operation: Operation) -> KeyedRequest | None:
    """A query has no need of a key, and ignores one."""
    keys, definition = request.headers.getlist(KEY_HEADER), operation.definition
    if not keys or definition.operation is not OperationType.MUTATION:
        return None
    try:
        if len(keys) > 1:
            raise BadInput.at(KEY_HEADER, "is sent more than once; send one")
        name = definition.name and definition.name.value
        return KeyedRequest.of(keys[0], [operation.query, name, operation.variables])
    except BadInput as error:
        raise HttpRefusal(400, error) from None


async def _watch_client(
    request: Request, work: Work, account: str, access_lost: Callable[[], Awaitable[None]]
) -> None:
    """Ends a long poll whose client has gone or has lost its access."""
    with work.waiting(account):
        await race(_raise_when_gone(request), access_lost())


async def _raise_when_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    raise Unavailable("The client has gone.")

"""The GraphQL operations that run on one authenticated WebSocket."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from graphql import OperationType

from adapters.system.tasks import stop
from adapters.telemetry import served
from app.http.gate import Gate, Work
from app.http.request_ids import socket_operation
from app.http.sockets.protocol import Close, CloseCode, Socket, Subscribe
from entities.access.rules import Caller
from entities.base import Document
from entities.errors import ApiError, LimitExceeded, Unsupported
from entities.validation import validated
from resolvers.request.context import Context
from schema.errors import internal, refusal
from schema.execution import Executor, InvalidRequest
from services.backend import Backend
from services.kubeconfigs.issuing import Sender
from services.records.feed_topics import FellBehind

MAX_OPERATIONS = 100


class Operations:
    def __init__(
        self,
        socket: Socket,
        backend: Backend,
        executor: Executor,
        gate: Gate,
        caller: Caller,
        sender: Callable[[], Sender],
    ) -> None:
        self._socket, self._backend, self._executor = socket, backend, executor
        self._gate, self.caller, self._sender = gate, caller, sender
        self._running: dict[str, asyncio.Future[object]] = {}
        self._contexts: dict[str, Context] = {}
        self._fatal: asyncio.Queue[BaseException] = asyncio.Queue()

    async def start(self, id_: str, payload: Document) -> None:
        if id_ in self._running:
            raise Close(CloseCode.ID_IN_USE, f"Subscriber for {id_} already exists")
        if len(self._running) >= MAX_OPERATIONS:
            error = LimitExceeded(
                f"A connection may run {MAX_OPERATIONS} operations at once. Complete some, or "
                "subscribe to a whole kind at once."
            )
            return await self._socket.send("error", id=id_, payload=[refusal(error)])
        task: asyncio.Future[object] = asyncio.ensure_future(self._answer(id_, payload))
        self._running[id_] = task
        task.add_done_callback(self._note_failure)
        return None

    async def complete(self, id_: str) -> None:
        if task := self._running.pop(id_, None):
            await stop(task)
            self._contexts.pop(id_, None)

    def may_go_on_as(self, caller: Caller) -> bool:
        """Whether every running operation allows for these new rights of its caller."""
        contexts = map(self._contexts.get, self._running)
        return all(each and each.may_go_on_as(caller) for each in contexts)

    async def supervise(self) -> None:
        """Raises the first connection error that an operation hits, and cancels all operations."""
        try:
            raise await self._fatal.get()
        finally:
            await stop(*self._running.values())

    def _note_failure(self, task: asyncio.Future[object]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._fatal.put_nowait(error)

    async def _answer(self, id_: str, payload: Document) -> None:
        errors: list[Document] = []
        with socket_operation():
            async with aclosing(self._responses(id_, payload)) as responses:
                async for response in responses:
                    if "data" in response:
                        await self._socket.send("next", id=id_, payload=response)
                        # Yield to the event loop, or sending a backlog would block other requests.
                        await asyncio.sleep(0)
                    else:
                        errors = response["errors"]
        # The client may use the id again as soon as it has the last message.
        del self._running[id_]
        self._contexts.pop(id_, None)
        if errors:
            await self._socket.send("error", id=id_, payload=errors)
        else:
            await self._socket.send("complete", id=id_)

    async def _responses(self, id_: str, payload: Document) -> AsyncGenerator[Document, None]:
        """The bodies that HTTP would answer with. One without `data` is the last."""
        request_id = served.request_id()
        try:
            with self._gate.work_for(self.caller) as work:
                async with aclosing(self._results(id_, payload, request_id, work)) as results:
                    async for result in results:
                        yield result
        except FellBehind:
            raise Close.too_slow() from None
        except InvalidRequest as error:
            yield {"errors": error.entries}
        except ApiError as error:
            yield {"errors": [refusal(error)]}
        except Exception as error:
            yield {"errors": [internal(error, request_id)]}

    async def _results(
        self, id_: str, payload: Document, request_id: str, work: Work
    ) -> AsyncGenerator[Document, None]:
        executor, caller = self._executor, replace(self.caller, request_id=request_id)
        watch = partial(_watch_client, work, caller.account)
        context = self._contexts[id_] = Context(self._backend, caller, watch, self._sender)
        sent = validated(Subscribe, payload)
        operation = await executor.prepare(
            sent.query, sent.operation_name, sent.variables or {}, anonymous=False
        )
        if operation.definition.operation is OperationType.MUTATION:
            raise Unsupported("Mutations do not run over a WebSocket. POST them over HTTP.")
        if not operation.is_subscription:
            yield await executor.run(operation, context, request_id)
            return
        with work.waiting(caller.account):
            async with aclosing(executor.subscribe(operation, context, request_id)) as responses:
                async for response in responses:
                    yield response


async def _watch_client(work: Work, account: str) -> None:
    """The connection itself notices a client that has gone or lost its access."""
    with work.waiting(account):
        await asyncio.Future()

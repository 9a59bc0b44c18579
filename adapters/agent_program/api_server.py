"""The agent's own API server: the only place that a stream can lead to."""

import asyncio
import http.client
import json
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path

from .answers import BROKEN, Answer
from .credentials import read_token, trusting
from .messages import RequestHead, refusal, unreachable
from .pipes import SocketPipe, first_of, splice
from .tunnel import Stream

_CONNECT_SECONDS = 10
_MAX_IDLE, _IDLE_SECONDS = 16, 30


@dataclass(frozen=True)
class ApiServer:
    host: str
    port: int
    account: Path
    """The service account's `token` and `ca.crt`. The token never leaves the cluster."""
    _idle: dict[SocketPipe, asyncio.TimerHandle] = field(default_factory=dict)
    """Connections whose last answer has ended, each with the timer that closes it."""

    async def serve(self, stream: Stream, head: bytes) -> None:
        with closing(stream):
            try:
                request = RequestHead.parse(head)
            except ValueError as error:
                return await stream.write(refusal(HTTPStatus.BAD_REQUEST, str(error)))
            try:
                token = read_token(self.account / "token")
                if request.upgrade or (request.is_bare and request.line.startswith("GET ")):
                    onward = request.onward(self._address, token, keep_alive=True)
                    return await first_of(self._ask(stream, request, onward), stream.ended.wait())
                with closing(await self._connect()) as server:
                    await server.write(request.onward(self._address, token))
                    return await splice(stream, server)
            except BROKEN as error:
                return await stream.write(unreachable(self._fault(error)))

    async def _ask(self, stream: Stream, request: RequestHead, onward: bytes) -> None:
        """The API server keeps this connection open, after a refused upgrade too. So nothing that
        follows the head is forwarded unless it switches protocols: it could be another request."""
        server, answer = await self._first_answer(onward, may_repeat=not request.upgrade)
        is_reusable = False
        try:
            if answer.status != HTTPStatus.SWITCHING_PROTOCOLS:
                with suppress(*BROKEN):
                    is_reusable = await answer.pass_on(server.reader, stream)
            elif request.upgrade:
                await stream.write(answer.head)
                await splice(stream, server)
        finally:
            if is_reusable and not request.upgrade and len(self._idle) < _MAX_IDLE:
                loop = asyncio.get_running_loop()
                self._idle[server] = loop.call_later(_IDLE_SECONDS, self._retire, server)
            else:
                server.close()

    async def _first_answer(self, onward: bytes, *, may_repeat: bool) -> tuple[SocketPipe, Answer]:
        if may_repeat and self._idle:
            server, timer = self._idle.popitem()
            timer.cancel()
            # The API server may have closed it meanwhile.
            with suppress(*BROKEN):
                return server, await _send(server, onward)
        server = await self._connect()
        return server, await _send(server, onward)

    async def _connect(self) -> SocketPipe:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return SocketPipe(*await asyncio.open_connection(self.host, self.port, ssl=self._tls()))

    def _retire(self, server: SocketPipe) -> None:
        del self._idle[server]
        server.close()

    def cluster_uid(self) -> str:
        """Blocks."""
        try:
            with closing(
                http.client.HTTPSConnection(
                    self.host, self.port, timeout=_CONNECT_SECONDS, context=self._tls()
                )
            ) as connection:
                login = {"Authorization": f"Bearer {read_token(self.account / 'token')}"}
                connection.request("GET", "/api/v1/namespaces/kube-system", headers=login)
                answer = connection.getresponse()
                if answer.status != HTTPStatus.OK:
                    raise OSError(f"it answered {answer.status} {answer.reason}")
                return str(json.load(answer)["metadata"]["uid"])
        except (OSError, http.client.HTTPException, ValueError, KeyError) as error:
            raise OSError(self._fault(error)) from None

    @property
    def _address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def _tls(self) -> ssl.SSLContext:
        return trusting((self.account / "ca.crt").read_text())

    def _fault(self, error: Exception) -> str:
        cause = str(error) or "no answer in time"
        return f"the agent cannot use its API server at {self._address} ({cause})"


async def _send(server: SocketPipe, onward: bytes) -> Answer:
    try:
        await server.write(onward)
        return await Answer.read(server.reader)
    except BaseException:
        server.close()
        raise

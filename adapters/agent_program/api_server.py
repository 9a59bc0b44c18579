"""The agent's own API server: the only place that a stream can lead to."""

import asyncio
import http.client
import json
import ssl
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from .credentials import read_token, trusting
from .messages import RequestHead, refusal, unreachable
from .pipes import Pipe, SocketPipe, splice

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class ApiServer:
    host: str
    port: int
    account: Path
    """The service account's `token` and `ca.crt`. The token never leaves the cluster."""

    async def serve(self, stream: Pipe, head: bytes) -> None:
        with closing(stream):
            try:
                request = RequestHead.parse(head)
            except ValueError as error:
                return await stream.write(refusal(HTTPStatus.BAD_REQUEST, str(error)))
            try:
                onward = request.onward(self._address, read_token(self.account / "token"))
                async with asyncio.timeout(_CONNECT_SECONDS):
                    ends = await asyncio.open_connection(self.host, self.port, ssl=self._tls())
            except OSError as error:
                return await stream.write(unreachable(self._fault(error)))
            with closing(SocketPipe(*ends)) as server:
                await server.write(onward)
                return await splice(stream, server)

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

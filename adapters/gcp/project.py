"""Requests to a project under one key, with its token renewed and the pages of lists joined."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from adapters.gcp.refusals import Refusal, never_quoting
from adapters.gcp.tokens import THREADS, KeptToken, TokenSource
from adapters.telemetry.cloud_calls import measured
from entities.base import Document
from entities.clouds.cloud import CloudError, CloudFailure
from entities.clouds.gcp_key import GcpKey

if TYPE_CHECKING:
    from adapters.gcp.clients import Clients


class ProjectApi:
    def __init__(self, key: GcpKey, tokens: TokenSource, endpoint: str | None) -> None:
        self.key = key
        self._token = KeptToken(tokens, key, "compute")
        self._endpoint = endpoint
        self._clients: Clients | None = None
        self._signing_in = asyncio.Lock()

    async def call(
        self, service: str, method: str, parameters: Document, body: Document | None = None
    ) -> Document:
        call = self._call(service, method, parameters, body)
        return await measured("gcp", f"{service}.{method}", call)

    async def _call(
        self, service: str, method: str, parameters: Document, body: Document | None
    ) -> Document:
        # A cancelled write is awaited, so that it cannot take effect after a later sweep.
        run = THREADS.run if method.startswith(("get", "list")) else THREADS.run_to_the_end
        # A second round signs in again, which renews the token or tells why the key is refused.
        for _ in range(2):
            clients, token = await self._sign_in()
            request = partial(clients.call, token, service, method, parameters, body)
            try:
                with never_quoting(token):
                    return await run(self.key, request)
            except Refusal as refusal:
                if refusal.status != 401:
                    raise
                self._token.discard()
        raise CloudError(
            CloudFailure.CREDENTIALS,
            "Compute Engine did not accept the key's token: the key is revoked or invalid, or its "
            "service account is disabled; create a new key",
        )

    async def get(self, service: str, method: str, parameters: Document) -> Document | None:
        try:
            return await self.call(service, method, parameters)
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise

    async def items(
        self, service: str, method: str, parameters: Document, body: Document | None = None
    ) -> list[Document]:
        items: list[Document] = []
        while True:
            page = await self.call(service, method, parameters, body)
            items += page.get("items", [])
            if not page.get("nextPageToken"):
                return items
            parameters = parameters | {"pageToken": page["nextPageToken"]}

    async def _sign_in(self) -> "tuple[Clients, str]":
        async with self._signing_in:
            token = await self._token.current()
            if self._clients is None:
                self._clients = await THREADS.run(self.key, self._load_clients)
            return self._clients, token

    def _load_clients(self) -> "Clients":
        from adapters.gcp.clients import Clients

        return Clients(self._endpoint)

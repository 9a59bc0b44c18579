"""What the resolvers of one request share: the caller, and loaders that batch their reads."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import Any

from strawberry.dataloader import DataLoader

from adapters.mongo.store import Store
from entities.access.accounts import NO_TOKEN
from entities.access.rules import Caller
from entities.base import Document
from entities.errors import Unauthenticated
from entities.records.idempotency import FirstValue
from entities.records.kind import Kind
from schema import fields
from services.backend import Backend
from services.kubeconfigs.issuing import Sender
from services.records import listing, records
from services.records.listing import ListRequest


async def _without_key(value: str) -> str:
    return value


class Context:
    def __init__(
        self,
        backend: Backend,
        caller: Caller | None,
        watch_client: Callable[[], Awaitable[object]] = asyncio.Future,
        sender: Callable[[], Sender] = Sender,
    ) -> None:
        self.sender = sender
        """Called only for a kubeconfig, so that other requests pay nothing."""
        self.backend, self.store, self._caller = backend, backend.store, caller
        self.watch_client = watch_client
        """Runs beside a long wait, and raises once the caller disconnects or loses access."""
        self.may_go_on_as: Callable[[Caller], bool] = lambda _: False
        """Whether a subscription may stay open when its caller's rights change to these."""
        self.first_value: FirstValue = _without_key
        # Nothing is cached: one request's mutations may change what an earlier field read.
        self._loaders: dict[Hashable, DataLoader[Any, Any]] = {}

    @property
    def caller(self) -> Caller:
        if self._caller is None:
            raise Unauthenticated(NO_TOKEN)
        return self._caller

    async def record(self, kind: Kind[Any], key: Document) -> Document | None:
        load = partial(records.get_many, self.store, self.caller, kind)
        found: Document | None = await self.loader(kind, load).load(key)
        return found

    async def record_by_id(self, kind: Kind[Any], record_id: str) -> Document | None:
        load = partial(records.get_by_ids, self.store, self.caller, kind)
        record: Document | None = await self.loader((kind, "id"), load).load(record_id)
        return record

    async def page(self, kind: Kind[Any], request: ListRequest, within: Document) -> Document:
        async def load(lists: Sequence[Document]) -> list[Document]:
            distinct = {repr(each): each for each in lists}
            found = await listing.pages(
                self.store, self.caller, kind, request, [*distinct.values()]
            )
            by_list = dict(zip(distinct, found, strict=True))
            return [by_list[repr(each)] for each in lists]

        # Lists that are read together share the choice of an index, so they must be alike.
        page: Document = await self.loader((kind, repr(request), *within), load).load(within)
        return page

    def loader(self, key: Hashable, load: Any) -> DataLoader[Any, Any]:
        """Batches the calls of `load` that are made under one key."""
        if key not in self._loaders:
            self._loaders[key] = DataLoader(load, cache=False)
        return self._loaders[key]


class Call(fields.Call[Context]):
    @property
    def caller(self) -> Caller:
        return self.context.caller

    @property
    def backend(self) -> Backend:
        return self.context.backend

    @property
    def store(self) -> Store:
        return self.context.store

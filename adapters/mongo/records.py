"""One account's records of one kind.

Every write raises the record's internal `revision`. One that could alter a count also stamps the
collection's count version in its transaction, and gets a transaction if it has none.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from pymongo import DeleteMany, UpdateOne
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import DuplicateKeyError

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.lists.counts import CONTENTS, MEMBERS, NOTES, stamps_for_writing
from adapters.mongo.lists.pages import Consumer, PageQuery, PageReader
from adapters.mongo.lists.parts import merged, parts_of
from adapters.mongo.queries import mongo_query
from entities.base import Document, value_at
from entities.errors import AlreadyExists, Conflict
from entities.labels import label_terms
from entities.records.conditions import ANY_OF
from entities.records.kind import LABEL_TERMS, Kind, R
from entities.records.paging import REVISION, Page
from entities.records.seals import keeping_reseals
from entities.records.search import Search

if TYPE_CHECKING:
    from adapters.mongo.store import Store

T = TypeVar("T")

_AT_ONCE = 500
_NOT_SERVED = {"sealed": False, LABEL_TERMS: False, NOTES: False}
_LONGEST_STEP = 2**20


class Records(Generic[R]):
    def __init__(
        self,
        store: "Store",
        kind: Kind[R],
        account: str,
        visible: Document,
        mask: Callable[[Document], Document] | None = None,
    ) -> None:
        self._store, self._session = store, store.session
        self._collection = store.collection(kind)
        self.kind, self._account, self._visible = kind, account, visible
        self.mask = mask
        """Applied by `documents` and `pages`. Models are whole, because they are saved again."""

    async def get(self, where: Document) -> R | None:
        found = await self.all(where, limit=1)
        return found[0] if found else None

    async def get_with_notes(self, where: Document) -> tuple[R, Document] | None:
        """A record and the notes last saved with it, which are no part of its model."""
        for found in await self._find(where, {}, 1):
            return self.kind.model.model_validate(found), found.get(NOTES, {})
        return None

    async def all(self, where: Document, limit: int = 0) -> list[R]:
        return [self.kind.model.model_validate(each) for each in await self._find(where, {}, limit)]

    async def documents(
        self, where: Document, fields: Iterable[str] = (), limit: int = 0
    ) -> list[Document]:
        """Records in the API's shape, without their sealed part."""
        return self._masked(
            await self._find(where, dict.fromkeys(fields, True) or _NOT_SERVED, limit)
        )

    async def pages(
        self,
        queries: Sequence[PageQuery],
        search: Search | None,
        fields: Collection[str] = (),
        consume: Consumer | None = None,
        *,
        count: bool,
    ) -> list[Page]:
        """With top-level `fields`, records hold only those and what their cursors need.

        `consume` gets each record that is read, and the pages may then keep only the latter.
        """
        projection = dict.fromkeys(fields, True)
        for path in {query.window.order.path for query in queries} if fields else ():
            if path.partition(".")[0] not in fields:
                projection[path] = True
        reader = PageReader(self._collection, self.kind, search, projection or _NOT_SERVED, consume)
        scoped = [
            PageQuery(self._own(*part), query.window)
            for query in queries
            for part in parts_of(self.kind, query.where, self._visible, reader.filters)
        ]
        read = partial(reader.read, counts=self._store.counts if count else None)
        with translated():
            if len(scoped) == len(queries):
                found = await read(scoped)
            else:
                (query,) = queries
                parts = await asyncio.gather(*(read([each]) for each in scoped))
                found = [merged([page for (page,) in parts], query.window)]
        if self.mask is None:
            return found
        assert consume is None, "it would be given whole records"
        return [replace(page, documents=self._masked(page.documents)) for page in found]

    async def aggregate(self, where: Document, stages: Sequence[Document]) -> list[Document]:
        pipeline = [{"$match": self._own(where)}, *stages]
        with translated():
            cursor = await settled(self._collection.aggregate(pipeline, session=self._session))
            return await cursor.to_list(None)

    def union(self, where: Document, stages: Sequence[Document]) -> Document:
        """A stage that adds what `aggregate` would return to another kind's aggregation."""
        pipeline = [{"$match": self._own(where)}, *stages]
        return {"$unionWith": {"coll": self._collection.name, "pipeline": pipeline}}

    @property
    def collection(self) -> AsyncCollection[Document]:
        return self._collection

    def alternatives(self, where: Document) -> list[Document]:
        """Queries without `$or` that together match what the scope holds at `where`."""
        rest = {path: it for path, it in self._visible.items() if path != ANY_OF}
        return [self._own(where, rest | each) for each in self._visible.get(ANY_OF, [{}])]

    async def insert(self, record: R) -> None:
        document = {"_id": record.id, REVISION: 1, **self._stored(record)}

        async def write(tx: "Store") -> None:
            await self._collection.insert_one(document, session=tx.session)
            self._stamp(tx, MEMBERS)
            tx.outbox.note([record])

        try:
            await self._writing(write, MEMBERS)
        except DuplicateKeyError as error:
            raise self._duplicate(document, (error.details or {}).get("keyPattern", ())) from None

    async def save(self, before: R, after: R, *, notes: Document | None = None) -> None:
        """Write the top-level fields that differ, unless `recordVersion` has moved."""
        old = self._stored(before)
        new = keeping_reseals(old, self._stored(after))
        if notes is not None:
            new[NOTES] = notes
        if not await self._update_one(
            {"_id": before.id, "recordVersion": before.record_version},
            {key: value for key, value in new.items() if old.get(key) != value},
            removed=old.keys() - new.keys(),
            rekeys=self.kind.key_of(old) != self.kind.key_of(new),
        ):
            raise Conflict(f"The {self.kind.noun} was changed meanwhile. Read it and try again.")

    async def set(self, where: Document, fields: Document) -> bool:
        """Write some paths of one record. Inside a transaction this also makes any concurrent
        change of the record conflict, even with no paths."""
        rekeys = any(f"{key}.".startswith(f"{path}.") for key in self.kind.key for path in fields)
        return await self._update_one(where, fields, removed=frozenset(), rekeys=rekeys)

    async def set_each(self, changes: Sequence[tuple[Document, Document]]) -> int:
        """`set` for many pairs of `where` and `fields`, none of which may be part of the key.
        Returns how many found their record."""
        paths = {path for _, fields in changes for path in fields}
        writes = [UpdateOne(self._own(where), _update(fields)) for where, fields in changes]

        async def write(tx: "Store") -> int:
            result = await self._collection.bulk_write(writes, session=tx.session)
            self._stamp(tx, *paths)
            return result.matched_count

        return await self._writing(write, *paths)

    async def set_all(self, where: Document, fields: Document) -> None:
        """`set` for every match, 500 at a time. No field may be part of the key."""

        async def write(these: Document, tx: "Store") -> None:
            await self._collection.update_many(
                self._own(these), _update(fields), session=tx.session, hint="_id_"
            )
            self._stamp(tx, *fields)

        ids = [each["_id"] for each in await self._find(where, {"_id": True}, 0)]
        for start in range(0, len(ids), _AT_ONCE):
            these = {"_id": {"$in": ids[start : start + _AT_ONCE]}}
            await self._writing(partial(write, these), *fields)

    async def replace(self, records: Sequence[R], *, removing: Sequence[str] = ()) -> None:
        """Delete the records with the ids in `removing`, then write `records` whole. One that is
        stored already must keep its key. Outside a transaction, 500 are written at a time."""
        fields = {field.alias or name for name, field in self.kind.model.model_fields.items()}
        by_id = {each.id: each for each in records}
        writes: list[DeleteMany | UpdateOne] = []
        if removing:
            writes.append(DeleteMany(self._own({"_id": {"$in": list(removing)}})))
        for record in records:
            document = self._stored(record)
            # With another key it matches nothing, and then its id is refused as a duplicate.
            same = self._own({"_id": record.id} | self.kind.key_of(document))
            # A record that was deleted comes back with its id, but must not with an old revision.
            step = random.randint(2, _LONGEST_STEP)
            update = _update(document, removed=fields - document.keys(), step=step)
            writes.append(UpdateOne(same, update, upsert=True, hint="_id_"))

        async def write(batch: Sequence[DeleteMany | UpdateOne], tx: "Store") -> None:
            result = await self._collection.bulk_write(batch, session=tx.session)
            if result.upserted_count or result.deleted_count:
                self._stamp(tx, MEMBERS)
            if result.matched_count:
                self._stamp(tx, CONTENTS)
            tx.outbox.note(map(by_id.get, (result.upserted_ids or {}).values()))

        for start in range(0, len(writes), _AT_ONCE):
            await self._writing(partial(write, writes[start : start + _AT_ONCE]), MEMBERS)

    async def delete(self, where: Document) -> int:
        """Outside a transaction there may be too many for one, so they go 500 at a time."""

        async def write(these: Document, tx: "Store") -> int:
            result = await self._collection.delete_many(self._own(these), session=tx.session)
            if result.deleted_count:
                self._stamp(tx, MEMBERS)
            return result.deleted_count

        if self._session or not self.kind.orders:
            return await self._writing(partial(write, where), MEMBERS)
        deleted = 0
        while batch := await self._find(where, {"_id": True}, _AT_ONCE):
            these = {"$and": [mongo_query(where)], "_id": {"$in": [each["_id"] for each in batch]}}
            deleted += await self._writing(partial(write, these), MEMBERS)
        return deleted

    async def _update_one(
        self, where: Document, fields: Document, *, removed: Set[str], rekeys: bool
    ) -> bool:
        paths = [*fields, *removed, *([MEMBERS] if rekeys else [])]

        async def write(tx: "Store") -> bool:
            result = await self._collection.update_one(
                self._own(where), _update(fields, removed), session=tx.session
            )
            if result.matched_count:
                self._stamp(tx, *paths)
            return result.matched_count > 0

        return await self._writing(write, *paths)

    async def _writing(self, write: Callable[["Store"], Awaitable[T]], *paths: str) -> T:
        with translated():
            if stamps_for_writing(self.kind, paths):
                return await self._store.transaction(write)
            return await write(self._store)

    def _stamp(self, tx: "Store", *paths: str) -> None:
        tx.stamps.add(self.kind, self._account, stamps_for_writing(self.kind, paths))

    async def _find(self, where: Document, projection: Document, limit: int) -> list[Document]:
        with translated():
            return await self._collection.find(
                self._own(where), projection or None, limit=limit, session=self._session
            ).to_list(None)

    def _masked(self, documents: list[Document]) -> list[Document]:
        return list(map(self.mask, documents)) if self.mask else documents

    def _duplicate(self, document: Document, index: Iterable[str]) -> AlreadyExists:
        paths = tuple(path for path in index if path != "accountName")
        if paths in self.kind.unique:
            shared = ", ".join(f"{path} {value_at(document, path)!r}" for path in paths)
            return AlreadyExists(
                f"Another {self.kind.noun} already has {shared}. Update that one, or change one "
                "of these."
            )
        name = {self.kind.name_path: value_at(document, self.kind.name_path)}
        taken = self.kind.describe(self.kind.key_of(document) | name)
        return AlreadyExists(f"The {taken} exists already. Update it, or choose another name.")

    def _own(self, where: Document, visible: Document | None = None) -> Document:
        visible = self._visible if visible is None else visible
        query = mongo_query({**where, **self.kind.subset, "accountName": self._account})
        if visible:
            # In a clause of its own, so that no filter or cursor on the same path replaces it.
            query["$and"] = [*query.get("$and", ()), mongo_query(visible)]
        return query

    def _stored(self, record: R) -> Document:
        document: Document = record.document() | {"accountName": self._account}
        if "metadata" in document:
            labels = label_terms(document["metadata"].get("labels"))
            document[LABEL_TERMS] = labels + self.kind.further_terms(document)
        return document


def _update(fields: Document, removed: Iterable[str] = (), step: int = 1) -> Document:
    operators = {"$set": fields, "$unset": dict.fromkeys(removed, True), "$inc": {REVISION: step}}
    return {name: value for name, value in operators.items() if value}

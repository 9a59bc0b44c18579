"""The requests that are measured."""

import orjson

from adapters.mongo.lists.scans import best_index
from benchmarks.database import BenchDatabase
from entities.access.accounts import DEFAULT_ACCOUNT
from entities.base import Document
from entities.mirror.kinds import CLAIMS
from entities.records.paging import CursorPaginationIn, Window

PAGE_SIZE = 20
ORDERS = ("_id", "creationTime", "updateTime", "metadata.name")

_PAGE = """
  pageInfo { hasNextPage hasPreviousPage endCursor }
  edges { node { id clusterName updateTime metadata { name namespace } spec { storageClassName
    volumeName } status { phase } } }
"""


def request(pagination: Document, search: Document | None = None, *, count: bool = False) -> bytes:
    selection = f"totalCount {_PAGE}" if count else _PAGE
    query = (
        "query ($pq: CursorPaginationIn, $search: SearchPersistentVolumeClaims) {"
        f" infra_listPVCs(pq: $pq, search: $search) {{ {selection} }} }}"
    )
    variables = {"pq": {"first": PAGE_SIZE} | pagination, "search": search}
    return orjson.dumps({"query": query, "variables": variables})


def named_like(regex: str) -> Document:
    return {"text": {"matchType": "regex", "regex": regex}}


async def page_after(database: BenchDatabase, order: str, skipped: int) -> bytes:
    """With the cursor that a client would hold after paging through that many records."""
    sort = dict.fromkeys((order, "_id"), 1)
    claims = database.store.database[CLAIMS.collection]
    where = {"accountName": DEFAULT_ACCOUNT}
    index, _ = best_index(CLAIMS, order, where, [])
    found = claims.find(where, sort, sort=sort, skip=skipped - 1, limit=1, hint=index)
    window = Window.of(CLAIMS, DEFAULT_ACCOUNT, {}, CursorPaginationIn(order_by=order))
    (cursor,) = window.order.cursors(await found.to_list(None))
    return request({"orderBy": order, "after": cursor})

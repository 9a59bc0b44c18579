"""Strawberry as its documentation shows it: FastAPI's router, Motor, and no extensions."""

import base64
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import strawberry
import uvicorn
from fastapi import FastAPI
from motor.motor_asyncio import AsyncIOMotorClient
from strawberry.fastapi import GraphQLRouter
from strawberry.schema.config import StrawberryConfig
from strawberry.utils.str_converters import to_camel_case

from benchmarks.peers.strawberry_types import (
    Connection,
    CursorPaginationIn,
    Edge,
    Long,
    Map,
    PageInfo,
    PersistentVolumeClaim,
)

_OWN = {"accountName": "default"}
_FINGERPRINT = hashlib.sha256(b'["PersistentVolumeClaim","default",{},"_id",false]').hexdigest()[
    :12
]

_client: AsyncIOMotorClient[dict[str, Any]] = AsyncIOMotorClient(os.environ["MONGO_URL"])
_claims = _client.get_default_database()["persistentvolumeclaims"]


@cache
def _reader(annotation: Any) -> Callable[[Any], Any]:
    """Makes the instances that resolvers return out of stored values."""
    if get_origin(annotation) is list:
        item = _reader(get_args(annotation)[0])
        return lambda values: [item(each) for each in values]
    if get_args(annotation):
        return _reader(get_args(annotation)[0])
    if not isinstance(annotation, type):
        return lambda value: value
    if not is_dataclass(annotation):
        return annotation if issubclass(annotation, Enum) else lambda value: value
    hints = get_type_hints(annotation)
    plan = [(f.name, to_camel_case(f.name), _reader(hints[f.name])) for f in fields(annotation)]
    return lambda stored: annotation(
        **{name: read(stored[key]) if key in stored else None for name, key, read in plan}
    )


_claim = _reader(PersistentVolumeClaim)


def _projection(info: strawberry.Info, *path: str) -> list[str]:
    selected: Any = info.selected_fields[0]
    for name in path:
        selected = next(each for each in selected.selections if each.name == name)
    return [each.name for each in selected.selections]


def _cursor(record_id: str) -> str:
    text = f'["{_FINGERPRINT}","{record_id}","{record_id}"]'
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def _rfc3339(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds") + "Z"


@strawberry.type
class Query:
    @strawberry.field(name="infra_getPVC")  # type: ignore[untyped-decorator]
    async def get_claim(
        self, info: strawberry.Info, cluster_name: str, name: str, namespace: str | None = None
    ) -> PersistentVolumeClaim | None:
        key = {"clusterName": cluster_name, "metadata.name": name, "metadata.namespace": namespace}
        found = await _claims.find_one(_OWN | key, _projection(info))
        return _claim(found) if found else None

    @strawberry.field(name="infra_listPVCs")  # type: ignore[untyped-decorator]
    async def list_claims(self, info: strawberry.Info, pq: CursorPaginationIn) -> Connection | None:
        """One `find` also reads the cursor's own record and the one after the page."""
        after = json.loads(base64.urlsafe_b64decode(pq.after + "=="))[2] if pq.after else ""
        found = await _claims.find(
            _OWN | {"_id": {"$gte": after}},
            _projection(info, "edges", "node"),
            sort=[("_id", 1)],
            limit=pq.first + 2,
            batch_size=pq.first + 3,
        ).to_list(None)
        start = int(bool(found) and found[0]["_id"] == after)
        earlier = start or (after and await _claims.find_one(_OWN | {"_id": {"$lt": after}}))
        edges = [
            Edge(cursor=_cursor(each["_id"]), node=_claim(each))
            for each in found[start : start + pq.first]
        ]
        page_info = PageInfo(
            start_cursor=edges[0].cursor if edges else None,
            end_cursor=edges[-1].cursor if edges else None,
            has_next_page=len(found) > start + pq.first,
            has_previous_page=bool(earlier),
        )
        return Connection(edges=edges, page_info=page_info)


def main() -> None:
    scalars: dict[object, Any] = {
        datetime: strawberry.scalar(name="Date", serialize=_rfc3339),
        Long: strawberry.scalar(name="Long"),
        Map: strawberry.scalar(name="Map"),
    }
    schema = strawberry.Schema(Query, config=StrawberryConfig(scalar_map=scalars))
    app = FastAPI()
    app.include_router(GraphQLRouter(schema), prefix="/graphql")
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]), access_log=False)


if __name__ == "__main__":
    main()

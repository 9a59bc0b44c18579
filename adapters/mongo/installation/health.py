"""MongoDB's status, and how its indexes differ from the wanted ones. Read-only."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pymongo import IndexModel
from pymongo.errors import OperationFailure

from adapters.mongo.connection.client import settled
from adapters.mongo.failures import translated
from adapters.mongo.installation.identity import INSTALLATION
from adapters.mongo.store import Store
from entities.errors import StartupError

_OPTIONS = ("unique", "sparse", "hidden", "expireAfterSeconds", "partialFilterExpression")


@dataclass(frozen=True)
class Deployment:
    version: str
    members: int
    """Of the replica set; 0 behind a router."""
    takes_writes: bool


@dataclass
class IndexDifferences:
    """Each is `collection.index`."""

    matching: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


@contextmanager
def refusals_explained() -> Iterator[None]:
    """For an operator's command. MongoDB's own message can quote a record."""
    try:
        yield
    except OperationFailure as error:
        name = (error.details or {}).get("codeName", type(error).__name__)
        raise StartupError(
            f"MongoDB refused a request: {name} (code {error.code}). Check its log, its free "
            "space, and that the user in FLEETGRAPH_MONGO_URL has the readWrite role."
        ) from None


async def require_usable(store: Store) -> None:
    """A ping needs no rights. This needs those to read and to write, and matches no document."""
    no_change: dict[str, Any] = {"query": {"_id": {"$in": []}}, "update": {"$set": {"id": ""}}}
    with translated():
        await store.database.command(
            "findAndModify", INSTALLATION, writeConcern={"w": 1}, **no_change
        )


async def deployment(store: Store) -> Deployment:
    with translated():
        hello = await store.database.command("hello")
        build = await store.database.command("buildInfo")
    return Deployment(build["version"], len(hello.get("hosts", ())), hello["isWritablePrimary"])


async def compare_indexes(
    store: Store, wanted: Mapping[str, Sequence[IndexModel]]
) -> IndexDifferences:
    result = IndexDifferences()
    for collection, models in wanted.items():
        with translated():
            cursor = await settled(store.database[collection].list_indexes())
            found: dict[str, object] = {
                each["name"]: _shape(each) for each in await cursor.to_list(None)
            }
        # Every collection has this one, so wanting it only makes the collection.
        found["_id_1"] = found.pop("_id_", None)
        for index in (model.document for model in models):
            shape, name = found.pop(index["name"], None), f"{collection}.{index['name']}"
            if shape is None:
                result.missing.append(name)
            else:
                (result.matching if shape == _shape(index) else result.different).append(name)
        result.unknown += [f"{collection}.{name}" for name in found if name != "_id_1"]
    return result


def _shape(index: Mapping[str, Any]) -> tuple[object, ...]:
    options = {name: index[name] for name in _OPTIONS if index.get(name, False) is not False}
    return list(index["key"].items()), options

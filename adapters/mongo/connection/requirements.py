"""Refuses, at the start, a database on which fleetgraph would fail later."""

from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import ConfigurationError, ConnectionFailure, OperationFailure

from adapters.mongo.failures import ACCESS_CODES, cause_of
from entities.base import Document
from entities.errors import StartupError

_NEEDED = "fleetgraph needs MongoDB 5.0 or newer"
_WIRE_VERSION = 13
"""That of MongoDB 5.0, which brought `$getField` and snapshot reads outside transactions."""
_ATLAS_ERROR = 8000
_COLLECTION = "installation"
# Services that imitate MongoDB report one of its versions, so only asking shows what they lack.
_FEATURES: list[Document] = [
    {"$limit": 1},
    {"$unionWith": {"coll": _COLLECTION, "pipeline": [{"$limit": 1}]}},
    {"$facet": {"ids": [{"$project": {"id": {"$getField": "_id"}}}]}},
]


async def require_suitable(database: AsyncDatabase[Document]) -> None:
    try:
        _require_recent_replica_set(await database.command("hello"))
        await database.command("aggregate", _COLLECTION, pipeline=_FEATURES, cursor={})
    except (ConnectionFailure, ConfigurationError) as error:
        # The driver has a minimum of its own, which is lower.
        if "reports wire version" in str(error):
            raise _too_old() from None
        raise StartupError(
            f"Cannot reach a MongoDB replica set at FLEETGRAPH_MONGO_URL: {cause_of(error)}"
        ) from None
    except OperationFailure as error:
        if error.code in (*ACCESS_CODES, _ATLAS_ERROR):
            raise _refused(database.name, f"code {error.code}") from None
        raise StartupError(
            "The database at FLEETGRAPH_MONGO_URL cannot run an aggregation with $unionWith, "
            f"$facet and $getField (code {error.code}). {_NEEDED}. Amazon DocumentDB and other "
            "services that imitate MongoDB are not supported."
        ) from None
    except ValueError:
        raise _refused(database.name, "its password has a forbidden character") from None


def _require_recent_replica_set(hello: Document) -> None:
    if "setName" not in hello and hello.get("msg") != "isdbgrid":
        raise StartupError(
            "FLEETGRAPH_MONGO_URL names a standalone MongoDB, and fleetgraph needs a replica set "
            "for transactions and change streams. Start mongod with --replSet rs0 and run "
            "rs.initiate() once, or unset the variable to let fleetgraph run its own."
        )
    if hello["maxWireVersion"] < _WIRE_VERSION:
        raise _too_old()


def _too_old() -> StartupError:
    return StartupError(
        f"The database at FLEETGRAPH_MONGO_URL is too old: {_NEEDED}. Upgrade it, or unset the "
        "variable to let fleetgraph run its own. Amazon DocumentDB is not supported."
    )


def _refused(database: str, cause: str) -> StartupError:
    return StartupError(
        f"MongoDB refused the user in FLEETGRAPH_MONGO_URL ({cause}). Check its password, which "
        f"must be URL-encoded, and that it has the readWrite role on the database {database!r}."
    )

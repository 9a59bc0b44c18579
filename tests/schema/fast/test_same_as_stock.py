"""The fast path answers every query as the stock executor does."""

import random
from collections import Counter
from unittest.mock import Mock

import orjson
import pytest
from pymongo.errors import WriteError

from benchmarks.seeding import claim_object
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.records.record import SYSTEM
from entities.registry import KINDS
from resolvers.registry import build_schema
from resolvers.request.context import Context
from schema import errors
from schema.execution import Executor, InvalidRequest
from schema.fast import views
from schema.fast.unrolled import unrolled
from schema.fast.views import View
from schema.limits import QueryLimits
from schema.scalars import encoded
from tests.support.api.generated_queries import GeneratedQuery, damaged, root_fields
from tests.support.api.sample_records import NAME, populate
from tests.support.seeding import seed

PARALLEL_ARRAYS = 171
TOO_DEEP = "Maximum introspection depth exceeded"
# What the store itself needs to find a record and keep it unique.
SPARED = {"_id", "accountName", "revision", "metadata", "name", "namespace", "clusterName"}
SPARED |= {path for kind in KINDS for paths in (kind.key, *kind.unique) for path in paths}


@pytest.fixture(scope="module")
async def viewer(operator, backend, gcp):
    """A viewer's reads leave no events, so both executors see the same timeline."""
    api = await operator.new_account()
    await populate(api, backend, gcp)
    await seed(backend, api.account, NAME, *map(claim_object, range(6)))
    return Caller(SYSTEM, api.account, Role.VIEWER)


@pytest.fixture
async def damage(backend, viewer):
    database, own = backend.store.database, {"accountName": viewer.account}
    names = sorted({kind.collection for kind in KINDS} - {"tokens"})
    whole = [(name, each) for name in names async for each in database[name].find(own).sort("_id")]

    async def store(change):
        for name, document in whole:
            document["revision"] += 1
            try:
                await database[name].replace_one({"_id": document["_id"]}, change(document))
            except WriteError as error:
                # Damage that MongoDB cannot store leaves the record as it was.
                if error.code != PARALLEL_ARRAYS:
                    raise

    yield lambda chance: store(lambda document: damaged(chance, document, SPARED))
    await store(lambda document: document)


@pytest.fixture
def seen(monkeypatch):
    counts, recall = Counter(), View.recall

    def counted(view, document):
        found = recall(view, document)
        counts["recalled" if found else "rendered"] += 1
        return found

    def compared(shape):
        """An unrolled copy that fails needlessly would be hidden by the stock executor."""
        copy = unrolled(shape)

        def both(document):
            is_same = attempt(copy, document) == attempt(shape.copy_from, document)
            counts["unrolled" if is_same else "unrolled wrongly"] += 1
            return copy(document)

        return both

    monkeypatch.setattr(View, "recall", counted)
    monkeypatch.setattr(views, "UNROLL_AFTER", 2)
    monkeypatch.setattr(views, "unrolled", compared)
    monkeypatch.setattr(errors, "log", Mock())
    return counts


def attempt(copy, document):
    try:
        return repr(copy(document))
    except Exception:
        return None


async def answer(executor, backend, caller, query, variables):
    try:
        operation = await executor.prepare(query.text, query.name, variables, anonymous=False)
    except InvalidRequest as error:
        # The one rule of validation that the generator can break.
        if [each["message"] for each in error.entries] != [TOO_DEEP]:
            raise
        return {"data": None, "errors": error.entries}
    response = await executor.run(operation, Context(backend, caller), "request")
    try:
        return orjson.loads(encoded(response))
    except TypeError:
        return {"data": "cannot be sent"}


def nulled_by(error, data):
    path = []
    for step in error.get("path", ()):
        if data is None:
            break
        data, path = data[step], [*path, step]
    return path


def comparable(response, *, has_races):
    """Of two resolvers that fail below one null, whichever ends first is reported."""
    found = response.get("errors", ())
    if has_races:
        found = {str(nulled_by(each, response["data"])) for each in found}
    return orjson.dumps(response["data"]), sorted(map(str, found))


@pytest.mark.parametrize(
    "rounds",
    [pytest.param(4, marks=pytest.mark.slow), pytest.param(30, marks=pytest.mark.full)],
    ids=["briefly", "at length"],
)
async def test_generated_queries_get_the_same_response(backend, viewer, damage, seen, rounds):
    limits, roots = QueryLimits(cost=10**12, aliases=10**4), root_fields()
    fast, stock = (Executor(build_schema(), limits, fast=each) for each in (True, False))
    for number in range(rounds):
        chance = random.Random(number)
        if number:
            await damage(chance)
        for root in (*roots, *["infra_listPVCs"] * 10):
            chosen = [root, *chance.sample(roots, chance.random() < 0.2)]
            with_resolvers = chance.random() < 0.4
            query = GeneratedQuery(chance, chosen, with_resolvers=with_resolvers)
            for variables in (query.variables(), *[query.variables()] * 2):
                got, wanted = [
                    await answer(each, backend, viewer, query, variables) for each in (fast, stock)
                ]
                races = with_resolvers or wanted["data"] is None
                assert comparable(got, has_races=races) == comparable(wanted, has_races=races), (
                    number,
                    query.text,
                    variables,
                )
                seen.update({each["extensions"]["code"] for each in wanted.get("errors", ())})
                seen["clean"] += "errors" not in wanted

    for outcome in ("clean", "INTERNAL", "FORBIDDEN", "BAD_INPUT", "rendered", "recalled"):
        assert seen[outcome], outcome
    assert seen["unrolled"]
    assert not seen["unrolled wrongly"]

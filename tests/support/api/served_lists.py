"""Every list that the API serves, found by calling it, and records to plan their queries on."""

import random
from dataclasses import dataclass, replace
from datetime import timedelta
from unittest.mock import patch

import graphql

from entities.access.rules import Caller
from entities.base import now
from entities.labels import label_terms
from entities.records.conditions import NONE_OF
from entities.records.kind import LABEL_TERMS, NAME, Kind
from entities.records.paging import EXPIRY
from entities.records.search import Matches, Search
from resolvers.registry import build_schema
from services.records import listing
from tests.support.api.sample_records import sample_arguments

ACCOUNT = "planned"
RECORDS = 300
TIMES = [now() - timedelta(hours=hours) for hours in (3, 2, 1)]
_UNFILTERED = "search: {}"
_EVERYONES = "search: {allClusters: {matchType: exact, exact: true}}"


@dataclass
class ServedList:
    kind: Kind
    scope: tuple[str, ...]
    visible: dict
    search: Search | None
    """As the service passed it on when the caller gave no filter."""
    caller: Caller

    @property
    def allowed(self):
        return self.caller.scope.visible(self.kind)

    def filters(self):
        """Each filter's name and path."""
        fields = type(self.search).model_fields if self.search else {}
        return {
            name: marker.path
            for name, field in fields.items()
            for marker in field.metadata
            if isinstance(marker, Matches) and marker.path
        }

    def __str__(self):
        shown = self.visible | self.allowed
        return f"{self.kind.name} {self.kind.subset} in {self.scope} showing {shown}"


async def served_lists(callers, known):
    """The callers' account must hold a record of every type that has a list."""
    found, read = {}, listing.pages

    async def noting(store, caller, kind, request, scopes, *, visible=None, **options):
        planned = replace(caller, account=ACCOUNT)
        # What a list excludes chooses no index.
        scope = tuple(path for path in scopes[0] if path != NONE_OF)
        served = ServedList(kind, scope, visible or {}, request.search, planned)
        shape = _shape(served.visible | served.allowed)
        found.setdefault((kind, served.scope, shape, type(request.search)), served)
        return await read(store, caller, kind, request, scopes, visible=visible, **options)

    schema, reached = build_schema()._schema, set()
    with patch.object(listing, "pages", noting):
        for name, field in _lists_of(schema.query_type).items():
            for query, variables in _calls(name, field, known):
                for caller in callers:
                    body = (await caller.post(query, **variables)).json()
                    codes = {each["extensions"]["code"] for each in body.get("errors", ())}
                    assert codes <= {"FORBIDDEN"}, body
                    page = body["data"][name] or {"edges": []}
                    reached |= {edge["node"]["__typename"] for edge in page["edges"]}
    owners = {name for name, type_ in schema.type_map.items() if _lists_of(type_)}
    assert owners - reached == {"Query"}
    return list(found.values())


def _shape(visible):
    """Each caller owns other clusters and asks at another time, through the same query."""
    return str(visible | dict.fromkeys(visible.keys() & {"ownedBy", "expiresAt"}))


def _lists_of(type_):
    fields = type_.fields if graphql.is_object_type(type_) else {}
    # What is paged without `search` is no list of one kind; `test_read_costs.py` covers it.
    paged = {name: field for name, field in fields.items() if "edges" in _fields_of(field)}
    return {name: field for name, field in paged.items() if "search" in field.args}


def _fields_of(field):
    return getattr(graphql.get_named_type(field.type), "fields", {})


def _calls(name, field, known):
    node = graphql.get_named_type(_fields_of(_fields_of(field)["edges"])["node"].type)
    nested = [f"{each}({_UNFILTERED}) {{ totalCount }}" for each in _lists_of(node)]
    nested += [each for each in node.fields if each.startswith("numAllocated")]
    selection = f"edges {{ node {{ __typename {' '.join(nested)} }} }}"
    required = sample_arguments(name, known)
    in_cluster = [required | {"clusterName": "sample"}] if "clusterName" in field.args else []
    has_owners = "allClusters" in _fields_of(field.args["search"])
    for search in (_UNFILTERED, _EVERYONES) if has_owners else (_UNFILTERED,):
        for variables in (required, *(() if "clusterName" in required else in_cluster)):
            declared = ", ".join(f"${each}: {field.args[each].type}" for each in variables)
            passed = ", ".join([search, *(f"{each}: ${each}" for each in variables)])
            head = f"query ({declared})" if declared else "query"
            yield f"{head} {{ {name}({passed}) {{ {selection} }} }}", variables


async def fill(database, lists):
    """Each path holds `v0` or `v1`, or seldom `rare`, and orders have long runs of ties."""
    for collection in sorted({each.kind.collection for each in lists}):
        here = [each for each in lists if each.kind.collection == collection]
        chance = random.Random(collection)
        await database[collection].insert_many(
            _record(here, chance, account, number)
            for number in range(RECORDS)
            for account in (ACCOUNT, "another")
        )


def _record(lists, chance, account, number):
    kind, unique = lists[0].kind, f"n{chance.getrandbits(32):08x}"

    def common():
        return chance.choices(["v0", "v1", "rare"], [60, 38, 2])[0]

    scoped = {path for each in lists for path in each.scope}
    filtered = {path for each in lists for path in each.filters().values()}
    values = {path: common() for path in sorted({*scoped, *filtered, "displayName", NAME})}
    for paths in (kind.key, *kind.unique):
        values |= dict.fromkeys([NAME] if NAME in paths else paths[-1:], unique)
    values |= {
        "_id": f"{number:04}{account}",
        "accountName": account,
        "creationTime": chance.choice(TIMES),
        "updateTime": chance.choice(TIMES),
        EXPIRY: TIMES[number % len(TIMES)],
        "expiresAt": now() + timedelta(days=1),
        "isOperator": False,
        LABEL_TERMS: label_terms({"app": common(), "team": common()}),
    }
    values = dict.fromkeys(kind.orders.values(), unique) | values
    if kind.collection == "clusters":
        values["spec.cloudProvider"] = chance.choice(["byok", "aws"])
    record = {}
    for path, value in values.items():
        *parents, last = path.split(".")
        place = record
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    return record

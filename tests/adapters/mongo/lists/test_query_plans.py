"""MongoDB explains the very commands that the lists send."""

import random
from collections import defaultdict
from itertools import chain, product

import pytest

from adapters.mongo.indexes import ensure_indexes
from adapters.mongo.lists import pages, scans
from adapters.mongo.lists.filters import filters_of
from adapters.mongo.queries import mongo_query
from entities.base import value_at
from entities.mirror.kinds import CLAIMS, PODS
from entities.records.paging import CursorPaginationIn, Window
from entities.records.search import MatchFilterIn
from entities.registry import KINDS
from services.records import listing
from services.records.listing import ListRequest
from tests.support.api.in_process import Api
from tests.support.api.sample_records import populate
from tests.support.api.served_lists import ACCOUNT, RECORDS, TIMES, fill, served_lists
from tests.support.commands import watched_store
from tests.support.query_plans import examined, explanation, parts_of

pytestmark = pytest.mark.slow

SIZE = 3
WINDOWS = [
    (direction, end, cursors)
    for direction in ("ASC", "DESC")
    for end in ("first", "last")
    for cursors in ((), ("after",), ("before",), ("after", "before"))
]
SELECTORS = [
    "app=rare",
    "app=none",
    "app",
    "app in (rare,v1)",
    "app=v0,team=rare",
    "app in (v0,rare),team in (v1,rare)",
    "app!=v0,!tier",
    "app=v1,team notin (v0)",
]


class Planner:
    def __init__(self, store, reads, lists):
        self.store, self.reads, self.lists = store, reads, lists
        self._records = {}

    def list_of(self, kind, *scope):
        return next(each for each in self.lists if (each.kind, each.scope) == (kind, scope))

    async def records(self, served, search, value="v0"):
        """Read without a hint, a sort or a cursor."""
        where = mongo_query(
            dict.fromkeys(served.scope, value)
            | served.visible
            | served.allowed
            | served.kind.subset
        )
        clauses = [where | {"accountName": ACCOUNT}, *(each.clause for each in filters_of(search))]
        key = served.kind.collection, str(clauses)
        if key not in self._records:
            collection = self.store.database[served.kind.collection]
            self._records[key] = await collection.find({"$and": clauses}).to_list(None)
        return self._records[key]

    async def explain(
        self, served, search, order, window, *, count=False, verbosity="executionStats"
    ):
        """The explanation of each command that the page took, once the page is known to be right.
        Without cursors, a list with a scope is read beside two others, as nested lists are."""
        direction, end, cursors = window
        values = ["v0", "v1", "rare"] if served.scope and not cursors else ["v0"]
        scopes = [dict.fromkeys(served.scope, value) for value in values]
        asked = {"order_by": order, "sort_direction": direction, end: SIZE}
        ordering = Window.of(served.kind, ACCOUNT, scopes[0], CursorPaginationIn(**asked)).order

        def ordered(records):
            return sorted(records, key=ordering.place, reverse=ordering.descending)

        everything = ordered(await self.records(served, served.search))
        at = {"after": len(everything) * 3 // 10, "before": len(everything) * 6 // 10}
        asked |= {name: ordering.cursors([everything[at[name]]])[0] for name in cursors}
        start = at["after"] + 1 if "after" in cursors else 0
        stop = at["before"] if "before" in cursors else None
        between = {each["_id"] for each in everything[start:stop]}

        self.reads.taken()
        request = ListRequest(search, CursorPaginationIn(**asked), count)
        found = await listing.pages(
            self.store, served.caller, served.kind, request, scopes, visible=served.visible
        )
        commands = self.reads.taken()

        for page, value in zip(found, values, strict=True):
            matches = [each["_id"] for each in ordered(await self.records(served, search, value))]
            inside = [each for each in matches if each in between] if cursors else matches
            expected = inside[:SIZE] if end == "first" else inside[-SIZE:]
            assert [edge["node"]["_id"] for edge in page["edges"]] == expected, (served, request)
            assert page["totalCount"] == (len(matches) if count else None)
        assert commands
        explained = [await explanation(self.store.database, each, verbosity) for each in commands]
        for command, each in zip(commands, explained, strict=True):
            joined = sum("$unionWith" in stage for stage in command.get("pipeline", ()))
            assert sum("winningPlan" in part for part in parts_of(each)) == 1 + joined
        return explained

    async def faults(self, served, search, order, window, *, count=False):
        explained = await self.explain(
            served, search, order, window, count=count, verbosity="queryPlanner"
        )
        return {fault for each in explained for fault in faults_of(each)}


def faults_of(explained):
    for part in parts_of(explained):
        if part.get("stage") in ("COLLSCAN", "SORT") or "$sort" in part:
            yield part.get("stage", "SORT")
        if "indexName" in part and "keyPattern" in part:
            bounds = str(part.get("indexBounds"))
            if not (
                f'"{ACCOUNT}"' in bounds or f"'{ACCOUNT}'" in bounds or f"{ACCOUNT}/" in bounds
            ):
                yield "a scan across accounts"


def orders_of(served):
    return list({path: choice for choice, path in served.kind.orders.items()}.values())


def match(match_type, operand):
    return MatchFilterIn(**{"match_type": match_type, match_type: operand})


async def searches_of(planner, served):
    """Searches of a list, grouped by their sort of filter."""
    one, other = (await planner.records(served, served.search))[10:12]
    sorts = defaultdict(list)
    for name, path in served.filters().items():
        present = [value_at(one, path), value_at(other, path)]
        for sort, each in (
            ("exact", match("exact", present[0])),
            ("exact", match("exact", "rare")),
            ("array", match("array", [*present, "rare"])),
            ("array", match("array", [*present, *map(str, range(250))])),
            ("negation", match("not_in_array", present)),
            ("regex", match("regex", "^N.*[0-3]$|ra")),
            ("regex", match("regex", "(none)+")),
        ):
            sorts[sort].append({name: each})
    fields = type(served.search).model_fields if served.search else {}
    if "labels" in fields:
        sorts["labels"] = [{"labels": selector} for selector in SELECTORS]
    if "since" in fields:
        between = {"since": TIMES[1], "until": TIMES[2]}
        sorts["period"] = [{"since": TIMES[1]}, {"until": TIMES[1]}, between]
    chance, single = random.Random(str(served.scope)), list(chain(*sorts.values()))
    groups = [*sorts.values(), [each | chance.choice(single) for each in single[::5]]]
    return [[served.search.model_copy(update=each) for each in group] for group in groups if group]


def each_sort_in_each_order(chance, groups, orders):
    return [(chance.choice(group), order) for group, order in product(groups, orders)]


def each_search_in_some_order(chance, groups, orders):
    return [(search, chance.choice(orders)) for search in chain(*groups)]


@pytest.fixture(scope="module")
async def planner(mongo_url, operator, backend, gcp):
    admin = await operator.new_account()
    known = await populate(admin, backend, gcp)
    others = [Api(operator.http, operator.token, admin.account), await admin.with_role("viewer")]
    lists = await served_lists([admin, *others], known)
    async with watched_store(mongo_url, "pymongo", "plans") as (store, reads):
        await fill(store.database, lists)
        await ensure_indexes(store.database, KINDS)
        yield Planner(store, reads, lists)
        await store.database.command("dropDatabase")


@pytest.mark.parametrize(
    "windows", [WINDOWS[::3], pytest.param(WINDOWS, marks=pytest.mark.full)], ids=["some", "all"]
)
async def test_an_unfiltered_page_examines_a_page_of_keys_wherever_it_lies(planner, windows):
    for served in planner.lists:
        # Attached and built clusters share their indexes, and each is half of the records.
        most = (SIZE + 2) * (4 if served.kind.subset else 1) + 3
        for order, window in product(orders_of(served), windows):
            explained = await planner.explain(served, served.search, order, window)

            case = str(served), order, window
            assert not [fault for each in explained for fault in faults_of(each)], case
            assert max(examined(explained, "Keys")) <= most, case


@pytest.mark.parametrize(
    "cases",
    [each_sort_in_each_order, pytest.param(each_search_in_some_order, marks=pytest.mark.full)],
)
async def test_no_filter_makes_a_list_or_its_count_scan_a_collection_or_sort(planner, cases):
    chance, faulty = random.Random(cases.__name__), []
    for served in planner.lists:
        for search, order in cases(chance, await searches_of(planner, served), orders_of(served)):
            window, count = chance.choice(WINDOWS), chance.random() < 0.25
            if faults := await planner.faults(served, search, order, window, count=count):
                faulty.append(f"{faults}: {served}, {order}, {window}, {search.document()}")
    assert not faulty, "\n".join(each[:400] for each in faulty[:40])


@pytest.mark.parametrize("regex", ["absent", r"^data-.*\d+$", "[x-z]|absent"])
async def test_a_search_for_a_name_that_matches_nothing_reads_no_record(planner, regex):
    served = planner.list_of(CLAIMS)
    search = served.search.model_copy(update={"text": match("regex", regex)})
    for order, window in product(orders_of(served), WINDOWS[:2]):
        explained = await planner.explain(served, search, order, window, count=True)
        assert set(examined(explained, "Docs")) == {0}


@pytest.mark.parametrize("kind", [CLAIMS, PODS], ids=lambda kind: kind.name)
@pytest.mark.parametrize("change", [{"labels": "app=rare"}, {"text": match("exact", "absent")}])
async def test_a_rare_label_or_one_name_is_found_without_walking_the_fleet(planner, kind, change):
    served = planner.list_of(kind)
    search = served.search.model_copy(update=change)
    for order, window in product(orders_of(served), WINDOWS[:2]):
        explained = await planner.explain(served, search, order, window)
        assert max(examined(explained, "Keys")) <= SIZE + 5


@pytest.mark.parametrize(
    ("hint", "fault"),
    [(None, "SORT"), ({"$natural": 1}, "COLLSCAN"), ("_id_", "a scan across accounts")],
)
async def test_these_checks_notice_a_missing_or_wrong_hint(planner, monkeypatch, hint, fault):
    monkeypatch.setattr(pages, "hinted_scan", lambda *given: (scans.hinted_scan(*given)[0], hint))
    served = planner.list_of(CLAIMS)
    names = match("array", [f"absent-{number}" for number in range(250)])
    search = served.search.model_copy(update={"text": names})
    faults = set()
    for order in orders_of(served):
        faults |= await planner.faults(served, search, order, WINDOWS[0])
    assert fault in faults


async def test_these_checks_notice_a_cursor_that_walks_through_its_ties(planner, monkeypatch):
    def from_the_first_tie(path, low, high):
        ties = {"$nor": [{path: low.value, "_id": {"$lt": low.id}}]}
        return [{path: {"$gte": low.value}} | ties]

    monkeypatch.setattr(scans, "_ranges", from_the_first_tie)
    served = planner.list_of(CLAIMS)
    explained = await planner.explain(served, served.search, "updateTime", WINDOWS[1])
    assert max(examined(explained, "Keys")) > RECORDS // 10

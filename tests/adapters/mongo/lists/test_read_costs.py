"""No query reads its way through a collection, whichever fields it selects.

The queries are derived from the schema, so a new root field, link, nested list or filter is
covered the moment it exists. They run in an account that is crowded with objects of every mirrored
kind, and MongoDB explains each command that they send. `test_query_plans.py` goes deeper into the
orders, cursors and filters of lists.
"""

import math
from dataclasses import replace
from itertools import chain

import pytest

from adapters.mongo.lists import names
from adapters.mongo.problems import TROUBLE_INDEX
from entities.mirror.kinds import PODS
from entities.mirror.mirrored import MIRRORED_KINDS
from entities.mirror_rules.resource import RESOURCES
from entities.search.counts import COUNTABLE
from tests.support.api import grants
from tests.support.api.every_read import SCHEMA
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import NAME, call_of, populate
from tests.support.api.search import SEARCH, count_query
from tests.support.commands import watched_store
from tests.support.query_plans import examined, explanation, parts_of, scans_of
from tests.support.seeding import one_of_each_kind, seed

pytestmark = pytest.mark.slow

CROWD = 60
"""Objects of each kind, in each of two clusters."""
MOST_READ = 30
CROWDED = {kind.collection for kind in (*MIRRORED_KINDS, RESOURCES)}
TALLIES = {"infra_count", "infra_fleetSummary"}
"""They add up all that the caller sees, so they may read each record of the account."""
OUTSIDE = ("Orphans", "Regions", "InstanceTypes", "Access", "PodLogs", "LiveManifest")
"""The ends of the names of fields that ask a cloud or a cluster."""
UNMATCHED = {
    "labels": None,
    "since": None,
    "until": None,
    "conditions": [[{"type": "Absent"}]],
    "fields": [[{"path": "spec.colour", "value": "absent"}], [{"path": "spec.absent"}]],
    "covers": ["absent.example.org"],
    "expiresAfter": ["2200-01-01T00:00:00Z"],
    "expiresBefore": ["2000-01-01T00:00:00Z"],
    "image": ["absent", "absent:1", f"sha256:{'0' * 64}"],
}
"""The filters that are no `MatchFilterIn`, with values that match nothing. Those with None are
covered by `test_query_plans.py`."""
_READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


class Fleet:
    def __init__(self, database, reads, callers, known):
        self.database, self.reads, self.callers, self.known = database, reads, callers, known
        self.admin = callers["admin"]

    async def explain(self, caller, query, **variables):
        """The answer, and the explanations of the different commands that it took."""
        self.reads.taken()
        body = (await caller.post(query, **variables)).json()
        codes = {each["extensions"]["code"] for each in body.get("errors", ())}
        assert "data" in body, body
        assert "INTERNAL" not in codes, body["errors"][0]
        commands = {str(each): each for each in self.reads.taken()}.values()
        return body, [await explanation(self.database, each) for each in commands]

    async def faults(self, caller, query, most=MOST_READ, **variables):
        _, explained = await self.explain(caller, query, **variables)
        return {fault for each in explained for fault in faults_of(each, caller.account, most)}


def faults_of(explained, account, most):
    for scan in scans_of(explained):
        collection = scan["queryPlanner"]["namespace"].partition(".")[2]
        read = scan["executionStats"]["totalDocsExamined"]
        if collection in CROWDED and read > most:
            yield f"{collection}: reads {read} records for {scan['queryPlanner']['parsedQuery']}"
        for part in parts_of(scan["queryPlanner"]):
            if part.get("stage") == "COLLSCAN":
                yield f"{collection}: COLLSCAN"
            bounds = part.get("indexBounds", {}).get("accountName", [account])
            if account not in str(bounds):
                yield f"{collection}: a scan across accounts"


@pytest.fixture(scope="module")
async def fleet(mongo_url, operator, backend, gcp):
    admin = await operator.new_account()
    known = await populate(admin, backend, gcp)
    await create_cluster(admin, "other")
    crowd = [*chain(*(one_of_each_kind(f"crowd-{number}") for number in range(CROWD)))]
    crowd = [each | _READY if each["kind"] == "Node" else each for each in crowd]
    for cluster in (NAME, "other"):
        await seed(backend, admin.account, cluster, *crowd)
    namespaces = [NAME, "crowd-1"]
    callers = {
        "admin": admin,
        "guest of a cluster": await grants.guest_with(admin, clusterNames=[NAME]),
        "guest of both": await grants.guest_with(admin, clusterNames=[NAME], namespaces=namespaces),
    }
    whole = {"subjects": [callers["guest of both"].name], "clusterNames": ["other"]}
    await grants.create_grant(admin, "whole", role="viewer", **whole)
    async with (
        watched_store(mongo_url, "pymongo", backend.store.database.name) as (store, reads),
        client_of(replace(backend, store=store)) as http,
    ):
        watched = {name: Api(http, each.token, admin.account) for name, each in callers.items()}
        yield Fleet(store.database, reads, watched, known)


@pytest.fixture(params=["admin", "guest of a cluster", "guest of both"])
def caller(request, fleet):
    return fleet.callers[request.param]


def without_totals(query):
    """A total passes over all that it counts, by design."""
    return query.replace("totalCount", "")


async def test_no_root_field_link_or_nested_list_scans_a_collection(fleet, caller):
    faults = set()
    for name in SCHEMA.query_type.fields:
        if name.endswith(OUTSIDE):
            continue
        query, variables = call_of(name, fleet.known)
        most = math.inf if name in TALLIES else MOST_READ
        found = await fleet.faults(caller, without_totals(query), most, **variables)
        faults |= {f"{name}: {each}"[:500] for each in found}
    assert not faults, "\n".join(sorted(faults))


def plain_filters():
    for name, field in SCHEMA.query_type.fields.items():
        filters = field.args["search"].type.fields if "search" in field.args else {}
        for key, each in filters.items():
            if str(each.type) != "MatchFilterIn":
                yield name, key


async def test_a_filter_of_its_own_sort_finds_nothing_without_reading(fleet):
    assert {key for _, key in plain_filters()} == UNMATCHED.keys()
    for name, key in plain_filters():
        search = SCHEMA.query_type.fields[name].args["search"].type
        order = '"expiresAt"' if key.startswith("expires") else "null"
        arguments = f"search: $s, pagination: {{orderBy: {order}}}"
        query = f"query ($s: {search}) {{ {name}({arguments}) {{ totalCount }} }}"
        for value in UNMATCHED[key] or ():
            body, explained = await fleet.explain(fleet.admin, query, s={key: value})
            assert body["data"][name] == {"totalCount": 0}
            assert max(examined(explained, "Docs")) <= MOST_READ, (name, key, value)


UNHEALTHY = "{ infra_fleetSummary { unhealthy { total items { kind name } } } }"


async def test_what_is_unhealthy_is_found_without_reading_what_is_not(fleet, caller):
    assert await fleet.faults(caller, UNHEALTHY) == set()


@pytest.mark.parametrize("text", ["absent", "crowd", "crowd-7", NAME])
@pytest.mark.parametrize("narrowing", [{}, {"cluster": NAME}, {"namespace": "crowd-1"}], ids=str)
async def test_a_search_reads_only_the_records_that_it_returns(fleet, caller, text, narrowing):
    query, page = SEARCH.replace("staleClusters", ""), {"first": 3}
    for _ in range(2):
        body, explained = await fleet.explain(caller, query, text=text, page=page, **narrowing)
        scans = [each for each in explained if "aggregate" in each["command"]]
        scans = [each for each in scans if "hint" in each["command"]]
        assert set(examined(scans, "Docs")) == {0}
        if not (cursor := body["data"]["infra_search"]["pageInfo"]["endCursor"]):
            break
        page = page | {"after": cursor}


async def test_a_common_text_stops_at_a_page_of_keys(fleet):
    query = without_totals(SEARCH)
    for kinds in (None, ["Pod"]):
        _, explained = await fleet.explain(fleet.admin, query, text="crowd", kinds=kinds)
        assert max(examined(explained, "Keys")) <= MOST_READ


@pytest.mark.parametrize("arguments", ["", "by: clusterName", "by: [clusterName, namespace]"])
async def test_counts_by_place_read_no_record(fleet, caller, arguments):
    assert await fleet.faults(caller, count_query("pods", arguments), most=0) == set()


@pytest.mark.parametrize(
    "arguments", ["first: 5", f'clusterName: "{NAME}"', 'namespace: "crowd-1"', 'image: "absent"']
)
async def test_images_are_listed_from_an_index(fleet, caller, arguments):
    query = f"{{ infra_listImages({arguments}) {{ totalCount }} }}"
    # A guest's two objects in the namespace are read through its grants' index ranges.
    most = 2 if "namespace" in arguments else 0
    assert await fleet.faults(caller, query, most) == set()


@pytest.mark.parametrize("what", COUNTABLE, ids=lambda what: what.name)
async def test_a_count_in_one_cluster_reads_no_others_records(fleet, what):
    arguments = f'by: [{[*what.fields][-1]}], byLabels: "app", clusterName: "built"'
    assert await fleet.faults(fleet.admin, count_query(what.name, arguments), most=0) == set()


@pytest.mark.parametrize(
    ("hint", "fault"), [({"$natural": 1}, "COLLSCAN"), ("_id_", "reads"), (None, "reads")]
)
async def test_these_checks_notice_a_search_with_the_wrong_index(fleet, monkeypatch, hint, fault):
    by_id = "accountName_1__id_1_metadata.name_1"
    monkeypatch.setattr(names, "covering_index", lambda *_: hint or by_id)
    faults = await fleet.faults(fleet.admin, SEARCH, text="crowd", kinds=["Pod"], namespace="x")
    assert any(each.startswith(f"pods: {fault}") for each in faults)


async def test_these_checks_notice_a_missing_index(fleet):
    pods = fleet.database[PODS.collection]
    await pods.drop_index(TROUBLE_INDEX.document["name"])
    try:
        faults = await fleet.faults(fleet.admin, UNHEALTHY)
    finally:
        await pods.create_indexes([TROUBLE_INDEX])
    assert any(each.startswith("pods: reads") for each in faults)

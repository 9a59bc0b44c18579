import base64

import pytest

from tests.support.api.operations import create_cluster
from tests.support.seeding import claim, seed, volume

LIST = """query ($cluster: String, $search: SearchPersistentVolumeClaims, $pq: CursorPaginationIn) {
  infra_listPVCs(clusterName: $cluster, search: $search, pq: $pq) {
    totalCount pageInfo { endCursor hasNextPage hasPrevPage } edges { node { displayName } }
  }
}"""


def bound(manifest):
    return manifest | {"status": {"phase": "Bound"}}


@pytest.fixture(scope="module")
async def fleet(operator, backend):
    api = await operator.new_account()
    for cluster, claims in {
        "east": [
            bound(claim("db-data", "shop", "ssd", labels={"app.kubernetes.io/name": "db"})),
            claim("db-logs", "shop", labels={"app.kubernetes.io/name": "db", "tier": "cold"}),
            bound(claim("cache", "web")),
        ],
        "west": [claim("uploads.v2", "web", "ssd")],
    }.items():
        await create_cluster(api, cluster)
        await seed(backend, api.account, cluster, *claims)
    return api


@pytest.fixture(scope="module")
async def large_account(operator, backend):
    api = await operator.new_account()
    await create_cluster(api, "big")
    await seed(backend, api.account, "big", *(claim(f"c{n}-{'a' * 200}") for n in range(1001)))
    return api


def match(kind, operand):
    return {"matchType": kind, {"not_in_array": "notInArray"}.get(kind, kind): operand}


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ({}, "db-data db-logs cache uploads.v2"),
        ({"text": None}, "db-data db-logs cache uploads.v2"),
        ({"text": match("exact", "cache")}, "cache"),
        ({"text": match("exact", "CACHE")}, ""),
        ({"text": match("regex", "B-")}, "db-data db-logs"),
        ({"text": match("regex", "")}, "db-data db-logs cache uploads.v2"),
        ({"text": match("regex", r"\.v\d$")}, "uploads.v2"),
        ({"text": match("array", ["cache", "db-logs", "none"])}, "db-logs cache"),
        ({"text": match("array", [])}, ""),
        ({"text": match("not_in_array", ["cache"])}, "db-data db-logs uploads.v2"),
        ({"text": match("not_in_array", [])}, "db-data db-logs cache uploads.v2"),
        ({"text": match("exact", "$metadata.name")}, ""),
        ({"phase": match("not_in_array", ["Bound"])}, "db-logs uploads.v2"),
        ({"namespace": match("exact", "web")}, "cache uploads.v2"),
        ({"clusterName": match("exact", "west")}, "uploads.v2"),
        (
            {"namespace": match("exact", "web"), "storageClassName": match("exact", "ssd")},
            "uploads.v2",
        ),
        ({"labels": "app.kubernetes.io/name=db"}, "db-data db-logs"),
        ({"labels": "app.kubernetes.io/name in (db),!tier"}, "db-data"),
        ({"labels": "tier!=cold"}, "db-data cache uploads.v2"),
    ],
)
async def test_filters_select_across_the_fleet(fleet, search, names):
    found = await fleet.one(LIST, search=search)
    assert [edge["node"]["displayName"] for edge in found["edges"]] == names.split()
    assert found["totalCount"] == len(names.split())


async def test_a_cluster_name_narrows_the_list_and_must_exist(fleet):
    assert await fleet.nodes(LIST, cluster="west") == [{"displayName": "uploads.v2"}]
    assert (await fleet.refusal(LIST, cluster="wets"))["code"] == "NOT_FOUND"


def cursor(text):
    return base64.urlsafe_b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ({"search": {"text": {"matchType": "exact"}}}, ["search.text.exact"]),
        ({"search": {"text": match("exact", {"$ne": None})}}, ["search.text.exact"]),
        (
            {"search": {"text": match("array", [{"$regex": "."}, 2**63, ["cache"], "cache"])}},
            [f"search.text.array.{index}" for index in range(3)],
        ),
        (
            {"search": {"text": {"matchType": "not_in_array", "array": []}}},
            ["search.text.notInArray"],
        ),
        (
            {"search": {"text": match("regex", "ok"), "phase": match("regex", "(")}},
            ["search.phase.regex"],
        ),
        ({"search": {"text": match("regex", "a\0")}}, ["search.text.regex"]),
        ({"search": {"labels": "a in b"}, "pq": {"first": -1}}, ["search.labels", "pq.first"]),
        ({"pq": {"first": 1, "last": 1, "after": "x"}}, ["pq.last", "pq.after"]),
        ({"pq": {"orderBy": "spec.volumeName"}}, ["pq.orderBy"]),
        ({"pq": {"before": "é"}}, ["pq.before"]),
        ({"pq": {"after": cursor("[1]")}}, ["pq.after"]),
        ({"pq": {"after": cursor('["a", {"$gt": ""}, "b"]')}}, ["pq.after"]),
        ({"pq": {"after": cursor("[" * 5000)}}, ["pq.after"]),
    ],
)
async def test_a_bad_list_request_names_each_fault(fleet, arguments, paths):
    refusal = await fleet.refusal(LIST, **arguments)
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", paths)


async def test_a_cursor_belongs_to_one_list_and_order(fleet, large_account):
    after = (await fleet.one(LIST, pq={"first": 1}))["pageInfo"]["endCursor"]
    assert len(await fleet.nodes(LIST, pq={"after": after})) == 3

    for api, query, arguments in [
        (fleet, LIST, {"pq": {"after": after, "orderBy": "updateTime"}}),
        (fleet, LIST, {"pq": {"after": after, "sortDirection": "DESC"}}),
        (fleet, LIST, {"pq": {"after": after}, "cluster": "east"}),
        (fleet, f'{{ infra_listPVs(pq: {{after: "{after}"}}) {{ totalCount }} }}', {}),
        (large_account, LIST, {"pq": {"after": after}}),
    ]:
        assert "another list or order" in (await api.refusal(query, **arguments))["message"]


@pytest.mark.parametrize(
    ("pq", "size"), [(None, 10), ({}, 1000), ({"first": 99999999}, 1000), ({"first": 0}, 0)]
)
async def test_page_sizes(large_account, pq, size):
    found = await large_account.one(LIST, pq=pq)
    assert (len(found["edges"]), found["totalCount"]) == (size, 1001)
    assert (found["pageInfo"]["hasNextPage"], found["pageInfo"]["hasPrevPage"]) == (True, False)


async def test_a_slow_regex_is_cut_off(large_account, monkeypatch):
    monkeypatch.setattr("adapters.mongo.lists.pages.TIME_LIMIT_MS", 20)
    refusal = await large_account.refusal(LIST, search={"text": match("regex", "a*a*(b|c)$")})
    assert refusal["code"] == "LIMIT_EXCEEDED"


async def test_a_regex_that_gives_up_on_a_record_does_not_just_skip_it(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", claim("a" * 45 + "-b"))
    refusal = await api.refusal(LIST, search={"text": match("regex", "(a+)+x|b$")})
    assert refusal["code"] == "LIMIT_EXCEEDED"


@pytest.mark.parametrize("regex", ["a*a*x|b$", "a*?x|.*-B", "a?[^x]+\\-b"])
async def test_a_regex_without_groups_finishes_on_the_longest_name(api, backend, regex):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", claim("a" * 251 + "-b"))
    assert len(await api.nodes(LIST, search={"text": match("regex", regex)})) == 1


async def test_a_regex_with_many_repeats_does_not_just_skip_a_record(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", claim("a" * 251 + "-b"))
    refusal = await api.refusal(LIST, search={"text": match("regex", "a*a*a*a*a*[xy]|b$")})
    assert refusal["code"] == "LIMIT_EXCEEDED"


@pytest.mark.parametrize("regex", ["*a", "[z-a]"])
async def test_an_invalid_regex_without_groups_is_bad_input(api, regex):
    refusal = await api.refusal(LIST, search={"text": match("regex", regex)})
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", ["search.text.regex"])


async def test_a_regex_is_text_even_when_it_looks_like_a_path_or_meets_no_text(fleet):
    assert await fleet.nodes(LIST, search={"text": match("regex", "$metadata.name")}) == []
    assert len(await fleet.nodes(LIST, search={"phase": match("regex", "")})) == 2


async def test_the_largest_filter_works_in_a_nested_list(api):
    for n in range(20):
        await create_cluster(api, f"c{n}")
    query = """query ($text: MatchFilterIn) { infra_listBYOKClusters(pagination: {first: 20}) {
      edges { node { pvs(search: {text: $text}) { totalCount } } }
    } }"""
    found = await api.nodes(query, text=match("array", [f"pvc-{n:036}" for n in range(10_000)]))
    assert found == [{"pvs": {"totalCount": 0}}] * 20
    refusal = await api.refusal(LIST, search={"text": match("exact", "a" * 3 * 2**20)})
    assert refusal["code"] == "LIMIT_EXCEEDED"


async def test_a_map_that_looks_like_a_database_reference_does_not_fail_the_list(api, backend):
    attributes = {"$ref": "a", "$id": "b"}
    source = {"csi": {"driver": "d", "volumeHandle": "h", "volumeAttributes": attributes}}
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", volume("odd", source=source))
    query = "{ infra_listPVs { edges { node { spec { csi { driver volumeAttributes } } } } } }"
    (found,) = await api.nodes(query)
    assert found["spec"]["csi"] == {"driver": "d", "volumeAttributes": {"$id": "b"}}

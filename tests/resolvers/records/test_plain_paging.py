"""`first`, `after`, `last` and `before` as arguments of their own, and the list of all clusters."""

import graphql
import pytest

from tests.support.api import grants, managed_clusters
from tests.support.api.every_read import SCHEMA
from tests.support.api.operations import create_cluster
from tests.support.seeding import pod, seed

NAMES = "abcdefghijkl"
_PAGE = "{ pageInfo { startCursor endCursor } edges { node { ... on Pod { displayName } } } }"
LISTS = {
    "root": "{ page: infra_listPods(ARGUMENTS) PAGE }",
    "nested": '{ infra_getBYOKCluster(name: "prod") { page: pods(ARGUMENTS) PAGE } }',
    "search": '{ page: infra_search(text: "pod-", kinds: [Pod], ARGUMENTS) PAGE }',
}
COSTLY = """query ($outer: Int = 1000, $inner: Int) {
  infra_listAllClusters(first: $outer) { edges { node {
    pods(last: $inner, ARGUMENTS) { edges { node { id displayName } } }
  } } }
}"""
ALL_CLUSTERS = """query ($after: String) { infra_listAllClusters(first: 2, after: $after) {
  totalCount pageInfo { endCursor } edges { node { metadata { name } spec { cloudProvider } } }
} }"""


@pytest.fixture(scope="module")
async def fleet(operator, backend):
    api = await operator.new_account()
    await create_cluster(api, "prod")
    await seed(backend, api.account, "prod", *(pod(f"pod-{each}") for each in NAMES))
    return api


def query_of(which, arguments):
    return LISTS[which].replace("PAGE", _PAGE).replace("ARGUMENTS", arguments)


async def page_of(api, which, arguments):
    found = await api.one(query_of(which, arguments))
    page = found.get("page", found)
    names = "".join(each["node"]["displayName"].removeprefix("pod-") for each in page["edges"])
    return names, page["pageInfo"]["startCursor"], page["pageInfo"]["endCursor"]


def test_every_connection_takes_the_four_arguments():
    taken = {
        f"{type_.name}.{name}": {key: str(each.type) for key, each in field.args.items()}
        for type_ in filter(graphql.is_object_type, SCHEMA.type_map.values())
        for name, field in type_.fields.items()
        if "edges" in getattr(graphql.get_named_type(field.type), "fields", ())
    }
    plain = {"first": "Int", "after": "String", "last": "Int", "before": "String"}
    assert "Cluster.pods" in taken
    assert [name for name, each in taken.items() if not each.items() >= plain.items()] == []


@pytest.mark.parametrize("which", LISTS)
async def test_they_page_in_both_directions(fleet, which):
    first, _, end = await page_of(fleet, which, "first: 1, after: null")
    last, start, _ = await page_of(fleet, which, "last: 1")
    assert (first, last) == ("a", "l")
    for arguments, expected in {
        f'first: 3, after: "{end}"': "bcd",
        f'last: 3, before: "{start}"': "ijk",
        f'after: "{end}"': NAMES[1:11],
        f'before: "{start}"': NAMES[1:11],
        f'pagination: {{first: 2, after: "{end}"}}, first: null': "bc",
        "first: 0": "",
        "first: 5000": NAMES,
    }.items():
        assert (await page_of(fleet, which, arguments))[0] == expected, arguments


@pytest.mark.parametrize("argument", ["pagination", "pq"])
async def test_the_order_still_comes_from_pagination(fleet, argument):
    order = f'{argument}: {{orderBy: "metadata.name", sortDirection: DESC}}'
    names, _, end = await page_of(fleet, "root", f"first: 2, {order}")
    following, *_ = await page_of(fleet, "root", f'first: 2, after: "{end}", {order}')
    assert (names, following) == ("lk", "ji")


@pytest.mark.parametrize("which", LISTS)
@pytest.mark.parametrize(
    ("arguments", "path", "words"),
    [
        ("first: 1, pagination: {first: 2}", "pagination.first", "with the plain first"),
        ('first: 1, pagination: {after: "x"}', "pagination.after", "with the plain first"),
        ("first: 1, last: 1", "last", "cannot be combined with first"),
        ("first: -1", "first", "0"),
        ('after: "nonsense"', "after", "is not a cursor"),
    ],
)
async def test_a_fault_is_reported_at_the_argument_as_given(fleet, which, arguments, path, words):
    refusal = await fleet.refusal(query_of(which, arguments))
    assert (refusal["code"], refusal["paths"]) == ("BAD_INPUT", [path])
    assert words in refusal["message"]


@pytest.mark.parametrize("arguments", ["", "pagination: {sortDirection: DESC}"])
async def test_they_count_towards_the_cost(api, arguments):
    query = COSTLY.replace("ARGUMENTS", arguments)
    assert await api.nodes(query, inner=5) == []
    assert await api.nodes(query, outer=5, inner=1000) == []
    assert (await api.refusal(query, inner=1000))["code"] == "LIMIT_EXCEEDED"


async def test_one_list_pages_through_clusters_of_every_sort(api, gcp):
    await create_cluster(api, "attached")
    await managed_clusters.add_gcp_secret(api, gcp)
    hosted = managed_clusters.change("inner", "hosted", {"hosted": {"hostCluster": "attached"}})
    for each in (managed_clusters.managed_input("built"), hosted):
        await api.call(managed_clusters.CREATE, c=each)

    def sorts(page):
        nodes = (edge["node"] for edge in page["edges"])
        return {each["metadata"]["name"]: each["spec"]["cloudProvider"] for each in nodes}

    first = await api.one(ALL_CLUSTERS)
    second = await api.one(ALL_CLUSTERS, after=first["pageInfo"]["endCursor"])
    assert (first["totalCount"], sorts(first)) == (3, {"attached": "byok", "built": "gcp"})
    assert sorts(second) == {"inner": "hosted"}
    guest = await grants.guest_with(api, clusterNames=["built"])
    held = await guest.one(ALL_CLUSTERS)
    assert (held["totalCount"], sorts(held)) == (1, {"built": "gcp"})

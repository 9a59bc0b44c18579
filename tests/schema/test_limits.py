import graphql
import pytest

from tests.support.api.in_process import Api, client_of

NESTED = """query ($outer: Int, $inner: CursorPaginationIn) {
  infra_listBYOKClusters(pagination: {first: $outer}) { edges { node {
    pods(pagination: $inner) { edges { node { id displayName } } }
  } } }
}"""


def fan_out(levels):
    fragments = " ".join(
        f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(levels)
    )
    return f"{{ ...f0 }} {fragments} fragment f{levels} on Query {{ __typename }}"


def chain(length):
    links = " ".join(f"fragment f{n} on Query {{ ...f{n + 1} }}" for n in range(length))
    return f"{{ ...f0 }} {links} fragment f{length} on Query {{ __typename }}"


def linked(times):
    path = "claim { volume { " * times + "id" + " } }" * times
    return f'{{ infra_getPV(clusterName: "c", name: "v") {{ {path} }} }}'


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("{" + " __typename" * 20_001 + "}", "TOKENS"),
        ("#\n" * 20_001 + "{ __typename }", "TOKENS"),
        (linked(10), "DEPTH"),
        ("{ a " * 5000 + "}" * 5000, "DEPTH"),
        ("{ a(b: " + "[" * 5000 + "]" * 5000 + ") }", "DEPTH"),
        (chain(1500), "DEPTH"),
        ("{" + " ".join(f"a{n}: __typename" for n in range(201)) + "}", "ALIASES"),
        (fan_out(60), "COST"),
        ("{ __schema { types {" + " fields { type {" * 6 + " name" + " } }" * 6 + " } } }", "COST"),
    ],
    ids=lambda each: each[:20],
)
async def test_an_oversized_query_is_refused_and_names_its_limit(api, query, named):
    refusal = await api.refusal(query)
    assert refusal["code"] == "LIMIT_EXCEEDED"
    assert f"FLEETGRAPH_MAX_QUERY_{named}" in refusal["message"]


async def test_endless_repetition_of_a_field_is_refused(api):
    query = "{" + ' infra_getBYOKCluster(name: "a") { id }' * 2000 + "}"
    assert (await api.refusal(query))["code"] == "LIMIT_EXCEEDED"


async def test_nested_page_sizes_multiply(api):
    assert await api.nodes(NESTED, outer=99999999) == []
    assert await api.nodes(NESTED, outer=100, inner={"last": 1000}) == []
    for inner in ({"first": 1000}, {}, {"first": None}):
        assert (await api.refusal(NESTED, outer=1000, inner=inner))["code"] == "LIMIT_EXCEEDED"


async def test_a_full_introspection_is_within_the_limits(api):
    query = graphql.get_introspection_query(input_value_deprecation=True, specified_by_url=True)
    assert graphql.build_client_schema(await api.call(query)).query_type


async def test_a_fragment_cycle_is_invalid_rather_than_endless(api):
    refusal = await api.refusal("{ ...a } fragment a on Query { ...a }")
    assert refusal["code"] == "BAD_INPUT"


@pytest.mark.parametrize(
    "setting",
    [
        {"max_body_bytes": 60},
        {"max_query_tokens": 8},
        {"max_query_depth": 1},
        {"max_query_aliases": 1},
        {"max_query_cost": 2},
    ],
)
async def test_each_limit_is_a_setting(api, backend, setting):
    query = "{ infra_me { a: role b: userId accountName } }"
    assert await api.call(query)
    async with client_of(backend, **setting) as http:
        refusal = await Api(http, api.token).refusal(query)
    assert refusal["code"] == "LIMIT_EXCEEDED"
    assert next(iter(setting)).upper() in refusal["message"]


@pytest.mark.parametrize(
    "outer", ["pq: null, pagination: {}", "pagination: {first: 1}, pq: {}", "pq: {}"]
)
async def test_either_name_of_the_pagination_counts(api, outer):
    inner = "cluster { namespaces(pagination: {}) { edges { cursor } } }"
    query = f"{{ infra_listNamespaces({outer}) {{ edges {{ node {{ {inner} }} }} }} }}"
    assert (await api.refusal(query))["code"] == "LIMIT_EXCEEDED"


async def test_the_schema_cannot_be_asked_for_many_times_over(api):
    sdl = "{" + " ".join(f"a{n}: _service {{ sdl }}" for n in range(100)) + "}"
    assert (await api.refusal(sdl))["code"] == "LIMIT_EXCEEDED"

    anonymous, twice = Api(api.http, None), "{ __schema { a: types { name } b: types { name } } }"
    assert await anonymous.call(graphql.get_introspection_query())
    assert await api.call(twice)
    assert (await anonymous.refusal(twice))["code"] == "UNAUTHENTICATED"


async def test_an_anonymous_query_is_refused_before_it_is_validated(api):
    assert (await Api(api.http, None).refusal("{ noSuchField }"))["code"] == "UNAUTHENTICATED"


@pytest.mark.parametrize(("count", "code"), [(9_997, "BAD_INPUT"), (9_998, "LIMIT_EXCEEDED")])
async def test_input_objects_are_counted_before_they_are_coerced_and_maps_are_not(api, count, code):
    query = """mutation ($r: HelmReleaseIn!) {
      infra_createHelmRelease(clusterName: "a", release: $r) { id }
    }"""
    spec = {"jobVars": {"tolerations": [{}] * count}, "values": {"a": [{}] * 100}}
    assert (await api.refusal(query, r={"spec": spec}))["code"] == code

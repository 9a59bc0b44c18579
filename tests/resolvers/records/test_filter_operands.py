"""An operand that a field can never hold is refused, rather than matching nothing."""

from enum import StrEnum
from typing import get_args

import graphql
import pytest

from entities.base import Model
from entities.mirror.mirrored import MIRRORED_KINDS
from entities.records.search import Matches
from resolvers.registry import build_schema
from tests.support.api.in_process import Api
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import populate, sample_arguments
from tests.support.api.served_lists import served_lists


def exactly(value):
    return {"matchType": "exact", "exact": value}


def query_of(name):
    """With a variable for the search and for each required argument."""
    arguments = build_schema()._schema.query_type.fields[name].args
    used = [key for key, each in arguments.items() if graphql.is_non_null_type(each.type)]
    declared = ", ".join(f"${key}: {arguments[key].type}" for key in {*used, "search"})
    passed = ", ".join(f"{key}: ${key}" for key in {*used, "search"})
    return f"query ({declared}) {{ {name}({passed}) {{ totalCount }} }}"


async def refusal(api, name, search):
    arguments = sample_arguments(name, {}) | {"search": search}
    return await api.refusal(query_of(name), **arguments)


@pytest.mark.parametrize(
    ("short", "field", "operand", "remedy"),
    [
        ("Nodes", "isReady", "false", "true or false"),
        ("Clusters", "isReady", 0, "true or false"),
        ("BYOKClusters", "allClusters", "true", "true or false"),
        ("HelmReleases", "drifted", "true", "true or false"),
        ("Pods", "phase", "running", "'Failed', 'Pending', 'Running', 'Succeeded', 'Unknown'"),
        ("Pods", "phase", "CrashLoopBackOff", "'Running'"),
        ("Pods", "namespace", 2024, "a string"),
        ("Pods", "displayStatus", "crashloopbackoff", "spelled CrashLoopBackOff"),
        ("Pods", "displayRestarts", "0", "a whole number"),
        ("Pods", "readyContainers", False, "a whole number"),
        ("Pods", "totalContainers", 2**63, "a whole number"),
        ("PVCs", "phase", "Available", "'Bound', 'Lost', 'Pending'"),
        ("PVs", "displayStatus", "Deleting", "'Terminating'"),
        ("Nodes", "displayStatus", "Cordoned", "'Ready,SchedulingDisabled'"),
        ("Services", "type", "Loadbalancer", "'LoadBalancer'"),
        ("Machines", "phase", "Ready", "'Joining'"),
        ("Tokens", "role", "owner", "'admin', 'guest', 'member', 'viewer'"),
        ("Events", "action", "deleted", "'delete'"),
        ("Events", "kind", "Release", "'HelmRelease'"),
    ],
)
async def test_an_impossible_operand_is_refused_with_the_choices(
    api, short, field, operand, remedy
):
    for match, path in (
        (exactly(operand), "exact"),
        ({"matchType": "array", "array": [operand]}, "array.0"),
        ({"matchType": "not_in_array", "notInArray": [operand]}, "notInArray.0"),
    ):
        refused = await refusal(api, f"infra_list{short}", {field: match})
        assert (refused["code"], refused["paths"]) == ("BAD_INPUT", [f"search.{field}.{path}"])
        assert remedy in refused["message"]


async def test_every_filter_of_every_list_refuses_an_object_and_all_at_once(api):
    lists = build_schema()._schema.query_type.fields
    searched = {name: each.args["search"] for name, each in lists.items() if "search" in each.args}
    assert len(searched) > len(MIRRORED_KINDS)
    for name, argument in searched.items():
        fields = graphql.get_named_type(argument.type).fields
        filters = [key for key, each in fields.items() if str(each.type) == "MatchFilterIn"]
        refused = await refusal(api, name, dict.fromkeys(filters, exactly({"$ne": None})))
        assert sorted(refused["paths"]) == sorted(f"search.{key}.exact" for key in filters)


async def test_a_regex_is_refused_on_what_is_not_text_and_in_a_nested_list(api):
    await create_cluster(api, "c")
    refused = await api.refusal("""{ infra_getBYOKCluster(name: "c") {
      nodes(search: {isReady: {matchType: regex, regex: "false"}}) { totalCount }
    } }""")
    assert (refused["code"], refused["paths"]) == ("BAD_INPUT", ["search.isReady.matchType"])


@pytest.mark.parametrize(
    ("short", "field"),
    [
        ("Clusters", "cloudProviderName"),
        ("ProviderSecrets", "cloudProviderName"),
        ("Pods", "displayStatus"),
    ],
)
async def test_an_unknown_value_of_an_open_field_just_matches_nothing(api, short, field):
    found = await api.one(query_of(f"infra_list{short}"), search={field: exactly("Unheard")})
    assert found == {"totalCount": 0}


@pytest.mark.parametrize(
    ("match", "count"),
    [
        ({"matchType": "array", "array": [True]}, 1),
        ({"matchType": "array", "array": [False]}, 0),
        ({"matchType": "not_in_array", "notInArray": [False]}, 1),
        ({"matchType": "not_in_array", "notInArray": [True]}, 0),
    ],
)
async def test_all_clusters_is_not_ignored_when_it_is_a_list(api, match, count):
    await create_cluster(api, "theirs", ownedBy="somebody-else")
    found = await api.one(query_of("infra_listBYOKClusters"), search={"allClusters": match})
    assert found == {"totalCount": count}


def types_in(annotation):
    yield annotation
    for each in get_args(annotation):
        yield from types_in(each)


def types_at(model, path):
    key, _, rest = path.partition(".")
    fields = [field for name, field in model.model_fields.items() if (field.alias or name) == key]
    types = [t for each in fields for t in types_in(each.annotation) if isinstance(t, type)]
    if not rest:
        return types
    return [t for each in types if issubclass(each, Model) for t in types_at(each, rest)]


@pytest.mark.slow
async def test_each_filter_takes_what_its_stored_field_holds(api, operator, backend, gcp):
    known = await populate(api, backend, gcp)
    callers = [api, Api(operator.http, operator.token, api.account)]
    checked = 0
    for served in await served_lists(callers, known):
        for name, field in type(served.search).model_fields.items() if served.search else ():
            marker = next((each for each in field.metadata if isinstance(each, Matches)), None)
            if not (marker and marker.path) or name == "cloud_provider_name":
                continue
            for held in types_at(served.kind.model, marker.path):
                values = (
                    list(held) if issubclass(held, StrEnum) else {bool: [False], int: [0]}.get(held)
                )
                if values:
                    checked += 1
                    assert not any(map(marker.operands.fault, values)), (served, name)
                    assert marker.operands.fault("unheard"), (served, name)
    assert checked > 20


async def test_every_kind_on_the_timeline_can_be_asked_for(api, backend, gcp):
    await populate(api, backend, gcp)
    events = await api.nodes("{ infra_listEvents(pagination: {}) { edges { node { kind } } } }")
    kinds = {"matchType": "array", "array": sorted({each["kind"] for each in events})}
    found = await api.one(query_of("infra_listEvents"), search={"kind": kinds})
    assert found == {"totalCount": len(events)}

"""Whatever worked against the last release still does. `make baseline` advances that release."""

import copy
import json

import graphql
import pytest

from tests.support import release_baseline as baseline

REMEDY = "This breaks users of the last release. Keep the old form beside the new one."


def parsed(sdl):
    # The Federation directives are linked, not declared.
    return graphql.build_schema(sdl, assume_valid=True, no_location=True)


@pytest.fixture(scope="module")
def released():
    return parsed(baseline.RELEASED_SCHEMA.read_text())


@pytest.fixture(scope="module")
def released_names():
    return json.loads(baseline.RELEASED_NAMES.read_text())


def breaks(released, sdl):
    return [each.description for each in graphql.find_breaking_changes(released, parsed(sdl))]


def test_the_schema_breaks_no_client_of_the_last_release(released):
    assert breaks(released, baseline.SCHEMA.read_text()) == [], REMEDY


def test_a_lost_field_and_a_new_demand_are_breaks_and_additions_are_not(released):
    sdl = baseline.RELEASED_SCHEMA.read_text().replace("  infra_listPVCs(", "  infra_listClaims(")
    sdl += "extend input TokenIn { demanded: Int!, offered: Int }"
    lost, demanded = sorted(breaks(released, sdl), key=lambda each: "demanded" in each)
    assert "infra_listPVCs was removed" in lost
    assert "demanded" in demanded


def test_no_command_flag_or_variable_of_the_last_release_is_lost(released_names):
    assert baseline.broken_names(released_names, baseline.current_names()) == [], REMEDY


def test_lost_names_and_new_demands_are_breaks_and_additions_are_not(released_names):
    changed = copy.deepcopy(released_names)
    changed["variables"].remove("FLEETGRAPH_MONGO_URL")
    changed["variables"].append("FLEETGRAPH_NEW")
    del changed["commands"]["fleetgraph keys rotate"]
    serve = changed["commands"]["fleetgraph serve"]
    del serve["--port VALUE"]
    serve |= {"--host VALUE": "required", "--new": "optional"}
    assert baseline.broken_names(released_names, changed) == [
        "FLEETGRAPH_MONGO_URL is gone",
        "fleetgraph keys rotate is gone",
        "fleetgraph serve lost --port VALUE",
        "fleetgraph serve now needs --host VALUE",
    ]

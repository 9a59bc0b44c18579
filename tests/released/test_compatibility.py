"""Whatever worked against the last release still does. `make baseline` advances that release."""

import copy
import json
import re

import graphql
import pytest

from tests.support import intended_breaks
from tests.support import release_baseline as baseline

CHANGELOG = baseline.ROOT / "CHANGELOG.md"
REMEDY = (
    "This breaks users of the last release. If they gain by it, give the upgrade step in "
    "CHANGELOG.md and list it in tests/support/intended_breaks.py."
)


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
    found = breaks(released, baseline.SCHEMA.read_text())
    assert set(found) == set(intended_breaks.SCHEMA), REMEDY


def test_a_lost_field_and_a_new_demand_are_breaks_and_additions_are_not(released):
    sdl = baseline.RELEASED_SCHEMA.read_text().replace("  infra_listPVCs(", "  infra_listClaims(")
    sdl += "extend input TokenIn { demanded: Int!, offered: Int }"
    lost, demanded = sorted(breaks(released, sdl), key=lambda each: "demanded" in each)
    assert "infra_listPVCs was removed" in lost
    assert "demanded" in demanded


def test_no_command_flag_or_variable_of_the_last_release_is_lost(released_names):
    found = baseline.broken_names(released_names, baseline.current_names())
    assert set(found) == set(intended_breaks.NAMES), REMEDY


def upgrade_steps(changelog):
    sections = re.findall(r"^### Upgrading\n(.*?)(?=^###? )", changelog, re.DOTALL | re.MULTILINE)
    entries = re.findall(r"^- (.*(?:\n  .*)*)", "".join(sections), re.MULTILINE)
    return [" ".join(each.split()) for each in entries]


def test_the_intended_changes_of_behaviour_are_exactly_those_in_the_changelog():
    _, latest, *_ = CHANGELOG.read_text().split("\n## ")
    steps = upgrade_steps(f"{latest}\n## ") if "(unreleased)" in latest else []
    listed = intended_breaks.BEHAVIOUR
    assert [next(filter(each.startswith, listed), each) for each in steps] == list(listed), REMEDY
    assert [each for each in listed.values() if not (baseline.ROOT / "tests" / each).exists()] == []


def test_every_intended_finding_has_an_upgrade_step_in_the_changelog():
    steps = " ".join(upgrade_steps(CHANGELOG.read_text()))
    lists = [intended_breaks.SCHEMA, intended_breaks.NAMES, *intended_breaks.ANSWERS.values()]
    entries = {entry for each in lists for entry in each.values()}
    assert steps
    assert [each for each in entries if not each or each not in steps] == []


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

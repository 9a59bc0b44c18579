import pytest

from adapters.helm.placeholders import as_filled_in
from entities.kubernetes.object_path import PathPattern
from tests.support.api.release_changes import encoded


@pytest.mark.parametrize(
    ("key", "written", "is_left_to_others"),
    [
        ("token", "", True),
        ("token", "Cg==", True),
        ("token", "<placeholder>", True),
        ("token", encoded("CHANGE_ME"), True),
        ("caBundle", encoded("anything"), True),
        ("caBundle", encoded("-----BEGIN CERTIFICATE-----"), False),
        ("token", "hunter2", False),
        ("token", 0, False),
        ("token", False, False),
    ],
)
def test_only_a_blank_or_a_placeholder_takes_the_live_value(key, written, is_left_to_others):
    found = as_filled_in({"data": {key: written}}, {"data": {key: "live"}})
    assert found == {"data": {key: "live" if is_left_to_others else written}}


def test_list_items_are_matched_by_name_wherever_they_stand():
    written = {"env": [{"name": "a", "value": ""}]}
    live = {"env": [{"name": "b", "value": "theirs"}, {"name": "a", "value": "filled"}]}
    assert as_filled_in(written, live) == {"env": [{"name": "a", "value": "filled"}]}


@pytest.mark.parametrize(("kind", "kept"), [("Router", ["open"]), ("NetworkPolicy", [])])
def test_an_empty_list_is_a_blank_unless_it_denies_access(kind, kept):
    written, live = ({"kind": kind, "ingress": each} for each in ([], ["open"]))
    assert as_filled_in(written, live, differing=[("ingress",)])["ingress"] == kept


@pytest.mark.parametrize(
    "path", ['items[1]["a.b"]', "items[*].a.b", "/items/1/a.b", ".items", "items.*"]
)
def test_an_exempt_path_can_be_spelled_in_several_ways(path):
    written, live = ({"items": [{}, {"a.b": each}], "other": each} for each in (1, 2))
    found = as_filled_in(written, live, [PathPattern.parse(path)])
    assert found == {"items": [{}, {"a.b": 2}], "other": 1}


@pytest.mark.parametrize("path", ["a..b", "a[", 'a["\\q"]', "a b", "a[?(@.name)]"])
def test_a_malformed_path_is_refused_with_examples(path):
    with pytest.raises(ValueError, match=r"such as spec\.replicas"):
        PathPattern.parse(path)

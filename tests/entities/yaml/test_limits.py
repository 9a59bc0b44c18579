"""Reading stops at the first value that is over a limit."""

import pytest

from entities.errors import BadInput, LimitExceeded
from entities.manifests.apply import ApplyRequest
from entities.manifests.files import read_manifests
from entities.manifests.plan import plan_of
from entities.releases.values import check_values_yaml
from entities.yaml.text import read_yaml

BOMB = "\n".join(["- &a0 x", *(f"- &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9))])


def plan(*texts):
    return plan_of(ApplyRequest(files=[{"name": str(n), "text": t} for n, t in enumerate(texts)]))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("- 1\n" * 100_000, "100,000 values"),
        (BOMB, "100,000 values"),
        ("- 1\n" + "- " * 64 + "a", r"64 levels.*\(line 2, column 129\)"),
    ],
    ids=["long", "aliases", "deep"],
)
def test_what_follows_a_limit_is_not_parsed(text, reason):
    with pytest.raises(BadInput, match=reason):
        read_yaml(text + "\n- b\n- ]")


def test_what_only_yaml_1_2_allows_is_held_to_the_limits():
    only_in_yaml_1_2 = "- &a.b x\n"
    assert read_yaml(only_in_yaml_1_2) == ["x"]
    with pytest.raises(BadInput, match="100,000 values"):
        read_yaml(only_in_yaml_1_2 + BOMB)
    with pytest.raises(BadInput, match="64 levels"):
        read_yaml(only_in_yaml_1_2 + "- " * 64 + "a")


def test_files_are_held_to_the_limits_together():
    (violation,) = plan(*["a" * 3_000_000] * 3).violations
    assert (violation.file, "4,000,000 characters" in violation.message) == ("1", True)
    with pytest.raises(LimitExceeded, match="These are 501 manifests"):
        plan("---\n{}\n" * 500, "{}")


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("---\n---\na: [{}, {}]\n---\n", 1),
        ("[{a: [{}]}, null, {}]", 2),
        ("{kind: List, items: [{}, {}, {}]}", 3),
        ("{kind: List, items: []}", 0),
        ("{a: items, b: [{}, {}]}", 1),
    ],
)
def test_documents_and_the_items_of_lists_count_as_manifests(text, entries):
    assert len(read_manifests("a.yaml", text)) == entries


def test_a_values_file_has_the_same_limit_of_values():
    with pytest.raises(ValueError, match="100,000 values"):
        check_values_yaml(f"a: [{'1,' * 100_000}]")

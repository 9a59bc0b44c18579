"""What is past a limit never reaches the slow parser."""

import pytest

from entities.errors import BadInput, LimitExceeded
from entities.manifests.apply import ApplyRequest
from entities.manifests.plan import plan_of
from entities.releases.values import check_values_yaml
from entities.yaml import text as yaml_text
from entities.yaml.size import YamlSize

BOMB = "\n".join(["- &a0 x", *(f"- &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9))])


@pytest.fixture
def no_slow_parser(monkeypatch):
    monkeypatch.delattr(yaml_text, "YAML")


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
def test_a_text_is_measured_before_it_is_read(no_slow_parser, text, reason):
    with pytest.raises(BadInput, match=reason):
        yaml_text.read_yaml(text)


def test_what_libyaml_cannot_read_is_still_held_to_the_limits():
    only_in_yaml_1_2 = "- &a.b x\n"
    assert yaml_text.read_yaml(only_in_yaml_1_2) == ["x"]
    with pytest.raises(BadInput, match="100,000 values"):
        yaml_text.read_yaml(only_in_yaml_1_2 + BOMB)
    with pytest.raises(BadInput, match="64 levels"):
        yaml_text.read_yaml(only_in_yaml_1_2 + "- " * 64 + "a")


def test_files_are_measured_together_before_any_is_read(no_slow_parser):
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
def test_entries_are_the_manifests_that_a_text_would_give(text, entries):
    size = YamlSize()
    size.add(text)
    assert size.entries == entries


def test_a_values_file_has_the_same_limit_of_values():
    with pytest.raises(ValueError, match="100,000 values"):
        check_values_yaml(f"a: [{'1,' * 100_000}]")

import itertools
import json
import random

import pytest
import yaml

from entities.charts.version_range import Range, is_exact, newest_first, pick_version
from tests.support.components.charts import build_chart, offline_helm
from tests.support.lab.processes import CommandFailed

VERSIONS = [
    ".".join(numbers) + suffix
    for numbers in itertools.product("012", repeat=3)
    for suffix in ("", "-rc.1", "-rc.10")
] + ["v1.2.0", "1.2.0+build", "1.2", "1", "01.02.0", "1.10.0", "1.2.0-0", "1.2.0-rc", "1.2.0-rc.2"]
OPERATORS = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"]
BOUNDS = [
    numbers + suffix
    for numbers in (
        *("*", "x.1", "0", "1", "0.0", "0.1", "1.1", "1.x", "1.X.1", "0.0.x", "1.1.*"),
        *("0.0.0", "0.0.1", "0.1.1", "1.1.1", "v1.2.0", "01.2.0"),
    )
    for suffix in ("", "-0", "-rc.2", "+build")
]


async def helm_admits(directory, ranges):
    """For each range, the VERSIONS that Helm's own constraint library lets through."""
    template = """
{{- range $range := .Values.ranges }}
{{ quote $range }}: [{{ range $.Values.versions }}
  {{- if semverCompare $range . }}{{ quote . }}, {{ end }}{{ end }}]
{{- end }}"""
    values = json.dumps({"ranges": ranges, "versions": VERSIONS})
    path = directory / "chart.tgz"
    path.write_bytes(build_chart("ranges", "1.0.0", {"admitted.yaml": template}, values))
    output = await offline_helm(directory, "template", path)
    return yaml.load(output, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


async def test_ranges_admit_the_same_versions_as_in_helm(tmp_path):
    chance = random.Random(1)
    terms = [operator + bound for operator in OPERATORS for bound in BOUNDS]
    ranges = {*terms, ">= 1.1, < 2", "1.1  -  2 !=1.2.0", "^0.1 || 1 - 1.1 || 2.2.2", "1 ,1.1"}
    for _ in range(100):
        ranges |= {joint.join(chance.sample(terms, 2)) for joint in (" ", ",", " || ")}
        ranges.add(" - ".join(chance.sample(BOUNDS, 2)))

    expected = await helm_admits(tmp_path, sorted(ranges))

    assert {text: list(filter(Range.parse(text).admits, VERSIONS)) for text in ranges} == expected


@pytest.mark.parametrize(
    "text",
    ["latest", "1.2.3.4", "==1", ">1<2", "1,", "1 ||", "1 | 2", "1 -2", "1.0.0-01", "V1", "9" * 20],
)
async def test_what_helm_refuses_is_refused(tmp_path, text):
    with pytest.raises(CommandFailed, match="semverCompare"):
        await helm_admits(tmp_path, [text])
    with pytest.raises(ValueError, match="must be a version such as"):
        Range.parse(text)


def test_versions_sort_by_precedence():
    ordered = ["1.10.0", "v1.9", "1.9.0-rc.a", "1.9.0-rc.10", "1.9.0-rc.2", "1.9.0-rc", "1.9.0-1"]

    assert newest_first([*sorted(ordered), "latest", "1" * 5000]) == ordered


@pytest.mark.parametrize(
    ("wanted", "picked"),
    [("", "1.2.5"), ("1.2", "1.2"), ("1.2.x", "1.2.5"), ("1.0.0+b", "1.0.0+b"), ("^2", None)],
)
def test_an_exact_spelling_wins_over_the_newest_in_range(wanted, picked):
    assert pick_version(["1.0.0+a", "1.0.0+b", "1.2", "1.2.5", "2.0.0-rc.1"], wanted) == picked


def test_only_a_whole_version_is_exact():
    texts = ["1.2.3", "v1.2.3-rc.1+b", "1.2", "1.2.x", "=1.2.3", ""]

    assert list(filter(is_exact, texts)) == texts[:2]

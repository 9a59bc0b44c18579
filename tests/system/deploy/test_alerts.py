import asyncio
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest

from adapters.telemetry import metrics
from adapters.telemetry.pooled import pooled
from adapters.telemetry.served import INTERNAL
from entities.clouds.cloud import CloudFailure
from entities.errors import Unavailable
from resolvers.registry import build_schema
from services.reconcilers.runtime.metrics import Result
from tests.support.components.monitoring import Scrape, measuring
from tests.support.requirements import require

ROOT = Path(__file__).parents[3]
ALERTS = ROOT / "deploy/alerts.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
MATCHER = r'(\w+)[=!]~?"(.*?)"'


@pytest.fixture(scope="module")
async def exported():
    """A pool's scrape, once every metric has a series."""
    with measuring() as port:
        for metric in metrics.ALL:
            if metric.labels:
                metric.bound.labels(*metric.labels)
        return Scrape((await asyncio.to_thread(generate_latest, pooled(lambda: [port]))).decode())


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_a_rule_uses_only_exported_metrics_and_labels(rule, exported):
    labels_of = defaultdict(set, up={"job"})
    for sample in exported.samples:
        labels_of[sample.name] |= set(sample.labels)
    expression = rule["expr"]
    used = {name for name, _ in re.findall(MATCHER, expression)}
    used |= set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", expression))))
    used |= set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) - {"instance"}

    names = re.findall(r"\b(fleetgraph_\w+|up)\b", expression)

    assert names
    for name in names:
        assert name in labels_of
        assert used <= labels_of[name]


def test_the_rules_match_only_values_that_occur():
    values = {
        "code": {INTERNAL, Unavailable.code},
        "result": {*Result, *CloudFailure},
        "field": set(build_schema()._schema.query_type.fields),
        "job": {"fleetgraph"},
    }
    for label, pattern in re.findall(MATCHER, ALERTS.read_text()):
        before, choices, after = re.fullmatch(r"(?:(.*)\()?([^()]*)(?:\)(.*))?", pattern).groups("")
        for choice in choices.split("|"):
            assert any(re.fullmatch(before + choice + after, each) for each in values[label])


def test_the_manual_lists_every_metric_and_alert(exported):
    manual = (ROOT / "docs/operating/monitoring.md").read_text()
    names = re.findall(r"^# TYPE (fleetgraph_\w+)", exported.text, re.MULTILINE)
    assert set(re.findall(r"\bfleetgraph_\w+", manual)) == set(names)
    assert set(re.findall(r"\bFleetgraph\w+", manual)) == {rule["alert"] for rule in RULES}


@pytest.mark.full
def test_promtool_accepts_the_metrics_and_the_rules_pass_their_tests(exported):
    promtool = shutil.which("promtool")
    require(promtool, "Install promtool, which is in Debian's package prometheus.")
    for arguments in (
        ["check", "metrics"],
        ["check", "rules", ALERTS],
        ["test", "rules", ALERTS.with_suffix(".test.yaml")],
    ):
        result = subprocess.run(
            [promtool, *arguments], input=exported.text, capture_output=True, text=True, env={}
        )
        assert result.returncode == 0, result.stdout + result.stderr

import json

import pytest

from entities.errors import BadInput
from entities.manifests.apply import ApplyRequest
from entities.manifests.files import read_manifests
from entities.manifests.plan import plan_of

CLEAN = """\
kind: Cluster
metadata:
  name: preview
  labels: {team: web}
spec:
  cloudProvider: hosted
  version: "1.30"
---
kind: HelmRelease
metadata:
  name: web
  labels: {team: web}
clusterName: preview
spec:
  preInstall: |
    echo one
"""
LABELS = {"labels": {"team": "web"}}
RECORDS = [
    {
        "kind": "Cluster",
        "metadata": {"name": "preview"} | LABELS,
        "spec": {"cloudProvider": "hosted", "version": "1.30"},
    },
    {
        "kind": "HelmRelease",
        "metadata": {"name": "web"} | LABELS,
        "clusterName": "preview",
        "spec": {"preInstall": "echo one\n"},
    },
]
ANCHORED = """\
- x-shared: &shared {name: other, labels: {team: web}}
  kind: Cluster
  metadata: {<<: *shared, name: preview}
  spec: {cloudProvider: hosted, version: 1.30, aws: null}
- kind: HelmRelease
  apiVersion: v1
  metadata: {name: web, <<: *shared}
  clusterName: preview
  spec: {preInstall: "echo one\\n"}
"""
RELEASE = "kind: HelmRelease\nmetadata: {name: web}\nclusterName: prod\n"


def planned(*texts):
    files = [{"name": f"{at}.yaml", "text": text} for at, text in enumerate(texts)]
    return plan_of(ApplyRequest(files=files))


def inputs(plan):
    assert plan.violations == []
    return [step.wanted for step in plan.steps]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"---\n# nothing\n---\n{CLEAN}...\n---\n",
        ANCHORED,
        json.dumps(RECORDS, indent="\t"),
        json.dumps({"kind": "List", "items": RECORDS}),
    ],
)
def test_text_as_people_save_it_means_the_same_as_records(text):
    assert inputs(planned(text, "")) == inputs(plan_of(ApplyRequest(records=RECORDS)))


def test_a_scalar_keeps_its_spelling_where_text_is_wanted():
    labels = "{v: 1.30, zip: 0123, ok: True, commit: 12e45678, day: 2030-01-31, 1.10: no}"
    text = f"kind: HelmRelease\nclusterName: 007\nmetadata: {{name: 0123, labels: {labels}}}\n"
    plan = planned(text + "spec: {chartVersion: 1.30, wait: yes, timeoutSeconds: 60}")
    (wanted,) = inputs(plan)
    assert plan.steps[0].key == {"clusterName": "007", "metadata.name": "0123"}
    assert wanted.metadata.labels == {
        "v": "1.30",
        "zip": "0123",
        "ok": "True",
        "commit": "12e45678",
        "day": "2030-01-31",
        "1.10": "no",
    }
    assert (wanted.spec.chart_version, wanted.spec.wait) == ("1.30", True)


def test_values_are_read_as_helm_reads_them_but_a_version_stays():
    values = "{a: on, b: 'on', mode: 0755, ratio: 0.50, n: ~, image: {tag: 1.30}, version: 2}"
    (wanted,) = inputs(planned(f"{RELEASE}spec: {{values: {values}}}"))
    assert wanted.spec.values == {
        "a": True,
        "b": "on",
        "mode": 0o755,
        "ratio": 0.5,
        "n": None,
        "image": {"tag": "1.30"},
        "version": 2,
    }


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("\n\nkind: Clustr", "3: kind", "did you mean Cluster"),
        ("kind: Pod", "1: kind", "kept by the server"),
        ("metadata: {}", "1: kind", "is required"),
        ("- hunter2", "1", "is not a manifest"),
        ("kind: GlobalVPN\nmetdata: {name: a}", "2: metdata", "did you mean metadata?"),
        ("kind: GlobalVPN", "1: metadata.name", "is required"),
        ("kind: HelmRelease\nmetadata: {name: a}", "1: clusterName", "is required"),
        (f"{RELEASE}spec:\n  chartname: a", "5: spec.chartname", "did you mean chartName"),
        (f"{RELEASE}spec:\n  wait: hunter2", "5: spec.wait", "true or false"),
        (f"{RELEASE}spec:\n  timeoutSeconds: 5m", "5: spec.timeoutSeconds", "must be a number"),
        (f"{RELEASE}spec:\n  timeoutSeconds: 010", "5: spec.timeoutSeconds", "leading zero"),
        (f"{RELEASE}spec: [hunter2]", "4: spec", "must be a mapping"),
        (f"{RELEASE}spec: {{preInstall:hunter2}}", "4: spec.preInstall", "lacks the `: `"),
        (
            f"{RELEASE}spec:\n  jobVars:\n    tolerations:\n    - {{}}\n"
            "    - tolerationSeconds: 3000000000",
            "8: spec.jobVars.tolerations.1.tolerationSeconds",
            "bits",
        ),
        ("kind: BYOKCluster\nmetadata: {name: a}\nkubeconfig: {}", "3: kubeconfig", "a string"),
        ("kind: DomainEntry\nclusterName: a\nmetadata: {name: a b}", "3: metadata.name", ""),
        (f"{RELEASE}---\n{RELEASE}", "6: metadata.name", "the same record as 0.yaml:1"),
        (f"{RELEASE}kind: Cluster", "4", "the same key twice"),
        (f"{RELEASE}spec:\n\twait: hunter2", "5", "a tab"),
        (f"{RELEASE}spec: &a {{values: *a}}", "4", "refers to itself"),
        ("[" * 1000, "1", "levels deep"),
    ],
)
def test_a_mistake_is_one_violation_with_its_file_line_and_field(text, place, words):
    (violation,) = planned(text).violations
    assert str(violation) == f"0.yaml:{place}: {violation.message}"
    assert words in violation.message
    assert "hunter2" not in str(violation)


def test_aliases_cannot_multiply_beyond_the_limit_even_over_several_files():
    bomb = f"x-a: &a {'a' * 10_000}\nx-b: [{', '.join(['*a'] * 300)}]\n{RELEASE}"
    (violation,) = planned(bomb, bomb).violations
    assert (violation.file, "aliases written out" in violation.message) == ("1.yaml", True)


def test_nothing_but_empty_files_is_a_mistake():
    assert list(map(str, planned("# nothing\n").violations)) == ["0.yaml: holds no manifest"]


def test_a_client_finds_what_a_file_names():
    found = [(e.kind, e.name, e.cluster_name, e.line) for e in read_manifests("a.yaml", CLEAN)]
    assert found == [("Cluster", "preview", None, 1), ("HelmRelease", "web", "preview", 9)]
    with pytest.raises(BadInput, match=r"^a\.yaml:2: "):
        read_manifests("a.yaml", "a: 1\na: 2")

"""What the chart makes of its values, and which it refuses."""

import re
import tomllib

import pytest
import yaml

from app.settings.settings import Settings
from tests.support.components.deployment import CHART, environment_of, helm, pod_of, render
from tests.support.lab.processes import CommandFailed

pytestmark = pytest.mark.slow

MARKER = "hunter2"
URL = f"mongodb://me:{MARKER}@db/"
SECRETS = {"fleetgraph": {"mongo-url": URL, "bootstrap-token": MARKER}, "aws": {"key": "k"}}
REFERENCE = {"name": "aws", "key": "key"}


async def test_it_passes_lint_and_has_the_projects_version(tmp_path):
    assert "0 chart(s) failed" in await helm(tmp_path, "lint", "--strict", CHART)
    project = tomllib.loads((CHART.parents[1] / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]


def test_every_variable_that_it_names_is_a_setting():
    text = "".join(each.read_text() for each in CHART.rglob("*.*"))
    named = {each.lower() for each in re.findall(r"FLEETGRAPH_(\w+)", text)}
    assert "mongo_url" in named
    assert named - set(Settings.model_fields) == set()


async def test_pods_get_no_token_no_service_links_and_no_writable_root(tmp_path):
    objects = await render(tmp_path)
    assert {kind for kind, _ in objects} == {"Deployment", "PodDisruptionBudget", "Service"}
    for name in ("fleetgraph", "fleetgraph-worker"):
        pod = pod_of(objects["Deployment", name])
        assert pod["automountServiceAccountToken"] is False
        assert pod["enableServiceLinks"] is False
        assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True


async def test_without_workers_the_api_reconciles_too(tmp_path):
    objects = await render(tmp_path, api={"processes": 3}, worker={"enabled": False})
    assert {name for _, name in objects} == {"fleetgraph"}
    (container,) = pod_of(objects["Deployment", "fleetgraph"])["containers"]
    assert container["args"] == ["serve", "--role=all", "--workers=3"]


async def test_settings_reach_every_pod_as_they_were_written(tmp_path):
    texts = {
        "NO": "no",
        "OCTAL": "010",
        "MARKUP": '"a": {{ .Release.Name }} # b\n---\n- \\ é\x1b',
        "DOLLARS": "$(FLEETGRAPH_PORT) $(FLEETGRAPH_MONGO_URL) $$ $",
    }
    others = {"LARGE": 4194304, "ZERO": 0, "OFF": False, "FLEETGRAPH_LOG_FORMAT": None}
    objects = await render(
        tmp_path,
        settings=texts | others,
        secretSettings={"HIDDEN": REFERENCE},
        ingress={"enabled": True, "host": "fleet.example.com", "tlsSecret": "tls"},
    )
    expected = texts | {"LARGE": "4194304", "ZERO": "0", "OFF": "false", "HIDDEN": "k"}
    for name in ("fleetgraph", "fleetgraph-worker"):
        found = environment_of(pod_of(objects["Deployment", name]), SECRETS)
        assert {each: found[each] for each in expected} == expected
        assert found["FLEETGRAPH_PUBLIC_URL"] == "https://fleet.example.com"
        assert "FLEETGRAPH_LOG_FORMAT" not in found


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": ""}, "--set image="),
        ({"release": "fleet.prod"}, "have no dots"),
        ({"api": {"replica": 3}}, "'replica' not allowed"),
        ({"worker": {"processes": 0}}, "/worker/processes"),
        ({"terminationGracePeriodSeconds": 15}, "/terminationGracePeriodSeconds"),
        ({"runAsUser": 0}, "/runAsUser"),
        ({"secrets": {"mongoUrl": URL}}, "/secrets/mongoUrl.*want object"),
        ({"secrets": {"mongoUrl": {"name": URL}}}, "never the secret itself"),
        ({"settings": {"FLEETGRAPH_MONGO_URL": URL}}, "Use secrets.mongoUrl"),
        ({"settings": {"fleetgraph_bootstrap_token": MARKER}}, "Use secrets.bootstrapToken"),
        ({"settings": {"FLEETGRAPH_AWS_BROKER_SECRET_KEY": MARKER}}, "in secretSettings"),
        ({"settings": {"FLEETGRAPH_DATA_DIR": "/srv"}}, "Leave it out"),
        ({"settings": {"FLEETGRAPH_MAX_PROCESS_CLUSTERS": 1}}, "no lasting disk"),
        ({"settings": {"A": "a"}, "secretSettings": {"A": REFERENCE}}, "Keep one"),
        ({"publicUrl": f"https://me:{MARKER}@fleet.example.com"}, "without a user"),
        ({"ingress": {"enabled": True}}, "ingress.host must be"),
        ({"ingress": {"enabled": True, "host": "fleet.example.com"}}, "no certificate"),
        ({"ports": {"peer": 7999}, "api": {"processes": 2}}, "overlap"),
        ({"podLabels": {"app.kubernetes.io/component": "api"}}, "which the chart sets"),
    ],
)
async def test_bad_values_are_refused_and_no_secret_is_repeated(tmp_path, values, complaint):
    with pytest.raises(CommandFailed, match=complaint) as refusal:
        await render(tmp_path, **values)
    assert MARKER not in str(refusal.value)


def test_every_secret_setting_is_kept_out_of_the_values():
    fields = Settings.model_fields.items()
    secret = {name.upper() for name, field in fields if "SecretStr" in str(field.annotation)}
    checks = (CHART / "templates/_checks.tpl").read_text()
    assert "MONGO_URL" in secret
    assert [name for name in secret if f'{name}"' not in checks] == []

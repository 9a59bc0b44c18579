"""Small charts, and ways to deploy them."""

import asyncio
from contextlib import suppress

import psutil
import pytest

from adapters.helm import HelmError
from entities.charts.chart import Chart
from entities.egress import EgressPolicy
from tests.support.components.charts import build_chart

LOOPBACK = EgressPolicy(allow_loopback=True)
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: {{ .Values.colour | quote }} }
"""
# The control plane has no nodes.
NEVER_READY = """
apiVersion: v1
kind: Pod
metadata: {name: stuck}
spec: {containers: [{name: main, image: none}]}
"""


def chart(*manifests, version="1.0.0", files=None):
    templates = {f"{index}.yaml": manifest for index, manifest in enumerate(manifests)}
    archive = build_chart("demo", version, templates, values="colour: grey", files=files)
    return Chart("demo", version, None, "sha256:0", archive)


def deploy(release, what, values=b"", **options):
    defaults = {"labels": {}, "wait": False, "timeout": 120, "rollback_on_failure": False}
    return release.deploy(what, values, **defaults | options)


async def render(release, what, values):
    return (await release.rendering(what, values, take_ownership=False)).manifest


async def failure_of(call):
    with pytest.raises(HelmError) as caught:
        await call
    return caught.value


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def helms_in(namespace, parent=None):
    """The Helm processes that this test, or `parent`, started for a namespace."""
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            if child.name() == "helm" and f"--namespace={namespace}" in child.cmdline():
                found.append(child)
    return found

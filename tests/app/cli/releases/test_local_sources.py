"""Releases from the files beside their manifest, against a real API server and beside `helm`."""

import json
from pathlib import Path

import pytest

from tests.support.api.releases import CLUSTER, app_chart

pytestmark = pytest.mark.slow

HERE = ("-c", CLUSTER)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_manifest(app, **spec):
    metadata = {"name": app.name, "namespace": app.namespace}
    manifest = {"kind": "HelmRelease", "clusterName": CLUSTER, "metadata": metadata, "spec": spec}
    write({"fleet/web.yaml": json.dumps(manifest, indent=1)})


async def applied(cli):
    ended = await cli("apply", "-R", "-f", "fleet", "--wait")
    assert ended.code == 0, ended.err
    return ended.lines[0].split()[-1]


async def rolled_back(cli, *flags):
    ended = await cli("rollback", "web", *HERE, "--wait", *flags)
    assert ended.code == 0, ended.err


async def test_values_files_are_layered_as_helm_layers_them(app, cli):
    files = {
        "fleet/values/a.yaml": "extra: {list: [1, 2], map: {a: on, gone: 1}}\ngreeting: file\n",
        "fleet/values/b.yaml": "\ufeff---\nextra:\n  list: [3]\n  map: {gone: null, b: 0755}\n"
        "  text: |\n    no newline",
        "fleet/values/empty.yaml": "",
    }
    write(files | {"chart.tgz": app_chart(app.chart, "1.0.0")})
    names = [each.removeprefix("fleet/") for each in files]
    write_manifest(app, **app.input()["spec"], valuesFiles=names, values={"greeting": "top"})

    assert await applied(cli) == "created"

    flags = [f"--values={Path(each).absolute()}" for each in files]
    await app.helm("install", "plain", Path("chart.tgz").absolute(), *flags, "--set=greeting=top")
    first = await app.data("plain")
    assert await app.data() == first
    assert await applied(cli) == "unchanged"

    write({"fleet/values/empty.yaml": "extra: {list: [4]}"})
    assert "~ spec.values.extra.list.0: 3 -> 4" in (await cli("diff", "-R", "-f", "fleet")).out
    assert await applied(cli) == "changed"
    await rolled_back(cli)
    assert await app.data() == first

"""Releases from the files beside their manifest, against a real API server and beside `helm`."""

import json
from pathlib import Path

import pytest

from entities.charts.uploads import UPLOADED_CHARTS
from services.releases.uploads import remove_unused_uploads
from tests.support.api.releases import CLUSTER, app_chart
from tests.support.components.charts import files_of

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


def template_of(turn):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: more}}\ndata: {{turn: {turn}}}\n"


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


async def test_a_chart_folder_is_uploaded_and_its_earlier_files_are_kept(app, cli, live_backend):
    async def uploads():
        await remove_unused_uploads(live_backend.store, app.api.account)
        return len(await live_backend.store.records(UPLOADED_CHARTS, app.api.account).all({}))

    files = {"more.yaml": template_of("one")}
    chart = files_of(app_chart(app.chart, "1.0.0", files))
    chart |= {".helmignore": "*.off.yaml", "templates/broken.off.yaml": "{{"}
    write({f"fleet/chart/{path}": content for path, content in chart.items()})
    write_manifest(app, localChart="chart", values={"greeting": "local"})

    assert "+ ConfigMap" in (await cli("diff", "-R", "-f", "fleet")).out
    assert await live_backend.store.records(UPLOADED_CHARTS, app.api.account).all({}) == []
    assert await applied(cli) == "created"
    plain = await app.helm(
        "template", "web", Path("fleet/chart").absolute(), "--set=greeting=local"
    )
    assert (await app.helm("get", "manifest", "web")).strip() == plain.strip()
    assert await applied(cli) == "unchanged"

    write({"fleet/chart/templates/more.yaml": template_of("two")})
    assert "+  turn: two" in (await cli("diff", "-R", "-f", "fleet")).out
    assert await applied(cli) == "changed"
    assert (await app.data("more"), await uploads()) == ({"turn": "two"}, 2)

    # A repair of an uninstalled release needs the archive of the revision that it went back to.
    await rolled_back(cli)
    await app.helm("uninstall", "web")
    assert (await cli("repair", "web", *HERE, "--wait")).code == 0
    assert (await app.data("more"), await uploads()) == ({"turn": "one"}, 1)

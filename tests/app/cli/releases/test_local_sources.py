"""Releases from the files beside their manifest, against a real API server and beside `helm`."""

import json
from pathlib import Path

import pytest
import yaml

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


SETTINGS = """\
# A comment that a rollback brings back.
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME}
data:
  template: '{{ fail "run" }} <no value> é😀'
  file: |
    ---
    a: b
  date: 2027-01-01
"""
OTHERS = """\
apiVersion: GROUP/v1
kind: Widget
metadata: {name: first}
spec: {enabled: on, mode: 0755, big: 9007199254740993}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE, labels: {team: a}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: marker}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


async def test_plain_manifests_become_the_objects_that_kubectl_makes(app, cli):
    async def diff():
        return (await cli("diff", "-R", "-f", "fleet")).out

    async def stored_text():
        exported = (await cli("get", "release/web", *HERE, "-o", "yaml")).out
        return yaml.safe_load(exported)["spec"]["manifests"]

    group = f"{app.namespace}.example.com"
    others = OTHERS.replace("GROUP", group).replace("NAMESPACE", app.namespace)
    settings = SETTINGS.replace("NAME", "web")
    write({"fleet/objects/inner/a.yaml": settings, "fleet/others.yaml": others})
    write_manifest(app, manifestFiles=["objects", "others.yaml"])

    first = await diff()
    assert "+ Secret" in first
    assert "marker" not in first
    assert await applied(cli) == "created"
    write({"by-hand.yaml": SETTINGS.replace("NAME", "by-hand")})
    await app.kubectl("apply", f"--filename={Path('by-hand.yaml').absolute()}")
    assert await app.data() == await app.data("by-hand")
    widget = json.loads(await app.kubectl("get", f"widgets.{group}/first", "--output=json"))
    assert widget["spec"] == {"enabled": True, "mode": 493, "big": 9007199254740993}
    text = await stored_text()

    await app.kubectl("patch", "configmap", "web", '--patch={"data": {"date": "edited"}}')
    assert "has drifted" in await diff()
    assert (await cli("repair", "web", *HERE, "--wait")).code == 0

    write({"fleet/objects/inner/a.yaml": SETTINGS.replace("NAME", "by-hand")})
    write_manifest(app, manifestFiles=["objects", "others.yaml"], adopt=True)
    assert f"- ConfigMap {app.namespace}/web" in await diff()
    assert await applied(cli) == "changed"
    assert (
        await app.kubectl("get", "configmaps", "--output=name", "-l=app.kubernetes.io/managed-by")
        == "configmap/by-hand\n"
    )

    await rolled_back(cli)
    assert (await app.data())["date"] == "2027-01-01"
    assert await stored_text() == text
    assert [row[0] for row in (await cli("history", "web", *HERE)).rows[1:]] == ["1", "2", "3"]

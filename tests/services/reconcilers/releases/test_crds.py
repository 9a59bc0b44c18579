"""The CRDs under a chart's `crds/`, in a real cluster."""

import json

import pytest

from tests.support.api.operations import attach, is_synced
from tests.support.api.release_changes import REPAIR, diff_of, status_of
from tests.support.api.releases import CLUSTER, ROLLBACK, App, check, has_failed
from tests.support.components.charts import build_chart

pytestmark = pytest.mark.slow


class Operator(App):
    """A chart with the CRD of gadgets, and with a gadget that sets all their fields."""

    def definition(self, *fields, kind="Gadget"):
        spec = {"type": "object", "properties": {each: {"type": "string"} for each in fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        group, plural = f"{self.chart}.test", f"{kind.lower()}s"
        return json.dumps(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
                },
            }
        )

    def release(self, version, *fields, files=None):
        gadget = {
            "apiVersion": f"{self.chart}.test/v1",
            "kind": "Gadget",
            "metadata": {"name": "one"},
            "spec": dict.fromkeys(fields, "set"),
        }
        files = {"crds/gadgets.yaml": self.definition(*fields), **(files or {})}
        templates = {"gadget.yaml": json.dumps(gadget, indent=1)}
        self.repository.publish(build_chart(self.chart, version, templates, "", files))

    @property
    def crd(self):
        return f"gadgets.{self.chart}.test"

    async def fields(self):
        live = json.loads(await self.kubectl("get", "crd", self.crd, "--output=json"))
        schema = live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        return set(schema["properties"]["spec"]["properties"])

    async def kinds(self):
        names = (await self.kubectl("get", "crd", "--output=name")).split()
        return {name.split("/")[1].split(".")[0] for name in names if self.chart in name}


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    operator = Operator(live_api, control_plane, chart_repo)
    operator.release("1.0.0", "size")
    return operator


async def test_its_own_crds_are_upgraded_unless_that_loses_something_or_is_a_rollback(app):
    await app.install()
    app.release("2.0.0", "size", "colour")
    app.release("3.0.0", "colour")

    diff = await diff_of(app, chartVersion="2.0.0")
    assert "colour" in diff["changes"]["CustomResourceDefinition"]["diff"]
    assert (diff["isBlocked"], diff["warnings"]) == (False, [])
    assert await app.fields() == {"size"}
    await app.upgrade(chartVersion="2.0.0")
    assert await app.fields() == {"size", "colour"}

    [warning] = (await diff_of(app, chartVersion="3.0.0"))["warnings"]
    assert "lacks field spec.size of v1" in warning
    kept = await app.upgrade(chartVersion="3.0.0")
    assert "lacks field spec.size of v1" in check(kept, "drift")["message"]
    assert (await status_of(app))["outdatedCrds"] == [app.crd]
    assert await app.fields() == {"size", "colour"}

    forced = await app.upgrade(crds="FORCE")
    assert check(forced, "drift")["message"] == "The cluster matches the release."
    assert await app.fields() == {"colour"}

    await app.upgrade(chartVersion="2.0.0")
    await app.api.call(ROLLBACK, **app.key, revision=1)
    await app.when(is_synced)
    assert await app.fields() == {"size", "colour"}
    assert (await status_of(app))["outdatedCrds"] == []


async def test_a_crd_that_somebody_else_installed_is_reported_until_the_policy_takes_it(app):
    await app.cluster.kubectl("create", "--filename=-", stdin=app.definition("colour"))
    app.repository.publish(
        build_chart(app.chart, "2.0.0", {}, "", {"crds/a.yaml": app.definition("colour", "size")})
    )
    installed = await app.install()
    assert "not marked as installed by this release" in check(installed, "drift")["message"]
    assert ((await status_of(app))["outdatedCrds"], await app.fields()) == ([app.crd], {"colour"})

    await app.upgrade(crds="UPGRADE_ANY")
    assert (await status_of(app))["outdatedCrds"] == []
    assert await app.fields() == {"colour", "size"}


async def test_an_upgrade_creates_the_crds_of_enabled_subcharts_and_a_repair_a_deleted_one(app):
    await app.install()
    metadata = {"apiVersion": "v2", "name": app.chart, "version": "2.0.0", "dependencies": []}
    files = {"values.yaml": "widget: {enabled: true}\nsprocket: {enabled: false}\n"}
    for name in ("widget", "sprocket"):
        crd = {"crds/a.yaml": app.definition("size", kind=name.title())}
        files[f"charts/{name}-1.0.0.tgz"] = build_chart(name, "1.0.0", {}, "", crd)
        metadata["dependencies"].append(
            {"name": name, "version": "1.0.0", "condition": f"{name}.enabled"}
        )
    app.release("2.0.0", "size", files=files | {"Chart.yaml": json.dumps(metadata)})

    await app.upgrade(chartVersion="2.0.0", crds="SKIP")
    assert await app.kinds() == {"gadgets"}
    await app.upgrade(crds="CREATE")
    assert await app.kinds() == {"gadgets", "widgets"}

    await app.kubectl("delete", "crd", app.crd)
    await app.update(display_name="Checked")
    assert app.crd in check(await app.when(has_failed), "drift")["error"]
    await app.api.call(REPAIR, **app.key)
    await app.when(is_synced)
    assert await app.kubectl("get", app.crd, "--output=name")

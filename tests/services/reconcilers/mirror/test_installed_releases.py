"""Mirrored Helm releases, beside `helm list`."""

import json
import secrets
from datetime import datetime

import pytest

from entities.mirror.installed_releases import INSTALLED_RELEASES
from entities.releases.release import OWNER_LABEL
from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER, App, app_chart
from tests.support.components.api_proxy import ApiProxy
from tests.support.secret_samples import apply_all, helm_secret
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

LIST = """query ($search: SearchInstalledReleases) {
  infra_listInstalledReleases(search: $search, pagination: {}) { edges { node {
    id metadata { name namespace } spec { chartName chartVersion appVersion }
    status { releaseStatus revision lastDeployedAt uninstalledAt isReadable }
    helmRelease { id spec { values } installedRelease { id } }
  } } }
}"""
UPDATE = """mutation ($name: String!, $kubeconfig: String!) {
  infra_updateBYOKCluster(clusterName: $name, kubeconfig: $kubeconfig) { id }
}"""
FAILING = {
    "bad.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}",
}


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


async def listed(api, namespace, **exact):
    exact |= {"namespace": namespace}
    search = {key: {"matchType": "exact", "exact": value} for key, value in exact.items()}
    return await api.nodes(LIST, search=search)


def as_mirrored(release):
    spec, status = release["spec"], release["status"]
    return (
        *release["metadata"].values(),
        f"{spec['chartName']}-{spec['chartVersion']}",
        spec["appVersion"] or "",
        status["releaseStatus"],
        str(status["revision"]),
        datetime.fromisoformat(status["lastDeployedAt"]).strftime("%F %T"),
    )


async def agreeing(app, status):
    """The mirrored release, once it is what Helm lists. Helm 4 lists every status."""
    keys = ("name", "namespace", "chart", "app_version", "status", "revision")
    rows = json.loads(await app.helm("list", "--output=json"))
    expected = [(*(row[key] for key in keys), row["updated"][:19]) for row in rows]
    assert [row["status"] for row in rows] == ([status] if status else [])

    async def probe():
        found = await listed(app.api, app.namespace)
        assert list(map(as_mirrored, found)) == expected
        return found or [None]

    return (await eventually(probe))[0]


async def upgrade_by_hand(app, version, templates=None):
    archive = app.cluster.directory / f"{app.chart}-{version}.tgz"
    archive.write_bytes(app_chart(app.chart, version, templates))
    await app.helm("upgrade", app.name, archive)


async def test_a_release_is_one_record_that_agrees_with_helm_through_its_life(app):
    await app.helm_by_hand()
    first = await agreeing(app, "deployed")
    await upgrade_by_hand(app, "2.0.0")
    life = [await agreeing(app, "deployed")]
    with pytest.raises(Exception, match="Not_A_Name"):
        await upgrade_by_hand(app, "3.0.0", FAILING)
    life.append(await agreeing(app, "failed"))
    filters = {"chartName": app.chart, "chartVersion": "3.0.0", "releaseStatus": "failed"}
    assert await listed(app.api, app.namespace, **filters) == life[-1:]
    assert not await listed(app.api, app.namespace, releaseStatus="deployed")
    await app.helm("rollback", app.name, "1")
    life.append(await agreeing(app, "deployed"))
    await app.kubectl("delete", "secret", "sh.helm.release.v1.web.v4", "sh.helm.release.v1.web.v3")
    life.append(await agreeing(app, "superseded"))
    await app.helm("uninstall", app.name, "--keep-history")
    life.append(await agreeing(app, "uninstalled"))

    assert {each["id"] for each in life} == {first["id"]}
    assert [each["status"]["revision"] for each in life] == [2, 3, 4, 2, 2]
    assert [bool(each["status"]["uninstalledAt"]) for each in life] == [False] * 4 + [True]
    assert first["helmRelease"] is None

    await app.helm("uninstall", app.name)
    await agreeing(app, None)
    await app.helm_by_hand()
    assert (await agreeing(app, "deployed"))["id"] != first["id"]


async def test_our_release_is_linked_both_ways_and_a_forged_label_links_nothing(app):
    ours = await app.install(values={"greeting": "hi"})
    forged = helm_secret("zebra", app.namespace)
    forged["metadata"]["labels"][OWNER_LABEL] = ours["id"]
    await apply_all(app.cluster, forged)

    async def probe():
        found = {it["metadata"]["name"]: it for it in await listed(app.api, app.namespace)}
        assert [it["status"]["releaseStatus"] for it in found.values()] == ["deployed"] * 2
        return found

    found = await eventually(probe)
    assert found["zebra"]["helmRelease"] is None
    assert found["web"]["helmRelease"] == {
        "id": ours["id"],
        "spec": {"values": {"greeting": "hi"}},
        "installedRelease": {"id": found["web"]["id"]},
    }


async def test_only_a_latest_revision_that_has_changed_is_fetched(
    live_api, live_backend, control_plane
):
    namespace = f"history-{secrets.token_hex(4)}"
    await control_plane.kubectl("create", "namespace", namespace)
    older = (helm_secret("kept", namespace, number, "superseded") for number in range(1, 10))
    damaged = helm_secret("damaged", namespace, status="failed", body=b"not JSON")
    again = helm_secret("again", namespace)
    await apply_all(control_plane, *older, helm_secret("kept", namespace, 10), damaged, again)
    records = live_backend.store.records(INSTALLED_RELEASES, live_api.account)

    async def stored():
        found = await records.documents({"metadata.namespace": namespace})
        return {each["metadata"]["name"]: each for each in found}

    def fetched(proxy):
        lists = proxy.lists(f"/api/v1/namespaces/{namespace}/secrets")
        return sorted(each["fieldSelector"].split(".", 5)[-1] for each in lists)

    async with ApiProxy(control_plane) as proxy:
        await attach(live_api, CLUSTER, proxy.kubeconfig)
        before = await stored()
        assert fetched(proxy) == ["again.v1", "damaged.v1", "kept.v10"]
    assert before["kept"]["status"]["revision"] == 10
    assert before["damaged"]["status"]["releaseStatus"] == "failed"
    assert not before["damaged"]["status"]["isReadable"]

    later = {"first_deployed": "2100-01-01T00:00:00Z", "status": "deployed"}
    await apply_all(control_plane, helm_secret("again", namespace, info=later))
    async with ApiProxy(control_plane) as proxy:
        await live_api.call(UPDATE, name=CLUSTER, kubeconfig=proxy.kubeconfig)

        async def is_replaced():
            return (await stored()).get("again", before["again"])["id"] != before["again"]["id"]

        await eventually(is_replaced)
        assert fetched(proxy) == ["again.v1"]
    assert await stored() | {"again": None} == before | {"again": None}

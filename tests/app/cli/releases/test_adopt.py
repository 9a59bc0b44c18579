"""`fleetgraph adopt release`, against a real API server and beside `helm`."""

import json

import pytest

from entities.events.event import AUDIT
from entities.mirror.rights import read_only_rules
from tests.support.api.limited_releases import holder_of
from tests.support.api.operations import attach
from tests.support.api.releases import CLUSTER, app_chart
from tests.support.api.sample_records import NOWHERE

pytestmark = pytest.mark.slow

HERE = ("-c", CLUSTER)
PASSWORD = "open-sesame-4711"


@pytest.fixture
async def foreign(app):
    await app.helm_by_hand(f"--set=password={PASSWORD}")
    app.publish("1.1.0")
    return app


@pytest.fixture
def adopt(foreign, cli):
    def command(*more, name="web", repository=foreign.repository.url):
        place = ("-n", foreign.namespace)
        return cli("adopt", "release", name, *HERE, *place, "--repo", repository, *more)

    return command


async def objects_of(app):
    return await app.kubectl("get", "configmap/web", "secret/web", "--output=json")


async def value_reads(backend, app):
    events = backend.store.records(AUDIT, app.api.account)
    found = await events.documents({"action": "read_values"})
    return [(each["subjectKind"], each["namespace"], each["displayName"]) for each in found]


async def test_a_release_is_taken_over_unchanged_and_its_manifest_changes_nothing(
    foreign, adopt, cli, live_backend
):
    before = await objects_of(foreign)
    plain = await adopt("-o", "yaml")
    assert (plain.code, "values" in plain.out, "Warning" in plain.err) == (0, False, False)
    assert await value_reads(live_backend, foreign) == []

    whole = await adopt("-o", "json", "--with-values", "--as", "shop", repository=NOWHERE)
    assert json.loads(whole.out) == {
        "kind": "HelmRelease",
        "clusterName": CLUSTER,
        "metadata": {"name": "shop", "namespace": foreign.namespace},
        "spec": {"chartRepoURL": NOWHERE, "chartName": foreign.chart, "chartVersion": "1.0.0"}
        | {"releaseName": "web", "adopt": True, "values": {"password": PASSWORD}},
    }
    assert "could not be fetched" in whole.err
    assert "in clear" in whole.err
    reads = await value_reads(live_backend, foreign)
    assert reads == [("InstalledRelease", foreign.namespace, "web")]

    assert (await adopt("--wait")).lines == [
        "helmrelease/web in home adopting revision 1",
        "helmrelease/web in home ready",
    ]
    assert (await foreign.get())["spec"]["values"] == {"password": PASSWORD}
    assert (await cli("apply", "-f", "-", "--wait", stdin=plain.out)).code == 0
    assert await foreign.helm_history() == [(1, "deployed")]
    assert await objects_of(foreign) == before
    assert (await foreign.get())["spec"]["chartVersion"] == "1.0.0"
    assert "already has the record 'web'" in (await adopt()).err


async def test_what_cannot_be_taken_over_unchanged_is_refused(foreign, adopt, cli):
    archive = foreign.cluster.directory / f"{foreign.chart}-bad.tgz"
    bad = {"bad.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}"}
    archive.write_bytes(app_chart(foreign.chart, "2.0.0", bad))
    with pytest.raises(Exception, match="Not_A_Name"):
        await foreign.helm("upgrade", "web", archive)

    refused, printed = await adopt(), await adopt("-o", "json")

    assert (refused.code, printed.code) == (1, 0)
    assert "revision, 2, is failed" in refused.err
    assert "revision, 2, is failed" in printed.err
    assert json.loads(printed.out)["spec"]["chartVersion"] == "1.0.0"
    assert "No Helm release 'absent'" in (await adopt(name="absent")).err
    assert (await adopt("--with-values")).code == 2
    assert (await cli("get", "releases", "-o", "name")).out == ""


async def test_a_read_only_attachment_is_refused_without_retries(foreign, cli):
    rules = read_only_rules(with_secrets=False)
    await attach(foreign.api, "seen", await foreign.cluster.kubeconfig_for(foreign.chart, rules))
    place = ("-c", "seen", "-n", foreign.namespace)

    refused = await cli("adopt", "release", "web", *place, "--repo", foreign.repository.url)

    assert (refused.code, refused.err.count('cannot list resource "secrets"')) == (1, 1)


async def test_grants_decide_who_reads_and_adopts(foreign, adopt, cli, monkeypatch):
    held, viewer = await holder_of(foreign), await foreign.api.with_role("viewer")
    assert "may have edited Helm's record" in (await adopt()).err

    monkeypatch.setenv("FLEETGRAPH_TOKEN", viewer.token)
    refused = await adopt("-o", "yaml", "--with-values")
    assert (refused.code, refused.out) == (1, "")

    monkeypatch.setenv("FLEETGRAPH_TOKEN", held.api.token)
    elsewhere = await adopt("-o", "yaml", "-n", "default")
    assert (elsewhere.code, "No Helm release" in elsewhere.err) == (1, False)
    assert PASSWORD in (await adopt("-o", "yaml", "--with-values")).out
    assert (await adopt("--wait")).code == 0
    assert await foreign.helm_history() == [(1, "deployed")]

"""The commands for releases, against a real API server and beside `helm`."""

import json

import pytest

from tests.support.api import releases
from tests.support.api.manifests import attached
from tests.support.api.operations import kubeconfig_for
from tests.support.api.release_changes import BLANK_KEY, WORKLOAD, encoded, filling
from tests.support.api.releases import CLUSTER
from tests.support.api.sample_records import NOWHERE

pytestmark = pytest.mark.slow

HERE = ("-c", CLUSTER)


def manifest_of(app, **spec):
    fields = app.input(**spec)
    del fields["displayName"]
    return {"kind": "HelmRelease", "clusterName": CLUSTER} | fields


def text_of(*manifests):
    return json.dumps(manifests)


async def test_a_failed_release_is_called_failed_until_a_retry_deploys_it(app, cli):
    gate = """{{ if not (lookup "v1" "Namespace" "" "NAME") }}
      {{ fail "closed\\nsecond line" }}{{ end }}"""
    app.publish("1.1.0", {"gate.yaml": gate.replace("NAME", f"{app.namespace}-gate")})
    text = text_of(manifest_of(app))
    assert (await cli("apply", "-f", "-", "--wait", stdin=text)).code == 1

    again = await cli("apply", "-f", "-", stdin=text)
    differing = await cli("diff", "-f", "-", stdin=text)
    described = await cli("describe", "release", "web")

    assert (again.code, again.out) == (1, "helmrelease/web in home failed\n")
    assert "closed" in again.err
    assert "fleetgraph retry" in again.err
    assert differing.code == 4
    assert "! has failed" in differing.out
    assert described.lines.index("steps:") < described.lines.index("spec:")
    assert any(line.strip().startswith("second line") for line in described.lines)

    await app.kubectl("create", "namespace", f"{app.namespace}-gate")
    retried = await cli("retry", "-f", "-", "--wait", stdin=text)

    assert retried.lines == ["helmrelease/web in home retrying", "helmrelease/web in home ready"]
    assert await app.helm_history() == [(1, "deployed")]
    assert (await cli("retry", "release/web", *HERE)).out == "helmrelease/web in home is ready\n"
    assert (await cli("apply", "-f", "-", stdin=text)).out == "helmrelease/web in home unchanged\n"


async def test_a_drifted_release_is_shown_so_with_the_version_that_is_deployed(app, cli):
    async def row():
        header, cells = (await cli("get", "releases", *HERE)).rows
        return dict(zip(header, cells, strict=True))

    await app.install(driftIntervalSeconds=1)
    await app.kubectl("patch", "configmap", app.name, '--patch={"data": {"greeting": "edited"}}')
    await app.when(lambda release: release["status"]["drifted"])
    assert (await row())["STATUS"] == "Drifted"

    app.publish("2.0.0")
    await app.update(chartVersion="2.0.0")
    await app.when(releases.has_failed)
    assert (await row())["VERSION"] == "1.0.0"


async def test_history_and_rollback_agree_with_helm(app, cli):
    await app.install(values={"greeting": "first"})
    await app.upgrade(values={"greeting": "second"})

    back = await cli("rollback", "web", *HERE, "--wait")
    assert (back.code, (await app.data())["greeting"]) == (0, "first")
    await cli("rollback", "release/web", *HERE, "--revision", "2", "--wait")
    assert (await app.data())["greeting"] == "second"

    table = await cli("history", "release", "web", *HERE)
    listed = json.loads((await cli("history", "web", *HERE, "-o", "json")).out)
    expected = await app.helm_history()
    assert [(int(row[0]), row[2]) for row in table.rows[1:]] == expected
    assert [(each["revision"], each["status"]) for each in listed] == expected
    assert table.rows[1][3] == f"{app.chart}-1.0.0"
    assert (await cli("rollback", "web", *HERE, "--revision", "9")).code == 1
    assert "--revision 2" in (await cli("rollback", "web", "2", *HERE)).err
    assert (await cli("history", "cluster/home")).code == 2
    assert (await cli("history", "web")).code == 2


async def test_a_name_that_is_reused_for_another_namespace_gets_the_remedy(app, cli):
    first, second = manifest_of(app), manifest_of(app)
    second["metadata"]["namespace"] = other = f"{app.namespace}-b"
    together = await cli("apply", "-f", "-", stdin=text_of(first, second))
    await app.install()
    later = await cli("apply", "-f", "-", stdin=text_of(second))
    reused = releases.release_input("web", other, **second["spec"])
    created = (await app.api.post(releases.CREATE, cluster=CLUSTER, release=reused)).json()

    for refusal in (together.err, later.err, created["errors"][0]["message"]):
        assert f"metadata.name, such as 'web-{other}', and spec.releaseName: web" in refusal

    second["metadata"]["name"], second["spec"]["releaseName"] = f"web-{other}", "web"
    assert (await cli("apply", "-f", "-", "--wait", stdin=text_of(second))).code == 0
    app.namespace = other
    assert await app.helm_releases() == ["web"]


async def test_a_dry_run_refuses_what_would_not_deploy_and_changes_nothing(app, cli):
    faults = {
        "chartName": ("absent", "absent"),
        "chartVersion": ("9.9.9", "9.9.9"),
        "values": ({"refuse": True}, "refused none"),
        "chartRepoURL": (NOWHERE, "127.0.0.1"),
    }
    for field, (value, words) in faults.items():
        text = text_of(manifest_of(app, **{field: value}))
        for command in (["apply", "--dry-run"], ["diff"]):
            refused = await cli(*command, "-f", "-", stdin=text)
            assert (refused.code, refused.out) == (1, ""), field
            assert words in refused.err

    passed = await cli("apply", "--dry-run", "-f", "-", stdin=text_of(manifest_of(app)))

    assert (passed.code, passed.err) == (0, "")
    assert (await cli("get", "releases", "-o", "name")).out == ""
    assert app.namespace not in await app.cluster.kubectl("get", "namespaces")


async def test_a_diff_shows_values_objects_drift_and_conflicts(app, cli):
    def diff(**values):
        return cli("diff", "-f", "-", stdin=text_of(manifest_of(app, values=values)))

    installed = {"greeting": "old", "password": "marker-old"}
    await app.install(values=installed)
    assert (await diff(**installed)).code == 0

    changed = await diff(greeting="new", password="marker-new")
    lines = [line.strip() for line in changed.lines]
    assert changed.code == 4
    assert '~ spec.values.greeting: "old" -> "new"' in lines
    assert "~ spec.values.password: (hidden)" in lines
    assert {f"~ ConfigMap {app.namespace}/web", "-  greeting: old", "+  greeting: new"} <= {*lines}
    assert "marker" not in changed.out + changed.err

    await app.kubectl("delete", "configmap", "web")
    drifted = await diff(**installed)
    assert (drifted.code, "has drifted" in drifted.out) == (4, True)
    assert f"    + ConfigMap {app.namespace}/web" in drifted.lines
    assert (await cli("repair", "web", *HERE, "--wait")).code == 0
    assert ((await diff(**installed)).code, (await app.data())["greeting"]) == (0, "old")

    await app.kubectl("patch", "configmap", "web", '--patch={"data": {"greeting": "edited"}}')
    blocked = await diff(**installed, extra={"a": 1})
    assert blocked.code == 1
    assert "data.greeting, set by kubectl-patch" in blocked.err


async def test_without_its_cluster_a_chart_is_rendered_alone_and_the_rest_is_named(app, cli):
    def dry_run(cluster, **spec):
        release = manifest_of(app, **spec) | {"clusterName": cluster["metadata"]["name"]}
        return cli("apply", "--dry-run", "-f", "-", stdin=text_of(cluster, release))

    new, down = attached("new"), attached("down", kubeconfig=kubeconfig_for(NOWHERE, "token"))
    await cli("apply", "-f", "-", stdin=text_of(down))
    for cluster, cause in ((new, "does not exist yet"), (down, "is not up yet")):
        passed = await dry_run(cluster)
        assert passed.code == 0
        assert "not fully checked. The chart renders, but was not compared" in passed.err
        assert cause in passed.err
    assert (await dry_run(new, chartName="absent")).code == 1
    assert (await dry_run(new, values={"refuse": True})).code == 1

    needy = '{{ if not (.Capabilities.APIVersions.Has "a.example/v1") }}{{ fail "no a" }}{{ end }}'
    app.publish("1.1.0", {"needy.yaml": needy})
    undecided = await dry_run(new)
    assert undecided.code == 0
    assert "could not be rendered without its cluster" in undecided.err


async def test_a_kind_that_another_manifest_may_bring_is_not_checked(app, cli):
    app.publish("1.1.0", {"x.yaml": "apiVersion: x.example/v1\nkind: X\nmetadata: {name: x}"})
    user, other = manifest_of(app), manifest_of(app, chartVersion="1.0.0")
    other["metadata"]["name"] = "operator"

    alone = await cli("apply", "--dry-run", "-f", "-", stdin=text_of(user))
    together = await cli("apply", "--dry-run", "-f", "-", stdin=text_of(user, other))

    assert (alone.code, together.code) == (1, 0)
    assert "helmrelease/web in home: not fully checked" in together.err
    assert 'no matches for kind "X"' in together.err


async def test_upgrade_moves_within_the_range_and_retry_installs_what_was_uninstalled(app, cli):
    await app.install(chartVersion="^1", driftIntervalSeconds=1)
    app.publish("2.0.0")
    assert "has no newer version within ^1" in (await cli("upgrade", "web", *HERE)).out

    app.publish("1.1.0")
    upgraded = await cli("upgrade", "web", *HERE, "--wait")
    assert upgraded.lines[0] == "helmrelease/web in home upgrading to 1.1.0"
    assert f"{app.chart}-1.1.0" in await app.helm("list")

    await app.helm("uninstall", "web")
    await app.when(lambda release: not release["status"]["isReady"])
    retried = await cli("retry", "release/web", *HERE, "--wait")
    assert (retried.code, await app.helm_releases()) == (0, ["web"])


def sending(app, cli):
    def send(*command, **spec):
        return cli(*command, "-f", "-", stdin=text_of(manifest_of(app, **spec)))

    return send


async def test_a_diff_prints_no_credential_that_a_chart_puts_outside_a_secret(app, cli):
    settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {line: LINE}}"
    line = '"connect db as app with {{ .Values.password }}"'
    app.publish("2.0.0", {"app.yaml": WORKLOAD, "settings.yaml": settings.replace("LINE", line)})

    def values(turn):
        return {"password": f"marker-{turn}", "env": [{"name": "TURN", "value": turn}]}

    await app.install(values=values("old"))
    await app.kubectl("set", "env", "deployment/app", "API_TOKEN=marker-live")

    shown = await sending(app, cli)("diff", values=values("new"))

    assert "marker" not in shown.out + shown.err
    assert {
        "- line: connect db as app with (hidden 1)",
        "+ line: connect db as app with (hidden 2)",
        "+ value: new",
        "- name: API_TOKEN",
    } <= {" ".join(line.split()) for line in shown.lines}


async def test_an_adoption_with_some_of_the_values_deletes_nothing_unasked(app, cli):
    send, partial = sending(app, cli), {"adopt": True, "values": {"greeting": "hi"}}
    await app.helm_by_hand("--set=pod.image=none.invalid/none,pod.script=sleep")

    refusals = [await send("diff", **partial), await send("apply", "--wait", **partial)]

    assert "/web" in await app.kubectl("get", "deployments", "--output=name")
    for refused in refusals:
        assert (refused.code, "Deployment web" in refused.err) == (1, True)
        assert "helm get values" in refused.err
    assert await app.helm_history() == [(1, "deployed")]
    assert (await send("apply", "--wait", forceConflicts=True, **partial)).code == 0
    assert not await app.kubectl("get", "deployments", "--output=name")


async def test_a_change_that_stopped_at_a_conflict_can_be_taken_back(app, cli):
    send = sending(app, cli)
    app.publish("2.0.0", {"key.yaml": BLANK_KEY})
    await app.install(values={"greeting": "old"})
    await app.kubectl(*filling("secret/serving", "rotator", {"data": {"tls.key": encoded("key")}}))

    assert (await send("apply", "--wait", values={"greeting": "new"})).code == 1
    assert (await cli("retry", "release", "web", *HERE, "--wait")).code == 1
    assert (await send("apply", "--dry-run", values={"greeting": "old"})).code == 0
    assert (await send("apply", "--wait", values={"greeting": "old"})).code == 0

    assert (await send("apply", "--wait", values={"greeting": "new"})).code == 1
    assert (await cli("rollback", "web", *HERE, "--wait")).code == 0

    assert await app.helm_history() == [(1, "deployed")]
    assert (await app.get())["spec"]["values"] == {"greeting": "old"}
    assert encoded("key") in await app.kubectl("get", "secret/serving", "--output=yaml")


async def test_a_dry_run_fails_on_an_object_that_the_cluster_refuses(app, cli):
    send = sending(app, cli)
    app.publish("2.0.0", {"app.yaml": WORKLOAD})
    misspelt = {"env": [{"name": "A", "valu": "1"}]}
    new = await send("apply", "--dry-run", values=misspelt)
    assert (new.code, "valu: field not declared" in new.err) == (1, True)
    assert "try again later" not in new.err

    await app.install()
    reselected = {"app.yaml": WORKLOAD.replace("{app: app}", "{app: other}")}
    app.publish("3.0.0", reselected)
    changed = await send("apply", "--dry-run", chartVersion="3.0.0")
    assert (changed.code, "field is immutable" in changed.err) == (1, True)

    # A script or a hook may delete the Deployment first.
    hook = "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: HOOK}}}"
    app.publish("4.0.0", reselected | {"hook.yaml": hook.replace("HOOK", "pre-upgrade")})
    for spec in ({"chartVersion": "3.0.0", "preInstall": "true"}, {"chartVersion": "4.0.0"}):
        warned = await send("apply", "--dry-run", **spec)
        assert (warned.code, "field is immutable" in warned.err) == (0, True)

"""Releases in namespaces that grants hold, against a real API server and its RBAC."""

import base64
import gzip
import json

import pytest
from aiohttp.web import json_response

from tests.support.api.bindings import bindings_when
from tests.support.api.grants import delete_grant
from tests.support.api.limited_releases import (
    assert_confined,
    binding,
    config_map,
    groups_of,
    holder_of,
    template,
)
from tests.support.api.manifests import APPLY
from tests.support.api.operations import attach, is_synced
from tests.support.api.releases import (
    CLUSTER,
    CREATE,
    DELETE,
    DIFF,
    NEVER_READY,
    ROLLBACK,
    UPDATE,
    App,
    check,
    has_failed,
    release_input,
)
from tests.support.api.templates import INSTALL, service
from tests.support.components.api_proxy import ApiProxy
from tests.support.components.charts import build_chart

pytestmark = pytest.mark.slow

REPAIR = """mutation ($cluster: String!, $name: String!) {
  infra_repairHelmRelease(clusterName: $cluster, name: $name) { id }
}"""
MANIFEST = """query ($cluster: String!, $name: String!) {
  infra_getHelmRelease(clusterName: $cluster, name: $name) { manifest }
}"""


@pytest.fixture
async def app(live_api, control_plane, chart_repo):
    await attach(live_api, CLUSTER, control_plane.kubeconfig)
    return App(live_api, control_plane, chart_repo)


async def run_as(app, rights, **spec):
    release = release_input(app.name, **spec) | {"runAs": rights}
    await app.api.call(UPDATE, cluster=CLUSTER, release=release)
    return await app.when(is_synced)


async def end_grant(app, held):
    await delete_grant(app.api, held.api.name)
    group = f"fleetgraph:member:{app.namespace}"
    await bindings_when(app.api, CLUSTER, lambda it: group not in it["groups"])


async def rewrite_record(app, revision, edit):
    """As any member of the namespace can."""
    name = f"sh.helm.release.v1.{app.name}.v{revision}"
    stored = json.loads(await app.kubectl("get", "secret", name, "--output=json"))["data"]
    content = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(stored["release"]))))
    edit(content)
    data = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode()))).decode()
    await app.kubectl("patch", "secret", name, "--patch", json.dumps({"data": {"release": data}}))


def adding(body):
    return lambda content: content.update(
        manifest=f"{content['manifest']}\n---\n{json.dumps(body)}"
    )


async def exists(app, *what):
    return bool(await app.cluster.kubectl("get", *what, "--ignore-not-found", "--output=name"))


async def test_a_holders_release_has_their_rights_until_an_admin_says_otherwise(app):
    held = await assert_confined(app)
    limited, crb = await groups_of(app), ("clusterrolebinding", f"{app.namespace}-other")

    for reader in (held, app):
        for version, right in (("2.0.0", "clusterrolebindings"), ("2.3.0", "get secrets")):
            wanted = release_input(app.name, chartVersion=version)
            refusal = await reader.api.refusal(DIFF, cluster=CLUSTER, release=wanted)
            assert (refusal["code"], right in refusal["message"]) == ("BAD_INPUT", True)

    await held.upgrade(values={"greeting": "second"})
    await held.api.call(ROLLBACK, **held.key)
    await held.when(is_synced)
    await app.kubectl("delete", "configmap", app.name)
    await held.api.call(REPAIR, **held.key)
    await held.when(is_synced)
    assert (await app.data())["greeting"] == "hello"

    manifest = (await app.api.one(MANIFEST, **app.key))["manifest"]
    assert manifest["runAs"] == "NAMESPACE"
    assert (await app.api.one(APPLY, records=[manifest]))["records"][0]["outcome"] == "unchanged"
    await app.update(chartVersion="2.0.0")
    assert check(await app.when(has_failed), "deploy")["reason"] == "PERMISSION"
    assert (await groups_of(app), await exists(app, *crb)) == (limited, False)

    await run_as(app, "CALLER")
    assert (await groups_of(app), await exists(app, *crb)) == (None, True)
    assert "cannot vouch" in (await app.api.refusal(ROLLBACK, **app.key, revision=2))["message"]

    change = {"cluster": CLUSTER, "release": release_input(app.name, chartVersion="1.0.0")}
    for query, variables in (
        (UPDATE, change),
        (DIFF, change),
        (REPAIR, app.key),
        (DELETE, app.key),
        (DELETE, app.key | {"force": True}),
    ):
        refusal = await held.api.refusal(query, **variables)
        assert (refusal["code"], "ClusterRoleBinding" in refusal["message"]) == ("FORBIDDEN", True)
    await app.delete()
    await app.gone()
    assert not await exists(app, *crb)


async def test_a_holder_takes_over_a_release_that_fits_their_namespace(app):
    await app.install(values={"password": "marker-secret"})
    second = f"{app.namespace}-second"
    held, teammate = await holder_of(app, second), await holder_of(app)
    assert (await held.get())["spec"]["values"] == {"password": "marker-secret"}

    await held.upgrade(correctDrift=True)
    assert len(await groups_of(app)) == 2
    await teammate.upgrade(values={"greeting": "narrower"})
    app.publish("2.0.0", template(config_map(second)))
    await held.update(chartVersion="2.0.0")
    assert second in check(await held.when(has_failed), "deploy")["error"]

    await run_as(held, "CALLER")
    assert await exists(app, "configmap", "planted", f"--namespace={second}")
    assert (await teammate.api.refusal(DELETE, **app.key))["code"] == "FORBIDDEN"
    await held.delete()
    await app.gone()
    assert await app.helm_releases() == []


async def test_wider_rights_never_act_on_a_record_that_a_holder_may_have_written(app):
    await app.install()
    await app.upgrade(values={"greeting": "second"})
    await end_grant(app, await holder_of(app))
    planted = binding("ClusterRoleBinding", app.namespace, "view")
    foreign = config_map("default", app.namespace)
    await app.cluster.apply(foreign)
    await app.api.call(ROLLBACK, **app.key)
    await app.when(is_synced)

    await rewrite_record(app, 2, lambda it: it.update(config={"greeting": "theirs"}))
    assert "cannot vouch" in (await app.api.refusal(ROLLBACK, **app.key, revision=2))["message"]

    await rewrite_record(app, 3, adding(planted))
    await app.api.call(REPAIR, **app.key)
    assert (await app.when(is_synced))["status"]["revision"] == 4
    assert not await exists(app, "clusterrolebinding", app.namespace)

    await rewrite_record(app, 4, adding(foreign))
    await app.update(values={"greeting": "third"})
    assert check(await app.when(has_failed), "deploy")["reason"] == "UNTRUSTED"
    await app.delete()
    assert check(await app.when(has_failed), "uninstall")["reason"] == "UNTRUSTED"
    await app.kubectl("delete", "secret", f"sh.helm.release.v1.{app.name}.v4")

    hook = {"name": app.namespace, "events": ["pre-delete"], "manifest": json.dumps(planted)}
    await rewrite_record(app, 3, lambda it: it.update(hooks=[hook]))
    await app.delete()
    assert "skipHooks" in check(await app.when(has_failed), "uninstall")["error"]
    await app.delete(skipHooks=True)
    await app.gone()
    assert not await exists(app, "clusterrolebinding", app.namespace)
    assert await exists(app, "configmap", app.namespace, "--namespace=default")


async def test_helm_deletes_nothing_foreign_that_the_check_of_a_record_misses(app):
    hook = config_map(app.namespace, **{"helm.sh/hook": "pre-upgrade"})
    app.publish("1.0.0", template(hook))
    await app.install()
    await holder_of(app)
    foreign = config_map("default", app.namespace)
    await app.cluster.apply(foreign)
    # Helm reads every JSON object of such a manifest, and a YAML parser only the first.
    stream = json.dumps(config_map(app.namespace, "absent")) + json.dumps(foreign)
    await rewrite_record(app, 1, lambda it: it.update(manifest=stream))

    await app.update(values={"greeting": "second"})

    settled = await app.when(lambda it: has_failed(it) or is_synced(it))
    assert await exists(app, "configmap", app.namespace, "--namespace=default")
    assert "not the release's to delete" in check(settled, "deploy")["error"]
    await app.cluster.kubectl("delete", "configmap", app.namespace, "--namespace=default")
    await app.upgrade()


async def test_a_wider_adoption_takes_nothing_from_a_record_that_a_holder_may_have_written(app):
    held = await holder_of(app)
    await app.helm_by_hand("--set=greeting=theirs")
    await rewrite_record(app, 1, adding(binding("ClusterRoleBinding", app.namespace, "view")))

    refusal = await app.api.refusal(DIFF, cluster=CLUSTER, release=app.input(adopt=True))
    assert "helm get values" in refusal["message"]
    await app.create(adopt=True, correctDrift=True)
    settled = await app.when(lambda it: has_failed(it) or is_synced(it))
    assert not await exists(app, "clusterrolebinding", app.namespace)
    assert (check(settled, "deploy")["reason"], settled["spec"]["values"]) == ("UNTRUSTED", {})

    adopted = await app.upgrade(values={"greeting": "theirs"})
    assert (adopted["status"]["revision"], adopted["status"]["drifted"]) == (2, False)
    assert not await exists(app, "clusterrolebinding", app.namespace)

    held.name = "own"
    await held.helm_by_hand("--set=greeting=theirs")
    adopted = await held.install(adopt=True)
    assert (adopted["status"]["revision"], adopted["spec"]["values"]) == (1, {"greeting": "theirs"})


async def test_running_a_charts_hooks_leaves_its_revisions_trusted(app):
    hook = config_map(app.namespace, **{"helm.sh/hook": "pre-install,pre-delete"})
    app.publish("1.0.0", template(hook))
    await holder_of(app)

    await app.create(values=NEVER_READY, wait=True, timeoutSeconds=2)
    assert check(await app.when(has_failed), "deploy")["reason"] == "HELM"
    await app.delete()
    await app.gone()


async def test_an_admin_deletes_a_release_that_lacks_the_rights_to_uninstall_itself(app):
    app.publish("1.0.0", template(binding("ClusterRoleBinding", app.namespace, "view")))
    await app.install()
    await holder_of(app)
    handed_over = release_input(app.name) | {"runAs": "NAMESPACE"}
    await app.api.call(UPDATE, cluster=CLUSTER, release=handed_over)
    assert check(await app.when(has_failed), "deploy")["reason"] == "PERMISSION"

    await app.delete()

    await app.gone()
    assert not await exists(app, "clusterrolebinding", app.namespace)


async def test_a_release_waits_for_its_binding_and_outlives_its_grant(app):
    hook = config_map(app.namespace, **{"helm.sh/hook": "pre-delete"})
    app.publish("1.0.0", template(hook))
    wanted = app.input() | {"runAs": "NAMESPACE"}
    await app.api.call(CREATE, cluster=CLUSTER, release=wanted)
    await app.when(lambda it: "does not bind" in check(it, "connection").get("message", ""))
    held = await holder_of(app)
    await app.when(is_synced)

    await end_grant(app, held)
    await app.update(driftIntervalSeconds=1, preUninstall="true")
    assert check(await app.when(has_failed), "connection")["reason"] == "NO_BINDING"
    assert await app.helm_history() == [(1, "deployed")]

    await app.delete()
    assert "skipHooks" in check(await app.when(has_failed), "connection")["error"]
    await app.delete(skipHooks=True)
    await app.gone()
    assert await app.helm_releases() == []
    assert not await exists(app, "configmap", "planted", f"--namespace={app.namespace}")


async def test_a_holder_installs_templates_and_scripts_but_no_crd(app):
    held = await holder_of(app)
    wanted = service("redis", namespace=app.namespace)
    await held.api.call(INSTALL, cluster=CLUSTER, service=wanted)
    held.name = "db"
    await held.when(is_synced)
    assert await groups_of(held) == [f"fleetgraph:member:{app.namespace}"]

    held.name, group = app.name, f"{app.namespace}.example.com"
    version = {"name": "v1", "served": True, "storage": True}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"things.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    }
    app.repository.publish(
        build_chart(app.chart, "2.0.0", {}, files={"crds/a.json": json.dumps(crd)})
    )
    await held.create(preInstall="true")
    assert "customresourcedefinitions" in check(await held.when(has_failed), "deploy")["error"]
    assert not await app.kubectl("get", "jobs", "--output=name")

    await app.cluster.apply(crd)
    await app.cluster.kubectl("wait", "--for=condition=Established", f"crd/things.{group}")
    await held.update()
    # The control plane has no nodes, so the script never starts.
    await held.when(lambda it: "nodes" in check(it, "preInstall").get("message", ""))
    assert await app.kubectl("get", "jobs", "--output=name")
    await held.upgrade(preInstall="")
    await app.cluster.kubectl("delete", "crd", f"things.{group}")


async def test_nothing_runs_through_a_gateway_that_drops_impersonation(
    live_api, control_plane, chart_repo
):
    as_admin = {"status": {"userInfo": {"username": "admin"}, "allowed": True}}
    async with ApiProxy(control_plane) as gateway:
        gateway.intercept = lambda got: json_response(as_admin) if got.method == "POST" else None
        await attach(live_api, CLUSTER, gateway.kubeconfig)
        app = App(live_api, control_plane, chart_repo)
        await app.api.call(CREATE, cluster=CLUSTER, release=app.input() | {"runAs": "NAMESPACE"})

        await app.when(
            lambda it: "ignores impersonation" in check(it, "connection").get("message", "")
        )
        assert not [each for each in gateway.requests if app.namespace in str(each)]

"""Plugins against a real API server and Job controller. The tests decide how each pod ends."""

import secrets

import pytest

from entities.plugins.installation import INSTALLATIONS
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.operations import DELETE_WITH_CONTENTS, attach, create_cluster
from tests.support.api.plugins import (
    CREATE,
    DELETE,
    FORGET,
    GET,
    RELABEL,
    RETRY,
    UPDATE,
    change,
    installations,
    plugin_input,
    plugin_is_gone,
    plugin_when,
    pod,
)
from tests.support.lost_clusters import misdirect
from tests.support.pods import client_for, finish_pod, pods_in
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

PROD = {"env": "prod"}
RECONNECT = """mutation ($name: String!, $kubeconfig: String, $confirm: Boolean) {
  infra_updateBYOKCluster(
    clusterName: $name, kubeconfig: $kubeconfig, confirmDifferentCluster: $confirm
  ) { id }
}"""


class Namespace:
    def __init__(self, kube):
        self.kube, self.name = kube, f"plugin-{secrets.token_hex(4)}"

    def plugin(self, **spec):
        return plugin_input(self.name, **{"install": pod("in"), "uninstall": pod("out"), **spec})

    async def pending(self, script):
        async def probe():
            pods = await pods_in(self.kube, self.name)
            found = [each for each in pods if each["status"]["phase"] == "Pending"]
            assert [each["spec"]["containers"][0]["command"][-1] for each in found] == [script]
            return found[0]

        return await eventually(probe)

    async def finish(self, script, code=0):
        await finish_pod(self.kube, await self.pending(script), code)

    async def jobs(self):
        listed = await self.kube.get(f"/apis/batch/v1/namespaces/{self.name}/jobs")
        return [each["metadata"]["uid"] for each in listed["items"]]


@pytest.fixture
async def namespace(control_plane):
    async with client_for(control_plane.kubeconfig) as kube:
        yield Namespace(kube)


@pytest.fixture
async def api(live_api):
    yield live_api
    await live_api.call(DELETE, force=True)


@pytest.fixture
async def installed(api, control_plane, namespace):
    await attach(api, "one", control_plane.kubeconfig, labels=PROD)
    await api.call(CREATE, p=namespace.plugin())
    await namespace.finish("in")
    return await plugin_when(api, {"one": "installed"})


@pytest.fixture
def nowhere(control_plane):
    return control_plane.kubeconfig.replace(f":{control_plane.port}", f":{free_port()}")


def last_run(plugin, cluster="one"):
    return installations(plugin)[cluster]["lastRun"]


async def test_a_late_cluster_gets_the_plugin_and_loses_it_with_its_label(
    api, control_plane, namespace
):
    await api.call(CREATE, p=namespace.plugin())
    await attach(api, "one", control_plane.kubeconfig)
    assert (await plugin_when(api, {}))["status"]["isReady"]

    await api.call(RELABEL, name="one", labels=PROD)
    assert not (await plugin_when(api, {"one": "installing"}))["status"]["isReady"]
    await namespace.finish("in")
    plugin = await plugin_when(api, {"one": "installed"})
    assert (plugin["status"]["isReady"], plugin["syncStatus"]["state"]) == (
        True,
        "UPDATED_AT_AGENT",
    )

    await api.call(RELABEL, name="one", labels={})
    await plugin_when(api, {"one": "uninstalling"})
    await namespace.finish("out")
    await plugin_when(api, {})
    assert await namespace.jobs() == []


async def test_the_api_server_takes_every_field_of_a_pod(api, control_plane, namespace):
    key, files = {"name": "s", "key": "k", "optional": True}, [{"key": "k", "path": "p", "mode": 1}]
    container = pod("in")["containers"][0] | {
        "args": ["a"],
        "workingDir": "/tmp",
        "imagePullPolicy": "Never",
        "env": [
            {"name": "A", "value": "s3cret"},
            {"name": "B", "valueFrom": {"secretKeyRef": key}},
            {"name": "C", "valueFrom": {"configMapKeyRef": key}},
            {"name": "D", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "envFrom": [{"secretRef": {"name": "s"}, "prefix": "P"}, {"configMapRef": {"name": "c"}}],
        "volumeMounts": [{"name": "a", "mountPath": "/a", "subPath": "x", "readOnly": True}],
        "resources": {"requests": {"cpu": "10m"}, "limits": {"memory": "64Mi"}},
        "securityContext": {
            **dict.fromkeys(["runAsNonRoot", "readOnlyRootFilesystem", "privileged"], True),
            "allowPrivilegeEscalation": True,
            "runAsUser": 7,
            "runAsGroup": 8,
            "capabilities": {"add": ["NET_ADMIN"], "drop": ["ALL"]},
            "seccompProfile": {"type": "Localhost", "localhostProfile": "p.json"},
        },
    }
    install = pod() | {
        "containers": [container],
        "initContainers": [{"name": "first", "image": "busybox"}],
        "volumes": [
            {"name": "a", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}},
            {"name": "b", "configMap": {"name": "c", "items": files, "defaultMode": 493}},
            {"name": "c", "secret": {"secretName": "s", "optional": True}},
            {"name": "d", "hostPath": {"path": "/etc", "type": "Directory"}},
            {"name": "e", "persistentVolumeClaim": {"claimName": "c", "readOnly": True}},
        ],
        "tolerations": [{"key": "k", "operator": "Exists", "effect": "NoSchedule"}],
        "serviceAccountName": "default",
        "imagePullSecrets": [{"name": "registry"}],
        "priorityClassName": "system-cluster-critical",
        "hostNetwork": True,
        "hostPID": True,
    }
    await attach(api, "one", control_plane.kubeconfig, labels=PROD)
    await api.call(CREATE, p=namespace.plugin(install=install))

    def assert_holds(found, sent):
        if isinstance(sent, dict | list):
            for key, value in sent.items() if isinstance(sent, dict) else enumerate(sent):
                assert_holds(found[key], value)
        else:
            assert found == sent

    assert_holds((await namespace.pending("in"))["spec"], install)


async def test_only_a_changed_install_runs_again(api, namespace, installed):
    jobs = await namespace.jobs()
    await api.call(UPDATE, p={"metadata": {"name": "addon", "labels": PROD}, "displayName": "New"})
    await api.call(RELABEL, name="one", labels=PROD | {"more": "labels"})
    same = {"install": pod("in"), "uninstall": pod("other"), "timeoutSeconds": 99}
    await api.call(UPDATE, p=change(targets={"clusterNames": ["one", "typo"]}, **same))
    plugin = await plugin_when(api, {"one": "installed"})
    assert (last_run(plugin), await namespace.jobs()) == (last_run(installed), jobs)
    assert "not attached: typo" in plugin["status"]["checks"]["targets"]["message"]

    await api.call(UPDATE, p=change(install=pod("second")))
    await namespace.pending("second")
    await api.call(UPDATE, p=change(install=pod("third")))
    await namespace.finish("third")
    assert last_run(await plugin_when(api, {"one": "installed"}))["specRevision"] == 3
    assert len(await namespace.jobs()) == 1


async def test_a_restart_takes_up_a_running_job_and_repeats_no_finished_one(
    mongo_url, tmp_path, control_plane, namespace
):
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend,
        client_of(backend) as http,
    ):
        api = await Api(http, OPERATOR_TOKEN).new_account()
        async with reconciling(backend):
            await attach(api, "one", control_plane.kubeconfig, labels=PROD)
            await api.call(CREATE, p=namespace.plugin())
            running = await namespace.pending("in")
        await finish_pod(namespace.kube, running, 0)
        async with reconciling(backend):
            installed = await plugin_when(api, {"one": "installed"})

        # Only the record can now tell that the install has run.
        await control_plane.kubectl("delete", "jobs", "--all", "--namespace", namespace.name)
        await api.call(UPDATE, p=change(targets={"selector": ""}))
        await create_cluster(api, "two", kubeconfig=control_plane.kubeconfig)
        async with reconciling(backend):
            await namespace.finish("in")
            plugin = await plugin_when(api, {"one": "installed", "two": "installed"})
        assert last_run(plugin) == last_run(installed)
        assert len(await namespace.jobs()) == 1


async def test_a_failed_install_says_why_and_can_be_retried(api, control_plane, namespace):
    await attach(api, "one", control_plane.kubeconfig, labels=PROD)
    await api.call(CREATE, p=namespace.plugin())
    await namespace.finish("in", code=7)
    failed = await plugin_when(api, {"one": "install_failed"})
    assert failed["syncStatus"]["state"] == "ERRORED_AT_AGENT"
    assert "exited with code 7. Call infra_retryClusterPlugin" in failed["syncStatus"]["error"]
    assert (await api.refusal(FORGET, cluster="one"))["code"] == "CONFLICT"

    assert (await api.one(RETRY, cluster="one"))["syncStatus"]["state"] == "IN_QUEUE"
    await namespace.finish("in")
    assert (await plugin_when(api, {"one": "installed"}))["status"]["isReady"]


async def test_deleting_waits_for_the_uninstall_which_can_fail_and_be_retried(
    api, namespace, installed
):
    await api.call(DELETE)
    plugin = await plugin_when(api, {"one": "uninstalling"})
    assert plugin["syncStatus"]["state"] == "DELETING_AT_AGENT"
    await namespace.finish("out", code=2)
    error = (await plugin_when(api, {"one": "uninstall_failed"}))["syncStatus"]["error"]
    assert "exited with code 2" in error
    assert "force: true" in error

    await api.call(RETRY)
    await namespace.finish("out")
    await plugin_is_gone(api)
    assert await namespace.jobs() == []


async def test_a_failed_uninstall_runs_again_once_corrected_or_is_given_up(
    api, namespace, installed
):
    await api.call(UPDATE, p=change(targets={"clusterNames": []}))
    await namespace.finish("out", code=1)
    await plugin_when(api, {"one": "uninstall_failed"})
    await api.call(UPDATE, p=change(uninstall=pod("corrected")))
    await namespace.finish("corrected", code=1)
    plugin = await plugin_when(api, {"one": "uninstall_failed"})
    assert "infra_forgetClusterPluginInstallation" in plugin["syncStatus"]["error"]

    await api.call(FORGET, cluster="one")
    assert (await plugin_when(api, {}))["status"]["isReady"]


async def test_deleting_without_an_uninstall_stops_a_running_install(api, control_plane, namespace):
    await attach(api, "one", control_plane.kubeconfig, labels=PROD)
    await api.call(CREATE, p=namespace.plugin(uninstall=None))
    await namespace.pending("in")

    await api.call(DELETE)
    await plugin_is_gone(api)
    assert await namespace.jobs() == []


async def test_clusters_that_cannot_be_reached_delay_no_other_and_catch_up(
    api, control_plane, namespace, nowhere
):
    await create_cluster(api, "dead", labels=PROD, kubeconfig=nowhere)
    await create_cluster(api, "later", labels=PROD)
    await attach(api, "one", control_plane.kubeconfig, labels=PROD)
    await api.call(CREATE, p=namespace.plugin(uninstall=None))
    await namespace.finish("in")
    phases = {"dead": "unreachable", "later": "unreachable", "one": "installed"}
    error = (await plugin_when(api, phases))["syncStatus"]["error"]
    assert "2 of 3 clusters" in error
    assert "dead: cannot connect" in error
    assert "later: The cluster has no credentials yet" in error

    await api.call(RECONNECT, name="later", kubeconfig=control_plane.kubeconfig)
    await namespace.finish("in")
    await plugin_when(api, phases | {"later": "installed"})

    # Nothing ever ran on the dead cluster, so nothing has to be removed from it.
    await api.call(DELETE)
    await plugin_is_gone(api)


async def test_an_unreachable_cluster_holds_up_the_uninstall_and_offers_force(
    api, live_backend, namespace, installed, nowhere
):
    await misdirect(api, "one", nowhere)
    await api.call(RELABEL, name="one", labels={})
    await plugin_when(api, {"one": "unreachable"})
    await api.call(RELABEL, name="one", labels=PROD)
    assert last_run(await plugin_when(api, {"one": "installed"})) == last_run(installed)

    await api.call(DELETE)
    error = (await plugin_when(api, {"one": "unreachable"}))["syncStatus"]["error"]
    assert "cannot connect" in error
    assert "force: true" in error
    await api.call(DELETE, force=True)
    assert (await api.refusal(GET))["code"] == "NOT_FOUND"
    assert await live_backend.store.records(INSTALLATIONS, api.account).all({}) == []


async def test_detaching_a_cluster_uninstalls_nothing(api, namespace, installed):
    jobs = await namespace.jobs()
    await api.call(DELETE_WITH_CONTENTS, name="one")
    await plugin_when(api, {})
    await api.call(DELETE)
    await plugin_is_gone(api)
    assert await namespace.jobs() == jobs


async def test_another_cluster_behind_the_same_name_is_not_touched_until_it_is_confirmed(
    api, other_control_plane, namespace, installed
):
    other = other_control_plane
    # Credentials that cannot be checked when they are given are checked before each use.
    await misdirect(api, "one", other.kubeconfig)
    await api.call(UPDATE, p=change(install=pod("second")))

    async def is_refused():
        return "another cluster" in installations(await api.one(GET))["one"]["message"]

    await eventually(is_refused)
    async with client_for(other.kubeconfig) as kube:
        namespace.kube = kube
        assert await namespace.jobs() == []
        await api.call(RECONNECT, name="one", confirm=True)
        await eventually(namespace.jobs)


async def test_a_rebuilt_cluster_gets_the_plugin_again(
    api, other_control_plane, namespace, installed
):
    await api.call(RECONNECT, name="one", kubeconfig=other_control_plane.kubeconfig, confirm=True)
    await plugin_when(api, {"one": "installing"})
    async with client_for(other_control_plane.kubeconfig) as kube:
        namespace.kube = kube
        await eventually(namespace.jobs)


async def test_installations_are_paged_and_searched(api, monkeypatch):
    monkeypatch.setattr("services.reconcilers.plugins.reconcile._BATCH", 5)
    names = [f"c{number:02}" for number in range(12)]
    for name in names:
        await create_cluster(api, name, labels=PROD)
    await api.call(CREATE, p=plugin_input())
    query = """query ($after: String) { infra_getClusterPlugin(name: "addon") {
      summary { unreachable }
      installations(
        search: {phase: {matchType: exact, exact: "unreachable"}}
        pagination: {first: 7, after: $after, orderBy: "metadata.name"}
      ) { totalCount pageInfo { endCursor } edges { node { cluster { metadata { name } } } } }
    } }"""

    async def first_page():
        plugin = await api.one(query)
        assert plugin["summary"]["unreachable"] == plugin["installations"]["totalCount"] == 12
        return plugin["installations"]

    first = await eventually(first_page)
    second = (await api.one(query, after=first["pageInfo"]["endCursor"]))["installations"]
    edges = first["edges"] + second["edges"]
    assert [edge["node"]["cluster"]["metadata"]["name"] for edge in edges] == names
    assert len((await api.one(GET))["syncStatus"]["error"].splitlines()) == 4

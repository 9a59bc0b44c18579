"""Plugins and diagnoses on a node that really runs their pods."""

import pytest

from entities.plugins.installation import INSTALLATIONS
from entities.records.status import ResourceRef
from services.reconcilers.workloads.pod_diagnosis import diagnose
from tests.support.api.operations import attach
from tests.support.api.plugins import (
    CREATE,
    DELETE,
    GET,
    LIST,
    OF_CLUSTER,
    RELABEL,
    UPDATE,
    change,
    installations,
    plugin_input,
    plugin_is_gone,
    plugin_when,
    pod,
)
from tests.support.pods import client_for
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PATIENCE = 180
MARKS = "/var/lib/plugin-test"


def runnable(cluster, script, **env):
    (container,) = pod(script, cluster.image, **env)["containers"]
    return {
        "containers": [container | {"volumeMounts": [{"name": "marks", "mountPath": "/marks"}]}],
        "volumes": [{"name": "marks", "hostPath": {"path": MARKS, "type": "DirectoryOrCreate"}}],
    }


async def test_a_plugin_installs_on_a_late_cluster_and_uninstalls(live_api, lab_cluster):
    api, machine = live_api, lab_cluster.machine
    install = runnable(lab_cluster, 'cat /marks/first; echo "$WORD" >>/marks/addon', WORD="it's in")
    (first,) = runnable(lab_cluster, "echo prepared >/marks/first")["containers"]
    install["initContainers"] = [first | {"name": "first"}]
    uninstall = runnable(lab_cluster, "rm /marks/*")
    await api.call(CREATE, p=plugin_input("addons", install=install, uninstall=uninstall))
    await attach(api, "lab", lab_cluster.kubeconfig)

    await api.call(RELABEL, name="lab", labels={"env": "prod"})
    plugin = await plugin_when(api, {"lab": "installed"}, PATIENCE)
    assert installations(plugin)["lab"]["logTail"] == "prepared"
    assert await machine.run("cat", f"{MARKS}/addon") == "it's in\n"

    await api.call(DELETE)
    await plugin_is_gone(api, PATIENCE)
    assert await machine.run("ls", MARKS) == ""
    assert (await lab_cluster.get_json("jobs", "--namespace=addons"))["items"] == []


async def test_a_failing_pod_shows_its_reason_to_all_and_its_log_to_members(
    live_api, live_backend, lab_cluster
):
    api, viewer = live_api, await live_api.with_role("viewer")
    await attach(api, "lab", lab_cluster.kubeconfig, labels={"env": "prod"})
    crash = runnable(lab_cluster, 'seq 1000; echo "bad $TOKEN"; exit 3', TOKEN="s3cret")
    await api.call(CREATE, p=plugin_input("addons", install=crash))

    failed = installations(await plugin_when(api, {"lab": "install_failed"}, PATIENCE))["lab"]
    assert "container main exited with code 3" in failed["message"]
    assert "bad s3cret" in failed["logTail"]
    assert len(failed["logTail"].splitlines()) == 30
    assert "bad s3cret" in (await api.post(OF_CLUSTER, name="lab")).text
    for answer in [await viewer.post(query, name="lab") for query in (GET, LIST, OF_CLUSTER)]:
        assert "exited with code 3" in answer.text
        assert "s3cret" not in answer.text
    stored = await live_backend.store.across_accounts(INSTALLATIONS, {"accountName": api.account})
    assert "s3cret" not in repr(stored)

    hang = runnable(lab_cluster, "trap exit TERM; echo still waiting; sleep 600 & wait")
    await api.call(UPDATE, p=change(install=hang, timeoutSeconds=12))
    late = installations(await plugin_when(api, {"lab": "install_failed"}, PATIENCE))["lab"]
    assert "did not finish within its deadline of 12 s. Call" in late["message"]
    assert late["logTail"] == "still waiting"

    await api.call(DELETE)
    await plugin_is_gone(api, PATIENCE)


async def test_a_crash_loop_is_diagnosed_with_the_log_of_the_crash(lab_cluster):
    spec = runnable(lab_cluster, "echo cannot reach the database; exit 4")
    metadata = {"name": "crashing", "namespace": "default"}
    await lab_cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    async def probe():
        async with client_for(lab_cluster.kubeconfig) as kube:
            text = await diagnose(kube, [ResourceRef(api_version="v1", kind="Pod", **metadata)])
        assert "is in CrashLoopBackOff and exited with code 4" in text
        assert "cannot reach the database" in text
        return text

    try:
        await eventually(probe, PATIENCE, interval=0.5)
    finally:
        await lab_cluster.kubectl("delete", "pod", "crashing", "--now")

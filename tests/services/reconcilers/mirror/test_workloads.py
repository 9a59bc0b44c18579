"""Workloads against real API servers, their controllers, kubectl and Helm."""

import json
import secrets

import pytest

from adapters.toolchain import HELM, locate
from tests.support.api import operations as ops
from tests.support.api.waits import wait
from tests.support.lab.processes import CommandFailed, run
from tests.support.seeding import claim, dump, manifest, pod, workload
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NAMES = "{ edges { node { displayName } } }"
TIMED_OUT = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
REFUSED = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}


def counts(total, updated, available, **more):
    ready = {"readyReplicas": available, "availableReplicas": available}
    return {"replicas": total, "updatedReplicas": updated, **ready, **more}


def daemons(updated, available, **more):
    ready = {"numberReady": available, "numberAvailable": available}
    placed = {"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "numberMisscheduled": 0}
    return {"updatedNumberScheduled": updated, **placed, **ready, **more}


def rolling(**options):
    given = {"rollingUpdate": options} if options else {}
    return {"updateStrategy": {"type": "RollingUpdate", **given}}


REVISIONS = {"currentRevision": "a", "updateRevision": "b"}
STATES = [
    ("Deployment", {}, counts(3, 3, 3)),
    ("Deployment", {}, counts(3, 3, 3, observedGeneration=0)),
    ("Deployment", {}, counts(3, 2, 3)),
    ("Deployment", {}, counts(4, 3, 4)),
    ("Deployment", {}, counts(3, 3, 2)),
    ("Deployment", {}, counts(3, 3, 3, conditions=[TIMED_OUT])),
    ("Deployment", {}, counts(3, 1, 3, conditions=[TIMED_OUT], observedGeneration=0)),
    ("Deployment", {}, counts(3, 3, 3, conditions=[REFUSED])),
    ("Deployment", {}, counts(1, 1, 1, conditions=[REFUSED])),
    ("Deployment", {"paused": True}, counts(3, 3, 3)),
    ("Deployment", {"paused": True}, counts(3, 0, 3)),
    ("Deployment", {"replicas": 0}, {}),
    ("StatefulSet", {}, counts(3, 3, 3, **REVISIONS)),
    ("StatefulSet", {}, counts(3, 3, 3, observedGeneration=0)),
    ("StatefulSet", {}, counts(3, 3, 2)),
    ("StatefulSet", {}, counts(3, 2, 3)),
    ("StatefulSet", {"replicas": 0}, counts(1, 1, 1)),
    ("StatefulSet", rolling(partition=2), counts(3, 1, 3, **REVISIONS)),
    ("StatefulSet", rolling(partition=2), counts(3, 0, 3, **REVISIONS)),
    ("StatefulSet", rolling(), counts(3, 3, 3, **REVISIONS)),
    ("StatefulSet", rolling(), counts(3, 0, 3)),
    ("DaemonSet", {}, daemons(3, 3)),
    ("DaemonSet", {}, daemons(3, 3, observedGeneration=0)),
    ("DaemonSet", {}, daemons(2, 3)),
    ("DaemonSet", {}, daemons(3, 2)),
]


async def verdict_of_kubectl(plane, name, kind, namespace):
    try:
        said = await plane.kubectl(
            "rollout", "status", kind, name, "-n", namespace, "--watch=false"
        )
    except CommandFailed as error:
        if "exceeded its progress deadline" not in str(error):
            raise
        return "Failed"
    return "waits" if said.lower().startswith("waiting") else "Healthy"


@pytest.fixture
def namespace():
    return f"t{secrets.token_hex(4)}"


async def test_health_is_what_kubectl_rollout_status_says(live_api, other_control_plane, namespace):
    plane, objects = other_control_plane, []
    for number, (kind, spec, status) in enumerate(STATES):
        size = {} if kind == "DaemonSet" else {"replicas": 3}
        given = workload(kind, f"w{number}", namespace, **size | spec)
        objects.append(given | {"status": {"observedGeneration": 1} | status})
    await plane.apply(manifest("Namespace", namespace, {}), *objects)
    try:
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        await plane.kubectl("replace", "--subresource=status", "--filename=-", stdin=listing)
        await ops.attach(live_api, "c", plane.kubeconfig)
        found = await live_api.nodes(
            "query ($n: MatchFilterIn) { infra_listWorkloads(search: {namespace: $n}, first: 99) "
            "{ edges { node { kind displayName stale status { health } } } } }",
            n={"matchType": "exact", "exact": namespace},
        )
        ours = {(it["displayName"], it["kind"]): it["status"]["health"] for it in found}
        theirs = {key: await verdict_of_kubectl(plane, *key, namespace) for key in ours}
    finally:
        await plane.kubectl("delete", "deploy,sts,ds", "--all", "-n", namespace, "--wait=false")

    assert len(theirs) == len(STATES)
    assert {
        key: it if it in ("Healthy", "Failed") else "waits" for key, it in ours.items()
    } == theirs
    assert set(ours.values()) == {"Healthy", "Failed", "Progressing", "Blocked", "Suspended"}


@pytest.fixture
async def api(live_api, control_plane, namespace):
    await control_plane.apply(manifest("Namespace", namespace, {}))
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    yield live_api
    await control_plane.kubectl("delete", "namespace", namespace, "--wait=false")


async def shows(api, namespace, kind, name, selection, holds):
    key = f'clusterName: "c", namespace: "{namespace}", name: "{name}", kind: {kind}'

    async def probe():
        answer = (await api.post(f"{{ infra_getWorkload({key}) {{ {selection} }} }}")).json()
        found = answer["data"]["infra_getWorkload"]
        assert found and holds(found), answer  # noqa: PT018
        return found

    return await eventually(probe)


def names(page):
    return sorted(edge["node"]["displayName"] for edge in page["edges"])


async def test_a_full_quota_blocks_then_fails_a_rollout_until_it_is_mended(
    api, control_plane, namespace
):
    async def when(health):
        selection = "status { health reason message since }"
        found = await shows(
            api,
            namespace,
            "Deployment",
            "web",
            selection,
            lambda it: it["status"]["health"] == health,
        )
        return found["status"]

    async def change(**spec):
        await control_plane.apply(workload("Deployment", "web", namespace, **spec))

    async def is_enforced():
        return (await control_plane.get_json("quota", "q", "-n", namespace))["status"].get("used")

    await control_plane.apply(manifest("ResourceQuota", "q", {"hard": {"pods": "0"}}, namespace))
    await eventually(is_enforced)
    await eventually(lambda: control_plane.kubectl("get", "sa", "-n", namespace, "-o", "name"))
    await change()
    blocked = await when("Blocked")
    assert blocked["reason"] == "ReplicaFailure"
    assert "exceeded quota: q" in blocked["message"]
    waited = await wait(api, "Workload", "web", cluster="c", namespace=namespace, seconds=0)
    assert (waited["outcome"], "exceeded quota" in waited["message"]) == ("TIMED_OUT", True)

    await change(progressDeadlineSeconds=1)
    waited = await wait(api, "Workload", "web", cluster="c", namespace=namespace)
    assert waited["failedCheck"]["reason"] == "ProgressDeadlineExceeded"
    assert "exceeded quota: q" in (await when("Failed"))["message"]
    assert await verdict_of_kubectl(control_plane, "web", "Deployment", namespace) == "Failed"

    await change(replicas=0)
    assert (await when("Healthy"))["since"] > blocked["since"]


async def test_workloads_link_to_what_controllers_and_helm_made_and_hold_no_command(
    api, live_backend, control_plane, namespace, tmp_path
):
    secret = {"command": ["MARKER"], "args": ["MARKER"], "env": [{"name": "A", "value": "MARKER"}]}
    runs = {
        "containers": [{"name": "main", "image": "none:1", **secret}],
        "initContainers": [{"name": "first", "image": "acme/setup", **secret}],
        "volumes": [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}],
    }
    template = claim("data", None)
    deployment = workload("Deployment", "web", namespace, pod_spec=runs, replicas=2)
    deployment["metadata"]["annotations"] = {"kubernetes.io/change-cause": "set env A=MARKER"}
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/web.yaml").write_text(json.dumps(deployment))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    access = f"--kubeconfig={control_plane.kubeconfig_path}", "-n", namespace
    await eventually(lambda: control_plane.kubectl("get", "sa", "-n", namespace, "-o", "name"))
    await run(await locate(HELM), "install", "shop", tmp_path, *access, env={"HOME": str(tmp_path)})
    await control_plane.apply(
        workload("StatefulSet", "web", namespace, pod_spec=runs, volumeClaimTemplates=[template]),
        workload("CronJob", "web", namespace, pod_spec=runs),
        workload("DaemonSet", "web", namespace, pod_spec=runs),
        *(claim(each, namespace) for each in ("shared", "data-web-7", "data-web-cache-0")),
        pod("web-alone", namespace),
    )
    await control_plane.kubectl("create", "job", "by-hand", "--from=cronjob/web", "-n", namespace)

    def web(kind, selection, holds):
        return shows(api, namespace, kind, "web", selection, holds)

    pods = "pods { edges { node { displayName workload { kind displayName } } } }"
    release = f"installedRelease {{ displayName workloads {NAMES} }}"
    found = await web(
        "Deployment",
        f"{pods} {release} jobs {NAMES}",
        lambda it: len(it["pods"]["edges"]) == 2 and it["installedRelease"],
    )
    theirs = await control_plane.get_json("pods", "-n", namespace, "-l", "kind=Deployment")
    assert names(found["pods"]) == sorted(each["metadata"]["name"] for each in theirs["items"])
    assert found["pods"]["edges"][0]["node"]["workload"] == {
        "kind": "Deployment",
        "displayName": "web",
    }
    assert (names(found["installedRelease"]["workloads"]), found["jobs"]) == (["web"], None)

    claims = "claims { edges { node { displayName workloads { totalCount } } } }"
    expected = {"shared": 5, "data-web-0": 1, "data-web-7": 1}

    def users(it):
        nodes = [edge["node"] for edge in it["claims"]["edges"]]
        return {each["displayName"]: each["workloads"]["totalCount"] for each in nodes}

    await web(
        "StatefulSet",
        f"{pods} {claims}",
        lambda it: names(it["pods"]) == ["web-0"] and users(it) == expected,
    )
    jobs = "jobs { edges { node { displayName owner { kind } pods { totalCount } } } }"
    job = {"displayName": "by-hand", "owner": {"kind": "CronJob"}, "pods": {"totalCount": 1}}
    found = await web(
        "CronJob",
        f"spec {{ schedule }} {pods} {jobs}",
        lambda it: it["jobs"]["edges"] == [{"node": job}],
    )
    assert (found["spec"], found["pods"]) == ({"schedule": "0 0 29 2 *"}, None)

    await control_plane.kubectl(
        "debug", "web-alone", "-n", namespace, "--image=acme/debug", "--", "MARKER"
    )
    debugged = f'{{ infra_listPods(search: {{image: "acme/debug"}}) {NAMES} }}'
    assert await eventually(lambda: api.nodes(debugged)) == [{"displayName": "web-alone"}]
    assert "MARKER" not in repr(await dump(live_backend, api.account))

    await control_plane.kubectl("delete", "daemonset", "web", "-n", namespace)
    left = (
        f'{{ infra_getNamespace(clusterName: "c", name: "{namespace}") {{ workloads {NAMES} }} }}'
    )

    async def only_that_one_goes():
        return names((await api.one(left))["workloads"]) == ["by-hand", "web", "web", "web"]

    await eventually(only_that_one_goes)

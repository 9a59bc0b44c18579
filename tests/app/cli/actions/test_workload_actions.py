"""`restart`, `scale` and `delete pod`, beside kubectl."""

from datetime import datetime

import pytest

from entities.errors import Unavailable
from services.actions.workloads import RESTARTED_AT
from services.records import idempotency
from tests.support.api import grants
from tests.support.api import operations as ops
from tests.support.api.actions import events, pod_spec, workload
from tests.support.api.bindings import bound
from tests.support.seeding import manifest, seed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def recorded_in(api, namespace):
    found = [each for each in await events(api) if each["namespace"] == namespace]
    return [(each["kind"], each["name"], each["message"]) for each in found]


@pytest.fixture
def get(control_plane, shop):
    return lambda name: control_plane.get_json(name, "-n", shop)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
async def test_a_restart_changes_what_kubectls_does(cli, admin, control_plane, shop, get, kind):
    async def spec_without_time():
        found = await get(f"{kind}/web")
        time = found["spec"]["template"]["metadata"]["annotations"].pop(RESTARTED_AT)
        return found["spec"], datetime.fromisoformat(time)

    await control_plane.apply(workload(kind, "web", shop))
    await control_plane.kubectl("rollout", "restart", f"{kind}/web", "-n", shop)
    by_kubectl, first = await spec_without_time()

    assert (await cli("restart", kind, "web", "-n", shop, "--dry-run")).out.endswith("(dry run)\n")
    assert (await spec_without_time())[1] == first
    ended = await cli("restart", kind, "web", "-n", shop)

    assert (ended.code, ended.out) == (0, f"{kind.lower()}/web in prod/{shop} restarted\n")
    by_us, second = await spec_without_time()
    assert (by_us, second > first) == (by_kubectl, True)
    assert await recorded_in(admin, shop) == [("Workload", "web", f"restart {kind}")]


async def test_a_restart_that_would_replace_no_pod_says_so(cli, control_plane, shop, get):
    await control_plane.apply(
        workload("Deployment", "web", shop, paused=True),
        workload("StatefulSet", "db", shop, updateStrategy={"type": "OnDelete"}),
    )

    paused = await cli("restart", "deploy/web", "-n", shop)
    manual = await cli("restart", "sts/db", "-n", shop)
    absent = await cli("restart", "deploy/db", "-n", shop)

    assert (paused.code, "rollout resume" in paused.err) == (1, True)
    assert (await get("deploy/web"))["metadata"]["generation"] == 1
    assert (manual.code, "OnDelete" in manual.err) == (0, True)
    assert (absent.code, 'deployments.apps "db" not found' in absent.err) == (1, True)


async def test_scaling_keeps_its_precondition_and_waits(cli, admin, control_plane, shop, get):
    def scale(*words):
        return cli("scale", *words, "-n", shop)

    await control_plane.apply(workload("Deployment", "web", shop, replicas=0))
    await cli("wait", "deploy/web", "-n", shop)

    refused = await scale("deploy/web", "--replicas=2", "--current-replicas=1")
    assert (refused.code, "has 0 replicas, not 1" in refused.err) == (1, True)
    assert (await scale("deploy/web", "--replicas=2", "--dry-run")).code == 0
    assert (await scale("deploy/web", "--replicas=0")).out.endswith(" unchanged\n")
    # No pod starts here, and the health from before the change must not count.
    up = await scale("deploy/web", "--replicas=2", "--current-replicas=0", "--wait", "--timeout=1")
    assert (up.code, (await get("deploy/web"))["spec"]["replicas"]) == (3, 2)
    down = await scale("deployments", "-l", "app=web", "--replicas=0", "--wait")

    assert [row[-1] for row in down.rows] == ["scaled", "ready"]
    assert [message for *_, message in await recorded_in(admin, shop)] == [
        "scale Deployment from 0 to 2",
        "scale Deployment from 2 to 0",
    ]


async def test_a_pod_is_deleted_with_kubectls_grace(cli, admin, control_plane, shop, get):
    def delete(*words):
        return cli("delete", *words, "-n", shop)

    spec = pod_spec(nodeName="gone", terminationGracePeriodSeconds=30)
    await control_plane.apply(*(manifest("Pod", it, spec, shop) for it in ("a", "b", "c")))
    await control_plane.kubectl("delete", "pod/c", "-n", shop, "--grace-period=0", "--wait=false")

    waited = await delete("pod", "a", "--wait", "--timeout=0")
    await delete("pod/b", "--grace-period=0")

    assert (waited.code, "No controller will replace it" in waited.err) == (3, True)
    graces = [(await get(f"pod/{it}"))["metadata"]["deletionGracePeriodSeconds"] for it in "abc"]
    assert graces == [30, 1, 1]
    assert (await delete("pod/a", "--force", "--wait")).rows[-1][-1] == "deleted"
    again = await delete("pod/a")
    assert (again.code, again.out) == (0, f"pod/a in prod/{shop} not found\n")
    assert [name for _, name, _ in await recorded_in(admin, shop)] == ["a", "b", "a"]


async def test_a_selector_stays_in_one_namespace(cli, control_plane, shop, get):
    await control_plane.apply(
        manifest("Pod", "chosen", pod_spec(), shop, labels={"of": shop}),
        manifest("Pod", "other", pod_spec(), shop),
    )

    async def is_mirrored():
        return (await cli("get", "pods", "-l", f"of={shop}")).out

    await eventually(is_mirrored)

    assert (await cli("delete", "pods", "-l", f"of={shop}")).err == "No pods found.\n"
    assert len((await cli("delete", "pods", "-l", f"of={shop}", "-n", shop, "--wait")).lines) == 2
    assert [each["metadata"]["name"] for each in (await get("pods"))["items"]] == ["other"]


async def test_a_retry_after_a_lost_result_does_not_act_twice(
    cli, admin, control_plane, shop, get, monkeypatch
):
    keep, lost = idempotency._keep, set()

    async def uid():
        return (await get("pod/db-0"))["metadata"]["uid"]

    async def losing_each_first_result(backend, caller, request, response_key, result):
        if isinstance(result, dict) and response_key not in lost:
            lost.add(response_key)
            await eventually(uid)
            raise Unavailable("The database is not answering.")
        await keep(backend, caller, request, response_key, result)

    await control_plane.apply(
        workload("Deployment", "web", shop, replicas=0), workload("StatefulSet", "db", shop)
    )
    first = await eventually(uid)
    monkeypatch.setattr(idempotency, "_keep", losing_each_first_result)

    for words in (("restart", "deploy/web"), ("delete", "pod/db-0")):
        ended = await cli(*words, "-n", shop)
        assert (ended.code, "Trying again" in ended.err) == (0, True)

    assert await uid() != first
    assert await recorded_in(admin, shop) == [
        ("Workload", "web", "restart Deployment"),
        ("Pod", "db-0", "delete"),
    ]


async def test_a_slow_cluster_is_asked_once(cli, admin, control_plane, shop, timing):
    await control_plane.apply(workload("Deployment", "web", shop, replicas=0))
    timing(slow_calls_wait=0)

    ended = await cli("scale", "deploy/web", "-n", shop, "--replicas=1", "--current-replicas=0")

    assert (ended.code, ended.rows[0][-1]) == (0, "scaled")
    assert "from 0 to 1" in (await cli("events", "deploy/web")).out
    assert await recorded_in(admin, shop) == [("Workload", "web", "scale Deployment from 0 to 1")]


async def test_a_selector_is_refused_while_the_mirror_is_stale(cli, admin, live_backend):
    await ops.create_cluster(admin, "away")
    pod = manifest("Pod", "web", pod_spec(), "default", labels={"app": "web"})
    await seed(live_backend, admin.account, "away", pod)

    ended = await cli("delete", "pods", "-l", "app=web", cluster="away")

    assert (ended.code, "is stale" in ended.err) == (1, True)


async def test_the_cluster_judges_the_caller_and_its_refusal_is_an_event(
    cli, admin, control_plane, shop
):
    member = await grants.guest_with(admin, clusterNames=["prod"], namespaces=[shop])
    await bound(admin, "prod", f"fleetgraph:member:{shop}")
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["deployments/scale"]}]},
        "validations": [
            {"expression": "false", "messageExpression": "'no: ' + request.userInfo.groups[0]"}
        ],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop}}}
    binding = {"policyName": shop, "validationActions": ["Deny"], "matchResources": here}
    kinds = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}
    await control_plane.apply(
        workload("Deployment", "web", shop, replicas=0),
        *(manifest(it, shop, kinds[it], None, "admissionregistration.k8s.io/v1") for it in kinds),
    )
    scale = ("scale", "deploy/web", "-n", shop, "--replicas=1")

    async def is_refused(*flags):
        return f"no: fleetgraph:member:{shop}" in (await cli(*scale, *flags, by=member)).err

    try:
        await eventually(lambda: is_refused("--dry-run"))
        assert await is_refused()
    finally:
        await control_plane.kubectl("delete", ",".join(kinds), shop)

    assert (await cli("restart", "deploy/web", "-n", shop, by=member)).code == 0
    assert [(it["message"], it["reason"], it["actor"]) for it in await events(member)] == [
        ("scale Deployment from 0 to 1: refused", "INVALID", {"userName": member.name}),
        ("restart Deployment", None, {"userName": member.name}),
    ]


async def test_whoever_may_not_act_learns_why_and_can_i_agrees(cli, admin, control_plane, shop):
    reading = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    kubeconfig = await control_plane.kubeconfig_for(shop, reading)
    await ops.create_cluster(admin, "read-only", kubeconfig=kubeconfig)
    viewer = await grants.guest_with(admin, clusterNames=["prod"], role="viewer")
    member = await grants.guest_with(admin, clusterNames=["prod"], namespaces=[shop])
    commands = {
        "change-workload": ("restart deploy/a", "scale sts/a --replicas=1", "delete pod/a"),
        "drain-node": ("cordon a", "uncordon a", "drain a"),
    }

    for action, lines in commands.items():
        for who in (viewer, member):
            assert (await cli("can-i", action, "-n", "default", by=who)).out == "no\n"
        for words in map(str.split, lines):
            for who in (viewer, member):
                assert "or a member grant for" in (await cli(*words, by=who)).err
            assert "attached read-only" in (await cli(*words, cluster="read-only")).err
    assert (await cli("can-i", "change-workload", "-n", shop, by=member)).out == "yes\n"
    assert (await cli("can-i", "drain-node", "-n", shop, by=member)).out == "no\n"


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("restart job/a", 2, "and not jobs"),
        ("restart deployments", 2, "name the deployments"),
        ("restart deployments -l a=none", 1, "have the labels a=none"),
        ("restart deploy/a%2Fb", 1, "name: must be"),
        ("restart deploy/a -n ../x", 1, "namespace: must be"),
        ("scale ds/a --replicas=1", 2, "and not daemonsets"),
        ("scale deploy/a --replicas=-1", 2, "--replicas"),
        ("delete pods", 2, "name the pods"),
        ("delete pod/a --force --grace-period=5", 2, "takes no --grace-period"),
        ("delete pod/a release/b", 2, "of their own"),
        ("delete nodepools,releases -l a -n b", 2, "only to pods"),
        ("delete deploy/a -n b", 1, "kubectl"),
        ("drain", 2, "name the nodes"),
        ("drain absent", 1, 'nodes "absent" not found'),
        ("cordon pod/a", 2, "and not pods"),
    ],
)
async def test_a_mistake_is_named(cli, line, code, cause):
    ended = await cli(*line.split())

    assert (ended.code, cause in ended.err) == (code, True), ended.err

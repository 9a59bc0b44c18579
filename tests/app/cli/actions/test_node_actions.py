"""`cordon`, `uncordon` and `drain`, beside kubectl. The node lab drains real pods."""

import json
import re
import secrets

import pytest

from entities.base import now
from services.actions.eviction import pods_on
from tests.support.api.actions import budget, pod_spec, recorded, workload
from tests.support.seeding import manifest
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DRAIN = """mutation ($name: String!, $since: Date) {
  infra_drainNode(clusterName: "prod", name: $name, startedAt: $since) {
    done startedAt pods { name state }
  }
}"""
CONSENT = ("--force", "--delete-emptydir-data")
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


class Node:
    """Its pods end at once, since they have no grace period."""

    def __init__(self, plane, namespace):
        self.plane, self.namespace = plane, namespace
        self.name = f"node-{secrets.token_hex(3)}.example"

    async def create(self):
        await self.plane.apply(manifest("Node", self.name, {}))
        self.uid = (await self.plane.get_json("node", self.name))["metadata"]["uid"]
        return self

    def pod(self, name, *, managed=True, volumes=(), **metadata):
        if managed:
            owner = {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": self.uid}
            metadata["ownerReferences"] = [owner | {"controller": True}]
        spec = pod_spec(nodeName=self.name, volumes=list(volumes))
        return manifest("Pod", name, spec, self.namespace, **metadata)

    async def set_status(self, pod, phase):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}
        patch = "--subresource=status", f"--patch={json.dumps({'status': status})}"
        await self.plane.kubectl("patch", "pod", pod, "-n", self.namespace, *patch)

    async def pods(self):
        found = await self.plane.get_json(
            "pods", "-A", f"--field-selector=spec.nodeName={self.name}"
        )
        return {each["metadata"]["name"] for each in found["items"]}

    async def is_cordoned(self):
        return (await self.plane.get_json("node", self.name))["spec"].get("unschedulable")


@pytest.fixture
async def new_node(control_plane, shop):
    yield lambda: Node(control_plane, shop).create()
    await control_plane.kubectl("delete", "nodes", "--all")


@pytest.fixture
async def node(new_node):
    return await new_node()


async def recorded_for(admin, node):
    found = await recorded(admin)
    return [each for each in found if node.name == each[1] or node.name in each[2]]


async def test_a_node_is_cordoned_and_uncordoned_once(cli, admin, node):
    async def said(*words):
        return (await cli(*words)).out.removeprefix(f"node/{node.name} in prod ").strip()

    assert await said("cordon", node.name, "--dry-run") == "cordoned (dry run)"
    assert await said("cordon", node.name) == "cordoned"
    assert await said("cordon", f"node/{node.name}") == "already cordoned"
    assert "SchedulingDisabled" in await node.plane.kubectl("get", "node", node.name)
    assert await said("uncordon", node.name) == "uncordoned"
    assert await said("uncordon", node.name) == "already uncordoned"

    assert not await node.is_cordoned()
    assert [each[2] for each in await recorded_for(admin, node)] == ["cordon", "uncordon"]


async def test_a_drain_refuses_and_evicts_the_pods_that_kubectl_does(cli, admin, node, shop):
    async def daemons_pod():
        return next((each for each in await node.pods() if each.startswith("logs-")), None)

    anywhere = {"tolerations": [{"operator": "Exists"}], "volumes": SCRATCH}
    await node.plane.apply(
        workload("DaemonSet", "logs", shop, pod_spec(nodeName=node.name, **anywhere)),
        node.pod("managed"),
        node.pod("bare", managed=False),
        node.pod("cache", volumes=SCRATCH),
        node.pod("finished", managed=False, volumes=SCRATCH),
        node.pod("static", managed=False, annotations={"kubernetes.io/config.mirror": "x"}),
    )
    await node.set_status("finished", "Succeeded")
    daemon = await eventually(daemons_pod)
    before = await node.pods()
    by_kubectl = ("drain", node.name, "--ignore-daemonsets", "--dry-run=server")

    for flags, named in (
        ((), {"bare", "cache"}),
        (CONSENT[:1], {"cache"}),
        (CONSENT[1:], {"bare"}),
    ):
        refused = await cli("drain", node.name, *flags)
        assert (refused.code, set(re.findall(rf"{shop}/(\w+)", refused.err))) == (1, named)
        with pytest.raises(Exception, match=f"{shop}/{min(named)}"):
            await node.plane.kubectl(*by_kubectl, *flags)
    tried = await cli("drain", node.name, *CONSENT, "--dry-run")
    assert (await node.pods(), await node.is_cordoned()) == (before, None)
    assert await recorded_for(admin, node) == []
    kubectl_said = await node.plane.kubectl(*by_kubectl, *CONSENT)
    ended = await cli("drain", node.name, "--ignore-daemonsets", *CONSENT)

    evicted = set(re.findall(rf"evicting pod {shop}/(\S+)", kubectl_said))
    assert evicted == {"managed", "bare", "cache", "finished"}
    for each in (tried, ended):
        assert set(re.findall(r"pod/(\S+) in \S+ evicted", each.out)) == evicted
    assert (ended.code, ended.lines[-1]) == (0, f"node/{node.name} in prod drained")
    assert (await node.pods(), await node.is_cordoned()) == ({daemon, "static"}, True)
    assert sorted(await recorded_for(admin, node)) == [
        ("Node", node.name, "cordon, to drain it"),
        *(("Pod", each, f"evict, to drain node {node.name}") for each in sorted(evicted)),
    ]


async def test_a_budget_holds_a_drain_up_until_it_is_relaxed(cli, admin, node, shop):
    async def allow(min_available):
        await node.plane.apply(budget("web", shop, min_available))
        condition = f"--for=jsonpath={{.status.disruptionsAllowed}}={1 - min_available}"
        await node.plane.kubectl("wait", "pdb/web", "-n", shop, condition)

    await node.plane.apply(node.pod("web", labels={"app": "web"}), node.pod("free"))
    await node.set_status("web", "Running")
    await allow(1)

    held = await cli("drain", node.name, "--timeout=1")

    assert (held.code, held.err.count(f"budget {shop}/web does not allow")) == (3, 1)
    assert f"stays cordoned, and still has {shop}/web (blocked)" in held.err
    assert await node.pods() == {"web"}
    await allow(0)
    assert (await cli("drain", node.name)).code == 0
    assert [name for _, name, _ in await recorded_for(admin, node)] == [node.name, "free", "web"]


async def test_a_drain_is_not_done_while_a_pod_terminates(cli, node):
    await node.plane.apply(node.pod("slow"))

    ended = await cli("drain", node.name, "--grace-period=77", "--timeout=1")

    assert (ended.code, "slow (terminating)" in ended.err) == (3, True)
    pod = await node.plane.get_json("pod/slow", "-n", node.namespace)
    assert pod["metadata"]["deletionGracePeriodSeconds"] == 77
    await node.plane.kubectl("delete", "pod/slow", "-n", node.namespace, "--force")


async def test_a_later_pod_is_left_unless_the_node_was_uncordoned(admin, node):
    since = (await admin.one(DRAIN, name=node.name))["startedAt"]

    async def next_second():
        return f"{now():%Y-%m-%dT%H:%M:%S}" > since[:19]

    await eventually(next_second)
    await node.plane.apply(node.pod("late"))

    left = await admin.one(DRAIN, name=node.name, since=since)
    await node.plane.kubectl("uncordon", node.name)
    anew = await admin.one(DRAIN, name=node.name, since=since)

    assert (left["done"], left["pods"]) == (True, [{"name": "late", "state": "LEFT"}])
    assert (anew["done"], anew["pods"]) == (False, [{"name": "late", "state": "EVICTED"}])


async def test_a_pod_that_goes_or_is_replaced_during_a_round_is_no_error(
    admin, node, shop, monkeypatch
):
    async def listed_just_before(kube, name):
        found = await pods_on(kube, name)
        await node.plane.kubectl("delete", "pods", "gone", "replaced", "-n", shop)
        await node.plane.apply(node.pod("replaced"))
        return found

    await node.plane.apply(node.pod("gone"), node.pod("replaced"))
    await node.plane.kubectl("cordon", node.name)
    monkeypatch.setattr("services.actions.nodes.pods_on", listed_just_before)

    progress = await admin.one(DRAIN, name=node.name)

    assert [each["state"] for each in progress["pods"]] == ["TERMINATING"] * 2
    assert (await node.pods(), await recorded_for(admin, node)) == ({"replaced"}, [])


async def test_one_nodes_refusal_leaves_all_the_nodes_as_they_are(cli, new_node):
    first, second = await new_node(), await new_node()
    await first.plane.apply(first.pod("managed"), second.pod("bare", managed=False))

    assert (await cli("drain", first.name, second.name)).code == 1
    assert (await first.pods(), await first.is_cordoned()) == ({"managed"}, None)
    ended = await cli("drain", first.name, second.name, "--force")

    assert [row[-1] for row in ended.rows] == ["cordoned"] * 2 + ["evicted", "drained"] * 2

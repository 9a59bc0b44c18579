"""Pods, claims and nodes. The node lab's test has a real kubelet make such states."""

import pytest

from tests.support.problems import (
    BACKING_OFF,
    ago,
    condition,
    crashing,
    pod_in,
    run,
    running,
    waiting,
    warned,
)
from tests.support.seeding import claim, manifest, pod, storage_class

NO_ROOM = "0/3 nodes are available: 3 Insufficient memory."
PENDING = {"status": {"phase": "Pending"}}


def unplaced(name, since, reason="Unschedulable"):
    refused = condition("PodScheduled", "False", since, reason=reason, message=NO_ROOM)
    return pod(name) | {"status": {"phase": "Pending", "conditions": [refused]}}


def as_init(made, **container):
    status = made["status"]
    status["initContainerStatuses"] = status.pop("containerStatuses")
    made["spec"]["initContainers"] = [{"name": "main", **container}]
    return made


def with_policy(made, policy):
    return made | {"spec": made["spec"] | {"restartPolicy": policy}}


async def test_a_crash_loop_keeps_its_start_through_every_state_and_goes_when_it_runs(prod):
    killed = {"code": 137, "reason": "OOMKilled"}
    rounds = [
        pod_in("api", BACKING_OFF, last=run(ended=200, **killed), restarts=5),
        pod_in("api", running(2), last=run(ended=200, **killed), restarts=6, ready=True),
        pod_in("api", run(ended=1, **killed), last=run(ended=200, **killed), restarts=6),
        pod_in("api", BACKING_OFF, last=run(ended=1, **killed), restarts=6),
    ]
    seen = []
    for each in rounds:
        await prod.put(each)
        seen += await prod.problems("category", "since", "reason")

    assert [each[:2] for each in seen] == [("CRASH_LOOP", seen[0][1])] * 4
    assert seen[-1][2] == "Container main keeps ending with exit code 137 (OOMKilled); 6 restarts."
    await prod.put(pod_in("api", running(61), last=run(ended=70), restarts=7, ready=True))
    assert await prod.problems() == []


async def test_a_loop_that_explains_a_pods_whole_life_began_with_it(prod):
    born = ago(hours=4)
    await prod.put(crashing("young", creationTimestamp=born), crashing("old"))
    since = dict(await prod.problems("name", "since"))
    assert since["young"] == born
    assert since["old"] > ago(minutes=1)


async def test_each_failing_pod_has_its_cause(prod):
    never_started = run(code=128, reason="StartError")
    never_started["terminated"]["startedAt"] = "1970-01-01T00:00:00Z"
    await prod.put(
        pod_in("slow-loop", running(300), last=run(240, 301), restarts=9, ready=True),
        pod_in("exits-well", BACKING_OFF, last=run(code=0, reason="Completed"), restarts=4),
        pod_in("no-program", never_started, restarts=3),
        as_init(crashing("init", phase="Pending")),
        waiting("pull", "ImagePullBackOff"),
        warned("Pod", "pull", "Failed", "Failed to pull image: not found", seen=ago(minutes=3)),
        warned("Pod", "pull", "Failed", "Error: ImagePullBackOff"),
        waiting("config", "CreateContainerConfigError"),
        warned("Pod", "config", "Failed", 'Error: configmap "settings" not found'),
        warned("Pod", "config", "Failed", "In another namespace.", "other", ago(seconds=0)),
        waiting("mount", "ContainerCreating"),
        warned("Pod", "mount", "FailedMount", "The disk is attached elsewhere."),
        unplaced("big", ago(minutes=6)),
        pod_in("unready", running(3600)),
    )
    found = {name: rest for name, *rest in await prod.problems("name", "category", "reason")}
    loop = "Container main keeps ending with exit code"
    assert found == {
        "slow-loop": ["CRASH_LOOP", f"{loop} 1; 9 restarts."],
        "exits-well": ["CRASH_LOOP", f"{loop} 0; 4 restarts."],
        "no-program": ["CRASH_LOOP", f"{loop} 128 (StartError); 3 restarts."],
        "init": ["CRASH_LOOP", f"{loop} 3; 57 restarts."],
        "pull": [
            "IMAGE_PULL",
            "Container main cannot pull the image none:1. Failed to pull image: not found",
        ],
        "config": [
            "CONTAINER_CONFIG",
            "Container main cannot be started (CreateContainerConfigError). "
            'Error: configmap "settings" not found',
        ],
        "mount": [
            "POD_PENDING",
            "The pod has not started (ContainerCreating). The disk is attached elsewhere.",
        ],
        "big": ["UNSCHEDULABLE", f"No node can take the pod: {NO_ROOM}"],
        "unready": ["POD_NOT_READY", "Container main runs, but is not ready."],
    }


async def test_pods_that_start_end_or_have_recovered_are_no_problems(prod):
    done = run(code=0, reason="Completed")
    await prod.put(
        pod_in("once", running(5), last=run(), restarts=1, ready=True),
        pod_in("rebooted", running(5), last=run(86400, code=255), restarts=8, ready=True),
        pod_in("recovered", running(7200), last=run(ended=7201), restarts=57, ready=True),
        as_init(pod_in("init-done", done, last=run(), restarts=5, ready=True)),
        with_policy(pod_in("job-done", done, last=run(), restarts=5), "OnFailure"),
        pod_in("failed", run(), restarts=6, phase="Failed"),
        crashing("leaving", deletionTimestamp=ago(seconds=1)),
        waiting("new", "ErrImagePull", creationTimestamp=ago(seconds=0)),
        unplaced("awaits-a-node", ago(minutes=4)),
        unplaced("gated", ago(days=1), "SchedulingGated"),
    )
    assert await prod.problems() == []


@pytest.mark.parametrize("classes_are_seen", [True, False])
async def test_a_claim_is_pending_unless_it_waits_for_its_first_pod(prod, classes_are_seen):
    asked = {"annotations": {"volume.kubernetes.io/selected-node": "worker"}}
    if classes_are_seen:
        await prod.put(storage_class("late", volumeBindingMode="WaitForFirstConsumer"))
    else:
        await prod.report("storageclasses", reason="PERMISSION")
    await prod.put(
        claim("unused", storage_class="late") | PENDING,
        claim("just-used", storage_class="late") | PENDING,
        claim("just-used", storage_class="late", **asked) | PENDING,
        claim("used", storage_class="late", **asked) | PENDING,
        warned("PersistentVolumeClaim", "used", "ProvisioningFailed", "No space."),
        claim("mistyped", storage_class="lat") | PENDING,
        claim("new", storage_class="", creationTimestamp=ago(minutes=4)) | PENDING,
    )
    assert await prod.problems("name", "category", "reason") == [
        *[("mistyped", "CLAIM_PENDING", "The claim has no volume.")] * classes_are_seen,
        ("used", "CLAIM_PENDING", "The claim has no volume. No space."),
    ]


async def test_a_node_is_listed_while_it_is_under_pressure(prod):
    def node(disk):
        conditions = [
            condition("Ready", "True"),
            condition("MemoryPressure", "False"),
            condition("DiskPressure", disk, began, message="kubelet has disk pressure"),
        ]
        return manifest("Node", "worker", {}) | {"status": {"conditions": conditions}}

    began = ago(minutes=2)
    await prod.put(node("True"))
    assert await prod.problems("category", "reason", "since") == [
        ("NODE_PRESSURE", "DiskPressure: kubelet has disk pressure", began)
    ]
    await prod.put(node("False"))
    assert await prod.problems() == []

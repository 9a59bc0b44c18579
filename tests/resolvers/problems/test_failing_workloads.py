"""A workload, its pods and its Jobs are one problem."""

import pytest

from tests.support.problems import ago, condition, crashing, pod_in, run, waiting, warned
from tests.support.seeding import manifest

QUOTA = 'pods "db-1" is forbidden: exceeded quota: small, requested: pods=1, limited: pods=1'
WHO = ("objectKind", "name", "category")


def group_of(kind):
    return "batch/v1" if "Job" in kind else "apps/v1"


def workload(kind, name, spec=None, metadata=None, **status):
    made = manifest(kind, name, spec or {}, "default", group_of(kind), **metadata or {})
    return made | {"status": status}


def owned_by(kind, name, api_version=None):
    owner = {"apiVersion": api_version or group_of(kind), "kind": kind, "name": name}
    return {"ownerReferences": [owner | {"controller": True}]}


def of_deployment(name, revision="abc"):
    return owned_by("ReplicaSet", f"{name}-{revision}") | {
        "labels": {"pod-template-hash": revision}
    }


def failed_job(name, hours_ago):
    metadata = owned_by("CronJob", "backup") | {"creationTimestamp": ago(hours=hours_ago)}
    gave_up = condition("Failed", "True", ago(hours=hours_ago), message="It reached its limit")
    return workload("Job", name, None, metadata, conditions=[gave_up])


def cron_job(due, succeeded, *, is_running=False, **spec):
    times = {"lastScheduleTime": ago(hours=due), "lastSuccessfulTime": succeeded}
    return workload("CronJob", "backup", spec, active=[{"name": "next"}] * is_running, **times)


async def test_failing_pods_count_once_under_their_workload(prod):
    await prod.put(
        workload("Deployment", "api", {"replicas": 3}),
        workload("StatefulSet", "api", {"replicas": 0}),
        crashing("api-1", **of_deployment("api")),
        crashing("api-2", **of_deployment("api")),
        waiting("api-3", "ImagePullBackOff", **of_deployment("api", "def")),
        workload("CronJob", "backup"),
        workload("Job", "backup-1", None, owned_by("CronJob", "backup"), active=1),
        crashing("backup-1-x", **owned_by("Job", "backup-1")),
        *(crashing(f"own-{n}", **owned_by("StatefulSet", "api", "kruise.io/v1")) for n in "ab"),
        *(crashing(name, **owned_by("Node", "worker", "v1")) for name in ("etcd", "scheduler")),
    )
    assert await prod.problems(*WHO, "failingPods") == [
        ("CronJob", "backup", "CRASH_LOOP", 1),
        ("Deployment", "api", "CRASH_LOOP", 3),
        ("Pod", "etcd", "CRASH_LOOP", 1),
        ("Pod", "own-a", "CRASH_LOOP", 2),
        ("Pod", "scheduler", "CRASH_LOOP", 1),
    ]
    assert dict(await prod.problems("name", "reason"))["api"] == (
        "3 pods, such as api-1: Container main keeps ending with exit code 3; 57 restarts."
    )


async def test_a_rollout_is_a_problem_only_after_its_deadline_and_then_has_its_pods_cause(prod):
    counts = {"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}
    starting = waiting("web-1", "ContainerCreating", **of_deployment("web"))
    starting["status"]["conditions"] = [condition("PodScheduled", "True", ago(seconds=20))]
    await prod.put(workload("Deployment", "web", {"replicas": 1}, **counts), starting)
    assert await prod.problems() == []

    late = condition("Progressing", "False", reason="ProgressDeadlineExceeded")
    await prod.put(workload("Deployment", "web", {"replicas": 1}, conditions=[late], **counts))
    cause = "Pod web-1: The pod has not started (ContainerCreating)."
    assert await prod.problems("category", "reason") == [
        ("POD_PENDING", f"The rollout passed its deadline. {cause}")
    ]


@pytest.mark.parametrize(
    ("kind", "spec", "short", "whole"),
    [
        ("StatefulSet", {"replicas": 2}, {"replicas": 1}, {"replicas": 2}),
        ("Job", {"parallelism": 2}, {"active": 1}, {"active": 2}),
        (
            "DaemonSet",
            {},
            {"desiredNumberScheduled": 2, "currentNumberScheduled": 1},
            {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "updatedNumberScheduled": 2},
        ),
    ],
)
async def test_a_quota_counts_only_while_pods_are_lacking_and_refused(
    prod, timing, kind, spec, short, whole
):
    timing(problem_blip=0)
    await prod.put(workload(kind, "db", spec, **short))
    assert await prod.problems() == []

    await prod.put(warned(kind, "db", "FailedCreate", QUOTA, seen=ago(minutes=1)))
    assert await prod.problems(*WHO, "reason") == [
        (kind, "db", "QUOTA_EXCEEDED", f"It has 1 of 2 pods. {QUOTA}")
    ]
    for later in (whole, short):
        await prod.put(workload(kind, "db", spec, **later))
        assert await prod.problems() == []


async def test_a_cron_job_fails_through_its_next_run_and_until_one_succeeds(prod):
    killed = run(code=137, reason="OOMKilled")
    long_ago = ago(hours=9)
    await prod.put(
        cron_job(2, long_ago),
        failed_job("backup-1", 3),
        failed_job("backup-2", 2),
        pod_in("backup-2-x", killed, phase="Failed", **owned_by("Job", "backup-2")),
    )
    (failing,) = await prod.problems()
    assert [failing[it] for it in (*WHO, "podName")] == [
        *("CronJob", "backup", "JOB_FAILED", "backup-2-x")
    ]
    assert failing["reason"] == (
        "Job backup-2 failed: It reached its limit. "
        "Pod backup-2-x: Container main ended with exit code 137 (OOMKilled)."
    )

    await prod.put(cron_job(1, long_ago, is_running=True))
    assert await prod.problems() == [failing]
    for mended in (cron_job(1, long_ago, suspend=True), cron_job(1, ago(minutes=30))):
        await prod.put(mended)
        assert await prod.problems() == []


async def test_a_cron_job_that_keeps_no_failed_job_still_fails_steadily(prod):
    long_ago = ago(hours=9)
    await prod.put(cron_job(3, long_ago, is_running=True))
    assert await prod.problems() == []
    await prod.put(cron_job(3, long_ago))
    (failing,) = await prod.problems()
    for later in (cron_job(2, long_ago, is_running=True), cron_job(2, long_ago)):
        await prod.put(later)
        assert await prod.problems() == [failing]
    await prod.put(cron_job(0, ago(minutes=1), is_running=True))
    assert await prod.problems() == []

"""Which of the mirror's pods count against a cluster in a rollout."""

from types import SimpleNamespace

import pytest

from entities.records.status import ResourceRef
from entities.rollouts.observing import Health
from services.reconcilers.fleet_releases.health import _crash_loop
from tests.support.problems import Mirror, crashing, pod_in, run, running

REFS = [
    ResourceRef(api_version="apps/v1", kind="Deployment", name="web"),
    ResourceRef(api_version="apps/v1", kind="StatefulSet", name="db", namespace="data"),
]


def of(kind, name, namespace):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    labels = {"pod-template-hash": "5d"}
    return {"namespace": namespace, "ownerReferences": [owner], "labels": labels}


OF_WEB = of("ReplicaSet", "web-5d", "apps")


def ready_after(seconds):
    last = run(ended=seconds)
    return pod_in("one", running(seconds), last=last, restarts=5, ready=True, **OF_WEB)


@pytest.mark.parametrize(
    ("cluster", "pod", "counts"),
    [
        ("prod", lambda: crashing("one", **OF_WEB), True),
        ("prod", lambda: crashing("one", **of("StatefulSet", "db", "data")), True),
        ("prod", lambda: ready_after(2), True),
        ("prod", lambda: ready_after(86400), False),
        ("prod", lambda: crashing("one", **of("ReplicaSet", "web-5d", "data")), False),
        ("prod", lambda: crashing("one", **of("DaemonSet", "web", "apps")), False),
        ("other", lambda: crashing("one", **OF_WEB), False),
    ],
)
async def test_only_a_present_crash_loop_of_its_own_workloads_counts(
    api, backend, cluster, pod, counts
):
    await (await Mirror.of(api, backend, cluster)).put(pod())
    release = SimpleNamespace(account_name=api.account, cluster_name="prod", namespace="apps")

    seen = await _crash_loop(backend.connector, release, REFS)

    found = seen and (seen.health, seen.message.partition(":")[0])
    assert found == ((Health.UNHEALTHY, "Pod one") if counts else None)

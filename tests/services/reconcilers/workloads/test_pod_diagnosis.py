import secrets

import pytest

from entities.records.status import ResourceRef
from services.reconcilers.workloads.pod_diagnosis import MAX_DIAGNOSIS, diagnose
from tests.support.pods import NO_NODE, client_for, finish_pod, only_pod, set_pod_status, waiting
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

POD = {"containers": [{"name": "main", "image": "busybox"}], **NO_NODE}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


class Place:
    """A namespace of the test's own."""

    def __init__(self, cluster, kube, namespace):
        self.cluster, self.kube, self.namespace = cluster, kube, namespace

    async def create(self, kind, spec, name="app"):
        version = "v1" if kind in ("Pod", "PersistentVolumeClaim") else "apps/v1"
        metadata = {"name": name, "namespace": self.namespace}
        await self.cluster.apply(
            {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        )
        return ResourceRef(api_version=version, kind=kind, **metadata)

    async def workload(self, kind, pod=POD, **spec):
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]}
        template = {"metadata": {"labels": {"app": "a"}}, "spec": pod}
        return await self.create(kind, {"selector": selector, "template": template, **spec})

    async def diagnosis(self, resource, *expected):
        async def probe():
            text = await diagnose(self.kube, [resource])
            assert all(each in text for each in expected), text
            return text

        return await eventually(probe)


@pytest.fixture
async def place(control_plane):
    namespace = f"diagnosis-{secrets.token_hex(4)}"
    await control_plane.kubectl("create", "namespace", namespace)
    await eventually(lambda: control_plane.get_json("sa", "default", "-n", namespace))
    async with client_for(control_plane.kubeconfig) as kube:
        yield Place(control_plane, kube, namespace)
    await control_plane.kubectl("delete", "namespace", namespace, "--wait=false")


async def test_a_crash_loop_is_named_with_its_exit_code(place):
    deployment = await place.workload("Deployment")
    pod = await only_pod(place.kube, place.namespace)
    last = {"terminated": {"exitCode": 3, "reason": "Error"}}
    await set_pod_status(
        place.kube, pod, "Running", waiting("CrashLoopBackOff", ""), lastState=last
    )

    await place.diagnosis(
        deployment,
        f"Deployment {place.namespace}/app:",
        pod["metadata"]["name"],
        "container main is in CrashLoopBackOff and exited with code 3",
    )


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet"])
async def test_without_a_pod_the_controller_says_why(place, kind):
    workload = await place.workload(kind, POD | {"serviceAccountName": "absent"})
    await place.diagnosis(workload, 'serviceaccount "absent" not found')


async def test_an_unbound_claim_is_explained_also_behind_a_stateful_set(place):
    spec = CLAIM | {"storageClassName": "absent"}
    stateful_set = await place.workload(
        "StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": spec}]
    )
    await place.diagnosis(stateful_set, "Unschedulable", "Claim data-app-0", '"absent" not found')
    await place.diagnosis(await place.create("PersistentVolumeClaim", spec), '"absent" not found')


async def test_many_failing_pods_make_a_bounded_text(place):
    deployment = await place.workload("Deployment", replicas=5)
    text = await place.diagnosis(deployment, "Further pods that are not ready: 3")
    assert text.count("Pod app-") == 2
    assert len(await diagnose(place.kube, [deployment] * 200)) == MAX_DIAGNOSIS


async def test_what_is_well_missing_or_no_workload_is_left_out(place):
    pod = await place.create("Pod", POD | {"restartPolicy": "Never"})
    await finish_pod(place.kube, await only_pod(place.kube, place.namespace), 0)
    others = [pod.model_copy(update=each) for each in ({"name": "gone"}, {"kind": "Service"})]

    assert await diagnose(place.kube, [pod, *others]) == ""


async def test_missing_rights_and_outages_only_shorten_the_answer(place, control_plane):
    deployment, pod = await place.workload("Deployment"), await place.create("Pod", POD)
    await place.diagnosis(pod, "Unschedulable")
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    nowhere = control_plane.kubeconfig.replace(f":{control_plane.port}", f":{free_port()}")

    async with client_for(await control_plane.kubeconfig_for(place.namespace, [rule])) as kube:
        text = await eventually(lambda: diagnose(kube, [deployment, pod]))
    assert "Unschedulable" in text
    assert "Deployment" not in text
    async with client_for(nowhere) as kube:
        assert await diagnose(kube, [deployment, pod]) == ""

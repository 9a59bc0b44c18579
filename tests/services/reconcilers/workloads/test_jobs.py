import asyncio
import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.kubernetes import KubeError
from adapters.system.tasks import stop
from entities.names import is_name
from services.reconcilers.workloads.jobs import delete_jobs, job_name, run_job
from tests.support.pods import NO_NODE, client_for, finish_pod, only_pod, set_pod_status, waiting
from tests.support.waiting import eventually, free_port

LABELS = {"test": "jobs"}
POD = {"containers": [{"name": "main", "image": "busybox"}], **NO_NODE}


@pytest.fixture
def namespace():
    return f"jobs-{secrets.token_hex(4)}"


@pytest.fixture
async def kube(control_plane):
    async with client_for(control_plane.kubeconfig) as client:
        yield client


def start(kube, namespace, **changes):
    arguments = {"name": "work", "pod_spec": POD, "backoff_limit": 0, "timeout": 300}
    return asyncio.ensure_future(
        run_job(kube, namespace=namespace, **{**arguments, "labels": LABELS, **changes})
    )


@given(st.lists(st.text(), max_size=4), st.lists(st.text(), max_size=4))
def test_job_names_are_valid_and_tell_their_parts_apart(parts, others):
    assert is_name(job_name(*parts))
    assert (job_name(*parts) == job_name(*others)) == (parts == others)


def test_job_names_keep_apart_what_reads_alike():
    long = "x" * 63
    alike = [("a-b", "c"), ("a", "b-c"), ("A", "b-c"), (long, 1), (long, 2)]
    assert len({job_name(*parts) for parts in alike}) == len(alike)
    assert job_name("dns", "install", 1).startswith("dns-install-1-")


@pytest.mark.slow
async def test_an_interrupted_run_is_taken_up_and_never_repeated(kube, namespace):
    interrupted = start(kube, namespace)
    pod = await only_pod(kube, namespace)
    await stop(interrupted)
    resumed = start(kube, namespace)
    await finish_pod(kube, pod, 0)

    assert (await resumed).succeeded
    assert (await start(kube, namespace)).succeeded
    assert (await only_pod(kube, namespace))["metadata"]["uid"] == pod["metadata"]["uid"]


@pytest.mark.slow
async def test_a_failure_gives_the_exit_code_but_not_what_the_container_wrote(kube, namespace):
    run = start(kube, namespace)
    await finish_pod(kube, await only_pod(kube, namespace), 137, "OOMKilled", "last words")

    outcome = await run
    assert not outcome.succeeded
    assert "container main exited with code 137 (OOMKilled)" in outcome.reason
    assert "last words" not in outcome.reason


@pytest.mark.slow
async def test_the_deadline_names_what_held_the_pod_up_also_after_a_restart(kube, namespace):
    for _ in ("while watching", "with the pod gone"):
        outcome = await start(kube, namespace, timeout=3)
        assert "deadline of 3 s" in outcome.reason
        assert "nodes" in outcome.reason.partition("deadline")[2]


@pytest.mark.slow
async def test_a_missing_service_account_is_named(kube, namespace):
    pod = POD | {"serviceAccountName": "installer"}
    outcome = await start(kube, namespace, pod_spec=pod, timeout=2)
    assert 'serviceaccount "installer" not found' in outcome.reason


@pytest.mark.slow
async def test_progress_names_an_image_that_cannot_be_pulled(kube, namespace):
    seen = []

    async def note(message, _log_tail):
        seen.append(message)

    run = start(kube, namespace, on_progress=note)
    pod = await only_pod(kube, namespace)
    await set_pod_status(kube, pod, "Pending", waiting("ImagePullBackOff", "no such image"))
    await eventually(lambda: "is in ImagePullBackOff: no such image" in "".join(seen))

    await delete_jobs(kube, namespace, LABELS)
    assert "was deleted before it finished" in (await run).reason


@pytest.mark.slow
async def test_a_refused_spec_is_explained_without_its_env_values(kube, namespace):
    mount = {"name": "hunter2-secret", "mountPath": "/data"}
    env = [{"name": "PASSWORD", "value": "hunter2-secret"}]
    pod = {"containers": [POD["containers"][0] | {"volumeMounts": [mount], "env": env}]}

    outcome = await start(kube, namespace, pod_spec=pod)
    assert not outcome.succeeded
    assert "volumeMounts[0].name" in outcome.reason
    assert "hunter2" not in outcome.reason


@pytest.mark.slow
async def test_a_missing_right_is_an_outcome(control_plane, namespace):
    async with client_for(await control_plane.kubeconfig_for(namespace, [])) as kube:
        outcome = await start(kube, namespace)
    assert not outcome.succeeded
    assert 'resource "jobs"' in outcome.reason


@pytest.mark.slow
async def test_an_outage_is_an_error(control_plane, namespace):
    nowhere = control_plane.kubeconfig.replace(f":{control_plane.port}", f":{free_port()}")
    async with client_for(nowhere) as kube:
        with pytest.raises(KubeError, match="cannot connect"):
            await start(kube, namespace)


@pytest.mark.slow
async def test_deleting_jobs_takes_their_pods_and_leaves_other_jobs(kube, namespace):
    async def names(path):
        listed = await kube.get(path.format(namespace))
        return sorted(each["metadata"]["name"].partition("-")[0] for each in listed["items"])

    async def pods_are(expected):
        return await names("/api/v1/namespaces/{}/pods") == expected

    runs = start(kube, namespace), start(kube, namespace, name="other", labels={"test": "other"})
    await eventually(lambda: pods_are(["other", "work"]))
    await stop(*runs)

    await delete_jobs(kube, namespace, LABELS)
    await eventually(lambda: pods_are(["other"]))
    assert await names("/apis/batch/v1/namespaces/{}/jobs") == ["other"]
    with pytest.raises(ValueError, match="everything"):
        await delete_jobs(kube, namespace, {})

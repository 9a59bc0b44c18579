"""`fleetgraph status` while a real kubelet and real controllers fail, and are mended."""

import asyncio
import json
import secrets

import pytest

from tests.support.api.operations import attach
from tests.support.components.server import COMMAND
from tests.support.components.sockets import listening
from tests.support.problems import unhealthy
from tests.support.seeding import manifest
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MISSING = "127.0.0.1:5000/shop/web:2"
"""On the loopback of the lab machine, which runs no registry."""


def workload(kind, name, namespace, image, script="exec sleep inf", **spec):
    container = {"name": "main", "image": image, "command": ["sh", "-c", script]}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
    labels = {"app": name}
    if kind == "Job":
        pod["restartPolicy"] = "Never"
    else:
        spec["selector"] = {"matchLabels": labels}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return manifest(kind, name, spec, namespace, "batch/v1" if kind == "Job" else "apps/v1")


@pytest.fixture
async def namespaces(lab_cluster):
    names = [f"{each}-{secrets.token_hex(3)}" for each in ("shop", "full")]
    await lab_cluster.apply(*(manifest("Namespace", each, {}) for each in names))
    yield names
    await lab_cluster.kubectl("delete", "namespace", *names, "--wait=false")


@pytest.fixture
async def status(live_api, live_backend, tmp_path):
    async with listening(live_backend) as socket_url:
        url = socket_url.replace("ws:", "http:").removesuffix("/graphql")
        env = {"HOME": str(tmp_path), "FLEETGRAPH_URL": url, "FLEETGRAPH_TOKEN": live_api.token}

        async def run(*flags):
            process = await asyncio.create_subprocess_exec(
                COMMAND, "status", *flags, env=env, stdout=asyncio.subprocess.PIPE
            )
            output, _ = await process.communicate()
            return process.returncode, output.decode()

        yield run


async def test_a_crash_loop_a_blocked_rollout_and_a_full_quota_show_until_mended(
    lab_cluster, live_api, namespaces, status, timing
):
    timing(problem_blip=0)
    (shop, full), image = namespaces, lab_cluster.image
    refused = {"Deployment": "worker", "StatefulSet": "db", "DaemonSet": "logs", "Job": "report"}

    async def problems():
        found = [await unhealthy(live_api, namespace=each) for each in namespaces]
        return {item["name"]: item for each in found for item in each["items"]}

    async def are(**categories):
        assert {name: it["category"] for name, it in (await problems()).items()} == categories
        return True

    await lab_cluster.apply(
        manifest("ResourceQuota", "small", {"hard": {"pods": "0"}}, full),
        workload("Deployment", "api", shop, image, "exit 3", replicas=2),
        workload("Deployment", "web", shop, image),
        workload("Job", "migrate", shop, image, "exit 4", backoffLimit=0),
    )
    await attach(live_api, "lab", lab_cluster.kubeconfig)
    await lab_cluster.kubectl("rollout", "status", "deployment/web", "-n", shop, "--timeout=120s")
    await lab_cluster.apply(
        workload("Deployment", "web", shop, MISSING, progressDeadlineSeconds=3),
        *(workload(kind, name, full, image) for kind, name in refused.items()),
    )

    async def all_have_their_cause():
        quota = dict.fromkeys(refused.values(), "QUOTA_EXCEEDED")
        await are(api="CRASH_LOOP", web="IMAGE_PULL", migrate="JOB_FAILED", **quota)
        found = await problems()
        assert (found["api"]["failingPods"], "deadline" in found["web"]["reason"]) == (2, True)
        return found

    before = await eventually(all_have_their_cause, timeout=120)
    code, printed = await status("--cluster", "lab")
    lines = {line.split()[2]: line for line in printed.splitlines() if line.startswith("lab ")}
    assert code == 6
    assert "keeps ending with exit code 3; " in lines["deployment/api"]
    assert f"cannot pull the image {MISSING}" in lines["deployment/web"]
    assert "ended with exit code 4" in lines["job/migrate"]
    for kind, name in refused.items():
        assert "exceeded quota: small" in lines[f"{kind.lower()}/{name}"]
    _, printed = await status("--namespace", shop, "--output", "json")
    since = {each["name"]: each["since"] for each in json.loads(printed)["items"]}
    assert since == {name: before[name]["since"] for name in ("api", "web", "migrate")}

    await lab_cluster.kubectl("delete", "resourcequota/small", "-n", full)
    await lab_cluster.kubectl("delete", "job/migrate", "-n", shop)
    await lab_cluster.apply(
        workload("Deployment", "api", shop, image), workload("Deployment", "web", shop, image)
    )
    await eventually(are, timeout=120)
    for each in namespaces:
        assert await status("--namespace", each) == (0, "Nothing is wrong.\n")

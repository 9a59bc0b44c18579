import pytest

from tests.support.lab.processes import CommandFailed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SERVE_HOSTNAME = "hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"


@pytest.fixture
async def cluster(lab_cluster):
    yield lab_cluster
    await lab_cluster.kubectl("delete", "pods,services", "--selector=lab-test", "--now")


async def start_pod(cluster, name, script, **spec):
    container = {"name": "main", "image": cluster.image, "command": ["sh", "-c", script]}
    await cluster.apply(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"lab-test": name}},
            "spec": {"containers": [container], **spec},
        }
    )
    await cluster.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=120s")


async def fetch_through_service(cluster, server, client):
    await cluster.kubectl("expose", "pod", server, "--port=80", "--target-port=8080")
    address = (await cluster.get_json("service", server))["spec"]["clusterIP"]
    fetch = ("timeout", "5", "wget", "-qO-", f"http://{address}")
    return await eventually(lambda: cluster.kubectl("exec", client, "--", *fetch))


async def test_a_pod_runs_and_answers_logs_exec_and_its_service(cluster):
    await start_pod(cluster, "greeter", f"echo hello from $(hostname); {SERVE_HOSTNAME}")

    assert await eventually(lambda: cluster.kubectl("logs", "greeter")) == "hello from greeter\n"
    assert await cluster.kubectl("exec", "-i", "greeter", "--", "cat", stdin="ping") == "ping"
    assert await fetch_through_service(cluster, "greeter", client="greeter") == "greeter\n"


async def test_the_router_knows_no_way_out_of_the_lab(cluster):
    routes = (await cluster.lab.network.run("ip", "route")).splitlines()

    assert routes
    assert all(route.startswith(("10.77.", "10.244.")) for route in routes)


async def test_a_failed_command_shows_its_status_and_output(cluster):
    with pytest.raises(CommandFailed, match="ended with 7:\ncontrol"):
        await cluster.machine.run("sh", "-c", "hostname >&2; exit 7")


@pytest.mark.full
@pytest.mark.parametrize("subnet", [0, 1])
async def test_a_second_node_joins_and_reaches_a_service_on_the_first(cluster, subnet):
    worker = await cluster.add_worker(f"worker-{subnet}", subnet=subnet)
    try:
        await start_pod(cluster, "server", SERVE_HOSTNAME, nodeName=cluster.machine.name)
        await start_pod(cluster, "client", "sleep inf", nodeName=worker.name)

        assert await fetch_through_service(cluster, "server", client="client") == "server\n"
    finally:
        await cluster.remove_worker(worker)

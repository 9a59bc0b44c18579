"""Real kubectl, helm, `fleetgraph logs` and the actions against a real kubelet, through the server.

The lab's cluster is attached twice: with its kubeconfig, and by an agent that calls `door`.
"""

import asyncio
import base64
import os
import pty
import random
import re
import secrets
import ssl
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import yaml

from adapters.toolchain import HELM, locate
from entities.live import MAX_LOG_BYTES
from tests.support.api import grants, kubeconfigs
from tests.support.api import operations as ops
from tests.support.api.actions import budget, pod_spec, recorded, workload
from tests.support.api.bindings import bound
from tests.support.api.in_process import Api
from tests.support.api.live import FOLLOW, LOG
from tests.support.api.releases import app_chart
from tests.support.components.agents import (
    DEPLOYMENT,
    IN_NAMESPACE,
    AgentProcess,
    paste,
    setup_commands,
)
from tests.support.components.kubectl import require_context
from tests.support.components.programs import KUBECTL
from tests.support.components.server import COMMAND, Server
from tests.support.components.sockets import connected
from tests.support.pki import Authority
from tests.support.timing import timing_env
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SHOP = "shop"
DIRECT, BEHIND = "direct", "behind"
HELD = {"clusterNames": [DIRECT, BEHIND], "namespaces": [SHOP]}
ROUTES = {
    "directly": (DIRECT, "door"),
    "through the agent": (BEHIND, "door"),
    "through another replica and the agent": (BEHIND, "other"),
}
SPDY = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false", "KUBECTL_PORT_FORWARD_WEBSOCKETS": "false"}
SCRIPTS = {
    "ticks": "echo served >/tmp/index.html; httpd -p 8080 -h /tmp; echo ticking; sleep inf",
    "odd": r"printf '%0999d\n' $(seq 3000); printf '%099999d\n\377\033[1m é\nend\n' 7",
    "twice": "test -e /kept/ran && exec sleep inf; touch /kept/ran; echo first run; exit 1",
}


@dataclass
class User:
    """Somebody's shell, with a token and the kubeconfig that `fleetgraph kubeconfig` gave it."""

    api: Api
    server: Server
    cluster: str
    home: Path

    @asynccontextmanager
    async def running(self, program, *words, env=None, stdin=DEVNULL, stderr=STDOUT):
        paths = {
            "kubectl": await locate(KUBECTL),
            "helm": await locate(HELM),
            "fleetgraph": COMMAND,
        }
        own = {
            "HOME": str(self.home),
            "KUBECONFIG": str(self.home / "kubeconfig"),
            "FLEETGRAPH_URL": self.server.url,
            "FLEETGRAPH_TOKEN": self.api.token,
            "FLEETGRAPH_CA_FILE": str(self.server.ca_file),
        }
        process = await asyncio.create_subprocess_exec(
            paths[program],
            *words,
            cwd=self.home,
            env=own | (env or {}),
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def run(self, program, *words, fails=False, **options):
        """Its standard output, or its standard error if it `fails`."""
        async with self.running(program, *words, stderr=PIPE, **options) as process:
            output, errors = await process.communicate()
        assert bool(process.returncode) == fails, (words, output[-999:], errors)
        return errors if fails else output

    async def kubectl(self, *words, **options):
        return await self.run("kubectl", "-n", SHOP, *words, **options)


@dataclass
class Fleet:
    door: Server
    other: Server
    directory: Path

    async def user(self, token, route):
        cluster, replica = ROUTES[route]
        server, home = getattr(self, replica), self.directory / secrets.token_hex(4)
        home.mkdir()
        user = User(Api(server.api.http, token.token), server, cluster, home)
        await user.run("fleetgraph", "kubeconfig", cluster, "-o", "kubeconfig")
        assert f":{server.port}/" in (home / "kubeconfig").read_text()
        require_context(home / "kubeconfig")
        return user


async def until(process, text):
    """Its output, up to the first line that holds `text`."""
    seen = b""
    async with asyncio.timeout(120):
        while text not in (line := await process.stdout.readline()):
            assert line, seen
            seen += line
    return seen + line


def shop_pod(image):
    containers = [
        {"name": name, "image": image, "command": ["sh", "-c", f"{script}; sleep inf"]}
        for name, script in SCRIPTS.items()
    ]
    containers[-1]["volumeMounts"] = [{"name": "kept", "mountPath": "/kept"}]
    default = {"kubectl.kubernetes.io/default-container": "ticks"}
    app = {"app": "web"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": SHOP, "labels": app, "annotations": default},
        "spec": {
            "initContainers": [{"name": "init", "image": image, "command": ["echo", "done"]}],
            "containers": containers[::-1],
            "volumes": [{"name": "kept", "emptyDir": {}}],
            "terminationGracePeriodSeconds": 0,
        },
    }


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, mongo_url, lab_cluster):
    directory, authority = tmp_path_factory.mktemp("fleet"), Authority()
    shared = timing_env(directory, revocation_poll=0.5) | {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(directory / "key-ring.json"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(),
        # The agent runs as a process. Its pod asks port 1 of the node for an image, in vain.
        "FLEETGRAPH_AGENT_IMAGE": "127.0.0.1:1/python:missing",
    }
    await lab_cluster.kubectl("create", "namespace", SHOP)
    await eventually(lambda: lab_cluster.get_json("serviceaccount/default", "-n", SHOP))
    await lab_cluster.apply(shop_pod(lab_cluster.image))
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stack.push_async_callback(lab_cluster.kubectl, "delete", "ns", SHOP, "--wait=false")
        await lab_cluster.kubectl("expose", "pod/web", "-n", SHOP, "--port=8080")
        door = await enter(Server(directory / "door", shared, authority=authority))
        other = await enter(Server(directory / "other", shared, authority=authority))
        await ops.create_cluster(door.api, DIRECT, kubeconfig=lab_cluster.kubeconfig)
        await ops.create_cluster(door.api, BEHIND)
        await paste(lab_cluster, *(await setup_commands(door.api, BEHIND))[:2])
        stack.push_async_callback(lab_cluster.kubectl, "delete", DEPLOYMENT, IN_NAMESPACE)
        agent = await enter(AgentProcess(directory / "agent", lab_cluster))
        made = Fleet(door, other, directory)
        made.member = await grants.guest_with(door.api, **HELD)
        made.viewer = await grants.guest_with(door.api, **HELD, role="viewer")
        for name in (DIRECT, BEHIND):
            await bound(door.api, name, f"fleetgraph:member:{SHOP}", f"fleetgraph:viewer:{SHOP}")
        restarted = "jsonpath={.status.containerStatuses[?(@.name=='twice')].restartCount}=1"
        for condition in (restarted, "condition=Ready"):
            await lab_cluster.kubectl(
                "wait", "pod/web", "-n", SHOP, f"--for={condition}", "--timeout=180s"
            )
        yield made
    assert "Traceback" not in door.output + other.output + agent.log


@pytest.fixture(scope="module", params=ROUTES)
def route(request):
    return request.param


@pytest.fixture(scope="module")
async def member(fleet, route):
    return await fleet.user(fleet.member, route)


async def test_a_member_gets_applies_watches_and_installs_a_chart(member):
    name = f"made-{secrets.token_hex(3)}"
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    (member.home / "made.yaml").write_text(yaml.dump(manifest))
    (member.home / "chart.tgz").write_bytes(app_chart("app", "1.0.0"))

    async with member.running("kubectl", "get", "cm", "-n", SHOP, "--watch") as watch:
        await until(watch, b"kube-root-ca.crt")
        await member.kubectl("apply", "--filename=made.yaml")
        await until(watch, name.encode())
    await member.run("helm", "install", f"{name}-app", "chart.tgz", "-n", SHOP, "--wait")

    assert b"secret/" in await member.kubectl("get", "secret", f"{name}-app", "-o", "name")
    assert b"forbidden" in await member.run("kubectl", "get", "pods", "-A", fails=True)


async def test_a_member_reaches_a_service_and_learns_why_a_large_body_is_refused(member):
    here = f"/api/v1/namespaces/{SHOP}"
    (member.home / "large").write_bytes(bytes(5 * 2**20))

    # Without its last slash, the API server redirects.
    assert await member.kubectl("get", f"--raw={here}/services/web:8080/proxy") == b"served\n"
    refused = await member.kubectl("create", f"--raw={here}/secrets", "-f", "large", fails=True)
    assert b"too large" in refused


@pytest.mark.parametrize("env", [{}, SPDY], ids=["WebSocket", "SPDY"])
async def test_a_member_execs_copies_and_forwards_a_port(member, env):
    content, place = random.Random(1).randbytes(3 * 2**20), f"web:/tmp/{secrets.token_hex(3)}"
    (member.home / "sent").write_bytes(content)
    keyboard, terminal = pty.openpty()

    words = ("-n", SHOP, "-v=7", "exec", "-it", "web", "--", "sh")
    async with member.running("kubectl", *words, env=env, stdin=terminal) as shell:
        os.write(keyboard, b"tty; exit 7\n")
        said = await until(shell, b"/dev/pts/")
        assert await shell.wait() == 7
    os.close(keyboard), os.close(terminal)
    # kubectl falls back to SPDY, which is a POST, if its WebSocket is refused.
    assert re.findall(rb'verb="(\w+)" url="\S+/exec\?', said) == [b"POST" if env else b"GET"]

    await member.kubectl("cp", "sent", place, env=env)
    await member.kubectl("cp", place, "back", env=env)
    assert (member.home / "back").read_bytes() == content

    words = ("-n", SHOP, "-v=7", "port-forward", "web", ":8080", "--address=127.0.0.1")
    async with member.running("kubectl", *words, env=env) as forward:
        said = await until(forward, b"Forwarding from")
        assert (b'verb="POST"' in said) == bool(env)
        address = re.search(rb"Forwarding from (\S+)", said)[1].decode()
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            assert (await http.get(f"http://{address}/")).text == "served\n"


async def test_a_viewer_reads_logs_and_no_header_gives_it_secrets_or_exec(fleet, route):
    viewer = await fleet.user(fleet.viewer, route)
    config = yaml.safe_load((viewer.home / "kubeconfig").read_text())
    place, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cadata=viewer.server.ca_file.read_text())
    forgeries = [
        [("Impersonate-User", "")],
        [("Impersonate-User", "system:admin"), ("Impersonate-Group", "system:masters")],
        [("Impersonate-Group", "fleetgraph:member")],
        [("Connection", "Impersonate-User, Impersonate-Group")],
    ]

    assert await viewer.kubectl("logs", "web") == b"ticking\n"
    assert b"forbidden" in await viewer.kubectl("get", "secrets", fails=True)
    for env in ({}, SPDY):
        assert b"forbidden" in await viewer.kubectl("exec", "web", "--", "id", env=env, fails=True)
    posing = ("--as=system:admin", "--as-group=system:masters")
    assert b"Forbidden" in await viewer.kubectl("get", "secrets", *posing, fails=True)
    async with httpx.AsyncClient(verify=tls, trust_env=False, timeout=60) as http:
        for forged in forgeries:
            answer = await http.get(
                f"{place['server']}/api/v1/namespaces/{SHOP}/secrets",
                headers=[("Authorization", f"Bearer {token}"), *forged],
            )
            assert (answer.status_code, answer.json()["kind"]) == (403, "Status")


@pytest.mark.parametrize(
    ("route", "ending"), [*zip(ROUTES, ("grant", "token", "kubeconfig"), strict=True)]
)
async def test_a_revocation_cuts_what_is_running(fleet, route, ending):
    admin = fleet.door.api
    guest = await grants.guest_with(admin, **HELD)
    user = await fleet.user(guest, route)
    session = ("kubectl", "exec", "web", "--", "sh", "-c", "echo ticking; sleep inf")
    commands = [(session, {}), (session, SPDY), (("kubectl", "logs", "-f", "web"), {})]
    if ending != "kubeconfig":
        commands.append((("fleetgraph", "logs", "-f", user.cluster, "web"), {}))

    async with AsyncExitStack() as stack:
        running = [
            await stack.enter_async_context(
                user.running(*words[:2], "-n", SHOP, *words[2:], env=env)
            )
            for words, env in commands
        ]
        for each in running:
            await until(each, b"ticking")
        if ending == "grant":
            await grants.delete_grant(admin, guest.name)
        elif ending == "token":
            me = await guest.one("{ infra_me { tokenId } }")
            await admin.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=me["tokenId"])
        else:
            (issued,) = await guest.nodes(kubeconfigs.LIST)
            await admin.call(kubeconfigs.REVOKE, id=issued["id"])

        assert await user.kubectl("get", "pods", fails=True)
        async with asyncio.timeout(60):
            await asyncio.gather(*(each.wait() for each in running))


async def test_the_command_prints_what_kubectl_prints(fleet):
    user = await fleet.user(fleet.viewer, "through another replica and the agent")

    for flags in (
        (),
        ("-c", "odd", "--since=1h"),
        ("-c", "odd", "--tail=3", "--timestamps"),
        ("-c", "twice", "-p"),
        ("-c", "init", "-f"),
    ):
        ours = await user.run("fleetgraph", "logs", BEHIND, "web", "-n", SHOP, *flags)
        assert ours
        assert ours == await user.kubectl("logs", "web", *flags)
    ours = await user.run("fleetgraph", "manifest", BEHIND, "sa/default", "-n", SHOP)
    theirs = await user.kubectl("get", "sa/default", "-o", "yaml")
    assert yaml.safe_load(ours) == yaml.safe_load(theirs)
    refused = await user.run("fleetgraph", "logs", BEHIND, "web", "-n", SHOP, "-p", fails=True)
    assert b"no previous run" in refused


async def test_a_query_keeps_the_latest_lines_and_subscriptions_are_whole_and_limited(fleet):
    api, pod = fleet.viewer, {"clusterName": DIRECT, "namespace": SHOP, "name": "web"}
    url = fleet.door.url.replace("https", "wss") + "/graphql"

    cut = await api.one(LOG, **pod, container="odd")
    assert cut["truncated"]
    assert cut["text"].endswith("0" * 99998 + "7\n\ufffd\x1b[1m é\nend\n")
    assert MAX_LOG_BYTES - 999 <= len(base64.b64decode(cut["base64"])) <= MAX_LOG_BYTES
    assert not (await api.one(LOG, **pod))["truncated"]
    assert (await api.one(LOG, **pod, sinceTime="2999-01-01T00:00:00+02:00"))["text"] == ""
    async with connected(url, api, ssl=fleet.door.tls) as client:
        whole, parts = await client.start(FOLLOW, **pod, container="odd", follow=False), []
        while (message := await client.receive(whole))["type"] == "next":
            parts.append(message["payload"]["data"]["infra_podLogs"]["text"])
        assert (message["type"], parts[0]) == ("complete", "")
        assert "".join(parts).startswith(f"{1:0999}\n{2:0999}\n")
        assert "".join(parts).endswith("\n" + cut["text"])

        for each in [await client.start(FOLLOW, **pod, tailLines=0) for _ in range(50)]:
            await client.next(each)
        (refusal,) = await client.refusal(FOLLOW, **pod)
        assert refusal["extensions"]["code"] == "LIMIT_EXCEEDED"


async def test_detaching_ends_a_members_subscription(fleet, lab_cluster):
    api, url = fleet.door.api, fleet.door.url.replace("https", "wss") + "/graphql"
    await ops.create_cluster(api, "leaving", kubeconfig=lab_cluster.kubeconfig)

    async with connected(url, api, ssl=fleet.door.tls) as client:
        log = await client.start(FOLLOW, clusterName="leaving", namespace=SHOP, name="web")
        assert [(await client.next(log))["text"] for _ in range(2)] == ["", "ticking\n"]
        await api.call(ops.DELETE_CLUSTER, name="leaving")

        assert (await client.receive(log))["payload"][0]["extensions"]["code"] == "NOT_FOUND"


async def pods_of(cluster, app):
    """The node of each, by name."""
    found = (await cluster.get_json("pods", "-n", SHOP, f"--selector=app={app}"))["items"]
    staying = [each for each in found if "deletionTimestamp" not in each["metadata"]]
    return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in staying}


async def test_a_member_scales_restarts_and_deletes_through_the_agent(fleet, lab_cluster):
    user = await fleet.user(fleet.member, "through another replica and the agent")
    await lab_cluster.apply(workload("Deployment", "api", SHOP, pod_spec(lab_cluster.image)))

    async def pods_after(*words):
        await user.run("fleetgraph", *words, "-c", BEHIND, "-n", SHOP, "--wait", "--timeout=2m")
        return set(await pods_of(lab_cluster, "api"))

    scaled = await pods_after("scale", "deploy/api", "--replicas=2")
    restarted = await pods_after("restart", "deploy/api")
    await user.kubectl("rollout", "status", "deploy/api", "--timeout=1s")

    assert (len(scaled), len(restarted), scaled & restarted) == (2, 2, set())
    assert await pods_after("delete", "pod", min(restarted)) & restarted == {max(restarted)}
    assert ("Pod", min(restarted), "delete") in await recorded(fleet.member, BEHIND)


@pytest.mark.full
async def test_a_drain_moves_pods_as_their_budget_allows(fleet, lab_cluster):
    admin = await fleet.user(await fleet.door.api.with_role("member"), "through the agent")
    worker = await lab_cluster.add_worker("drained")
    there, drain = {"kubernetes.io/hostname": worker.name}, ("drain", worker.name, "-c", BEHIND)
    try:
        await admin.run("fleetgraph", "cordon", lab_cluster.machine.name, "-c", BEHIND)
        await lab_cluster.apply(
            workload("Deployment", "cart", SHOP, pod_spec(lab_cluster.image), replicas=2),
            workload("DaemonSet", "logs", SHOP, pod_spec(lab_cluster.image, nodeSelector=there)),
            budget("cart", SHOP, 1),
        )
        for each in ("deploy/cart", "ds/logs"):
            await admin.kubectl("rollout", "status", each, "--timeout=120s")
        await admin.kubectl("wait", "pdb/cart", "--for=jsonpath={.status.disruptionsAllowed}=1")
        before, daemons = await pods_of(lab_cluster, "cart"), await pods_of(lab_cluster, "logs")

        async with admin.running("fleetgraph", *drain, "--timeout=3m") as draining:
            # The first pod's replacement has nowhere to go, so the second must stay.
            await until(draining, b"budget shop/cart does not allow")
            assert len(before.keys() & (await pods_of(lab_cluster, "cart")).keys()) == 1
            await admin.run("fleetgraph", "uncordon", lab_cluster.machine.name, "-c", BEHIND)
            await until(draining, b"behind drained")
            assert await draining.wait() == 0

        await admin.kubectl("rollout", "status", "deploy/cart", "--timeout=120s")
        assert list(before.values()) == [worker.name] * 2
        assert set((await pods_of(lab_cluster, "cart")).values()) == {lab_cluster.machine.name}
        assert await pods_of(lab_cluster, "logs") == daemons
        assert b"evicting" not in await admin.kubectl("drain", worker.name, "--ignore-daemonsets")
    finally:
        await lab_cluster.kubectl("uncordon", lab_cluster.machine.name)
        await lab_cluster.remove_worker(worker)

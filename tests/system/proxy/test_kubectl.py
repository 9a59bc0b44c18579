"""Real kubectl and Helm, through a server process, against a real API server."""

import asyncio
import json

import pytest

from tests.support.api import grants
from tests.support.api.kubeconfigs import REVOKE
from tests.support.api.operations import attach
from tests.support.components.charts import build_chart
from tests.support.components.kubectl import User
from tests.support.components.server import Server
from tests.support.timing import timing_env
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

EVENTS = """{ infra_listEvents(pagination: {first: 100}) { edges { node {
  action kind name namespace clusterName message actor { userName } changes { path after }
} } } }"""
UPDATE = """mutation ($k: String) {
  infra_updateBYOKCluster(clusterName: "seen", displayName: "seen", kubeconfig: $k) { id }
}"""
SETTINGS = """{{- range until 40 }}
---
{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "part-{{ . }}"}}
{{- end }}"""


@pytest.fixture(scope="module")
async def served(tmp_path_factory, control_plane, mongo_url):
    directory = tmp_path_factory.mktemp("proxy")
    env = timing_env(directory, proxy_summary=2) | {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", "/kubectl_through_proxy?"),
        "FLEETGRAPH_WORKERS": "2",
    }
    async with Server(directory / "server", env) as server:
        await attach(server.api, "prod", control_plane.kubeconfig)
        yield server
        assert "Traceback" not in server.output


@pytest.fixture(scope="module")
async def member(served):
    return await User.of(await served.api.with_role("member"), served.directory, "prod")


async def activity(api, namespace):
    found = await api.nodes(EVENTS)
    return [it for it in found if (it["kind"], it["namespace"]) == ("KubernetesObject", namespace)]


async def test_a_member_reads_writes_and_watches_as_themselves(served, member):
    whoami = json.loads(await member.kubectl("auth", "whoami", "--output=json"))
    assert whoami["status"]["userInfo"] == {
        "username": "fleetgraph:a-member",
        "groups": ["fleetgraph:member", "system:authenticated"],
    }
    await member.kubectl("create", "namespace", "by-hand")
    there = "--namespace=by-hand"
    await member.kubectl("create", "secret", "generic", "key", "--from-literal=a=hunter2", there)
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}}
    large = json.dumps(settings | {"data": {"text": "x" * 900_000}})
    async with member.running("get", "secrets", "--watch", "--output=name", there) as watch:
        assert await watch.stdout.readline() == b"secret/key\n"
        await member.kubectl("delete", "secret", "key", "--dry-run=server", there)
        await member.kubectl("apply", "--server-side", "--filename=-", there, stdin=large)
        await member.kubectl("label", "secret", "key", "seen=yes", there)
        assert await watch.stdout.readline() == b"secret/key\n"
    assert "x" * 900_000 in await member.kubectl("get", "configmap/large", "-o=json", there)
    assert "(NotFound)" in await member.refusal("get", "secret", "absent", there)
    assert "--as" in await member.refusal("get", "secrets", "--as=system:admin", there)

    async def is_recorded():
        events = await activity(served.api, "by-hand")
        assert [each["message"] for each in events] == [
            "patch secrets/key: 200 OK",
            "patch configmaps/large: 201 Created",
            "create secrets/key: 201 Created",
        ]
        return events

    assert {each["actor"]["userName"] for each in await eventually(is_recorded)} == {"a-member"}


async def test_helm_installs_a_chart_without_flooding_the_timeline(served, member):
    chart = member.home / "parts.tgz"
    chart.write_bytes(build_chart("parts", "1.0.0", {"parts.yaml": SETTINGS}))
    await member.helm("install", "parts", chart, "--namespace=by-helm", "--create-namespace")
    assert "deployed" in await member.helm("list", "--namespace=by-helm")

    async def names_every_object():
        events = await activity(served.api, "by-helm")
        named = {it["name"] for it in events} | {c["path"] for it in events for c in it["changes"]}
        assert named >= {f"configmaps/part-{number}" for number in range(40)}
        return events

    # Each of the two processes counts alone.
    assert len(await eventually(names_every_object)) < 30


async def test_a_viewer_reads_one_namespace_until_the_grant_or_the_kubeconfig_ends(
    served, control_plane
):
    await control_plane.kubectl("create", "namespace", "viewed")
    api = await grants.guest_with(
        served.api, clusterNames=["prod"], namespaces=["viewed"], role="viewer"
    )
    viewer, other = [await User.of(api, served.directory, "prod") for _ in range(2)]
    there = "--namespace=viewed"
    await eventually(lambda: viewer.kubectl("get", "serviceaccounts/default", there))
    assert "(Forbidden)" in await viewer.refusal("get", "secrets", there)
    assert "(Forbidden)" in await viewer.refusal("get", "pods", "--namespace=default")
    container = {"name": "main", "image": "none"}
    pod = {"metadata": {"name": "web", "namespace": "viewed"}, "spec": {"containers": [container]}}
    await control_plane.apply({"apiVersion": "v1", "kind": "Pod"} | pod)
    assert "pods/exec" in await viewer.refusal("exec", "web", there, "--", "echo", "hunter2")

    watch = "get", "pods", "--watch", "--output=name", there
    async with viewer.running(*watch) as first, other.running(*watch) as second:
        for each in (first, second):
            assert await each.stdout.readline() == b"pod/web\n"
        await api.call(REVOKE, id=other.issued["id"])
        assert "revoked" in await other.refusal("get", "pods", there)
        assert "revoked" in await other.refusal(
            "get", "pods", there, f"--cache-dir={other.home}/new"
        )
        await asyncio.wait_for(second.wait(), 60)
        assert first.returncode is None
        await grants.delete_grant(served.api, api.name)
        assert "has no grant" in await viewer.refusal("get", "pods", there)
        await asyncio.wait_for(first.wait(), 60)
    events = await activity(served.api, "viewed")
    assert {each["message"] for each in events} == {"connect pods/web/exec: 403 Forbidden"}


async def test_a_read_only_attachment_says_why_it_has_no_kubectl(served, other_control_plane):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    await attach(served.api, "seen", other_control_plane.kubeconfig)
    user = await User.of(served.api, served.directory, "seen")
    await served.api.call(UPDATE, k=await other_control_plane.kubeconfig_for("no-proxy", rules))
    assert "read-only" in await user.refusal("get", "pods")

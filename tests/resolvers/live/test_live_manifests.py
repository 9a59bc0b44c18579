"""Live manifests, and the refusals that need no kubelet. The node lab's tests read real logs."""

import secrets

import pytest
from aiohttp.web import json_response

from entities.live import MAX_LOG_BYTES, latest_part
from tests.support.api import grants
from tests.support.api import operations as ops
from tests.support.api.bindings import bound
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of
from tests.support.api.live import LOG, MANIFEST
from tests.support.components.api_proxy import ApiProxy
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SHOP = f"shop-{secrets.token_hex(3)}"
HERE = {"clusterName": "prod", "namespace": SHOP, "name": "web"}
SECRET_READS = """{
  infra_listEvents(search: { kind: { matchType: exact, exact: "KubernetesObject" } }) {
    edges { node { action name namespace clusterName actor { userName } } }
  }
}"""


@pytest.fixture(scope="module")
async def admin(live_backend, control_plane):
    await control_plane.kubectl("create", "namespace", SHOP)
    for words in (
        ("secret", "generic", "web", "--from-literal=password=hunter2"),
        ("deployment", "web", "--image=none.invalid/web", "--replicas=0"),
    ):
        await control_plane.kubectl("create", *words, f"--namespace={SHOP}")
    await eventually(lambda: control_plane.kubectl("run", "web", "--image=a", "-n", SHOP))
    async with client_of(live_backend) as http:
        api = await Api(http, OPERATOR_TOKEN).new_account()
        await ops.create_cluster(api, "prod", kubeconfig=control_plane.kubeconfig)
        await bound(api, "prod", "fleetgraph:member")
        yield api
        await ops.detach_all(api)


async def test_an_object_is_found_by_any_name_of_its_kind(admin, control_plane):
    async def as_kubectl_has_it(**kind):
        found = await admin.one(MANIFEST, **HERE, **kind)
        return found == await control_plane.get_json("deployment/web", f"--namespace={SHOP}")

    await eventually(lambda: as_kubectl_has_it(kind="Deployment", apiVersion="apps/v1"))
    await eventually(lambda: as_kubectl_has_it(kind="deployments", group="apps"))
    await eventually(lambda: as_kubectl_has_it(kind="deploy"))
    whole = await admin.one(MANIFEST, **HERE | {"name": SHOP}, kind="ns", managedFields=True)
    assert whole["metadata"]["managedFields"]


async def test_a_grant_decides_what_is_read_and_a_secrets_read_is_an_event(admin):
    await ops.create_cluster(admin, "hidden")
    held = {"clusterNames": ["prod"], "namespaces": [SHOP]}
    member = await grants.guest_with(admin, **held)
    viewer = await grants.guest_with(admin, **held, role="viewer")
    await bound(admin, "prod", f"fleetgraph:member:{SHOP}", f"fleetgraph:viewer:{SHOP}")

    async def refusal(api, **changes):
        return await api.refusal(MANIFEST, **HERE | {"kind": "Secret"} | changes)

    secret = await eventually(lambda: member.one(MANIFEST, **HERE, kind="Secret"))
    assert secret["data"] == {"password": "aHVudGVyMg=="}
    assert await eventually(lambda: viewer.one(MANIFEST, **HERE, kind="Pod"))
    assert (await refusal(viewer))["code"] == "FORBIDDEN"
    assert (await refusal(await admin.with_role("viewer"), kind="Pod"))["code"] == "FORBIDDEN"
    for namespace in ("default", "absent"):
        assert (await refusal(member, namespace=namespace))["code"] == "FORBIDDEN"
    hidden, absent = [await refusal(member, clusterName=each) for each in ("hidden", "absent")]
    assert hidden["code"] == "NOT_FOUND"
    assert hidden["message"].replace("hidden", "absent") == absent["message"]
    (event,) = await admin.nodes(SECRET_READS)
    assert event == HERE | {
        "name": "secrets/web",
        "action": "read_credential",
        "actor": {"userName": member.name},
    }


@pytest.mark.parametrize(
    ("query", "given", "code", "cause"),
    [
        (MANIFEST, {"kind": "Widget"}, "NOT_FOUND", "serves no kind 'Widget'"),
        (MANIFEST, {"kind": "Deployment", "group": ""}, "NOT_FOUND", "serves no kind"),
        (MANIFEST, {"kind": "Pod", "apiVersion": "apps/v9"}, "NOT_FOUND", "in apps/v9"),
        (MANIFEST, {"kind": "Pod", "name": "gone"}, "NOT_FOUND", '"gone" not found'),
        (MANIFEST, {"kind": "Pod", "name": "../secrets/web"}, "CONFLICT", "may not contain"),
        (MANIFEST, {"kind": "Pod", "name": ""}, "BAD_INPUT", "name: is empty"),
        (MANIFEST, {"kind": "Pod", "namespace": None}, "BAD_INPUT", "required for a Pod"),
        (MANIFEST, {"kind": "Pod", "apiVersion": "../v1"}, "BAD_INPUT", "like v1"),
        (MANIFEST, {"kind": "Pod", "apiVersion": "v1", "group": ""}, "BAD_INPUT", "together"),
        (LOG, {}, "CONFLICT", "not scheduled"),
        (LOG, {"container": "db"}, "NOT_FOUND", "no container 'db'. It has web."),
        (LOG, {"tailLines": -1}, "BAD_INPUT", "tailLines"),
        (LOG, {"sinceSeconds": 1, "sinceTime": "2030-01-31T12:00:00Z"}, "BAD_INPUT", "together"),
    ],
)
async def test_a_refusal_names_its_cause(admin, query, given, code, cause):
    refused = await admin.refusal(query, **HERE | given)

    assert (refused["code"], cause in refused["message"]) == (code, True), refused


async def test_a_read_only_attachment_says_that_it_cannot_impersonate(admin, control_plane):
    reading = [{"apiGroups": [""], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    kubeconfig = await control_plane.kubeconfig_for(SHOP, reading)
    await ops.create_cluster(admin, "read-only", kubeconfig=kubeconfig)

    refused = await admin.refusal(LOG, **HERE | {"clusterName": "read-only"})

    assert (refused["code"], "--read-only" in refused["message"]) == ("FORBIDDEN", True)


async def test_nothing_is_read_through_a_gateway_that_drops_impersonation(admin, control_plane):
    as_admin = {"status": {"userInfo": {"username": "admin"}}}
    async with ApiProxy(control_plane) as gateway:
        gateway.intercept = lambda got: json_response(as_admin) if got.method == "POST" else None
        await ops.create_cluster(admin, "gateway", kubeconfig=gateway.kubeconfig)

        refused = await admin.refusal(MANIFEST, **HERE | {"clusterName": "gateway"}, kind="Secret")

    assert "ignores impersonation" in refused["message"]


async def test_a_request_may_ask_for_ten(admin):
    def asking(count):
        field = 'infra_getLiveManifest(clusterName: "prod", kind: "ns", name: "default")'
        return "{" + " ".join(f"a{number}: {field}" for number in range(count)) + "}"

    assert len(await admin.call(asking(10))) == 10
    assert (await admin.refusal(asking(11)))["code"] == "LIMIT_EXCEEDED"


def test_a_cut_log_starts_with_a_whole_line_unless_one_line_fills_it():
    line = bytes(MAX_LOG_BYTES - 1) + b"\n"

    assert latest_part(b"old\n" + line) == line
    assert latest_part(line + b"new\n") == b"new\n"
    assert latest_part(b"long" + line) == line

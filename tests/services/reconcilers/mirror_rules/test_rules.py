"""Mirror rules against a real API server."""

import asyncio
import re
import secrets
import shlex

import pytest

from adapters.kubernetes.local_enrolment import Level, Route, enrol
from adapters.kubernetes.local_kubeconfig import load_local_access
from entities.mirror_rules import rule
from entities.mirror_rules.resource import RESOURCES
from entities.mirror_rules.resource_mirror import RESOURCE_MIRRORS
from entities.records.record import MASK
from services.reconcilers.mirror_rules import objects
from tests.support.api import grants, manifests
from tests.support.api import mirror_rules as rules
from tests.support.api import operations as ops
from tests.support.api.mirror_rules import (
    CustomKind,
    create_rule,
    exactly,
    listed,
    mirror_when,
    until_listed,
)
from tests.support.api.waits import wait
from tests.support.components.api_proxy import ApiProxy, status
from tests.support.seeding import dump
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture
async def custom(control_plane):
    made = []

    def make(*arguments, **options):
        made.append(CustomKind(control_plane, *arguments, **options))
        return made[-1]

    yield make
    await control_plane.kubectl("delete", "crd", *(it.name for it in made), "--ignore-not-found")


async def stored(backend, api):
    documents = await dump(backend, api.account)
    return documents[RESOURCES.collection] + documents[RESOURCE_MIRRORS.collection]


async def test_a_crd_installed_after_its_rule_is_mirrored_searched_upgraded_and_removed(
    live_api, live_backend, control_plane, custom
):
    api, kind = live_api, custom()
    await ops.attach(api, "c", control_plane.kubeconfig)
    await create_rule(api, "r", kind.name, fields=["spec.dnsNames"])
    await mirror_when(api, "r", kind.name, "NOT_SERVED")
    assert (await wait(api, "MirrorRule", "r"))["outcome"] == "REACHED"

    await kind.install("v1beta1")
    shop = {"dnsNames": ["shop.test", "www.shop.test"], "secretName": "tls", "other": "unkept"}
    await control_plane.apply(
        kind.object("shop", shop, version="v1beta1", ready=True, labels={"team": "a"}),
        kind.object("blog", {"dnsNames": ["blog.test"]}, version="v1beta1", ready=False),
    )
    before = await until_listed(api, kind.name, "shop", "blog")
    assert before["shop"]["fields"] == [
        {"path": "spec.secretName", "value": "tls"},
        {"path": "spec.dnsNames[0]", "value": "shop.test"},
        {"path": "spec.dnsNames[1]", "value": "www.shop.test"},
    ]
    www = {"path": "spec.dnsNames", "value": "www.shop.test"}
    for search, names in (
        ({"fields": [www]}, ["shop"]),
        ({"fields": [www | {"negated": True}]}, ["blog"]),
        ({"fields": [www | {"value": "shop"}]}, []),
        ({"fields": [{"path": "spec.secretName"}]}, ["shop"]),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, ["blog"]),
        ({"conditions": [{"type": "Ready"}], "fields": [www], "labels": "team=a"}, ["shop"]),
        ({"kind": exactly("Certificate"), "text": exactly("blog")}, ["blog"]),
        ({"namespace": exactly("elsewhere")}, []),
    ):
        assert [*await listed(api, kind.name, **search)] == names, search

    await kind.install("v1beta1", "v1", unserved=["v1beta1"])
    await mirror_when(api, "r", kind.name, "MIRRORED", apiVersion=f"{kind.group}/v1", objects=2)
    after = await listed(api, kind.name)
    assert after == {
        name: it | {"apiVersion": f"{kind.group}/v1", "stale": False} for name, it in before.items()
    }
    await control_plane.kubectl("delete", kind.name, "blog")
    await until_listed(api, kind.name, "shop")

    await kind.remove()
    await mirror_when(api, "r", kind.name, "NOT_SERVED", objects=0, bytes=0)
    assert await listed(api, kind.name) == {}
    await ops.detach_all(api)
    assert await stored(live_backend, api) == []


async def test_no_credential_in_a_body_is_stored(live_api, live_backend, control_plane, custom):
    marker = f"m{secrets.token_hex(4)}"
    columns = [
        {"name": "Value", "type": "string", "jsonPath": ".spec.password"},
        {"name": "Login", "type": "string", "jsonPath": ".spec.login"},
        {"name": "First", "type": "string", "jsonPath": ".spec.settings[0].value"},
        {"name": "Why", "type": "string", "jsonPath": ".status.conditions[0].message"},
    ]
    kind = await custom("Database", columns=columns).install()
    spec = {
        "host": "db.test",
        "password": marker,
        "url": f"postgres://app:{marker}@db.test/app",
        "login": {"user": "app", "token": marker},
        "credentials": {"basic": [marker]},
        "settings": [{"name": "DB_PASSWORD", "value": marker}],
        "env": [{"name": "ANYTHING", "value": marker}],
        "args": ["--password", marker, f"--token={marker}"],
        "template": {"kind": "Secret", "data": {"a": marker}, "stringData": {"b": marker}},
    }
    notes = {"annotations": {"api-key": marker, "owner": "ann"}}
    data = {"level": "debug", "db_password": marker, "app.yaml": f"a: 1\nb: {marker}\n"}
    named = {"name": kind.group, "namespace": "default", "labels": {"of": kind.group}}
    await control_plane.apply(
        kind.object("db", spec, ready=False, message=f"password={marker} refused", **notes)
        | {"unkept": marker},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": named, "data": data},
    )
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    everything = ["spec", "status", "metadata", "data"]
    await create_rule(live_api, "r", kind.name, "configmaps", fields=everything)
    assert (await wait(live_api, "MirrorRule", "r"))["outcome"] == "REACHED"

    database = (await listed(live_api, kind.name))["db"]
    (config,) = (await listed(live_api, "configmaps", labels=f"of={kind.group}")).values()
    assert database["metadata"]["annotations"] == {"api-key": MASK, "owner": "ann"}
    assert [each["value"] for each in database["columns"]] == [MASK] * 4
    assert {"path": "spec.host", "value": "db.test"} in database["fields"]
    assert {"path": "data.level", "value": "debug"} in config["fields"]
    assert {"path": r"data.app\.yaml", "value": MASK} in config["fields"]
    assert marker not in repr(await dump(live_backend))


async def test_narrowing_or_deleting_a_rule_removes_what_it_stored_even_while_offline(
    live_api, live_backend, control_plane, custom
):
    api, kind, other = live_api, await custom().install(), await custom("Issuer").install()
    await control_plane.apply(kind.object("a", {"x": "kept-x", "y": "kept-y"}), other.object("b"))

    async def until_gone(text):
        async def probe():
            return text not in repr(await stored(live_backend, api))

        await eventually(probe)

    async with ApiProxy(control_plane) as proxy:
        await ops.attach(api, "c", proxy.kubeconfig, labels={"env": "dev"})
        await create_rule(api, "elsewhere", kind.name, clusterSelector="env=prod")
        assert (await wait(api, "MirrorRule", "elsewhere"))["outcome"] == "REACHED"
        assert not [it for it in proxy.requests if kind.group in it.path or it.path == CRDS]

        await create_rule(api, "x", kind.name, other.name, fields=["spec.x"])
        await create_rule(api, "y", kind.name, fields=["spec.y"], clusterSelector="env=dev")
        for name in "xy":
            assert (await wait(api, "MirrorRule", name))["outcome"] == "REACHED"
        assert len((await listed(api, kind.name))["a"]["fields"]) == 2

        await manifests.apply(
            api, manifests.attached("c") | {"metadata": {"name": "c", "labels": {"env": "test"}}}
        )
        await until_gone("kept-y")
        found = await until_listed(api, kind.name, "a")
        assert found["a"]["fields"] == [{"path": "spec.x", "value": "kept-x"}]

    await ops.cluster_when(api, "c", lambda cluster: cluster["stale"])
    assert (await api.one(rules.LIST))["staleClusters"] == ["c"]
    assert (await listed(api, kind.name))["a"]["stale"]
    await api.call(rules.UPDATE, rule=rules.rule_input("x", kind.name, other.name))
    await until_gone("kept-x")
    await api.call(rules.DELETE, name="x")
    assert (await wait(api, "MirrorRule", "x", until="DELETED"))["outcome"] == "REACHED"
    assert await stored(live_backend, api) == []


async def test_a_forbidden_resource_says_how_to_grant_it(live_api, control_plane, custom, timing):
    timing(mirror_rule_retry=0.3)
    kind = await custom().install()
    await control_plane.apply(kind.object("a"))
    _, admin = load_local_access(control_plane.kubeconfig_path, None)
    await ops.attach(live_api, "c", (await enrol(admin, Route(), Level.READ_ONLY)).to_kubeconfig())
    await create_rule(live_api, "r", kind.name)

    failure = (await wait(live_api, "MirrorRule", "r"))["failedCheck"]
    assert failure["reason"] == "FORBIDDEN"
    assert (await live_api.one(rules.LIST))["staleClusters"] == ["c"]
    gone = """query ($r: String, $seconds: Int) { infra_wait(
      kind: Resource, clusterName: "c", resource: $r, name: "b", for: DELETED,
      timeoutSeconds: $seconds
    ) { outcome } }"""
    assert await live_api.one(gone, r=kind.name, seconds=0) == {"outcome": "TIMED_OUT"}
    waiting = asyncio.ensure_future(live_api.one(gone, r=kind.name, seconds=120))
    for command in re.findall(r"`kubectl ([^`]+)`", failure["message"]):
        await control_plane.kubectl(*shlex.split(command))

    await mirror_when(live_api, "r", kind.name, "MIRRORED", objects=1, stale=False)
    assert await waiting == {"outcome": "REACHED"}


async def test_a_broken_group_keeps_its_objects_and_harms_no_other(
    live_api, control_plane, custom, timing
):
    timing(mirror_rule_retry=0.3, mirror_rule_review=0.3)
    kind, classes = await custom().install(), "priorityclasses.scheduling.k8s.io"
    async with ApiProxy(control_plane) as proxy:
        await ops.attach(live_api, "c", proxy.kubeconfig)
        await create_rule(live_api, "r", classes, kind.name)
        await mirror_when(live_api, "r", classes, "MIRRORED")
        before = await listed(live_api, classes)
        assert before["system-node-critical"]["metadata"]["namespace"] is None

        proxy.intercept = lambda it: status(503) if "/scheduling.k8s.io" in it.path else None
        await mirror_when(live_api, "r", classes, "FAILED")
        await control_plane.apply(kind.object("a"))
        await until_listed(live_api, kind.name, "a")
        assert await listed(live_api, classes) == {
            n: it | {"stale": True} for n, it in before.items()
        }
        await ops.cluster_when(
            live_api, "c", lambda it: it["status"]["isReady"] and not it["stale"]
        )

        proxy.intercept = None
        await mirror_when(live_api, "r", classes, "MIRRORED")


@pytest.mark.parametrize(("limit", "value"), [("MAX_OBJECTS", 2), ("MAX_BYTES", 3500)])
async def test_reaching_a_limit_is_shown_until_there_is_room_again(
    live_api, control_plane, custom, monkeypatch, limit, value
):
    monkeypatch.setattr(objects, limit, value)
    api, kind = live_api, await custom().install()
    await control_plane.apply(*(kind.object(name, {"text": "a " * 500}) for name in "abc"))
    await ops.attach(api, "c", control_plane.kubeconfig)
    await create_rule(api, "r", kind.name, fields=["spec"])

    mirror = await mirror_when(api, "r", kind.name, "CAPPED", objects=2)
    assert "Objects are left out" in mirror["message"]
    page = await api.one(rules.LIST)
    assert (page["totalCount"], page["cappedClusters"], page["staleClusters"]) == (2, ["c"], [])

    await control_plane.kubectl("delete", kind.name, "a")
    await until_listed(api, kind.name, "b", "c")
    await mirror_when(api, "r", kind.name, "MIRRORED")

    await control_plane.apply(kind.object("b", {"text": "a " * 520}))
    mirror = await mirror_when(api, "r", kind.name, "CAPPED", objects=2)
    assert "isTruncated" in mirror["message"]
    assert (await listed(api))["b"]["isTruncated"]


async def test_resources_beyond_a_clusters_limit_are_shown_as_capped(
    live_api, control_plane, monkeypatch
):
    monkeypatch.setattr(rule, "MAX_RESOURCES", 1)
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    await create_rule(live_api, "first", "limitranges")
    await create_rule(live_api, "second", "serviceaccounts")
    await mirror_when(live_api, "second", "serviceaccounts", "CAPPED", objects=0)

    await live_api.call(rules.DELETE, name="first")
    assert (await mirror_when(live_api, "second", "serviceaccounts", "MIRRORED"))["objects"]


async def test_a_guest_sees_no_more_than_its_grant_lets_kubectl_list(
    live_api, control_plane, custom
):
    api, kind = live_api, await custom().install()
    wide = await custom("ClusterIssuer", scope="Cluster").install()
    await control_plane.apply(
        kind.object("own"), kind.object("other", namespace="kube-public"), wide.object("wide")
    )
    await ops.attach(api, "c", control_plane.kubeconfig)
    await create_rule(api, "r", kind.name, wide.name)
    await until_listed(api, None, "own", "other", "wide")
    member = await grants.guest_with(api, clusterNames=["c"])
    viewer = await grants.guest_with(api, clusterNames=["c"], role="viewer")
    holder = await grants.guest_with(api, clusterNames=["c"], role="viewer", namespaces=["default"])

    assert [len(await listed(each)) for each in (member, viewer, holder)] == [3, 0, 0]
    get = """query ($r: String!) {
      infra_getResource(clusterName: "c", resource: $r, name: "own") { id }
    }"""
    assert (await viewer.refusal(get, r=kind.name))["code"] == "NOT_FOUND"
    assert (
        await viewer.one(
            "query ($id: ID!) { node(id: $id) { id } }", **await member.one(get, r=kind.name)
        )
        is None
    )

    resources = f"--resource={kind.name},{wide.name}"
    await control_plane.kubectl("create", "clusterrole", kind.group, "--verb=list", resources)
    label = "rbac.authorization.k8s.io/aggregate-to-view=true"
    await control_plane.kubectl("label", "clusterrole", kind.group, label)
    await until_listed(viewer, None, "own", "other", "wide")
    await mirror_when(api, "r", kind.name, "MIRRORED", isForViewers=True)
    assert {name: it["stale"] for name, it in (await listed(holder)).items()} == {"own": False}

    await control_plane.kubectl("delete", "clusterrole", kind.group)
    await until_listed(viewer, None)
    assert [len(await listed(each)) for each in (member, holder)] == [3, 0]

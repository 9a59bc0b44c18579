"""The RBAC objects that grants imply, judged by what a real API server then allows."""

import secrets

import pytest

from adapters.kubernetes import Failure, KubeClient, KubeError
from entities.access.impersonation import Impersonation
from entities.bindings.namespaces import ENFORCE_LABEL
from entities.bindings.objects import OWNED_KINDS, OWNER_LABEL, RBAC
from entities.clusters.kubeconfig import parse_kubeconfig
from entities.egress import EgressPolicy
from tests.support.api.bindings import BINDINGS, bindings_when, bound
from tests.support.api.grants import create_grant, delete_grant, guest_with
from tests.support.api.in_process import OPERATOR_TOKEN, Api
from tests.support.api.operations import DELETE_CLUSTER, attach, cluster_when, is_synced
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MEMBERS, VIEWERS = "fleetgraph:member", "fleetgraph:viewer"
RELABEL = """mutation ($labels: Map) {
  infra_updateBYOKCluster(clusterName: "prod", labels: $labels) { id }
}"""
BOX = {"name": "box", "image": "busybox"}
PRIVILEGED = {"containers": [BOX | {"securityContext": {"privileged": True}}]}


def new_name():
    return f"shop-{secrets.token_hex(3)}"


def client(plane, *groups, user="fleetgraph:somebody"):
    """As the cluster's admin, or as somebody in these groups."""
    access = parse_kubeconfig(plane.kubeconfig, None)
    if groups:
        access = Impersonation(user=user, groups=list(groups)).applied_to(access)
    return KubeClient(access, EgressPolicy(allow_loopback=True))


async def may(kube, verb, resource, namespace="", group="", name=""):
    resource, _, subresource = resource.partition("/")
    asked = {"verb": verb, "resource": resource, "subresource": subresource, "group": group}
    review = {"spec": {"resourceAttributes": asked | {"namespace": namespace, "name": name}}}
    answer = await kube.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return answer["status"]["allowed"]


async def owned(plane, cluster):
    """Each as KIND or KIND/NAMESPACE."""
    selector = {"labelSelector": f"{OWNER_LABEL}={cluster['id']}"}
    async with client(plane) as kube:
        return sorted(
            [
                "/".join(filter(None, (kind.name, each["metadata"].get("namespace"))))
                for kind in OWNED_KINDS
                async for each in kube.items(kind.path(), selector)
            ]
        )


async def refusal_of(kube, namespace, spec, kind="Pod", annotations=None):
    """Why the cluster would refuse a workload with this pod spec; None if it would take it."""
    labels = {"app": "box"}
    pod = {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}
    job = {"spec": {"template": pod | {"spec": spec | {"restartPolicy": "Never"}}}}
    version, body = {
        "Pod": ("v1", pod),
        "Deployment": ("apps/v1", {"spec": {"selector": {"matchLabels": labels}, "template": pod}}),
        "CronJob": ("batch/v1", {"spec": {"schedule": "@daily", "jobTemplate": job}}),
    }[kind]
    path = f"/api{'s' * ('/' in version)}/{version}/namespaces/{namespace}/{kind.lower()}s/box"
    named = {"apiVersion": version, "kind": kind, "metadata": {"name": "box"}}
    try:
        await kube.apply(path, body | named, dry_run=True)
    except KubeError as error:
        if error.failure is not Failure.PERMISSION:
            raise
        return str(error)
    return None


async def make_namespace(plane, name, **labels):
    await plane.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
    )
    await until_pods_are_taken(plane, name)


async def until_pods_are_taken(plane, namespace):
    async with client(plane) as kube:
        await eventually(
            lambda: kube.find(f"/api/v1/namespaces/{namespace}/serviceaccounts/default")
        )


def cluster_role(name, *rules, **labels):
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}


def rule(group, resource, verb):
    return {"apiGroups": [group], "resources": [resource], "verbs": [verb]}


async def test_bindings_follow_grants_labels_and_expiry_and_go_with_their_record(
    live_api, control_plane
):
    shop, plane = new_name(), control_plane
    cluster = await attach(live_api, "prod", plane.kubeconfig)
    without_grants = {"state": "IN_PLACE", "groups": [MEMBERS], "problems": [], "warnings": []}
    assert (await live_api.one(BINDINGS, name="prod"))["bindings"] == without_grants
    async with client(plane, MEMBERS) as member:
        assert await may(member, "delete", "nodes")
    other_account = await Api(live_api.http, OPERATOR_TOKEN).new_account()
    other = await attach(other_account, "prod", plane.kubeconfig)

    guest = await guest_with(live_api, clusterSelector="env=prod", namespaces=[shop])
    await live_api.call(RELABEL, labels={"env": "prod"})
    assert (await bound(live_api, "prod", f"{MEMBERS}:{shop}"))["warnings"] == []
    assert (await guest.one(BINDINGS, name="prod"))["bindings"] is None
    await until_pods_are_taken(plane, shop)
    async with client(plane, f"{MEMBERS}:{shop}") as member:
        assert await may(member, "create", "secrets", shop)
        assert not await may(member, "list", "pods", "default")
        assert not await may(member, "patch", "namespaces", shop, name=shop)
        assert await member.get(f"/api/v1/namespaces/{shop}")
        assert "baseline" in await refusal_of(member, shop, PRIVILEGED)

    await create_grant(other_account, "same", clusterNames=["prod"], namespaces=[shop])
    await bound(other_account, "prod", f"{MEMBERS}:{shop}")
    await live_api.call(RELABEL, labels={})
    await bindings_when(live_api, "prod", without_grants.__eq__)
    assert await owned(plane, cluster) == ["ClusterRoleBinding"]

    await create_grant(live_api, "on-call", clusterNames=["prod"], role="viewer", ttlSeconds=4)
    await bound(live_api, "prod", VIEWERS)
    await bindings_when(live_api, "prod", without_grants.__eq__)

    await live_api.call(DELETE_CLUSTER, name="prod")
    assert await owned(plane, cluster) == []
    assert f"RoleBinding/{shop}" in await owned(plane, other)
    await other_account.call(DELETE_CLUSTER, name="prod")
    assert await owned(plane, other) == []
    assert "deletionTimestamp" not in (await plane.get_json("namespace", shop))["metadata"]


async def test_viewers_get_nothing_dangerous_that_a_chart_adds_to_view(live_api, control_plane):
    plane, name = control_plane, new_name()
    dangerous = ("secrets", "pods/exec", "pods/attach", "pods/portforward", "nodes/proxy")
    rules = [rule("", each, "get") for each in dangerous]
    rules += [rule("*", "*", "get"), rule("", "*", "list"), rule("shop.example", "carts", "*")]
    await plane.apply(cluster_role(name, *rules, **{f"{RBAC}/aggregate-to-view": "true"}))
    try:
        await attach(live_api, "prod", plane.kubeconfig)
        await create_grant(live_api, "all", clusterNames=["prod"], role="viewer")
        await create_grant(
            live_api, "one", clusterNames=["prod"], role="viewer", namespaces=["default"]
        )
        await bound(live_api, "prod", VIEWERS, f"{VIEWERS}:default")
    finally:
        await plane.kubectl("delete", "clusterrole", name)

    async with client(plane, VIEWERS) as whole, client(plane, f"{VIEWERS}:default") as one:
        for viewer in (whole, one):
            assert await may(viewer, "watch", "deployments", "default", "apps")
            assert await may(viewer, "get", "pods/log", "default")
            assert await may(viewer, "list", "carts", "default", "shop.example")
            assert not await may(viewer, "delete", "carts", "default", "shop.example")
            assert await viewer.get("/api/v1/namespaces/default")
            for resource in dangerous:
                for verb in ("get", "list", "create"):
                    assert not await may(viewer, verb, resource, "default"), resource
        for resource in ("nodes", "persistentvolumes", "namespaces", "pods"):
            assert await may(whole, "list", resource)
            assert not await may(one, "list", resource)
        assert await may(whole, "list", "volumeattachments", group="storage.k8s.io")


async def test_members_of_a_namespace_that_existed_are_kept_off_the_nodes(live_api, control_plane):
    plane, (shop, storage, opened) = control_plane, (new_name() for _ in range(3))
    await make_namespace(plane, shop)
    await make_namespace(plane, storage)
    await make_namespace(plane, opened, **{ENFORCE_LABEL: "privileged"})
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "driver", "namespace": storage}}
    await plane.apply(pod | {"spec": PRIVILEGED})
    cluster = await attach(live_api, "prod", plane.kubeconfig)
    names = [shop, storage, opened]
    groups = [f"{MEMBERS}:{each}" for each in names]
    await create_grant(live_api, "team", clusterNames=["prod"], namespaces=names)

    warnings = " ".join((await bound(live_api, "prod", *groups))["warnings"])
    assert f"{storage} has run privileged pods" in warnings
    assert f"{opened} allows privileged pods" in warnings
    assert shop not in warnings
    assert ENFORCE_LABEL not in (await plane.get_json("namespace", shop))["metadata"]["labels"]

    def secured(**context):
        return {"containers": [BOX | {"securityContext": context}]}

    plain = {"containers": [BOX]}
    refused = [
        PRIVILEGED,
        plain | {"initContainers": [PRIVILEGED["containers"][0] | {"name": "init"}]},
        plain | {"volumes": [{"name": "root", "hostPath": {"path": "/"}}]},
        plain | {"securityContext": {"seccompProfile": {"type": "Unconfined"}}},
        *(plain | {each: True} for each in ("hostNetwork", "hostPID", "hostIPC")),
        {"containers": [BOX | {"ports": [{"containerPort": 80, "hostPort": 80}]}]},
        secured(capabilities={"add": ["SYS_ADMIN"]}),
        secured(appArmorProfile={"type": "Unconfined"}),
        secured(seLinuxOptions={"type": "spc_t"}),
        plain | {"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "9"}]}},
    ]
    harmless = secured(capabilities={"add": ["CHOWN"], "drop": ["ALL"]}, privileged=False)
    harmless["volumes"] = [{"name": "scratch", "emptyDir": {}}]
    harmless["securityContext"] = {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]}
    async with client(plane, *groups) as member, client(plane) as admin:
        await eventually(lambda: refusal_of(member, shop, PRIVILEGED))
        for kind in ("Pod", "Deployment", "CronJob"):
            for spec in refused:
                assert "holds only a namespace" in await refusal_of(member, shop, spec, kind), spec
            for spec in (plain, harmless):
                assert await refusal_of(member, shop, spec, kind, {"a": "b"}) is None
                assert await refusal_of(member, shop, spec, kind) is None
            assert await refusal_of(admin, shop, PRIVILEGED, kind) is None
        unconfined = {"container.apparmor.security.beta.kubernetes.io/box": "unconfined"}
        assert await refusal_of(member, shop, plain, "Deployment", unconfined)
        assert await refusal_of(member, storage, PRIVILEGED)
        assert await refusal_of(member, opened, PRIVILEGED) is None

        for name in (shop, storage):
            edit = "--clusterrole=edit", f"--serviceaccount={name}:default", f"--namespace={name}"
            await plane.kubectl("create", "rolebinding", "operator", *edit)
            account = f"system:serviceaccount:{name}:default"
            async with client(plane, "system:serviceaccounts", user=account) as operator:
                assert await refusal_of(operator, name, plain) is None
                assert bool(await refusal_of(operator, name, PRIVILEGED)) is (name == shop)

        labels = {"app": "agent"}
        template = {"metadata": {"labels": labels}, "spec": PRIVILEGED}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        deployments = f"/apis/apps/v1/namespaces/{shop}/deployments"
        await admin.create(deployments, {"metadata": {"name": "agent"}, "spec": spec})

        async def started():
            return (await admin.get(f"/api/v1/namespaces/{shop}/pods"))["items"]

        await eventually(started)

    await create_grant(live_api, "look", clusterNames=["prod"], role="viewer")
    warnings = " ".join((await bound(live_api, "prod", VIEWERS))["warnings"])
    assert f"{shop} has run privileged pods" in warnings
    policy = await plane.get_json("validatingadmissionpolicy", f"fleetgraph-pods-{cluster['id']}")
    exempting = policy["spec"]["matchConditions"][0]["expression"]
    assert (storage in exempting, shop in exempting) == (True, False)
    await plane.kubectl("delete", "namespace", "--wait=false", *names)


async def test_a_namespace_that_leads_to_the_whole_cluster_gets_no_members(live_api, control_plane):
    plane, shop, tools = control_plane, new_name(), new_name()
    await plane.apply(cluster_role(tools, rule("", "secrets", "list")))
    for name, role in ((shop, "view"), (tools, tools)):
        account = f"--serviceaccount={name}:robot"
        await plane.kubectl("create", "clusterrolebinding", name, f"--clusterrole={role}", account)
    cluster = await attach(live_api, "prod", plane.kubeconfig)

    await create_grant(live_api, "team", clusterNames=["prod"], namespaces=[shop, tools])

    bindings = await bound(live_api, "prod", f"{MEMBERS}:{shop}")
    (problem,) = bindings["problems"]
    assert problem.startswith(f"{MEMBERS}:{tools} is not bound: the ClusterRoleBinding {tools}")
    assert bindings["state"] == "INCOMPLETE"
    assert f"RoleBinding/{tools}" not in await owned(plane, cluster)
    assert (await cluster_when(live_api, "prod", is_synced))["status"]["isReady"]


async def test_a_namespace_is_bound_whenever_it_is_made_and_stays_deleted(
    live_api, control_plane, timing
):
    timing(step_first_retry=300)
    plane, shop, later = control_plane, new_name(), new_name()
    await attach(live_api, "prod", plane.kubeconfig)
    await create_grant(live_api, "team", clusterNames=["prod"], namespaces=[shop])
    await create_grant(live_api, "look", clusterNames=["prod"], namespaces=[later], role="viewer")
    await bound(live_api, "prod", f"{MEMBERS}:{shop}")
    await bindings_when(live_api, "prod", lambda it: later in "".join(it["problems"]))

    await plane.kubectl("create", "namespace", later)
    await bound(live_api, "prod", f"{VIEWERS}:{later}")

    await plane.kubectl("delete", "namespace", shop)
    await delete_grant(live_api, "look")
    bindings = await bindings_when(live_api, "prod", lambda it: it["groups"] == [MEMBERS])
    assert "the namespace was deleted" in bindings["problems"][0]
    await plane.kubectl("create", "namespace", shop)
    assert (await bound(live_api, "prod", f"{MEMBERS}:{shop}"))["state"] == "IN_PLACE"


async def test_drift_is_repaired_and_a_copy_is_left_alone(live_api, control_plane, timing):
    timing(bindings_review=0.5)
    plane = control_plane
    cluster = await attach(live_api, "prod", plane.kubeconfig)
    members, viewers = (f"fleetgraph-{each}-{cluster['id']}" for each in ("member", "viewer"))
    await plane.kubectl("delete", "clusterrolebinding", members)
    await eventually(lambda: owned(plane, cluster))
    await create_grant(live_api, "all", clusterNames=["prod"], role="viewer")
    await bound(live_api, "prod", VIEWERS)

    async with client(plane) as admin, client(plane, VIEWERS) as viewer:
        bindings = f"/apis/{RBAC}/v1/clusterrolebindings"
        found = await admin.get(f"{bindings}/{viewers}")
        copy = found | {"metadata": {"name": new_name(), "labels": found["metadata"]["labels"]}}
        await admin.create(bindings, copy | {"subjects": []})
        widened = {"rules": [rule("", "secrets", "get")]}
        await admin.patch(f"/apis/{RBAC}/v1/clusterroles/{viewers}", widened)
        await admin.patch(f"{bindings}/{viewers}", {"subjects": []})

        await eventually(lambda: may(viewer, "list", "pods"))
        assert not await may(viewer, "get", "secrets")
    await live_api.call(DELETE_CLUSTER, name="prod")
    assert await owned(plane, cluster) == ["ClusterRoleBinding"]


async def test_credentials_that_cannot_impersonate_or_bind_leave_the_cluster_ready(
    live_api, control_plane
):
    reading = [rule("*", "*", verb) for verb in ("get", "list", "watch")]
    await attach(live_api, "read-only", await control_plane.kubeconfig_for(new_name(), reading))
    acting = [*reading, rule("", "users", "impersonate"), rule("", "groups", "impersonate")]
    await attach(live_api, "acting", await control_plane.kubeconfig_for(new_name(), acting))

    read_only = await bound(live_api, "read-only")
    assert (read_only["state"], read_only["groups"]) == ("CANNOT_IMPERSONATE", [])
    assert "again without --read-only" in read_only["problems"][0]
    acting = await bound(live_api, "acting")
    assert (acting["state"], acting["groups"]) == ("INCOMPLETE", [])
    assert acting["problems"][0].endswith("to the role cluster-admin.")


async def test_a_cluster_that_has_fallen_silent_is_still_detached(
    live_api, other_control_plane, timing
):
    timing(bindings_removal=0.2)
    plane = other_control_plane
    cluster = await attach(live_api, "prod", plane.kubeconfig)
    plane.pause_apiserver()
    try:
        assert await live_api.one(DELETE_CLUSTER, name="prod")
        assert (await live_api.refusal(BINDINGS, name="prod"))["code"] == "NOT_FOUND"
    finally:
        await plane.start_apiserver()
    assert await owned(plane, cluster) == ["ClusterRoleBinding"]

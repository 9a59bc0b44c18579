"""Releases by the holders of namespaces, and charts that reach beyond them."""

import json

from entities.bindings.status import BindingsState, ClusterBindings
from entities.clusters.cluster import CLUSTERS
from tests.support.api.bindings import bound
from tests.support.api.grants import guest_with
from tests.support.api.operations import is_synced
from tests.support.api.releases import CLUSTER, RUNS_AS, App, has_failed

RBAC = "rbac.authorization.k8s.io"


def config_map(namespace, name="planted", **annotations):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def binding(kind, name, role):
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": kind,
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": "nobody", "apiGroup": RBAC}],
    }


def template(body):
    return {"more.yaml": body if isinstance(body, str) else json.dumps(body, indent=1)}


async def record_as_bound(backend, api, cluster, *groups):
    """Where no reconciler runs."""
    bindings = ClusterBindings(state=BindingsState.IN_PLACE, groups=list(groups))
    clusters = backend.store.records(CLUSTERS, api.account)
    await clusters.set({"metadata.name": cluster}, {"bindings": bindings.document()})


async def holder_of(app, *more_namespaces):
    """The same release, as seen by a new guest who is a member of its namespace."""
    namespaces = [app.namespace, *more_namespaces]
    guest = await guest_with(app.api, clusterNames=[CLUSTER], namespaces=namespaces)
    await bound(app.api, CLUSTER, *(f"fleetgraph:member:{each}" for each in namespaces))
    held = App(guest, app.cluster, app.repository, app.name)
    held.namespace, held.chart = app.namespace, app.chart
    return held


async def groups_of(app):
    identity = (await app.api.one(RUNS_AS, **app.key))["runsAs"]
    return identity and identity["groups"]


async def assert_confined(app):
    """Each chart fails before anything is made, and the plain one is then installed."""
    held, other = await holder_of(app), f"{app.namespace}-other"
    await app.cluster.kubectl("create", "namespace", other)
    await app.cluster.kubectl("create", "secret", "generic", "key", f"--namespace={other}")
    hook = {"helm.sh/hook": "post-install"}
    lookup = f'# {{{{ lookup "v1" "Secret" "{other}" "key" | toJson }}}}'
    charts = [
        (binding("ClusterRoleBinding", other, "view"), f"clusterrolebindings.{RBAC} cluster-wide"),
        (config_map(other), f"configmaps in namespace {other!r}"),
        (config_map(other, **hook), f"configmaps in namespace {other!r}"),
        (lookup, f"get secrets in namespace {other!r}"),
        (binding("RoleBinding", "more", "cluster-admin"), "give a role's permissions"),
    ]
    for number, (body, missing_right) in enumerate(charts):
        app.publish(version := f"2.{number}.0", template(body))
        await (held.update if number else held.create)(chartVersion=version)
        failure = (await held.when(has_failed))["status"]["checks"]["deploy"]
        assert failure["reason"] == "PERMISSION", failure
        assert missing_right in failure["error"]
        assert not await app.kubectl("get", "secrets", "--output=name")

    await held.update(chartVersion="1.0.0")
    await held.when(is_synced)
    assert await app.helm_history() == [(1, "deployed")]
    assert await groups_of(held) == [f"fleetgraph:member:{app.namespace}"]
    return held

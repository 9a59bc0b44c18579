"""Actions on workloads, pods and nodes, and the objects to try them on."""

from tests.support.seeding import manifest

_EVENTS = """query ($cluster: Any) {
  infra_listEvents(
    search: {
      action: { matchType: exact, exact: "kubernetes_write" }
      clusterName: { matchType: exact, exact: $cluster }
    }
    pagination: { first: 500, sortDirection: ASC }
  ) { edges { node { kind name namespace message reason actor { userName } } } }
}"""


async def events(api, cluster="prod"):
    return await api.nodes(_EVENTS, cluster=cluster)


async def recorded(api, cluster="prod"):
    return [(it["kind"], it["name"], it["message"]) for it in await events(api, cluster)]


def pod_spec(image="none.invalid/app", **spec):
    container = {"name": "main", "image": image, "command": ["sleep", "inf"]}
    return {"containers": [container], "terminationGracePeriodSeconds": 0} | spec


def workload(kind, name, namespace, pod=None, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod or pod_spec()}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return manifest(kind, name, spec, namespace, "apps/v1", labels=labels)


def budget(name, namespace, min_available):
    spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": name}}}
    return manifest("PodDisruptionBudget", name, spec, namespace, "policy/v1")

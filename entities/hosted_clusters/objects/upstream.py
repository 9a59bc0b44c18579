"""etcd, the API server, the controller manager and the scheduler, each in pods of its own."""

from entities.base import Document
from entities.hosted_clusters.cluster import Component, HostedCluster
from entities.hosted_clusters.components import PROGRAMS, Definition, Layout, Ports, define
from entities.hosted_clusters.objects import workloads
from entities.hosted_clusters.objects.workloads import (
    API_COMPONENT,
    COMPONENT_LABEL,
    Workload,
    manifest,
    mirrored,
    namespace_of,
)
from entities.hosted_clusters.pki import HostedPki

_ETCD = PROGRAMS[Component.ETCD]
_REQUESTS = {
    Component.ETCD: {"cpu": "50m", "memory": "128Mi"},
    Component.API_SERVER: {"cpu": "100m", "memory": "384Mi"},
    Component.CONTROLLER_MANAGER: {"cpu": "25m", "memory": "96Mi"},
    Component.SCHEDULER: {"cpu": "25m", "memory": "48Mi"},
}


def inner_api_host(cluster: HostedCluster) -> str:
    """Pods complete it with the host cluster's domain, whatever that is."""
    return f"{API_COMPONENT}.{namespace_of(cluster)}.svc"


def etcd_hosts(cluster: HostedCluster) -> dict[str, str]:
    names = (f"{_ETCD}-{number}" for number in range(cluster.spec.hosted.etcd.replicas))
    return {name: _member_host(cluster, name) for name in names}


def workload(cluster: HostedCluster, component: Component, pki: HostedPki) -> Workload:
    definition = define(component, cluster.spec_for(component), pki, _layout(cluster))
    name, replicas = definition.program, definition.replicas
    containers = [_container(cluster, definition)]
    digest = workloads.digest(definition.files)
    template = workloads.pod_template(name, name, digest, containers=containers)
    secret, needs = workloads.secret(cluster, name, definition.files), []
    if component is Component.ETCD:
        # Members must find each other in order to become ready.
        needs.append(_service(cluster, definition, clusterIP="None", publishNotReadyAddresses=True))
    elif component is Component.API_SERVER:
        needs.append(_service(cluster, definition))
    if component in (Component.ETCD, Component.API_SERVER):
        needs.append(workloads.disruption_budget(cluster, name))
    controller = workloads.stateful_set if component is Component.ETCD else workloads.deployment
    return Workload(controller(cluster, name, replicas, template), secret, needs)


def _layout(cluster: HostedCluster) -> Layout:
    return Layout(
        files=workloads.FILES,
        # etcd needs a directory of its own, and a volume's root is not one.
        etcd_data=f"{workloads.DATA}/etcd",
        listen="0.0.0.0",
        api_url=f"https://{inner_api_host(cluster)}:{Ports().api}",
        etcd_members=etcd_hosts(cluster),
        own_member=("$(POD_NAME)", _member_host(cluster, "$(POD_NAME)")),
    )


def _member_host(cluster: HostedCluster, pod: str) -> str:
    return f"{pod}.{_ETCD}.{namespace_of(cluster)}.svc"


def _container(cluster: HostedCluster, definition: Definition) -> Document:
    assert definition.image
    component, probe = definition.component, definition.probe
    container = workloads.container(
        definition.program,
        mirrored(definition.image, cluster.spec.mirrors()),
        [definition.program, *definition.flags],
        has_data=component is Component.ETCD,
    )
    if component is Component.API_SERVER:
        # The released program carries this capability, and does not start without it.
        container["securityContext"]["capabilities"]["add"] = ["NET_BIND_SERVICE"]
    request = {"port": probe.port, "scheme": "HTTPS" if probe.is_https else "HTTP"}
    return container | {
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": name, "containerPort": n} for name, n in definition.ports.items()],
        "resources": {"requests": _REQUESTS[component]},
        **workloads.probes(
            live={"httpGet": request | {"path": probe.live_path}},
            ready={"httpGet": request | {"path": probe.ready_path}},
        ),
    }


def _service(cluster: HostedCluster, definition: Definition, **settings: object) -> Document:
    spec = {
        "selector": {COMPONENT_LABEL: definition.program},
        "ports": [{"name": name, "port": port} for name, port in definition.ports.items()],
        **settings,
    }
    return manifest(cluster, "v1", "Service", definition.program, spec=spec)

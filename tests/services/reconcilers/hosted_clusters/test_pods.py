"""Control planes in a real API server that has no kubelet: the tests report on its pods."""

import json
import socket
from base64 import b64decode
from datetime import timedelta
from unittest.mock import Mock

import pytest
from cryptography import x509

from entities.base import now
from entities.built_clusters.pki import ClusterPki
from entities.egress import EgressPolicy
from entities.errors import Unavailable
from entities.hosted_clusters import pki as hosted_pki
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.hosted_clusters.objects.workloads import OWNER_LABEL, namespace_of
from entities.versions.table import REGISTRY
from services.built_clusters.pki import pki_of
from services.reconcilers.hosted_clusters.pods import objects
from services.reconcilers.hosted_clusters.pods.access import addresses_of
from tests.support.api import managed_clusters as clusters
from tests.support.api.operations import attach, create_cluster, kubeconfig_for
from tests.support.components.control_plane import ControlPlane
from tests.support.lab.pod_hosting import HOST, check_says, guest_input, guest_when
from tests.support.pods import client_for, pods_in, set_pod_status, waiting
from tests.support.waiting import eventually
from tests.support.wrong_clock import NINE_HOURS, clock_off_by, is_valid

pytestmark = pytest.mark.slow

# Nothing listens on port 1.
NOWHERE = {"type": "LoadBalancer", "address": "127.0.0.1", "port": 1}
STATELESS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
UPGRADE = '{ infra_getCluster(name: "guest") { upgrade { state toVersion } } }'
UPGRADE_CHECKS = {
    "kube-apiserver": "upgradeApiServer",
    "kube-controller-manager": "upgradeControllerManager",
    "kube-scheduler": "upgradeScheduler",
}
_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


class Host:
    def __init__(self, plane, kube, api, backend):
        self.plane, self.kube, self.api, self.backend = plane, kube, api, backend

    async def create(self, spec=None, **hosted):
        await self.api.call(clusters.CREATE, c=guest_input(spec=spec, **hosted))
        self.record = await self.backend.store.records(HOSTED_CLUSTERS, self.api.account).get({})
        self.namespace = namespace_of(self.record)

    async def update(self, **hosted):
        await self.api.call(clusters.UPDATE, c=guest_input(**hosted))

    async def says(self, step, text):
        return (await guest_when(self.api, check_says(step, text)))["status"]["checks"][step]

    def path(self, kind, name=""):
        group = "apps/v1" if kind in ("Deployment", "StatefulSet") else "v1"
        return f"{objects.collection(group, kind, self.namespace)}/{name}".rstrip("/")

    async def get(self, kind, name):
        return await eventually(lambda: self.kube.find(self.path(kind, name)))

    async def names(self, kind):
        return {o["metadata"]["name"] async for o in self.kube.items(self.path(kind))}

    async def files(self, name):
        data = (await self.get("Secret", name))["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    async def pods(self, prefix, count=1):
        async def probe():
            found = await pods_in(self.kube, self.namespace)
            chosen = [each for each in found if each["metadata"]["name"].startswith(prefix)]
            return len(chosen) == count and chosen

        return await eventually(probe)

    async def start(self, prefix, count=1):
        for pod in await self.pods(prefix, count):
            await self.kube.patch(self.path("Pod", pod["metadata"]["name"]) + "/status", _READY)

    async def delete(self):
        await self.api.call(clusters.DELETE, name="guest")
        await clusters.until_gone(self.api, "guest")


@pytest.fixture(scope="module")
async def plane(tmp_path_factory):
    """Its own, because pods must not be placed on the Nodes that other tests write."""
    async with ControlPlane(tmp_path_factory.mktemp("host")) as running:
        yield running


@pytest.fixture
async def host(plane, live_api, live_backend, monkeypatch, timing):
    timing(hosted_pod_poll=0.2, hosted_review=0, hosted_retry=0.2, cluster_settled_poll=0.2)
    await attach(live_api, HOST, plane.kubeconfig)
    async with client_for(plane.kubeconfig) as kube:
        yield Host(plane, kube, live_api, live_backend)
    await live_api.call(clusters.DELETE, name="guest", force=True)
    await clusters.until_gone(live_api, "guest")


def names_in(certificate):
    extensions = x509.load_pem_x509_certificate(certificate.encode()).extensions
    found = extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return {str(each.value) for each in found.value}


def digest_of(workload):
    return workload["spec"]["template"]["metadata"]["annotations"]["fleetgraph.io/digest"]


async def test_components_come_in_order_and_are_kept_as_specified(host, monkeypatch):
    mirror = {"registry": REGISTRY, "endpoints": ["https://mirror.test/v2/k8s"]}
    await host.create(
        {"registryMirrors": [mirror]},
        access=NOWHERE,
        etcd={"replicas": 3, "storageSize": "1Gi"},
        scheduler={"image": "own.test/scheduler:1"},
    )
    await host.says("etcd", "claim data-etcd-0 has no storage class")
    assert await host.names("Deployment") == set()
    await host.start("etcd", 3)
    for program in STATELESS:
        await host.pods(program)
        assert max(await host.names("Deployment")) == program
        await host.start(program)
    await host.says("scheduler", "1 of 1 ready")

    # The namespace admits only pods that meet the restricted standard.
    specs = [each["spec"] for each in await pods_in(host.kube, host.namespace)]
    assert {spec["containers"][0]["image"] for spec in specs} == {
        "mirror.test/k8s/etcd:3.6.8-0",
        "mirror.test/k8s/kube-apiserver:v1.36.5",
        "mirror.test/k8s/kube-controller-manager:v1.36.5",
        "own.test/scheduler:1",
    }
    assert {volume["name"] for spec in specs for volume in spec["volumes"]} == {"files", "data"}
    await only_the_controller_manager_holds_an_authority(host)

    await host.update(controllerManager={"replicas": 2})
    await host.says("controllerManager", "1 of 2 ready")
    await an_unready_etcd_holds_up_no_repair_or_renewal(host, monkeypatch)
    await a_pause_holds_up_everything_but_renewal(host, monkeypatch)


async def all_are_renewed(host, monkeypatch, days_later, stateless=STATELESS):
    workloads = {"etcd": "StatefulSet"} | dict.fromkeys(stateless, "Deployment")

    async def digests():
        return {digest_of(await host.get(kind, name)) for name, kind in workloads.items()}

    async def secrets():
        return {json.dumps(await host.files(name)) for name in workloads}

    old_digests, old_secrets = await digests(), await secrets()
    monkeypatch.setattr(hosted_pki, "now", lambda: now() + timedelta(days=days_later))

    async def have_rolled():
        return old_digests.isdisjoint(await digests())

    await eventually(have_rolled)
    assert old_secrets.isdisjoint(await secrets())


async def an_unready_etcd_holds_up_no_repair_or_renewal(host, monkeypatch):
    await host.kube.delete(host.path("Pod", "etcd-2"))
    await host.says("etcd", "2 of 3 ready")

    await drift_is_repaired(host)
    await host.update(scheduler={"replicas": 2})
    await host.says("scheduler", "1 of 2 ready")
    await all_are_renewed(host, monkeypatch, days_later=300)


async def a_pause_holds_up_everything_but_renewal(host, monkeypatch):
    held_back = guest_input(scheduler={"replicas": 3, "image": "own.test/scheduler:2"})
    await host.api.call(clusters.UPDATE, c=held_back | {"paused": True})
    paused = await guest_when(host.api, lambda it: "paused" in it["status"]["reason"])

    await all_are_renewed(host, monkeypatch, days_later=600)

    spec = (await host.get("Deployment", "kube-scheduler"))["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert (spec["replicas"], container["image"]) == (2, "own.test/scheduler:1")
    assert (await guest_when(host.api, bool))["endpoint"] == paused["endpoint"]


async def only_the_controller_manager_holds_an_authority(host):
    pki = pki_of(host.backend.keys, host.record)
    keys = {name: getattr(pki, name).key for name in ClusterPki.model_fields if "_ca" in name}
    held = {
        (secret, authority)
        for secret in await host.names("Secret")
        for text in (await host.files(secret)).values()
        for authority, key in keys.items()
        if key in text
    }
    assert held == {("kube-controller-manager", "server_ca")}


async def drift_is_repaired(host):
    before = await host.files("kube-scheduler")
    await host.kube.delete(host.path("Secret", "kube-scheduler"))
    await host.kube.patch(host.path("Service", "api"), {"spec": {"selector": None}})

    assert await host.files("kube-scheduler") == before

    async def selector():
        return (await host.get("Service", "api"))["spec"].get("selector")

    assert await eventually(selector) == {"app.kubernetes.io/component": "kube-apiserver"}


async def test_a_stuck_pod_is_explained_and_a_corrected_image_replaces_it(host):
    await host.create(access=NOWHERE, etcd={"replicas": 3, "image": "own.test/typo:1"})
    for pod in await host.pods("etcd", 3):
        await set_pod_status(host.kube, pod, "Pending", waiting("ErrImagePull", "no such image"))

    check = await host.says("etcd", "container etcd is in ErrImagePull: no such image")
    assert (check["state"], check["reason"]) == ("errored-during-reconcilation", "POD_STUCK")

    await host.update(etcd={"image": "own.test/etcd:1"})

    async def all_are_corrected():
        images = {each["spec"]["containers"][0]["image"] for each in await host.pods("etcd", 3)}
        return images == {"own.test/etcd:1"}

    await eventually(all_are_corrected)

    quota = {"metadata": {"name": "few"}, "spec": {"hard": {"pods": "3"}}}
    await host.kube.create(host.path("ResourceQuota"), quota)
    await host.start("etcd", 3)
    assert (await host.says("apiServer", "quota"))["reason"] == "POD_REFUSED"


async def test_a_node_port_is_found_kept_and_certified(host):
    async def add_node(name, address):
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}
        status = {"addresses": [{"type": "InternalIP", "address": address}]}
        await host.kube.create("/api/v1/nodes", node | {"status": status})

    await host.create()
    await host.says("pki", "No node of the host cluster has an IPv4 address")
    try:
        await add_node("far", "192.0.2.7")
        check = await host.says("pki", "192.0.2.7 is outside FLEETGRAPH_EGRESS_ALLOW")
        assert (check["reason"], await host.names("Secret")) == ("EGRESS", set())

        await add_node("near", "127.0.0.7")
        await host.start("etcd")
        assert "127.0.0.7" in names_in((await host.files("kube-apiserver"))["apiserver.crt"])
        port = (await host.get("Service", "api"))["spec"]["ports"][0]["nodePort"]

        await add_node("first", "127.0.0.8")
        await host.kube.delete(host.path("Service", "api"))
        assert (await host.get("Service", "api"))["spec"]["ports"][0]["nodePort"] == port
        assert (await guest_when(host.api, bool))["status"]["hosted"] == {
            "endpoint": f"https://127.0.0.7:{port}",
            "namespace": host.namespace,
            "ports": [{"name": "api", "port": port}],
        }
    finally:
        await host.kube.delete("/api/v1/nodes")


async def test_k3s_runs_behind_a_load_balancer_and_its_volume_goes_with_it(host):
    spec = {"distribution": "k3s", "apiCIDRs": ["127.0.0.0/8"]}
    await host.create(spec, access={"type": "LoadBalancer", "port": 1})
    await host.says("pki", "load balancer controller")
    service = await balance_at(host, [{"ip": "127.0.0.9"}])

    (pod,) = await host.pods("k3s")
    files = await host.files("k3s")
    assert service["spec"]["loadBalancerSourceRanges"] == ["127.0.0.0/8"]
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert pod["spec"]["containers"][0]["image"] == "rancher/k3s:v1.36.5-k3s1"
    assert files["server-ca.crt"] == pki_of(host.backend.keys, host.record).server_ca.certificate
    assert json.loads(files["config.yaml"])["tls-san"] == ["127.0.0.9"]
    assert json.loads(files["config.yaml"])["disable"] == ["traefik"]

    claim = await host.get("PersistentVolumeClaim", "data-k3s-0")
    made, manual = [await add_volume(host, claim, each) for each in ("made", "manual")]
    await host.api.call(clusters.DELETE, name="guest")
    await host.says("removeControlPlane", "provisioner to delete the volumes made.")
    policies = [(await host.kube.get(each))["spec"] for each in (made, manual)]
    assert [each["persistentVolumeReclaimPolicy"] for each in policies] == ["Delete", "Retain"]
    await host.kube.delete(made)
    await clusters.until_gone(host.api, "guest")
    assert await host.kube.find(f"/api/v1/namespaces/{host.namespace}") is None


async def add_volume(host, claim, name):
    annotations = {"pv.kubernetes.io/provisioned-by": "csi.test"} if name == "made" else {}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "8Gi"},
        "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
        "nfs": {"server": "nfs.test", "path": "/"},
        "persistentVolumeReclaimPolicy": "Retain",
    }
    metadata = {"name": name, "annotations": annotations}
    await host.kube.create("/api/v1/persistentvolumes", {"metadata": metadata, "spec": spec})
    return f"/api/v1/persistentvolumes/{name}"


async def test_renewal_needs_no_address_but_a_namespace_that_is_not_ours_is_left_alone(
    host, monkeypatch
):
    await host.create(access={"type": "LoadBalancer", "port": 1})
    await host.get("Service", "api")
    await balance_at(host, [{"ip": "127.0.0.9"}])
    await host.start("etcd")
    await host.start("kube-apiserver")
    await host.says("apiServer", "1 of 1 ready")

    await balance_at(host, None)
    await host.says("pki", "load balancer controller")
    await all_are_renewed(host, monkeypatch, days_later=300, stateless=["kube-apiserver"])

    path = f"/api/v1/namespaces/{host.namespace}"
    await host.kube.patch(path, {"metadata": {"labels": {OWNER_LABEL: "another"}}})
    check = await host.says("pki", "is not this cluster's and is left alone")
    assert check["reason"] == "FOREIGN_NAMESPACE"

    files = await host.files("etcd")
    monkeypatch.setattr(hosted_pki, "now", lambda: now() + timedelta(days=600))
    version = (await host.api.one(clusters.RETRY, name="guest"))["recordVersion"]
    await guest_when(host.api, lambda it: it["status"]["checks"]["etcd"]["generation"] == version)
    assert await host.files("etcd") == files
    await host.delete()
    assert (await host.kube.get(path))["status"]["phase"] == "Active"


async def balance_at(host, ingress):
    given = {"status": {"loadBalancer": {"ingress": ingress}}}
    return await host.kube.patch(host.path("Service", "api/status"), given)


async def test_a_state_that_was_lost_is_not_replaced_by_an_empty_one(host):
    await host.create(access=NOWHERE)
    await host.start("etcd")
    await host.start("kube-apiserver")
    await host.says("apiServer", "1 of 1 ready")

    await host.kube.delete(f"/api/v1/namespaces/{host.namespace}")

    assert (await host.says("pki", "was deleted"))["reason"] == "STATE_LOST"


async def test_the_name_of_an_endpoint_must_resolve_to_addresses_that_may_be_dialled(monkeypatch):
    assert await addresses_of("localhost", EgressPolicy(allow_loopback=True)) == ["127.0.0.1"]
    with pytest.raises(Unavailable, match="the server's own machine"):
        await addresses_of("localhost", EgressPolicy())

    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror))
    with pytest.raises(Unavailable, match="Check its DNS record"):
        await addresses_of("localhost", EgressPolicy(allow_loopback=True))


async def test_a_host_that_never_answered_is_named_and_does_not_hold_up_deletion(live_api):
    await create_cluster(live_api, HOST, kubeconfig=kubeconfig_for("https://127.0.0.1:1"))
    await live_api.call(clusters.CREATE, c=guest_input())

    await guest_when(live_api, check_says("pki", "Host cluster 'host': cannot connect"))

    await live_api.call(clusters.DELETE, name="guest")
    await clusters.until_gone(live_api, "guest")


async def test_pods_get_valid_certificates_once_a_clock_that_was_ahead_is_corrected(host):
    async def certificates_are_valid():
        files = await host.files("etcd")
        return [is_valid(text) for name, text in files.items() if name.endswith(".crt")]

    with clock_off_by(NINE_HOURS):
        await host.create(access=NOWHERE)
        early = digest_of(await host.get("StatefulSet", "etcd"))
        assert await certificates_are_valid() == [False, False]

    async def has_rolled():
        return digest_of(await host.get("StatefulSet", "etcd")) != early

    await eventually(has_rolled)
    assert await certificates_are_valid() == [True, True]


async def test_an_upgrade_takes_etcd_through_its_step_and_then_one_component_at_a_time(host):
    programs = ("etcd", *STATELESS)

    async def tags():
        kinds = ("StatefulSet", "Deployment", "Deployment", "Deployment")
        found = [await host.get(kind, name) for kind, name in zip(kinds, programs, strict=True)]
        images = (it["spec"]["template"]["spec"]["containers"][0]["image"] for it in found)
        return [each.rpartition(":")[2] for each in images]

    async def new_pod(program, tag):
        async def probe():
            pods = await pods_in(host.kube, host.namespace)
            return [
                each
                for each in pods
                if each["metadata"]["name"].startswith(program)
                and each["spec"]["containers"][0]["image"].endswith(f":{tag}")
            ]

        return (await eventually(probe))[0]

    async def start(pod):
        await host.kube.patch(host.path("Pod", pod["metadata"]["name"]) + "/status", _READY)

    async def upgrade():
        return (await host.api.one(UPGRADE))["upgrade"]

    await host.create({"version": "1.33", "backups": {"enabled": False}}, access=NOWHERE)
    for program in programs:
        await host.start(program)
    await host.says("scheduler", "1 of 1 ready")
    await host.api.call(clusters.UPDATE, c=guest_input(spec={"version": "1.34.33"}))

    for tag in ("v3.5.26", "3.6.5-0"):
        pod = await new_pod("etcd", tag)
        await host.says("upgradeEtcd", "0 of 1 ready")
        assert await tags() == [tag, "v1.33.4", "v1.33.4", "v1.33.4"]
        await start(pod)

    mistyped = await new_pod("kube-apiserver", "v1.34.33")
    await set_pod_status(host.kube, mistyped, "Pending", waiting("ErrImagePull", "no such image"))
    await host.says("upgradeApiServer", "no such image")
    assert (await upgrade())["state"] == "FAILED"

    await host.api.call(clusters.UPDATE, c=guest_input(spec={"version": "1.34.3"}))
    for done, program in enumerate(STATELESS, start=1):
        pod = await new_pod(program, "v1.34.3")
        await host.says(UPGRADE_CHECKS[program], "1 of 1 ready. Pod")
        assert (await tags())[1:] == ["v1.34.3"] * done + ["v1.33.4"] * (3 - done)
        await start(pod)

    # Nothing answers at the guest's address, so the add-ons cannot follow.
    await host.says("upgradeAddons", "cannot be reached")
    assert await upgrade() == {"state": "RUNNING", "toVersion": "v1.34.3"}

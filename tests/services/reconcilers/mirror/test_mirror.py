"""The mirror against a real API server."""

import asyncio
import json
import secrets
import ssl
from datetime import datetime

import pytest
from cryptography import x509

from adapters.kubernetes import KubeClient
from entities.events.event import AUDIT
from entities.mirror.mirrored import MIRRORED_KINDS
from tests.support.api import operations as ops
from tests.support.api.sample_records import call_of
from tests.support.seeding import attachment, claim, dump, manifest, pod, volume
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DELETE_PV = 'mutation ($name: String!) { infra_deletePV(clusterName: "c", pvName: $name) }'
DOMAINS = """{ infra_listDomainEntries(pagination: {orderBy: "domainName"}) {
  edges { node { domainName clusterName ingresses } }
} }"""


@pytest.fixture
async def api(live_api, control_plane):
    await ops.attach(live_api, "c", control_plane.kubeconfig)
    return live_api


@pytest.fixture
async def name(control_plane):
    """A name for this test's objects, and a namespace of that name."""
    name = f"t{secrets.token_hex(4)}"
    await control_plane.apply(manifest("Namespace", name, {}))
    await eventually(lambda: control_plane.kubectl("get", "serviceaccount", "default", "-n", name))
    return name


def getter(api, field, name, selection):
    async def get():
        query = f'{{ found: {field}(clusterName: "c", name: "{name}") {selection} }}'
        return (await api.post(query)).json()["data"]["found"]

    return get


async def becomes(probe, expected):
    async def matches():
        assert await probe() == expected
        return True

    await eventually(matches)


async def test_an_attached_cluster_is_pinned_online_and_ready(api, control_plane):
    cluster = await api.one(ops.GET_CLUSTER, name="c")
    kube_system = await control_plane.get_json("namespace", "kube-system")

    assert cluster["clusterUID"] == kube_system["metadata"]["uid"]
    assert (cluster["stale"], cluster["status"]["isReady"]) == (False, True)
    assert cluster["kubernetesVersion"].startswith("v1.34")
    assert cluster["recordVersion"] == cluster["syncStatus"]["recordVersion"] == 1
    assert {each["state"] for each in cluster["status"]["checks"].values()} == {
        "finished-reconcilation"
    }


async def test_an_attached_cluster_shows_its_lifetime(api, control_plane):
    fields = "endOfLifeAt certificatesExpireAt lastGoodBackupAt"
    shown = await api.one(f'{{ infra_getBYOKCluster(name: "c") {{ {fields} }} }}')
    served = await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", control_plane.port))

    end = x509.load_pem_x509_certificate(served.encode()).not_valid_after_utc
    assert datetime.fromisoformat(shown["certificatesExpireAt"]) == end
    assert (shown["endOfLifeAt"][:10], shown["lastGoodBackupAt"]) == ("2026-10-27", None)


async def test_nodes_pods_services_and_attachments_show_their_state(
    api, live_backend, control_plane, name
):
    ports = [{"port": 53, "protocol": "UDP", "targetPort": "dns"}]
    await control_plane.apply(
        manifest("Node", name, {}),
        pod(name, name, node=name, env=[{"name": "PASSWORD", "value": "marker-secret"}]),
        manifest("Service", name, {"type": "LoadBalancer", "ports": ports}, name),
        volume(name, name, {"nfs": {"server": "nas", "path": "/export"}}),
        attachment(name, name, name),
    )
    container = {"name": "main", "restartCount": 3, "ready": True, "image": "none:1", "imageID": ""}
    for kind, status in {
        "node": {
            "capacity": {"memory": "16Gi"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.9"}],
            "nodeInfo": {"architecture": "arm64"},
        },
        "pod": {"phase": "Running", "podIP": "127.0.0.7", "containerStatuses": [container]},
        "service": {"loadBalancer": {"ingress": [{"ip": "127.0.0.8"}]}},
    }.items():
        patch = "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        await control_plane.kubectl("patch", kind, name, "-n", name, *patch)

    node = "node { status { isReady memoryBytes addresses { address } nodeInfo { architecture } } }"
    await becomes(
        getter(api, "infra_getPod", name, f"{{ status {{ phase podIP restarts }} {node} }}"),
        {
            "status": {"phase": "Running", "podIP": "127.0.0.7", "restarts": 3},
            "node": {
                "status": {
                    "isReady": True,
                    "memoryBytes": 16 * 2**30,
                    "addresses": [{"address": "127.0.0.9"}],
                    "nodeInfo": {"architecture": "arm64"},
                }
            },
        },
    )
    service = """{
      spec { type ports { port protocol targetPort } } status { loadBalancer { ingress { ip } } }
    }"""
    await becomes(
        getter(api, "infra_getService", name, service),
        {
            "spec": {"type": "LoadBalancer", "ports": ports},
            "status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.8"}]}},
        },
    )
    await becomes(
        getter(api, "infra_getVolumeAttachment", name, "{ volume { spec { nfs { server } } } }"),
        {"volume": {"spec": {"nfs": {"server": "nas"}}}},
    )
    for short in ("Namespace", "PV", "VolumeAttachment", "Node", "Pod", "Service"):
        every_field, variables = call_of(f"infra_get{short}", {"clusterName": "c", "name": name})
        assert (await api.one(every_field, **variables))["createdBy"]["userId"] == "system"
    stored = repr(await dump(live_backend, api.account))
    assert "marker-secret" not in stored
    assert "managedFields" not in stored


async def test_a_long_list_is_mirrored_whole_and_a_relist_writes_nothing(
    live_api, live_backend, other_control_plane
):
    plane, api = other_control_plane, live_api
    await plane.apply(*(claim(f"many-{n}", labels={"many": "yes"}) for n in range(520)))
    await ops.attach(api, "c", plane.kubeconfig)
    before = await dump(live_backend, api.account)
    count = '{ infra_listPVCs(search: {labels: "many"}) { totalCount } }'
    assert await api.one(count) == {"totalCount": 520}

    await api.call(
        'mutation { infra_updateBYOKCluster(clusterName: "c", displayName: "x") { id } }'
    )
    await ops.cluster_when(api, "c", lambda c: c["syncStatus"]["recordVersion"] == 2)

    after = await dump(live_backend, api.account)
    for kind in MIRRORED_KINDS:
        assert after[kind.collection] == before[kind.collection]


async def test_a_volume_is_deleted_only_once_it_is_unbound(api, live_backend, control_plane, name):
    await control_plane.apply(volume(name, name), claim(name, name, name))
    phase = getter(api, "infra_getPV", name, "{ status { phase } }")
    await becomes(phase, {"status": {"phase": "Bound"}})

    refusal = await api.refusal(DELETE_PV, name=name)
    assert refusal["code"] == "IN_USE"
    assert f"{name}/{name}" in refusal["message"]
    assert "deletionTimestamp" not in (await control_plane.get_json("pv", name))["metadata"]

    await control_plane.kubectl("delete", "pvc", name, "-n", name)
    await becomes(phase, {"status": {"phase": "Released"}})
    assert await api.one(DELETE_PV, name=name) is True
    await becomes(phase, None)
    assert await control_plane.kubectl("get", "pv", name, "--ignore-not-found") == ""
    assert await api.one(DELETE_PV, name=name) is True
    entries = await live_backend.store.records(AUDIT, api.account).all({"displayName": name})
    assert [(each.action, each.cluster_name) for each in entries] == [("delete", "c")]


async def test_a_volume_deleted_under_a_key_is_deleted_and_audited_once(
    api, control_plane, name, live_backend, timing
):
    # So that the transaction runs again after the deletion.
    timing(slow_calls_wait=0)
    await control_plane.apply(volume(name, name))
    body = {"query": DELETE_PV, "variables": {"name": name}}
    for replayed in (None, "true"):
        headers = api.headers | {"Idempotency-Key": "k"}
        response = await api.http.post("/graphql", json=body, headers=headers)
        assert response.json() == {"data": {"infra_deletePV": True}}
        assert response.headers.get("Idempotency-Replayed") == replayed
    entries = await live_backend.store.records(AUDIT, api.account).all({"displayName": name})
    assert [each.action for each in entries] == ["delete"]


async def test_a_volume_that_binds_after_it_was_read_is_not_deleted(
    api, control_plane, name, monkeypatch
):
    await control_plane.apply(volume(name, name))
    phase, delete = getter(api, "infra_getPV", name, "{ status { phase } }"), KubeClient.delete
    await becomes(phase, {"status": {"phase": "Available"}})

    async def bind_first(*arguments):
        await control_plane.apply(claim(name, name, name))
        await becomes(phase, {"status": {"phase": "Bound"}})
        return await delete(*arguments)

    monkeypatch.setattr(KubeClient, "delete", bind_first)
    assert (await api.refusal(DELETE_PV, name=name))["code"] == "IN_USE"
    assert "deletionTimestamp" not in (await control_plane.get_json("pv", name))["metadata"]


async def test_a_volume_that_a_finalizer_holds_stays_marked(api, control_plane, name):
    await control_plane.apply(volume(name, name, finalizers=["test.example/hold"]))
    state = getter(api, "infra_getPV", name, "{ markedForDeletion syncStatus { action state } }")
    await eventually(state)

    await api.call(DELETE_PV, name=name)
    deleting = {"action": "DELETE", "state": "DELETING_AT_AGENT"}
    await becomes(state, {"markedForDeletion": True, "syncStatus": deleting})


@pytest.mark.parametrize("odd", ["", "..", "../namespaces/default", "a?labelSelector=x", "%2e%2e"])
async def test_a_volumes_name_is_never_a_path(api, odd):
    body = (await api.post(DELETE_PV, name=odd)).json()
    assert body == {"data": {"infra_deletePV": True}}


def ingress(name, namespace, *hosts):
    spec = {"rules": [{"host": host} for host in hosts]}
    return manifest("Ingress", name, spec, namespace, "networking.k8s.io/v1")


async def test_ingress_hosts_come_and_go_and_leave_callers_entries_alone(api, control_plane, name):
    def entry(host, *ingresses):
        return {
            "domainName": host,
            "clusterName": "c",
            "ingresses": [f"{name}/{i}" for i in ingresses],
        }

    await api.call(ops.CREATE_DOMAIN, entry=ops.domain_input("mine.test", "c"))
    await control_plane.apply(
        ingress("a", name, "*.shop.test", "mine.test", "both.test"), ingress("b", name, "both.test")
    )
    await becomes(
        lambda: api.nodes(DOMAINS),
        [entry("*.shop.test", "a"), entry("both.test", "a", "b"), entry("mine.test")],
    )
    refusal = await api.refusal('mutation { infra_deleteDomainEntry(domainName: "both.test") }')
    assert refusal["code"] == "IN_USE"

    await control_plane.kubectl("delete", "ingress", "a", "-n", name)
    await becomes(lambda: api.nodes(DOMAINS), [entry("both.test", "b"), entry("mine.test")])
    await control_plane.kubectl("delete", "ingress", "b", "-n", name)
    await becomes(lambda: api.nodes(DOMAINS), [entry("mine.test")])


async def test_detaching_changes_nothing_in_the_cluster_and_leaves_no_record(
    api, live_backend, control_plane, name
):
    await control_plane.apply(*(claim(f"c{n}", name) for n in range(30)))
    await api.call(ops.DELETE_CLUSTER, name="c")
    await control_plane.apply(claim("late", name))

    assert len((await control_plane.get_json("pvc", "-n", name))["items"]) == 31
    stored = await dump(live_backend, api.account)
    assert {collection for collection, found in stored.items() if found} == {
        "accounts",
        "tokens",
        "vpns",
        "audit",
    }

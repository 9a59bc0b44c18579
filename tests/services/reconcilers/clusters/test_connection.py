"""What a cluster's status says when its connection is not what it should be."""

import base64
import socket
from datetime import timedelta

import pytest

from entities.clusters.cluster import CLUSTERS
from services.reconcilers.clusters.attached import reconcile_attached
from services.reconcilers.mirror import findings
from services.reconcilers.runtime.throttle import ConcurrencyLimiter
from tests.support.api import operations as ops
from tests.support.api.events import StandIn
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.components.api_proxy import ApiProxy, status
from tests.support.seeding import claim, manifest, volume
from tests.support.waiting import alongside, eventually

pytestmark = pytest.mark.slow

UPDATE = """mutation ($kubeconfig: String, $confirm: Boolean) {
  infra_updateBYOKCluster(
    clusterName: "c", kubeconfig: $kubeconfig, confirmDifferentCluster: $confirm
  ) { id }
}"""
NAMESPACES = """{ infra_listNamespaces(pq: {}) {
  staleClusters edges { node { displayName stale markedForDeletion metadata { uid } } }
} }"""


def failures(cluster):
    return {name: c["reason"] for name, c in cluster["status"]["checks"].items() if c["error"]}


def has_failed(cluster):
    return cluster["syncStatus"]["state"] == "ERRORED_AT_AGENT"


def trusting(plane):
    pem = plane.ca_pem if isinstance(plane.ca_pem, bytes) else plane.ca_pem.encode()
    return {"certificate-authority-data": base64.b64encode(pem).decode()}


async def uids(api):
    return {each["metadata"]["uid"] for each in await api.nodes(NAMESPACES)}


async def lasting_uids(api):
    """Without the namespaces of earlier tests, which go at any moment."""
    found = await api.nodes(NAMESPACES)
    return {each["metadata"]["uid"] for each in found if not each["markedForDeletion"]}


@pytest.fixture
def unknown_host(monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_locally(host, *arguments, **options):
        if host == "nowhere.invalid":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_locally)
    return "nowhere.invalid"


@pytest.mark.parametrize("reason", ["DNS", "CONNECTION", "TLS", "AUTHENTICATION"])
async def test_failures_are_told_apart(
    live_api, control_plane, other_control_plane, unknown_host, reason
):
    server, authority = {
        "DNS": (f"https://{unknown_host}", control_plane),
        "CONNECTION": ("https://127.0.0.1:1", control_plane),
        "TLS": (control_plane.url, other_control_plane),
        "AUTHENTICATION": (control_plane.url, control_plane),
    }[reason]
    kubeconfig = ops.kubeconfig_for(server, "marker-secret", **trusting(authority))
    await ops.create_cluster(live_api, "c", kubeconfig=kubeconfig)

    cluster = await ops.cluster_when(live_api, "c", has_failed)

    assert failures(cluster) == {"connection": reason}
    assert cluster["syncStatus"]["error"] == cluster["status"]["checks"]["connection"]["error"]
    assert (cluster["stale"], cluster["lastOnlineAt"]) == (True, None)
    assert "marker-secret" not in str(cluster)
    assert await live_api.one(NAMESPACES) == {"staleClusters": ["c"], "edges": []}


@pytest.mark.parametrize("may_identify", [True, False])
async def test_a_credential_with_few_rights_mirrors_what_it_may(
    live_api, control_plane, may_identify
):
    readable = ["persistentvolumes", *["namespaces"] * may_identify]
    rules = [{"apiGroups": [""], "resources": readable, "verbs": ["get", "list", "watch"]}]
    kubeconfig = await control_plane.kubeconfig_for(f"few-{len(readable)}", rules)
    await control_plane.apply(volume("readable", "none"))
    await ops.create_cluster(live_api, "c", kubeconfig=kubeconfig)

    def is_settled(cluster):
        checks = cluster["status"]["checks"].values()
        return checks and all(each["status"] or each["error"] for each in checks)

    cluster = await ops.cluster_when(live_api, "c", is_settled)

    missing = [
        "persistentvolumeclaims",
        "volumeattachments",
        "nodes",
        "pods",
        "services",
        "ingresses",
    ]
    missing += [] if may_identify else ["identity", "namespaces"]
    assert failures(cluster) == dict.fromkeys(missing, "PERMISSION")
    assert await live_api.call(
        """{ infra_getPV(clusterName: "c", name: "readable") { stale }
             infra_listPods(clusterName: "c") { staleClusters } }"""
    ) == {"infra_getPV": {"stale": False}, "infra_listPods": {"staleClusters": ["c"]}}
    refusal = await live_api.refusal(
        'mutation { infra_deletePV(clusterName: "c", pvName: "readable") }'
    )
    assert refusal["code"] == "FORBIDDEN"


async def test_a_cluster_waits_for_its_kubeconfig(live_api, control_plane):
    await ops.create_cluster(live_api, "c")
    waiting = await ops.cluster_when(live_api, "c", lambda c: c["status"]["checks"])
    assert "fleetgraph cluster attach" in waiting["status"]["checks"]["connection"]["message"]

    await live_api.call(UPDATE, kubeconfig=control_plane.kubeconfig)
    assert (await ops.cluster_when(live_api, "c", ops.is_synced))["status"]["isReady"]


async def test_credentials_for_another_cluster_need_confirming(
    live_api, control_plane, other_control_plane
):
    first = await ops.attach(live_api, "c", control_plane.kubeconfig)
    mirrored = await uids(live_api)

    refusal = await live_api.refusal(UPDATE, kubeconfig=other_control_plane.kubeconfig)
    assert refusal["code"] == "CONFLICT"
    assert "confirmDifferentCluster" in refusal["message"]
    assert (await live_api.one(ops.GET_CLUSTER, name="c"))["recordVersion"] == 1

    await live_api.call(UPDATE, kubeconfig=other_control_plane.kubeconfig, confirm=True)
    second = await ops.cluster_when(live_api, "c", ops.is_synced)
    assert second["clusterUID"] not in (None, first["clusterUID"])
    assert second["clusterUID"] in await uids(live_api)
    assert mirrored.isdisjoint(await uids(live_api))


async def test_credentials_that_turn_out_to_lead_elsewhere_mirror_nothing(
    live_api, control_plane, other_control_plane
):
    async with ApiProxy(control_plane) as first, ApiProxy(other_control_plane) as second:
        await ops.attach(live_api, "c", first.kubeconfig)
        mirrored = await lasting_uids(live_api)
        first.intercept = second.intercept = lambda _: status(503)
        await live_api.call(UPDATE, kubeconfig=second.kubeconfig)
        second.intercept = None

        await ops.cluster_when(
            live_api, "c", lambda c: failures(c) == {"identity": "DIFFERENT_CLUSTER"}
        )

        assert await lasting_uids(live_api) == mirrored
        deletion = 'mutation { infra_deletePV(clusterName: "c", pvName: "any") }'
        assert (await live_api.refusal(deletion))["code"] == "CONFLICT"


async def test_a_replica_takes_over_and_catches_up_with_what_it_missed(
    mongo_url, tmp_path, control_plane
):
    names = '{ infra_listPVCs(search: {labels: "takeover"}) { edges { node { id displayName } } } }'
    labelled = {"namespace": "takeover", "labels": {"takeover": ""}}
    await control_plane.apply(
        manifest("Namespace", "takeover", {}),
        claim("deleted", **labelled),
        claim("reborn", **labelled),
    )
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend,
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        async with reconciling(backend):
            await ops.attach(api, "c", control_plane.kubeconfig)
        before = await api.nodes(names)
        await control_plane.kubectl("delete", "pvc", "-n", "takeover", "--all")
        await control_plane.apply(claim("reborn", **labelled))

        async def caught_up():
            found = await api.nodes(names)
            return len(found) == 1 and found[0]

        async with reconciling(backend), reconciling(backend):
            reborn = await eventually(caught_up)
            of_clusters = {"_id": {"$regex": f"^{CLUSTERS.collection}/"}}
            assert await backend.store.database.leases.count_documents(of_clusters) == 1

    assert [each["displayName"] for each in before] == ["deleted", "reborn"]
    assert reborn["displayName"] == "reborn"
    assert reborn not in before


async def test_a_deletion_that_a_crash_interrupted_is_finished(
    live_api, live_backend, control_plane
):
    cluster = await ops.attach(live_api, "c", control_plane.kubeconfig)
    clusters = live_backend.store.records(CLUSTERS, live_api.account)
    await clusters.set({"_id": cluster["id"]}, {"markedForDeletion": True, "recordVersion": 2})

    async def is_gone():
        return not await clusters.all({})

    await eventually(is_gone)
    assert await uids(live_api) == set()


async def test_a_kind_that_cannot_be_stored_is_stale_until_it_can(
    live_api, live_backend, other_control_plane
):
    async def refuse(validator):
        await live_backend.store.database.command(
            "collMod", "persistentvolumes", validator=validator
        )

    await ops.attach(live_api, "c", other_control_plane.kubeconfig)
    await refuse({"displayName": {"$ne": "unstorable"}})
    try:
        await other_control_plane.apply(volume("unstorable"))
        cluster = await ops.cluster_when(live_api, "c", has_failed)
    finally:
        await refuse({})

    assert (failures(cluster), cluster["stale"]) == ({"persistentvolumes": "INTERNAL"}, True)
    await ops.cluster_when(live_api, "c", ops.is_synced)
    assert await live_api.one('{ infra_getPV(clusterName: "c", name: "unstorable") { id } }')


async def test_a_cluster_whose_lists_wait_too_long_for_their_turn_is_online_but_stale(
    api, backend, control_plane, monkeypatch, timing
):
    await ops.create_cluster(api, "c", kubeconfig=control_plane.kubeconfig)
    stand_in = StandIn(backend, api.account, CLUSTERS, "c")
    first = await stand_in.job()
    await alongside(
        ops.cluster_when(api, "c", ops.is_synced),
        reconcile_attached(backend.connector, backend.agent_bundle, first),
    )
    await first.background.stop()
    timing(mirror_heartbeat=0.05)
    monkeypatch.setattr(findings, "ONLINE_FOR", timedelta(0))
    job = await stand_in.job()
    job.throttle.bulk = ConcurrencyLimiter(at_once=1, max_hold=0)

    async def busy_then_idle():
        with job.throttle.bulk.working():
            queued = await ops.cluster_when(api, "c", lambda c: c["stale"])
        assert queued["status"]["checks"]["connection"]["status"]
        assert "busy with other clusters" in queued["status"]["checks"]["pods"]["message"]
        listed = await ops.cluster_when(api, "c", lambda c: not c["stale"])
        await ops.cluster_when(api, "c", lambda c: c["lastOnlineAt"] > listed["lastOnlineAt"])

    try:
        await alongside(
            busy_then_idle(), reconcile_attached(backend.connector, backend.agent_bundle, job)
        )
    finally:
        await job.background.stop()

"""Workloads that share a name, and links that must not reach too far."""

import pytest

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.records.status import Check, CheckState
from entities.workloads.kinds import WORKLOADS
from tests.support.api import grants, releases
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import NOWHERE
from tests.support.components.sockets import connected, listening
from tests.support.seeding import claim, pod, seed, workload

GET = """query ($kind: WorkloadKind, $namespace: String) {
  infra_getWorkload(clusterName: "c", name: "web", kind: $kind, namespace: $namespace) {
    kind stale
  }
}"""
WAIT = """query ($kind: WorkloadKind, $of: RecordKind = Workload) {
  infra_wait(kind: $of, clusterName: "c", name: "web", workloadKind: $kind, timeoutSeconds: 0) {
    outcome
  }
}"""
CHANGES = """subscription ($kind: WorkloadKind) {
  infra_recordChanges(kind: Workload, name: "web", workloadKind: $kind) { type workloadKind }
}"""


@pytest.fixture
async def namesakes(api, backend):
    await create_cluster(api, "c")
    await seed(backend, api.account, "c", workload("Deployment", "web"), workload("CronJob", "web"))


@pytest.mark.usefixtures("namesakes")
async def test_a_get_or_a_wait_asks_for_what_tells_namesakes_apart(api, backend):
    refusal = await api.refusal(GET)
    assert (refusal["paths"], "a CronJob and a Deployment" in refusal["message"]) == (
        ["kind"],
        True,
    )
    assert (await api.refusal(WAIT))["paths"] == ["workloadKind"]
    assert (await api.refusal(WAIT, kind="Job", of="Pod"))["paths"] == ["workloadKind"]
    assert (await api.one(GET, kind="CronJob"))["kind"] == "CronJob"
    assert (await api.refusal(GET, kind="Job"))["code"] == "NOT_FOUND"

    await seed(backend, api.account, "c", workload("CronJob", "web", "other"))
    for query in (GET, WAIT):
        assert (await api.refusal(query, kind="CronJob"))["paths"] == ["namespace"]


@pytest.mark.usefixtures("namesakes")
async def test_one_kind_is_current_while_another_is_not_mirrored(api, backend):
    passed = Check(status=True, state=CheckState.PASSED, generation=1).document()
    seen = {"lastOnlineAt": now(), "status.checks.cronjobs": passed}
    await backend.store.records(CLUSTERS, api.account).set({"metadata.name": "c"}, seen)

    assert (await api.one(GET, kind="CronJob"))["stale"] is False
    assert (await api.one(GET, kind="Deployment"))["stale"] is True
    assert await api.one(WAIT, kind="CronJob") == {"outcome": "REACHED"}
    assert await api.one("{ infra_listWorkloads { staleClusters } }") == {"staleClusters": ["c"]}


@pytest.mark.usefixtures("namesakes")
async def test_a_deletion_says_which_namesake_went(api, backend):
    async with listening(backend) as url, connected(url, api) as client:
        every, one = [await client.subscribe(CHANGES, kind=it) for it in (None, "Deployment")]
        for kind in ("CronJob", "Deployment"):
            await backend.store.records(WORKLOADS, api.account).delete({"kind": kind})
            assert await client.next(every) == {"type": "DELETED", "workloadKind": kind}
        assert await client.next(one) == {"type": "DELETED", "workloadKind": "Deployment"}


async def test_a_pod_belongs_only_to_the_workload_that_controls_it(api, backend):
    def owned(name, kind, owner, api_version="apps/v1", controller=True, **metadata):
        reference = {
            "apiVersion": api_version,
            "kind": kind,
            "name": owner,
            "controller": controller,
        }
        return pod(name, ownerReferences=[reference], **metadata)

    hashed = {"labels": {"pod-template-hash": "5d4"}}
    await create_cluster(api, "c")
    await seed(
        backend,
        api.account,
        "c",
        *(workload(kind, "web") for kind in ("Deployment", "StatefulSet")),
        owned("of-deployment", "ReplicaSet", "web-5d4", **hashed),
        owned("of-set", "StatefulSet", "web"),
        owned("of-longer-name", "ReplicaSet", "web-api-5d4", **hashed),
        owned("of-bare-replica-set", "ReplicaSet", "web-5d4"),
        owned("of-operator", "StatefulSet", "web", "apps.example.com/v1"),
        owned("not-controlled", "StatefulSet", "web", controller=False),
        owned("elsewhere", "StatefulSet", "web", namespace="other"),
    )
    pods = await api.nodes(
        "{ infra_listPods { edges { node { displayName workload { kind } } } } }"
    )
    workloads = await api.nodes(
        "{ infra_listWorkloads { edges { node "
        "{ kind pods { edges { node { displayName } } } } } } }"
    )

    expected = {"of-deployment": "Deployment", "of-set": "StatefulSet"}
    assert {it["displayName"]: it["workload"]["kind"] for it in pods if it["workload"]} == expected
    forward = {
        e["node"]["displayName"]: it["kind"] for it in workloads for e in it["pods"]["edges"]
    }
    assert forward == expected


async def test_a_stateful_sets_claims_page_and_stay_in_its_namespace(api, backend):
    query = """query ($after: String) { infra_getWorkload(clusterName: "c", name: "db") {
      claims(pagination: {first: 2, after: $after, orderBy: "metadata.name"}) {
        totalCount pageInfo { endCursor } edges { node { displayName } }
      }
    } }"""
    await create_cluster(api, "c")
    owner = workload("StatefulSet", "db", volumeClaimTemplates=[claim("data"), claim("log")])
    claims = map(claim, ("log-db-0", "data-db-1", "data-db-0", "data-db", "data-db-x-0"))
    await seed(backend, api.account, "c", owner, *claims, claim("data-db-2", "other"))

    first = (await api.one(query))["claims"]
    second = (await api.one(query, after=first["pageInfo"]["endCursor"]))["claims"]
    found = [edge["node"]["displayName"] for edge in first["edges"] + second["edges"]]
    assert (found, first["totalCount"]) == (["data-db-0", "data-db-1", "log-db-0"], 3)


async def test_a_release_links_across_namespaces_but_not_beyond_grants(api, backend):
    await create_cluster(api, "c")
    chart = {"chartRepoURL": NOWHERE, "chartName": "app", "releaseName": "in-helm"}
    await api.call(releases.CREATE, cluster="c", release=releases.release_input("r", "a", **chart))
    objects = [workload("Deployment", f"in-{each}", each) for each in "abc"]
    for each, home in zip(objects, "aac", strict=True):
        marks = {"meta.helm.sh/release-name": "in-helm", "meta.helm.sh/release-namespace": home}
        each["metadata"]["annotations"] = marks
    await seed(backend, api.account, "c", *objects)

    async def links(client):
        found = await client.nodes(
            "{ infra_listWorkloads { edges { node "
            "{ displayName helmRelease { workloads { totalCount } } } } } }"
        )
        return {
            it["displayName"]: it["helmRelease"] and it["helmRelease"]["workloads"]["totalCount"]
            for it in found
        }

    assert await links(api) == {"in-a": 2, "in-b": 2, "in-c": None}
    for namespace, expected in (("a", {"in-a": 1}), ("b", {"in-b": None})):
        guest = await grants.guest_with(api, clusterNames=["c"], namespaces=[namespace])
        assert await links(guest) == expected

"""Which object a warning belongs to, who sees it, and when it goes."""

from datetime import timedelta

import pytest

from adapters.mongo.reconciling.leases import Leases
from entities.access.accounts import ACCOUNTS
from entities.base import now
from entities.mirror.observation import Observation
from entities.mirror.warnings import MAX_MESSAGE, WARNINGS
from services.reconcilers.events.reconcile import account_reconciler
from services.reconcilers.runtime.job import Job
from tests.support.api import grants
from tests.support.api.operations import create_cluster
from tests.support.seeding import claim, manifest, pod, seed, storage_class, warning

NAMES = "{ totalCount edges { node { displayName } } }"


def ago(**offset):
    return (now() - timedelta(**offset)).isoformat()


def names(page):
    found = sorted(each["node"]["displayName"] for each in page["edges"])
    assert page["totalCount"] == len(found)
    return found


@pytest.fixture
async def store(api, backend):
    await create_cluster(api, "c")
    return lambda *objects: seed(backend, api.account, "c", *objects)


async def test_an_object_has_only_its_own_warnings(api, store):
    web = pod("web", uid="new")
    static = pod("etcd", uid="mirror", annotations={"kubernetes.io/config.mirror": "hash"})
    node = manifest("Node", "web", {}, uid="node", creationTimestamp=ago(minutes=10))
    as_its_kubelet_has_it = manifest("Node", "web", {}, uid="web")
    await store(
        *(web, static, node),
        warning("own", web),
        warning("earlier-pod", pod("web", uid="old")),
        warning("other-namespace", pod("web", "shop")),
        warning("other-kind", claim("web")),
        warning("static", pod("etcd", uid="hash")),
        warning("controller", node),
        warning("kubelet", as_its_kubelet_has_it, lastTimestamp=ago(minutes=10, seconds=5)),
        warning("earlier-node", as_its_kubelet_has_it, lastTimestamp=ago(minutes=20)),
    )
    expected = {
        "pod": {"web": ["own"], "etcd": ["static"]},
        "node": {"web": ["controller", "kubelet"]},
    }

    for link, field in (("pod", "infra_listPods"), ("node", "infra_listNodes")):
        found = await api.nodes(
            f"{{ {field} {{ edges {{ node {{ displayName warnings {NAMES} }} }} }} }}"
        )
        assert {each["displayName"]: names(each["warnings"]) for each in found} == expected[link]
        back = await api.nodes(
            "{ infra_listWarningEvents { edges { node {"
            f" displayName {link} {{ displayName }} }} }} }} }}"
        )
        assert {each["displayName"]: each[link]["displayName"] for each in back if each[link]} == {
            event: owner for owner, events in expected[link].items() for event in events
        }


async def test_a_workloads_warnings_are_those_of_its_kind(api, store):
    kinds = {"Deployment": "apps/v1", "Job": "batch/v1"}
    both = [manifest(kind, "web", {}, "default", version) for kind, version in kinds.items()]
    await store(*both, warning("deadline", both[1]))

    found = await api.nodes(
        """{ infra_listWorkloads { edges { node {
          kind warnings { edges { node { workload { kind } } } } } } } }"""
    )

    assert {each["kind"]: each["warnings"]["edges"] for each in found} == {
        "Deployment": [],
        "Job": [{"node": {"workload": {"kind": "Job"}}}],
    }


async def test_an_objects_warnings_are_paged_by_when_they_were_last_seen(api, store):
    web = pod("web", uid="u", creationTimestamp=ago(hours=1))
    await store(web, *(warning(f"m{n}", web, lastTimestamp=ago(minutes=n)) for n in (2, 3, 1)))
    query = """query ($after: String) { infra_getPod(clusterName: "c", name: "web") {
      warnings(pagination: {first: 2, after: $after, orderBy: "updateTime", sortDirection: DESC}) {
        pageInfo { endCursor } edges { node { displayName } } } } }"""

    first = (await api.one(query))["warnings"]
    second = (await api.one(query, after=first["pageInfo"]["endCursor"]))["warnings"]

    assert [each["node"]["displayName"] for each in first["edges"] + second["edges"]] == [
        "m1",
        "m2",
        "m3",
    ]


async def test_holding_default_shows_no_warning_of_a_cluster_wide_object(api, store):
    await store(
        warning("pod", pod("web")),
        warning("node", manifest("Node", "hidden", {})),
        warning("node-with-a-namespace", manifest("Node", "hidden", {}, "default")),
        warning("custom", manifest("ClusterIssuer", "hidden", {})),
        warning("elsewhere", pod("web", "shop")),
    )
    guest = await grants.guest_with(api, clusterNames=["c"], namespaces=["default"])
    query = f"{{ infra_listWarningEvents {NAMES} }}"

    assert names(await guest.one(query)) == ["pod"]
    assert len(names(await api.one(query))) == 5
    refusal = await guest.refusal(
        '{ infra_getWarningEvent(clusterName: "c", name: "node") { id } }'
    )
    assert refusal["code"] == "NOT_FOUND"


async def test_an_offline_clusters_warnings_expire_and_leave_the_total(api, backend, store):
    await store(*(warning(f"m{n}", pod("web"), lastTimestamp=ago(minutes=n)) for n in (1, 59, 61)))
    total = "{ infra_listWarningEvents(pq: {first: 1}) { totalCount } }"
    assert await api.one(total) == {"totalCount": 3}
    account = await backend.store.records(ACCOUNTS, api.account).get({})
    job = Job(ACCOUNTS, account, await Leases(backend.store).acquire(account.id))

    await account_reconciler(backend).reconcile(job)

    assert await api.one(total) == {"totalCount": 2}


async def test_the_default_class_can_be_searched_for(api, store):
    marked = storage_class("fast")
    marked["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    await store(marked, storage_class("slow"))
    search = "{isDefault: {matchType: exact, exact: true}}"

    assert names(await api.one(f"{{ infra_listStorageClasses(search: {search}) {NAMES} }}")) == [
        "fast"
    ]


def test_an_event_about_another_namespaces_object_is_not_mirrored():
    filed_elsewhere = warning("w", pod("web", "bank")) | {
        "metadata": {"name": "w", "namespace": "shop"}
    }

    assert Observation.of(WARNINGS, filed_elsewhere) is None


def test_a_clock_that_is_ahead_counts_as_now():
    event = warning("w", pod("web"), firstTimestamp=ago(hours=5), lastTimestamp=ago(hours=-5))
    before = now()

    assert before <= Observation.of(WARNINGS, event).parts["last_seen_at"] <= now()


@pytest.mark.parametrize(
    ("message", "stored"),
    [
        ("word " * 1000, ("word " * 1000)[:MAX_MESSAGE]),
        ("word " * 407 + "ghp_" + "aB3dE6gH9" * 4, "********"),
        ('Get "https://ann:hunter2@db.example.com/": refused', "********"),
        *(
            (each, each)
            for each in (
                'Error: secret "db-password" not found',
                "Error: couldn't find key password in Secret shop/db",
                (
                    'MountVolume.SetUp failed for volume "kube-api-access-x7k2p" : failed to fetch '
                    'token: serviceaccounts "web" not found'
                ),
                (
                    "Back-off restarting failed container web in pod "
                    "web-5d9c7b6f4-x7k2p_shop(3f0c1b1e-7a52-4c1d-9a0e-5b6f7c8d9e0f)"
                ),
                (
                    'Error creating: pods "web-1" is forbidden: exceeded quota: small, requested: '
                    "pods=1, used: pods=2, limited: pods=2"
                ),
                (
                    "0/3 nodes are available: 1 node(s) had untolerated taint "
                    "{node-role.kubernetes.io/control-plane: }, 2 Insufficient cpu."
                ),
                (
                    'Failed to pull image "example.com/web:1": pull access denied, repository does '
                    "not exist or may require authorization: server message: insufficient_scope: "
                    "authorization failed"
                ),
                (
                    'Failed to pull image "ghcr.io/a/web:1": failed to authorize: failed to fetch '
                    "anonymous token: unexpected status: 403 Forbidden"
                ),
                (
                    'Readiness probe failed: Get "http://10.0.0.1:8080/ready": dial tcp '
                    "10.0.0.1:8080: connect: connection refused"
                ),
            )
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_message_is_cut_and_masked_only_for_a_credential(message, stored):
    observed = Observation.of(WARNINGS, warning("w", pod("web"), message=message))

    assert observed.parts["message"] == stored

"""`infra_wait`, with the test in the place of the reconcilers."""

import asyncio

import pytest

from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.mirror.kinds import PODS
from entities.records.status import CheckMeta
from services.reconcilers.runtime.steps import Steps, failed, passed
from tests.support.api.in_process import Api, client_of
from tests.support.api.operations import CREATE_DOMAIN, create_cluster, domain_input
from tests.support.api.waits import WAIT, begun, wait
from tests.support.seeding import mirror_pods_as_of, pod, seed

STEPS = [CheckMeta(name=name, title=name.title()) for name in ("reach", "mirror")]
RENAME = 'mutation { infra_updateBYOKCluster(clusterName: "prod", displayName: "New") { id } }'


@pytest.fixture
async def report(api, backend):
    """Makes the cluster `prod`, and writes checks to it."""
    await create_cluster(api, "prod")
    stored = backend.store.records(CLUSTERS, api.account)

    async def write(*passing, failing=None):
        before = await stored.get({})
        steps = Steps(after := before.model_copy(deep=True), STEPS)
        for name in passing:
            steps.report(name, passed())
        if failing:
            steps.report(failing, failed("No answer.", "TIMEOUT"))
        await stored.save(before, after)

    return write


def states(result):
    return [(each["name"], each["state"]) for each in result["checks"]]


async def test_a_wait_outlasts_a_retried_failure_and_ends_when_all_is_well(api, backend, report):
    waiting = await begun(backend, api, "Cluster", "prod")
    await report("reach", failing="mirror")
    so_far = await wait(api, "Cluster", "prod", seconds=0)
    assert (so_far["outcome"], so_far["failedCheck"]) == ("TIMED_OUT", None)
    assert so_far["message"] == "The cluster 'prod' is not ready yet. Mirror: No answer."
    assert states(so_far) == [("reach", "PASSED"), ("mirror", "FAILED")]

    await report("mirror")
    result = await waiting
    assert (result["outcome"], result["recordVersion"]) == ("REACHED", 1)


async def test_being_ready_at_an_earlier_version_does_not_count(api, report):
    await report("reach", "mirror")
    await api.call(RENAME)
    await report("reach")

    result = await wait(api, "BYOKCluster", "prod", seconds=1)
    assert (result["outcome"], result["recordVersion"]) == ("TIMED_OUT", 2)
    assert states(result) == [("reach", "PASSED"), ("mirror", "WAITING")]


async def test_a_deletion_fails_a_wait_for_readiness_and_ends_one_for_it(api, backend, report):
    for_ready = await begun(backend, api, "Cluster", "prod")
    stored = backend.store.records(CLUSTERS, api.account)
    await stored.set({}, {"markedForDeletion": True})
    result = await for_ready
    assert (result["outcome"], result["message"]) == (
        "FAILED",
        "The cluster 'prod' is being deleted.",
    )

    for_deletion = await begun(backend, api, "Cluster", "prod", until="DELETED")
    await stored.delete({})
    assert (await for_deletion)["outcome"] == "REACHED"
    assert (await wait(api, "Cluster", "prod", until="DELETED"))["outcome"] == "REACHED"
    assert (await api.refusal(WAIT, kind="Cluster", name="prod"))["code"] == "NOT_FOUND"


async def test_a_successor_of_the_same_name_is_another_record(api, backend, report):
    async def replace(tx):
        stored = tx.records(CLUSTERS, api.account)
        old = await stored.get({})
        await stored.replace([old.model_copy(update={"id": f"{old.id}0"})], removing=[old.id])

    for until, outcome in (("READY", "FAILED"), ("DELETED", "REACHED")):
        waiting = await begun(backend, api, "Cluster", "prod", until=until)
        await backend.store.transaction(replace)
        assert (await waiting)["outcome"] == outcome


async def test_a_record_that_nothing_reconciles_is_ready_at_once(api, report):
    await api.call(CREATE_DOMAIN, entry=domain_input("a.example.com", "prod"))
    assert (await wait(api, "DomainEntry", "A.Example.com"))["outcome"] == "REACHED"


async def test_a_mirrored_object_is_judged_by_its_own_status(api, backend, report):
    await seed(backend, api.account, "prod", pod("web", "a"), pod("web", "b"))
    await mirror_pods_as_of(backend, api.account, "prod", now())
    assert (await api.refusal(WAIT, kind="Pod", name="web", cluster="prod"))["paths"] == [
        "namespace"
    ]
    for namespace, status, outcome in (
        ("a", {"phase": "Running", "isReady": True}, "REACHED"),
        ("b", {"phase": "Failed", "reason": "Evicted"}, "FAILED"),
    ):
        waiting = await begun(backend, api, "Pod", "web", cluster="prod", namespace=namespace)
        where = {"metadata.namespace": namespace}
        await backend.store.records(PODS, api.account).set(where, {"status": status})
        assert (await waiting)["outcome"] == outcome


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({"kind": "NodePool"}, "clusterName"),
        ({"kind": "GlobalVPN", "cluster": "prod"}, "clusterName"),
        ({"kind": "HelmRelease", "cluster": "prod", "namespace": "a"}, "namespace"),
        ({"kind": "Cluster", "seconds": 3601}, "timeoutSeconds"),
        ({"kind": "Cluster", "seconds": -1}, "timeoutSeconds"),
    ],
)
async def test_a_wait_that_makes_no_sense_is_refused(operator, arguments, path):
    assert (await operator.refusal(WAIT, name="a", **arguments))["paths"] == [path]


async def test_waits_are_limited_in_a_request_and_in_an_account(api, backend, report):
    aliases = " ".join(f'a{n}: infra_wait(kind: Pod, name: "a") {{ outcome }}' for n in range(26))
    refusal = await api.refusal(f"{{ ...all }} fragment all on Query {{ {aliases} }}")
    assert (refusal["code"], "25 waits" in refusal["message"]) == ("LIMIT_EXCEEDED", True)

    async with client_of(backend, max_account_subscriptions=1) as http:
        api = Api(http, api.token, api.account)
        waiting = await begun(backend, api, "Cluster", "prod")
        assert (await api.refusal(WAIT, kind="Cluster", name="prod"))["code"] == "LIMIT_EXCEEDED"
        await report("reach", "mirror")
        assert (await waiting)["outcome"] == "REACHED"


async def test_a_server_that_stops_tells_its_waiters_to_try_again(
    api, backend, report, monkeypatch
):
    monkeypatch.setattr(backend.feed, "stopping", asyncio.Event())
    backend.feed.stopping.set()
    refusal = await api.refusal(WAIT, kind="Cluster", name="prod")
    assert (refusal["code"], refusal["retryable"]) == ("UNAVAILABLE", True)

"""The events that only time brings: problems that begin and end, and coming expiries."""

from datetime import timedelta

import pytest

from adapters.mongo.reconciling.leases import Leases
from entities.access.accounts import ACCOUNTS
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.events.notices import NOTICES
from entities.mirror.kinds import PODS
from entities.releases.release import RELEASES
from services.reconcilers.events.reconcile import account_reconciler
from services.reconcilers.runtime.job import Job
from services.reconcilers.runtime.steps import Memory
from tests.support.api import grants, managed_clusters, manifests
from tests.support.api import webhooks as w
from tests.support.api.events import EVENTS, search_for
from tests.support.api.sample_records import NOWHERE
from tests.support.problems import Mirror, crashing, pod_in, running


class Watcher:
    def __init__(self, api, backend, job):
        self.api, self.backend, self.job, self._seen = api, backend, job, set()

    async def look(self, after=0):
        """The new events of a run that comes `after` seconds later than the last."""
        times = self.job.memory.first_seen
        times.update({key: it - after for key, it in times.items()})
        await account_reconciler(self.backend).reconcile(self.job)
        new = [each for each in await reported(self.api) if each["id"] not in self._seen]
        self._seen.update(each["id"] for each in new)
        return new

    async def settle(self):
        return [*await self.look(), *await self.look(after=3600)]


async def reported(api):
    page = {"first": 500, "sortDirection": "ASC"}
    events = await api.nodes(EVENTS, search=search_for(actor="system"), page=page)
    return [it for it in events if it["action"] in ("unhealthy", "recovered", "expiring")]


def brief(events):
    return [(each["action"], each["kind"], each["name"]) for each in events]


def mended(name):
    return pod_in(name, running(3600), ready=True)


@pytest.fixture
async def watcher(api, backend):
    account = await backend.store.records(ACCOUNTS, api.account).get({})
    lease = await Leases(backend.store, 600).acquire(account.id)
    return Watcher(api, backend, Job(ACCOUNTS, account, lease))


@pytest.fixture
async def mirror(api, backend):
    return await Mirror.of(api, backend)


async def test_a_problem_is_reported_once_as_it_begins_and_once_as_it_ends(api, watcher, mirror):
    await w.create_webhook(api, NOWHERE, actions=["unhealthy", "recovered"], kinds=["Pod"])
    await mirror.put(crashing("web"))
    assert await watcher.look() == []
    (event,) = await watcher.look(after=60)
    (problem,) = await mirror.problems()
    assert (event["action"], event["name"], event["clusterName"]) == ("unhealthy", "web", "prod")
    assert (event["reason"], event["message"]) == ("CRASH_LOOP", problem["reason"])

    watcher.job.memory = Memory()
    assert await watcher.settle() == []
    await mirror.put(mended("web"))
    assert await watcher.look() == await watcher.look(after=240) == []
    assert brief(await watcher.look(after=60)) == [("recovered", "Pod", "web")]
    assert await watcher.settle() == []
    assert [it["displayName"] for it in await w.deliveries(api)] == [
        "Pod.unhealthy",
        "Pod.recovered",
    ]


async def test_what_comes_and_goes_adds_no_events(watcher, mirror):
    async def flap():
        events = []
        for state in (mended, crashing) * 4:
            await mirror.put(state("web"))
            events += await watcher.look(after=60)
        return events

    assert await flap() == []
    assert brief(await watcher.look(after=60)) == [("unhealthy", "Pod", "web")]
    assert await flap() == []


async def test_a_recovery_is_timed_anew_after_the_report(watcher, mirror):
    await mirror.put(crashing("web"))
    assert await watcher.settle()
    await mirror.put(mended("web"))

    assert await watcher.look(after=60) == []


async def test_a_replaced_pod_is_the_same_problem(api, backend, watcher, mirror):
    owner = {"apiVersion": "example.com/v1", "kind": "Queue", "name": "jobs", "uid": "u"}
    owned = {"ownerReferences": [owner | {"controller": True}]}
    await mirror.put(crashing("jobs-1", **owned))
    assert brief(await watcher.settle()) == [("unhealthy", "Pod", "jobs-1")]
    await backend.store.records(PODS, api.account).delete({})
    await mirror.put(crashing("jobs-2", **owned))

    assert await watcher.settle() == []


async def test_an_offline_cluster_is_one_event_and_mends_nothing(api, backend, watcher, mirror):
    await mirror.put(crashing("web"))
    await watcher.settle()
    await mirror.put(crashing("unconfirmed"))
    await mirror.report(heard=-timedelta(hours=1))
    lapsed = {"trouble.until": now() - timedelta(minutes=1)}
    await backend.store.records(PODS, api.account).set({"metadata.name": "web"}, lapsed)

    assert brief(await watcher.settle()) == [("unhealthy", "Cluster", "prod")]
    await backend.store.records(CLUSTERS, api.account).delete({})
    await backend.store.records(PODS, api.account).delete({})
    assert await watcher.settle() == []
    assert await backend.store.records(NOTICES, api.account).all({}) == []


async def test_the_releases_of_an_offline_cluster_add_no_event(api, backend, watcher, mirror):
    await manifests.apply(api, manifests.release())
    failure = {"check": "connection", "message": "It cannot be reached.", "since": now()}
    await backend.store.records(RELEASES, api.account).set({}, {"status.failure": failure})
    await mirror.report(heard=-timedelta(hours=1))
    assert brief(await watcher.settle()) == [("unhealthy", "Cluster", "prod")]

    await mirror.report()
    assert ("unhealthy", "HelmRelease", "web") in brief(await watcher.settle())


async def test_many_problems_in_one_cluster_share_an_event(watcher, mirror):
    names = [f"web-{n}" for n in range(120)]
    await mirror.put(*map(crashing, names))
    (event,) = await watcher.settle()
    assert (event["kind"], event["name"], event["reason"]) == ("Pod", "120 objects", "CRASH_LOOP")
    assert (len(event["changes"]), event["omittedChanges"]) == (100, 20)

    await mirror.put(*map(mended, names[:7]))
    assert brief(await watcher.settle()) == [("recovered", "Pod", "7 objects")]


async def test_events_beyond_the_limit_wait_and_clusters_come_first(
    api, backend, watcher, mirror, monkeypatch
):
    monkeypatch.setattr("services.reconcilers.events.health.MAX_EVENTS_AT_ONCE", 2)
    await mirror.put(crashing("web"))
    for name in "abc":
        await (await Mirror.of(api, backend, name)).report(heard=-timedelta(minutes=5))

    assert [each["kind"] for each in await watcher.settle()] == ["Cluster", "Cluster"]
    assert [each["kind"] for each in await watcher.look()] == ["Cluster", "Pod"]


async def test_a_guest_reads_only_the_problems_of_its_namespace(api, watcher, mirror):
    guest = await grants.guest_with(api, clusterNames=["prod"], namespaces=["shop"])
    await mirror.put(crashing("own", namespace="shop"), crashing("other", namespace="bank"))
    await watcher.settle()
    await mirror.put(*(crashing(f"p{n}", namespace=("shop", "bank")[n % 2]) for n in range(6)))
    await watcher.settle()
    await mirror.report(heard=-timedelta(hours=1))
    await watcher.settle()

    assert len(await reported(api)) == 4
    assert brief(await reported(guest)) == [("unhealthy", "Pod", "own")]


async def test_an_expiry_is_announced_a_day_and_an_hour_before(api, backend, gcp, watcher):
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input("preview"))

    async def warnings(hours, **fields):
        fields["expiresAt"] = now() + timedelta(hours=hours)
        await backend.store.records(CLUSTERS, api.account).set({}, fields)
        return [each["message"].partition(",")[0] for each in await watcher.settle()]

    assert await warnings(8) == []
    assert await warnings(25, creationTime=now() - timedelta(days=3)) == []
    assert await warnings(23) == ["It expires within a day"]
    assert await warnings(0.9) == ["It expires within an hour"]
    assert await warnings(0.8) == ["It expires within an hour"]
    assert await warnings(0.7, deletionProtection=True) == []
    assert set(brief(await reported(api))) == {("expiring", "Cluster", "preview")}

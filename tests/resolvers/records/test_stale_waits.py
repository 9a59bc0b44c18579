"""A wait on a mirrored object reports no success from a last known state."""

from datetime import timedelta

from entities.base import now
from entities.mirror.kinds import PODS
from tests.support.api import operations as ops
from tests.support.api.waits import begun, wait
from tests.support.seeding import mirror_pods_as_of, pod, seed


async def test_a_wait_on_a_dead_clusters_pod_lasts_until_the_cluster_answers(api, backend):
    await ops.create_cluster(api, "prod")
    await seed(backend, api.account, "prod", pod("web"))
    ready = {"status": {"phase": "Running", "isReady": True}}
    await backend.store.records(PODS, api.account).set({"metadata.name": "web"}, ready)
    await mirror_pods_as_of(backend, api.account, "prod", now() - timedelta(hours=1))

    for name, until in (("web", "READY"), ("unseen", "DELETED")):
        result = await wait(api, "Pod", name, cluster="prod", until=until, seconds=0)
        assert (result["outcome"], "stale" in result["message"]) == ("TIMED_OUT", True)
    assert (await wait(api, "Pod", "web", cluster="gone", until="DELETED"))["outcome"] == "REACHED"

    waiting = await begun(backend, api, "Pod", "web", cluster="prod")
    await mirror_pods_as_of(backend, api.account, "prod", now())
    assert (await waiting)["outcome"] == "REACHED"

"""A cluster is online only if it answered just now: neither long ago, nor in the future."""

from datetime import timedelta

import pytest

from adapters.mongo.installation.key_holders import (
    KEY_HOLDERS,
    KeyHolder,
    key_holders,
    report_holder,
)
from adapters.mongo.reconciling.leases import LEASES, Leases
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from tests.support.api.operations import create_cluster
from tests.support.api.waits import wait
from tests.support.seeding import mirror_pods_as_of
from tests.support.wrong_clock import NINE_HOURS

FLEET = """{
  infra_listPods { staleClusters }
  infra_fleetSummary { clusters { online } unhealthy { total } }
}"""


@pytest.mark.parametrize(
    "offset", [-NINE_HOURS, timedelta(), NINE_HOURS], ids=["past", "now", "future"]
)
async def test_lists_the_summary_and_waits_agree(backend, api, offset):
    await create_cluster(api, "c")
    await mirror_pods_as_of(backend, api.account, "c", now() + offset)
    ready = {"status.isReady": True, "status.lastReadyGeneration": 1}
    await backend.store.records(CLUSTERS, api.account).set({}, ready)

    pods, summary = (await api.call(FLEET)).values()
    waited = await wait(api, "BYOKCluster", "c", seconds=0)
    assert (
        pods["staleClusters"],
        summary["clusters"]["online"],
        summary["unhealthy"]["total"],
        waited["outcome"],
    ) == ((["c"], 0, 1, "TIMED_OUT") if offset else ([], 1, 0, "REACHED"))


async def test_a_server_that_died_while_the_databases_clock_was_ahead_holds_nothing(backend, api):
    store, account = backend.store, api.account
    ahead = {"$set": {"expiresAt": now() + NINE_HOURS}}
    assert await Leases(store).acquire(account)
    lease = await store.database[LEASES].find_one({"_id": account})
    await store.database[LEASES].update_one({"_id": lease["holder"]}, ahead)
    await report_holder(store, account, KeyHolder(name=account, seals_with="key", proofs=[]))
    await store.database[KEY_HOLDERS].update_one({"_id": account}, ahead)

    is_taken_over = bool(await Leases(store).acquire(account))
    is_counted = account in [each.name for each in await key_holders(store)]
    assert (is_taken_over, is_counted) == (True, False)

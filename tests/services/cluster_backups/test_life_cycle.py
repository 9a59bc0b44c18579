"""Backups of a real control plane. The tests share one cluster, and the last one deletes it."""

import asyncio
from contextlib import ExitStack
from datetime import datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from adapters.etcd import EtcdError
from adapters.mongo.backup_chunks import BACKUP_CHUNKS
from adapters.mongo.reconciling.leases import Leases
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupReason, DamagedBackup
from services.cluster_backups import etcd_access
from services.reconcilers.built_clusters import final_backup
from services.reconcilers.built_clusters.backups import proven_backup
from services.reconcilers.cluster_backups.proving import prove
from services.reconcilers.runtime.job import Job
from tests.support.api.cluster_backups import LIST, PURGE, backed_up, backup_status
from tests.support.api.hosted_clusters import (
    CREATE,
    UPDATE,
    Kubectl,
    hosted_input,
    hosted_when,
    is_gone,
    is_ready,
)
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.managed_clusters import DELETE
from tests.support.cluster_backups import limited_to, stored_backup
from tests.support.components.server import Server
from tests.support.components.sockets import listening
from tests.support.restores import http_root
from tests.support.timing import override_timing
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NAME, SECRET = "prod", "a-marker-that-only-the-snapshot-holds"
_UNHEALTHY = "{ infra_fleetSummary { unhealthy { items { name category reason } } } }"
_EVENTS = """query ($name: String!) {
  infra_getClusterBackup(name: $name) { events { edges { node { action check } } } }
}"""


@pytest.fixture(scope="module")
async def it(mongo_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("backups")
    with override_timing(cluster_settled_poll=0.5, busy_poll=0.2):
        async with (
            recycled_backend(
                mongo_url, directory, OPERATOR_TOKEN, max_process_clusters=2
            ) as backend,
            reconciling(backend),
            client_of(backend) as http,
            listening(backend) as socket_url,
        ):
            api = Api(http, OPERATOR_TOKEN)
            await api.call(CREATE, c=hosted_input(NAME))
            cluster = await hosted_when(api, NAME, is_ready)
            kubectl = await Kubectl.of(api, NAME, directory)
            await kubectl("create", "secret", "generic", "mine", f"--from-literal=key={SECRET}")
            yield SimpleNamespace(
                backend=backend,
                api=api,
                cluster=cluster,
                url=http_root(socket_url),
                program=Server(directory / "client", {}),
            )


async def problems(api):
    return (await api.one(_UNHEALTHY))["unhealthy"]["items"]


async def command(it, *arguments):
    env = {"FLEETGRAPH_TOKEN": OPERATOR_TOKEN, "FLEETGRAPH_URL": it.url}
    done = await it.program.cli(*arguments, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def chunks(it):
    return await it.backend.store.database[BACKUP_CHUNKS].find().to_list(None)


async def test_a_new_cluster_gets_a_proven_backup_with_no_set_up(it, timing):
    timing(backup_first=0)

    async def is_proven():
        status = await backup_status(it.api, NAME)
        return status.get("lastProvenAt") and status

    status = await eventually(is_proven, 120)

    (backup,) = await it.api.nodes(LIST, name=NAME)
    assert (backup["id"], backup["takenAt"]) == (status["lastGoodId"], status["lastGoodAt"])
    assert (backup["reason"], backup["state"]) == ("SCHEDULE", "PROVEN")
    assert (backup["clusterUID"], backup["etcdVersion"]) == (it.cluster["clusterUID"], "3.4.16")
    assert 100 < backup["objectCount"] <= backup["etcdRevision"]
    assert backup["storedBytes"] < backup["sizeBytes"] / 2
    ahead = datetime.fromisoformat(status["nextAt"]) - datetime.fromisoformat(backup["takenAt"])
    assert timedelta(hours=5, minutes=55) < ahead <= timedelta(hours=6)
    events = (await it.api.one(_EVENTS, name=backup["metadata"]["name"]))["events"]["edges"]
    assert "ready" in [each["node"]["action"] for each in events]
    record = await it.backend.store.records(CLUSTER_BACKUPS, "default").get({})
    snapshot = b"".join([part async for part in it.backend.backup_storage.read(record)])
    assert SECRET.encode() in snapshot
    assert not any(SECRET.encode() in each["data"] for each in await chunks(it))


async def test_a_backup_without_room_fails_and_is_a_problem_until_one_succeeds(it):
    before = await chunks(it)
    with limited_to(it.backend, sum(len(each["data"]) for each in before) + 1000):
        skipped = await backed_up(it.api, NAME)

    assert skipped["state"] == "FAILED"
    assert skipped["status"]["checks"]["snapshot"]["reason"] == "NO_SPACE"
    assert await chunks(it) == before
    (problem,) = await eventually(lambda: problems(it.api))
    assert (problem["name"], problem["category"]) == (NAME, "BACKUP_FAILED")
    assert "FLEETGRAPH_MAX_CLUSTER_BACKUP_BYTES" in problem["reason"]
    assert is_ready(await hosted_when(it.api, NAME, bool))

    assert ", with the id " in await command(it, "cluster", "backup", NAME)

    async def has_recovered():
        return not await problems(it.api)

    await eventually(has_recovered)


async def test_a_step_gets_one_backup_for_its_key_which_displaces_an_older_one(it):
    store = it.backend.store
    await it.api.call(UPDATE, c=hosted_input(NAME, {"backups": {"keep": 1}}))
    lease = await Leases(store).acquire("a step")

    async def step():
        """With a new job each time, as after a crash."""
        job = Job(BUILT_CLUSTERS, await store.records(BUILT_CLUSTERS, "default").get({}), lease)
        outcome = await proven_backup(store, job, BackupReason.UPGRADE, "1.35")
        return outcome.has_passed and outcome

    with override_timing(lease=600):
        assert (await eventually(step, 120)).message.endswith("is proven.")

    async def good_ones():
        found = await it.api.nodes(LIST, name=NAME)
        assert [each["reason"] for each in found if each["takenAt"]] == ["SCHEDULE", "UPGRADE"]
        assert len(await chunks(it)) == 2
        return True

    await eventually(good_ones)


async def test_a_whole_snapshot_that_is_no_database_is_never_proven(it):
    storage, etcd = it.backend.backup_storage, it.backend.local_etcd
    backup = await stored_backup(it.backend, "another-account", b"no database" * 10_000)

    with pytest.raises(DamagedBackup, match="could not restore"):
        await prove(storage, etcd, backup)
    backup.etcd_version = "3.6.5"
    assert "newer than the server's" in await prove(storage, etcd, backup)
    await (await storage.chunks_of(backup)).delete_all()


async def test_a_cluster_is_alive_while_its_api_server_answers(it, monkeypatch):
    cluster = await it.backend.store.records(BUILT_CLUSTERS, "default").get({})
    monkeypatch.setattr(etcd_access, "_members", Mock(side_effect=EtcdError("It is forbidden.")))
    assert await etcd_access.answers(it.backend.connector, cluster)

    cluster.cluster_uid = "that of another"
    assert not await etcd_access.answers(it.backend.connector, cluster)


async def test_backups_outlive_their_cluster_until_they_are_purged(it, timing, monkeypatch):
    api = it.api
    assert (await api.refusal(PURGE, name=NAME))["code"] == "CONFLICT"

    is_alive, full, failed = final_backup._is_alive, ExitStack(), asyncio.Event()

    async def after_a_failure(connector, host, job):
        """The first attempt finds no room. Then etcd ends, as in a restart of the server."""
        if not failed.is_set():
            failed.set()
            full.close()
            await host.end(it.cluster["id"])
        return await is_alive(connector, host, job)

    monkeypatch.setattr(final_backup, "_is_alive", after_a_failure)
    timing(backup_final_retry=1)
    full.enter_context(limited_to(it.backend, 0))
    await api.call(DELETE, name=NAME)
    await is_gone(api, NAME)
    assert failed.is_set()
    await api.call(CREATE, c=hosted_input(NAME, paused=True))

    async def are_kept():
        found = await api.nodes(LIST, name=NAME)
        assert [each["reason"] for each in found] == ["SCHEDULE", "UPGRADE", "DELETION"]
        assert {each["state"] for each in found} == {"PROVEN"}
        return found

    for each in await eventually(are_kept, 120):
        deleted, ends = (datetime.fromisoformat(each[k]) for k in ("clusterDeletedAt", "expiresAt"))
        assert (each["clusterId"], ends - deleted) == (it.cluster["id"], timedelta(days=14))
    assert (await eventually(lambda: backup_status(api, NAME)))["lastGoodId"] is None

    table = (await command(it, "get", "backups", "-c", NAME)).splitlines()
    assert [("PROVEN" in row, "13d" in row) for row in table[1:]] == [(True, True)] * 3
    assert (await command(it, "cluster", "purge-backups", NAME)).startswith("3 backups")

    async def nothing_is_left():
        return not (await api.nodes(LIST, name=NAME) or await chunks(it))

    await eventually(nothing_is_left)

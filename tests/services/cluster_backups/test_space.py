"""The limit on backups in the database. Only their own reconciler runs, on made-up snapshots."""

import os

import pytest

from adapters.mongo.backup_chunks import stored_bytes
from adapters.mongo.reconciling.leases import Leases
from entities.base import now
from entities.built_clusters.cluster import BUILT_CLUSTERS
from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupError, BackupState
from entities.records.status import Status
from entities.restores.restore import ClusterRestore, ClusterRestoreState
from services.reconcilers.cluster_backups import reconcile
from services.reconcilers.runtime.job import Job
from tests.support.api.hosted_clusters import CREATE, hosted_input
from tests.support.api.operations import create_cluster
from tests.support.cluster_backups import limited_to, stored_backup

UNIT = 20_000


async def stored(backend, account, name, units=1, **fields):
    """The name's letter is its cluster. Sealing adds a little to its size."""
    database = os.urandom(units * UNIT - 200)
    return await stored_backup(backend, account, database, name=name, cluster_id=name[0], **fields)


async def kept(backend, account):
    found = await backend.store.records(CLUSTER_BACKUPS, account).all({"markedForDeletion": False})
    return sorted(each.metadata.name for each in found)


async def settle(backend, backup, monkeypatch):
    async def proves(*_):
        return None

    monkeypatch.setattr(reconcile, "prove", proves)
    backups = backend.store.records(CLUSTER_BACKUPS, backup.account_name)
    await backups.set({"_id": backup.id}, {"status": Status().document()})
    lease = await Leases(backend.store).acquire(backup.id)
    job = Job(CLUSTER_BACKUPS, await backups.get({"_id": backup.id}), lease)
    await reconcile.cluster_backup_reconciler(backend).reconcile(job)


async def test_one_account_leaves_room_for_another(backend, api, operator):
    other = await operator.new_account()
    with limited_to(backend, await stored_bytes(backend.store) + 8 * UNIT):
        for name in ("a1", "b1", "c1", "d1"):
            await stored(backend, api.account, name)
        with pytest.raises(BackupError, match="does not fit"):
            await stored(backend, api.account, "e1")

        await stored(backend, other.account, "a1", units=2)


async def test_older_backups_make_room_only_once_the_new_one_is_good(backend, api, monkeypatch):
    account = api.account
    with limited_to(backend, await stored_bytes(backend.store) + 14 * UNIT):
        await stored(backend, account, "a1", state=BackupState.PROVEN)
        await stored(backend, account, "a2", reason="UPGRADE")
        for name in ("a3", "a4", "b1", "b2", "a5"):
            await stored(backend, account, name)
        everything = await kept(backend, account)

        with pytest.raises(BackupError, match="does not fit"):
            await stored(backend, account, "c1", units=5)
        new = await stored(backend, account, "c2", units=2)
        assert await kept(backend, account) == [*everything, "c2"]
        await settle(backend, new, monkeypatch)

    assert await kept(backend, account) == ["a1", "a2", "a5", "b1", "b2", "c2"]


async def test_a_backup_that_is_being_restored_makes_no_room(backend, api):
    old = await stored(backend, api.account, "a1")
    await stored(backend, api.account, "a2")
    await create_cluster(api, "host")
    cluster = await api.one(CREATE, c=hosted_input("prod", {}, {"hostCluster": "host"}))
    restore = ClusterRestore(backup_id=old.id, version="v1.34.3", backup_time=now(), revision=1)

    async def spare(**change):
        state = {"restore": restore.model_copy(update=change).document()}
        await backend.store.records(BUILT_CLUSTERS, api.account).set({"_id": cluster["id"]}, state)
        return [each.id for each in (await backend.backup_storage.space(api.account)).spare]

    assert await spare() == []
    assert await spare(state=ClusterRestoreState.DONE, finished_at=now()) == [old.id]

"""A control plane of real processes goes from 1.33 to 1.34."""

from pathlib import Path

import pytest

from entities.cluster_backups.backup import CLUSTER_BACKUPS, BackupReason, BackupState
from tests.support.api.hosted_clusters import (
    CREATE,
    UPDATE,
    Kubectl,
    hosted_input,
    hosted_when,
    is_ready,
    processes_in,
)
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

LIFETIME = """{ infra_getCluster(name: "ci") {
  kubernetesVersion endOfLifeAt certificatesExpireAt lastGoodBackupAt
  upgrade { state fromVersion toVersion message }
} }"""
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def running_in(home):
    found = {Path(each.exe()).name: each for each in processes_in(home).values()}
    return [found[each] for each in PROGRAMS]


def series_in(home):
    return ["1.34" if "1.34.3" in each.exe() else "1.33" for each in running_in(home)]


def has_begun(check):
    return lambda it: it["status"]["checks"].get(check, {}).get("state", "").startswith("under")


async def test_it_is_backed_up_upgraded_in_order_across_a_restart_and_keeps_its_objects(
    mongo_url, tmp_path, timing
):
    timing(cluster_settled_poll=1, mirror_heartbeat=2)
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN, max_process_clusters=1) as backend,
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN)
        async with reconciling(backend):
            await api.call(CREATE, c=hosted_input(spec={"version": "1.33"}))
            before = await hosted_when(api, "ci", is_ready)
            home, kubectl = tmp_path / "hosted", await Kubectl.of(api, "ci", tmp_path)
            await kubectl("create", "configmap", "kept", "--from-literal=since=1.33")

            await api.call(UPDATE, c=hosted_input(spec={"version": "1.34"}, paused=True))
            await hosted_when(api, "ci", lambda it: "paused" in (it["status"]["reason"] or ""))
            assert (await api.one(LIFETIME))["upgrade"]["state"] == "PAUSED"
            assert series_in(home) == ["1.33"] * 3

            await api.call(UPDATE, c=hosted_input(paused=False))
            await hosted_when(api, "ci", has_begun("upgradeApiServer"))
        await backend.processes.close()
        refusal = await api.refusal(UPDATE, c=hosted_input(spec={"version": "1.33"}))
        assert "downgrade" in refusal["message"]

        async with reconciling(backend):
            await hosted_when(api, "ci", has_begun("upgradeScheduler"))
            after = await hosted_when(api, "ci", is_ready)
            assert series_in(home) == ["1.34"] * 3
            starts = [each.create_time() for each in running_in(home)]
            assert starts == sorted(starts)
            assert await kubectl("get", "configmap", "kept", "-o=jsonpath={.data.since}") == "1.33"
            shown = await eventually(lambda: lifetime_once_seen(api))

        backups = await backend.store.across_accounts(CLUSTER_BACKUPS, {}, [])
    (backup,) = (each for each in backups if each["reason"] == BackupReason.UPGRADE)
    assert (backup["state"], backup["kubernetesVersion"]) == (BackupState.PROVEN, "v1.33.4")
    assert (after["clusterUID"], after["endpoint"]) == (before["clusterUID"], before["endpoint"])
    assert after["status"]["checkList"] == before["status"]["checkList"]
    assert shown["upgrade"] == {
        "state": "DONE",
        "fromVersion": "v1.33.4",
        "toVersion": "v1.34.3",
        "message": "The control plane runs v1.34.3.",
    }
    assert shown["endOfLifeAt"].startswith("2026-10-27")
    assert shown["certificatesExpireAt"] == after["status"]["hosted"]["certificatesExpireAt"]


async def lifetime_once_seen(api):
    shown = await api.one(LIFETIME)
    assert shown["kubernetesVersion"] == "v1.34.3"
    assert shown["lastGoodBackupAt"]
    return shown

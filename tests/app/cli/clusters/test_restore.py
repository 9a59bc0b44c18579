"""One control plane of real processes is restored, deleted and revived, by the command."""

import json
from unittest.mock import Mock

import pytest

from adapters.etcd import EtcdError
from adapters.kubernetes import KubeClient, KubeError
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AUDIT
from entities.mirror.kinds import NAMESPACES
from entities.records.kind import NAME
from services.cluster_backups import etcd_access
from services.reconcilers.restores import snapshot
from services.restores import choice
from tests.support.api.hosted_clusters import (
    CREATE,
    UPDATE,
    Kubectl,
    hosted_input,
    hosted_when,
    is_gone,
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
from tests.support.api.managed_clusters import DELETE
from tests.support.api.restores import GET, RESTORE, backed_up, damage
from tests.support.components.sockets import listening
from tests.support.timing import override_timing
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


class Server:
    def __init__(self, backend, api, directory):
        self.backend, self.api, self.directory = backend, api, directory

    def records(self, kind):
        return self.backend.store.records(kind, self.api.account)

    def processes(self):
        return {each.pid for each in processes_in(self.directory / "hosted").values()}

    async def mirrors(self, **labels):
        """Waits until the namespaces with the label `state` are these."""

        async def probe():
            found = [each.metadata for each in await self.records(NAMESPACES).all({})]
            states = {each.name: each.labels["state"] for each in found if "state" in each.labels}
            assert states == labels
            return True

        await eventually(probe)

    async def client(self):
        access = self.backend.connector.access(await self.records(CLUSTERS).get({NAME: "ci"}))
        return KubeClient(access, self.backend.connector.egress)


@pytest.fixture
async def server(mongo_url, tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("data")
    with override_timing(busy_poll=0.2, pending_poll=0.2):
        async with (
            recycled_backend(mongo_url, directory, OPERATOR_TOKEN, max_process_clusters=1) as it,
            reconciling(it),
            client_of(it) as http,
            listening(it) as socket_url,
        ):
            url = socket_url.replace("ws:", "http:").removesuffix("/graphql")
            monkeypatch.setenv("FLEETGRAPH_URL", url)
            monkeypatch.setenv("FLEETGRAPH_TOKEN", OPERATOR_TOKEN)
            yield Server(it, Api(http, OPERATOR_TOKEN, "default"), directory)


def namespace(name, state):
    return {"metadata": {"name": name, "labels": {"state": state}}}


async def test_a_cluster_is_restored_deleted_and_revived(server, run, monkeypatch):
    api, path = server.api, "/api/v1/namespaces"
    await api.call(CREATE, c=hosted_input("ci"))
    first = await hosted_when(api, "ci", is_ready)
    assert "has no good backup" in (await run("cluster", "restore", "ci")).err
    async with await server.client() as kube:
        await kube.create(path, namespace("shop", "saved"))
        good = await backed_up(api, "ci")
        await kube.patch(f"{path}/shop", namespace("shop", "changed"))
        later = await kube.create(path, namespace("later", "new"))
    await server.mirrors(shop="changed", later="new")
    damaged = await backed_up(api, "ci")
    await damage(server.backend, api.account, damaged)
    await refusals_touch_nothing(server, run, monkeypatch, good)

    restored = await run("cluster", "restore", "ci", "--backup", good)
    assert restored.code == 0, restored.err
    assert "not the contents of volumes" in restored.err
    undo = (await api.one(GET, name="ci"))["restore"]["undoBackupId"]
    assert restored.lines[-1] == f"cluster/ci restored; backup {undo} has what was there"
    await server.mirrors(shop="saved")
    async with await server.client() as kube:
        # A client that watched before the restore is told to list again.
        with pytest.raises(KubeError) as expired:
            await anext(kube.watch(path, later["metadata"]["resourceVersion"]))
        assert expired.value.failure == "EXPIRED"
        await kube.create(path, namespace("afterwards", "new"))
    await server.mirrors(shop="saved", afterwards="new")

    await api.call(DELETE, name="ci")
    await is_gone(api, "ci")
    assert server.processes() == set()
    revived = await run("cluster", "restore", "ci")
    assert revived.code == 0, revived.err
    second = await api.one(GET, name="ci")
    assert (second["clusterUID"], second["id"] != first["id"]) == (first["clusterUID"], True)
    await server.mirrors(shop="saved", afterwards="new")
    kubectl = await Kubectl.of(api, "ci", server.directory)
    listed = json.loads(await kubectl("get", "namespaces", "--selector=state", "--output=json"))
    assert [each["metadata"]["name"] for each in listed["items"]] == ["afterwards", "shop"]

    events = [each.action.value for each in await server.records(AUDIT).all({})]
    assert [each for each in events if each.startswith("restore")] == [
        *("restore", "restore_refused") * 3,
        *("restore", "restored") * 2,
    ]
    await api.call(DELETE, name="ci", force=True)


async def refusals_touch_nothing(server, run, monkeypatch, good):
    api, before = server.api, server.processes()
    assert len(before) == 4

    refused = await run("cluster", "restore", "ci")
    assert (refused.code, "The backup is damaged" in refused.err) == (1, True)
    assert (await api.one(GET, name="ci"))["restore"] is None
    with monkeypatch.context() as patch:
        # As for a backup that is too large to read within the request.
        patch.setattr(choice, "_READ_AT_ONCE_BYTES", 0)
        refused = await run("cluster", "restore", "ci")
    assert refused.code == 1
    assert "refused, and nothing was changed. The backup is damaged" in refused.err

    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "raise_revision", lambda file, _: file.truncate(8192))
        refused = await run("cluster", "restore", "ci", "--backup", good)
    assert (refused.code, "could not restore the snapshot" in refused.err) == (1, True)
    with monkeypatch.context() as patch, override_timing(restore_silence=0):
        # Only the way to etcd is barred, so there is still something to lose.
        patch.setattr(etcd_access, "_members", Mock(side_effect=EtcdError("It is forbidden.")))
        refused = await run("cluster", "restore", "ci", "--backup", good)
    assert (refused.code, "could not be backed up" in refused.err) == (1, True)

    admin = await api.with_role("admin")
    assert "only an operator" in (await admin.refusal(RESTORE, name="ci", backup=good))["message"]
    await api.call(UPDATE, c=hosted_input("ci", deletionProtection=True))
    assert "is protected" in (await api.refusal(RESTORE, name="ci", backup=good))["message"]
    await api.call(UPDATE, c=hosted_input("ci", deletionProtection=False))

    assert server.processes() == before
    await server.mirrors(shop="changed", later="new")

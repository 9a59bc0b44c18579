import pytest

from adapters.mongo.reconciling.leases import Leases
from entities.plugins.installation import INSTALLATIONS
from services.reconcilers.plugins.reconcile import plugin_reconciler
from services.reconcilers.supervisor import supervise
from tests.services.reconcilers.plugins.test_plugins import PROD, Namespace
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.operations import create_cluster
from tests.support.api.plugins import CREATE, UPDATE, change, plugin_when, pod
from tests.support.pods import client_for
from tests.support.restores import Restored
from tests.support.waiting import alongside, eventually

pytestmark = pytest.mark.slow


async def until_assigned(backend, revision):
    """The installation's record asks for that revision, and no Job has been started for it."""
    store, only_plugins = backend.store, [plugin_reconciler(backend)]
    installations = store.records(INSTALLATIONS, "default")
    await alongside(
        eventually(lambda: installations.all({"specRevision": revision})),
        supervise(store, backend.feed, Leases(store), only_plugins),
    )


async def test_a_job_that_ran_after_the_backup_does_not_pass_for_another_install(
    mongo_url, tmp_path, control_plane
):
    restored = Restored(mongo_url, tmp_path, tmp_path / "old/key-ring.json")
    async with client_for(control_plane.kubeconfig) as kube:
        namespace = Namespace(kube)

        async def install(api, backend, script):
            await api.call(UPDATE, p=change(install=pod(script)))
            await until_assigned(backend, 2)
            async with reconciling(backend):
                await namespace.finish(script)
                await plugin_when(api, {"one": "installed"})

        async with (
            recycled_backend(mongo_url, tmp_path / "old", OPERATOR_TOKEN) as backend,
            client_of(backend) as http,
        ):
            api = Api(http, OPERATOR_TOKEN)
            await create_cluster(api, "one", kubeconfig=control_plane.kubeconfig, labels=PROD)
            await api.call(CREATE, p=namespace.plugin())
            await until_assigned(backend, 1)
            await restored.take_backup(backend.store)
            await install(api, backend, "after the backup")

        await restored.restore()
        await restored.command("resume", "--yes")
        async with restored.started() as (backend, api):
            await install(api, backend, "after the restore")

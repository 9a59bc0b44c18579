import asyncio
import shutil
from contextlib import aclosing, asynccontextmanager

import pytest

from adapters.keys.file import KeyFile
from adapters.keys.ring import KeyRing
from adapters.mongo.installation.identity import read_installation
from adapters.mongo.installation.key_holders import KEY_HOLDERS
from adapters.mongo.reconciling.changes import ChangeStream
from adapters.mongo.reconciling.leases import Leases
from adapters.system.tasks import stop
from entities.base import value_at
from entities.clouds.provider_secret import PROVIDER_SECRETS, CloudCredentials
from entities.clusters.cluster import BYOK_CLUSTERS, CLUSTERS
from entities.errors import StartupError
from entities.hosted_clusters.cluster import HOSTED_CLUSTERS
from entities.plugins.installation import INSTALLATIONS
from entities.registry import SEALED_PLACES
from entities.releases.release import RELEASES
from entities.releases.status import ReleaseReport
from services.agents.setup import open_token
from services.built_clusters.pki import hosted_pki_of
from services.installation import key_rotation
from services.installation.key_rotation import ServersBehind, open_all
from services.installation.key_watch import watch_keys
from services.installation.start import prepare
from services.reconcilers.runtime.job import Job
from services.releases.secrets import report_of, seal_report
from tests.support.api import hosted_clusters
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of, recycled_backend
from tests.support.api.operations import CREATE_CLUSTER, cluster_input
from tests.support.api.sample_records import NAME, populate
from tests.support.sealing import seal_as_reconcilers_do

pytestmark = pytest.mark.slow
ACCOUNT = "default"


@asynccontextmanager
async def watching(store, keys):
    task = asyncio.ensure_future(watch_keys(store, keys, 0.05))
    await asyncio.sleep(0)  # Cancelled before its first step, it would not withdraw.
    try:
        yield keys
    finally:
        await stop(task)


@pytest.fixture(scope="module")
async def populated(mongo_url, tmp_path_factory, gcp):
    directory, settings = tmp_path_factory.mktemp("keys"), {"max_process_clusters": 1}
    async with (
        recycled_backend(
            mongo_url, directory, OPERATOR_TOKEN, gcp_endpoint=gcp.url, **settings
        ) as backend,
        client_of(backend) as http,
    ):
        api = Api(http, OPERATOR_TOKEN, ACCOUNT)
        await populate(api, backend, gcp)
        await api.call(hosted_clusters.CREATE, c=hosted_clusters.hosted_input())
        keyed = {"query": CREATE_CLUSTER, "variables": {"cluster": cluster_input("by-agent")}}
        await http.post("/graphql", json=keyed, headers=api.headers | {"Idempotency-Key": "k"})
        await seal_as_reconcilers_do(backend, ACCOUNT)
        yield backend


@pytest.fixture
async def server(populated):
    async with watching(populated.store, populated.keys):
        yield populated


async def release_of(backend):
    return await backend.store.records(RELEASES, ACCOUNT).get({})


async def rotate(backend, path=None, *, new_key=True, patience=60, tell=lambda text: None):
    return await key_rotation.rotate(
        backend.store, path or backend.keys.path, new_key=new_key, patience=patience, tell=tell
    )


async def dump(backend):
    database = backend.store.database
    return {
        (name, each["_id"]): each
        for name in set(await database.list_collection_names()) - {KEY_HOLDERS}
        for each in await database[name].find().to_list(None)
    }


def keys_in(value):
    """Wherever they are, known places or not."""
    if isinstance(value, dict):
        return {value["keyId"]} if "keyId" in value else keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def without_seals(value):
    if not isinstance(value, dict):
        return value
    return "sealed" if "keyId" in value else {k: without_seals(v) for k, v in value.items()}


async def test_a_rotation_reseals_everything_and_changes_nothing_else(server):
    before, old_keys = await dump(server), KeyFile.read(server.keys.path).keys
    for place in (each for each in SEALED_PLACES if each.path != "sealed"):
        assert any(value_at(each, place.path) for each in before.values()), place

    rotated = await rotate(server)

    after = await dump(server)
    assert keys_in(after) == {rotated.key_id} == {server.keys.active}
    assert rotated.key_id not in old_keys
    assert old_keys.items() < KeyFile.read(server.keys.path).keys.items()
    for key, old in before.items():
        if "revision" in old:
            assert (after[key].pop("revision") > old.pop("revision")) == bool(keys_in(old))
            assert without_seals(after[key]) == without_seals(old)
    records = server.store.records
    assert report_of(server.keys, await release_of(server)).notes == "noted"
    assert hosted_pki_of(server.keys, await records(HOSTED_CLUSTERS, ACCOUNT).get({}))
    cluster = await records(BYOK_CLUSTERS, ACCOUNT).get({"metadata.name": "by-agent"})
    assert open_token(server.keys, ACCOUNT, cluster.id, cluster.sealed_token).startswith("fga_")
    census = await open_all(server.store, server.keys)
    assert (census.opened, census.unopened) == ({rotated.key_id: rotated.resealed}, [])


async def test_a_reseal_is_no_news_to_reconcilers(server):
    stream = await ChangeStream.from_now(server.store.database, [CLUSTERS])
    await rotate(server)
    await server.store.records(CLUSTERS, ACCOUNT).set({}, {"recordVersion": 7})

    seen = []
    async with aclosing(stream.writes()) as writes:
        while not (write := await anext(writes)).is_new_version:
            seen.append(write.gives_access)
    assert len(seen) >= 4
    assert not any(seen)


async def test_a_reconciler_with_an_old_copy_keeps_the_reseal_but_can_replace_the_secret(server):
    leases = Leases(server.store)
    job = Job(RELEASES, await release_of(server), await leases.acquire("a-release"))
    await rotate(server)
    rotated = await rotate(server)

    job.record.status.release_status = "deployed"
    await job.publish()
    assert keys_in(await dump(server)) == {rotated.key_id}

    job.record.status.report = seal_report(server.keys, job.record, ReleaseReport(notes="newer"))
    await job.publish()
    assert report_of(server.keys, await release_of(server)).notes == "newer"
    await leases.release_all()


async def test_a_write_between_the_read_and_the_reseal_is_kept(server, monkeypatch):
    secrets, swap = server.store.records(PROVIDER_SECRETS, ACCOUNT), key_rotation.swap_seals
    secret = await secrets.get({"metadata.name": NAME})
    late = [server.keys.seal(secret, CloudCredentials(aws_secret_key="late"))]

    async def write_first(store, place, swaps):
        if place.collection == PROVIDER_SECRETS.collection and late:
            await secrets.set({"_id": secret.id}, {"sealed": late.pop().document()})
        return await swap(store, place, swaps)

    monkeypatch.setattr(key_rotation, "swap_seals", write_first)
    rotated = await rotate(server)

    stored = await secrets.get({"_id": secret.id})
    assert server.keys.open(stored, CloudCredentials).aws_secret_key == "late"
    assert stored.sealed.key_id == rotated.key_id


async def test_an_interrupted_rotation_needs_both_keys_and_goes_on_with_the_same_one(
    server, tmp_path
):
    def crash(text):
        if text.startswith("Resealed"):
            raise ConnectionError

    with pytest.raises(ConnectionError):
        await rotate(server, tell=crash)
    ring = KeyFile.read(server.keys.path)
    assert len(keys_in(await dump(server))) == 2
    KeyFile(ring.active, {ring.active: ring.keys[ring.active]}).write(tmp_path / "newest")
    with pytest.raises(StartupError, match="it lacks the key"):
        await prepare(server.store, tmp_path / "newest", str)

    await rotate(server)
    assert KeyFile.read(server.keys.path) == ring
    assert keys_in(await dump(server)) == {ring.active}


async def test_nothing_is_sealed_with_a_key_until_every_server_holds_it(server, tmp_path):
    mounted, first = shutil.copy(server.keys.path, tmp_path / "mounted"), server.keys.active
    async with watching(server.store, await prepare(server.store, mounted, str)) as replica:
        with pytest.raises(ServersBehind, match="have yet to find key"):
            await rotate(server, patience=0.3)
        assert keys_in(await dump(server)) == {first}
        # Nor by a server that starts on the new file.
        async with watching(server.store, await prepare(server.store, server.keys.path, str)) as it:
            assert it.active == first

        shutil.copy(server.keys.path, mounted)
        mounted.chmod(0o400)
        rotated = await rotate(server, mounted)
        assert replica.active == server.keys.active == rotated.key_id != first
        with pytest.raises(StartupError, match=r"is read-only.*--add-key"):
            await rotate(server, mounted)


async def test_a_ring_that_is_ahead_of_the_database_is_not_passed_off_as_a_new_key(server):
    ahead, told = KeyFile.read(server.keys.path).with_new_key(), []
    ahead.write(server.keys.path)

    assert (await rotate(server, tell=told.append)).key_id == ahead.active
    assert any("not new" in each for each in told)
    assert (await rotate(server)).key_id not in ahead.keys


async def test_a_value_that_does_not_open_is_named_and_left(server, tmp_path):
    runs = server.store.records(INSTALLATIONS, ACCOUNT)
    run, foreign = await runs.get({}), KeyRing.create(tmp_path / "other").seal_bytes(b"", "")
    await runs.set({}, {"sealedLog": foreign.document()})
    try:
        rotated = await rotate(server)
        assert rotated.unopened == {f"{INSTALLATIONS.collection}/{run.id} (sealedLog)"}
        assert (await runs.get({})).sealed_log == foreign
        assert (await read_installation(server.store)).previous_proof is None
    finally:
        await runs.set({}, {"sealedLog": run.sealed_log.document()})
    again = await rotate(server, new_key=False)
    assert (again.key_id, again.resealed, again.unopened) == (rotated.key_id, 1, set())

"""A real control plane's backups in the simulated clouds' buckets."""

import asyncio
import base64
from types import SimpleNamespace

import pytest

from adapters.mongo.backup_chunks import BACKUP_CHUNKS
from adapters.system.tasks import stop
from entities.cluster_backups.backup import CLUSTER_BACKUPS
from services.installation.key_rotation import rotate
from services.installation.key_watch import watch_keys
from tests.support.api import hosted_clusters
from tests.support.api.cluster_backups import LIST, PURGE, backed_up
from tests.support.api.hosted_clusters import Kubectl, hosted_input, hosted_when, is_gone, is_ready
from tests.support.api.in_process import (
    OPERATOR_TOKEN,
    Api,
    client_of,
    reconciling,
    recycled_backend,
)
from tests.support.api.managed_clusters import DELETE
from tests.support.api.operations import CREATE_SECRET, secret_input
from tests.support.aws.cloud import SimulatedAws
from tests.support.cluster_backups import stored_backup
from tests.support.gcp.fixtures import SimulatedGcp
from tests.support.timing import override_timing
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NAME, MARKER = "prod", "a-marker-that-only-the-snapshot-holds"
S3 = {"name": "in-s3", "secretName": "aws", "region": "eu-west-1", "prefix": "/teams/shop/"}
STORAGE = {"name": "in-storage", "secretName": "gcp"}
RESTORE = """mutation ($n: String!, $id: String) {
  infra_restoreCluster(name: $n, backupId: $id) { id }
}"""
DELETE_SECRET = """mutation ($n: String!, $force: Boolean) {
  infra_deleteProviderSecret(secretName: $n, force: $force)
}"""


@pytest.fixture(scope="module")
async def it(mongo_url, tmp_path_factory):
    directory = tmp_path_factory.mktemp("buckets")
    with override_timing(cluster_settled_poll=0.5, busy_poll=0.2):
        async with SimulatedAws() as aws, SimulatedGcp() as gcp:
            settings = {"AWS_ENDPOINT_URL": aws.url, "gcp_endpoint": gcp.url}
            async with (
                recycled_backend(
                    mongo_url, directory, OPERATOR_TOKEN, max_process_clusters=1, **settings
                ) as backend,
                reconciling(backend),
                client_of(backend) as http,
            ):
                api, key = Api(http, OPERATOR_TOKEN), gcp.create_key()
                await add_aws_secret(api, "aws", await aws.create_stack_user())
                await add_aws_secret(api, "no-rights", await aws.create_user())
                for name in ("gcp", "gcp-2"):
                    block = {"serviceAccountJSON": key}
                    await api.call(CREATE_SECRET, secret=secret_input(name, "gcp", gcp=block))
                s3, storage = aws.create_bucket("in-s3"), gcp.create_bucket("in-storage", key)
                yield SimpleNamespace(
                    api=api, backend=backend, directory=directory, aws=aws, s3=s3, storage=storage
                )


async def add_aws_secret(api, name, keys):
    pair = {"accessKey": keys.access_key, "secretKey": keys.secret_key}
    block = {"authMechanism": "secret_keys", "authSecretKeys": pair}
    await api.call(CREATE_SECRET, secret=secret_input(name, aws=block))


def kept_in(bucket, **settings):
    return hosted_input(NAME, {"backups": {"bucket": bucket} | settings})


@pytest.mark.parametrize(
    ("change", "path", "words"),
    [
        ({"name": "s3://in-s3"}, ".name", "no scheme"),
        ({"prefix": "a/../b"}, ".prefix", "must be a path"),
        ({"secretName": None}, ".secretName", "is required"),
        ({"secretName": "absent"}, ".secretName", "no provider secret"),
        ({"region": None}, ".region", "is required"),
        ({"name": "absent"}, "", "no S3 bucket absent"),
        ({"secretName": "no-rights"}, "", "may not do s3:ListBucket"),
    ],
)
async def test_a_bucket_that_cannot_work_is_refused(it, change, path, words):
    refused = await it.api.refusal(hosted_clusters.CREATE, c=kept_in(S3 | change))
    assert refused["paths"] == [f"cluster.spec.backups.bucket{path}"]
    assert words in refused["message"]


async def test_backups_in_buckets_outlast_a_rotation_and_revive_their_cluster(it):
    api, backend = it.api, it.backend
    await api.call(hosted_clusters.CREATE, c=kept_in(S3))
    await hosted_when(api, NAME, is_ready)
    kubectl = await Kubectl.of(api, NAME, it.directory)
    await kubectl("create", "secret", "generic", "mine", f"--from-literal=key={MARKER}")
    lost = iter([True])
    it.aws.faults.after_call = lambda name: name == "PutObject" and next(lost, False)
    first = await backed_up(api, NAME)
    folder = f"teams/shop/fleetgraph-backups/default/{NAME}/{first['id']}/"
    assert first["state"] == "PROVEN"
    assert it.s3
    assert all(key.startswith(folder) and MARKER.encode() not in v for key, v in it.s3.items())
    theirs = {f"{folder}notes.txt": b"theirs", "payroll": b"theirs"}
    it.s3 |= theirs

    await api.call(hosted_clusters.UPDATE, c=kept_in(STORAGE, keep=1))
    refused = await api.refusal(DELETE_SECRET, n="aws")
    assert (refused["code"], "backups of 'prod'" in refused["message"]) == ("IN_USE", True)
    second = await backed_up(api, NAME)
    await eventually(lambda: it.s3 == theirs, 120)

    await api.call(hosted_clusters.UPDATE, c=kept_in(STORAGE | {"secretName": "gcp-2"}, keep=5))
    assert await api.one(DELETE_SECRET, n="gcp")
    before = dict(it.storage)
    watching = asyncio.ensure_future(watch_keys(backend.store, backend.keys, 0.1))
    rotated = await rotate(
        backend.store, backend.keys.path, new_key=True, patience=60, tell=lambda _: None
    )
    backup = await backend.store.records(CLUSTER_BACKUPS, "default").get({"_id": second["id"]})
    assert backup.sealed.key_id == rotated.key_id
    await stop(watching)
    assert it.storage == before
    await api.call(DELETE, name=NAME)
    await is_gone(api, NAME)
    assert (await api.refusal(DELETE_SECRET, n="gcp-2"))["code"] == "IN_USE"

    await api.call(RESTORE, n=NAME, id=second["id"])
    await hosted_when(api, NAME, is_ready)
    kubectl = await Kubectl.of(api, NAME, it.directory)
    found = await kubectl("get", "secret", "mine", "-o", "jsonpath={.data.key}")
    assert base64.b64decode(found).decode() == MARKER
    assert await backend.store.database[BACKUP_CHUNKS].find().to_list(None) == []

    await api.call(hosted_clusters.UPDATE, c=kept_in({"name": ""}, enabled=False))
    await api.call(DELETE, name=NAME)
    await is_gone(api, NAME)
    await api.call(PURGE, name=NAME)

    async def nothing_is_left():
        return not (await api.nodes(LIST) or it.storage)

    await eventually(nothing_is_left)
    assert await api.one(DELETE_SECRET, n="gcp-2")


async def test_an_admin_can_give_up_the_backups_of_a_secret(it):
    api, backend = it.api, it.backend
    await add_aws_secret(api, "lost", await it.aws.create_stack_user())
    backup = await stored_backup(backend, "default", bucket=S3 | {"secretName": "lost"})
    before = dict(it.s3)

    member = await api.with_role("member")
    assert (await member.refusal(DELETE_SECRET, n="lost", force=True))["code"] == "FORBIDDEN"
    assert await api.one(DELETE_SECRET, n="lost", force=True)

    async def is_removed():
        return not await backend.store.records(CLUSTER_BACKUPS, "default").get({"_id": backup.id})

    await eventually(is_removed)
    assert it.s3 == before

"""A token that 0.1.0 stored in a repository's URL is sealed, and the release goes on as it was."""

import pytest

from entities.kubernetes.masking import Masking
from entities.releases.release import RELEASES
from services.installation.migrations.chart_urls import seal_stored_chart_urls
from services.installation.migrations.inputs import MigrationInputs
from services.releases.charts import source_of
from services.releases.secrets import secrets_of
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of, recycled_backend
from tests.support.api.operations import create_cluster
from tests.support.api.releases import CLUSTER, CREATE, UPDATE, release_input
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

TOKENS = ("Xk4mQ9zR2vLp7TnB", "aB3dE5gH7jK9mN1p")
EARLIER, CURRENT = (f"https://127.0.0.1:1/{token}/charts" for token in TOKENS)
SWITCHES = ("passCredentials", "insecureSkipTLSVerify", "skipSchemaValidation")


async def store_as_released(backend, api):
    spec = {"chartRepoURL": "https://127.0.0.1:1", "chartName": "app", "values": {"a": 1}}
    await create_cluster(api, CLUSTER)
    await api.call(CREATE, cluster=CLUSTER, release=release_input("web", chartVersion="1", **spec))
    await api.call(UPDATE, cluster=CLUSTER, release=release_input("web", chartVersion="^1"))
    error = f"The chart cannot be fetched: the index.yaml of {CURRENT} is not a valid chart index."
    stored = {
        "spec.chartRepoURL": CURRENT,
        "status.resolvedVersion": "1.2.0",
        "status.ledger.resolvedFor": [CURRENT, "app", "^1"],
        "status.ledger.repositories": {
            "1": {"url": EARLIER, "plainHttp": False},
            "2": {"url": CURRENT, "plainHttp": False},
        },
        "status.checks.chart": {"message": error, "error": error},
        "status.message": {"RawMessage": error},
        "syncStatus.error": error,
    }
    database, absent = backend.store.database, {f"spec.{name}": True for name in SWITCHES}
    await database["releases"].update_one({}, {"$set": stored, "$unset": absent})
    change = {"path": "spec.chartRepoURL", "before": EARLIER, "after": CURRENT, "redacted": False}
    for action, fields in {"update": {"changes": [change]}, "create": {"message": error}}.items():
        entry = {"subjectKind": "HelmRelease", "action": action}
        assert (await database["audit"].update_one(entry, {"$set": fields})).matched_count


async def test_stored_tokens_are_sealed_once_and_nothing_is_deployed(mongo_url, tmp_path):
    async with (
        recycled_backend(mongo_url, tmp_path, OPERATOR_TOKEN) as backend,
        client_of(backend) as http,
    ):
        api = await Api(http, OPERATOR_TOKEN).new_account()
        await store_as_released(backend, api)
        releases = backend.store.records(RELEASES, api.account)
        before = await releases.get({})

        await seal_stored_chart_urls(backend.store, MigrationInputs(backend.keys, Masking()))
        after = await releases.get({})
        await seal_stored_chart_urls(backend.store, MigrationInputs(backend.keys, Masking()))

        assert (await releases.get({})).sealed == after.sealed
        stored = await dump(backend)
        assert not any(token in str(stored) for token in TOKENS)
        assert [stored["releases"][0]["spec"][name] for name in SWITCHES] == [False] * 3
        secrets = secrets_of(backend.keys, after)
        source = await source_of(backend.store, backend.charts.clouds, after, secrets)
        assert (source.repo_url, source.version, secrets.values) == (CURRENT, "1.2.0", {"a": 1})
        assert secrets.repo_urls[after.status.ledger.repositories["1"].sealed_url_id] == EARLIER
        assert (after.rollout, after.record_version) == (before.rollout, before.record_version)

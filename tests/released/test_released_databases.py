"""The database of every release opens whole. `make database` records this version's."""

import hashlib
import json
import secrets
from contextlib import asynccontextmanager

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.installation.identity import end_pause, read_installation
from adapters.mongo.store import Store
from adapters.system.private_files import write_private
from entities.registry import KINDS
from services.installation.backups import checked_backup
from services.installation.doctor import Verdict, examine_database
from services.installation.formats import FORMAT
from services.installation.restoring import restore
from tests.support import intended_breaks
from tests.support.api.in_process import client_of, installed_backend
from tests.support.released_database import contents
from tests.support.released_database.contents import losses
from tests.support.released_database.exchanges import answer_to, clock_at
from tests.support.released_database.folder import RELEASED, Folder, recorded_folders, this_version
from tests.support.seeding import dump

REMEDY = (
    "Add it to tests/support/released_database/sample_data.py. Raise the version if it is "
    "released, or else delete its folder in tests/released. Then run `make database`."
)
_OF_THE_STORE = {"_id", "labelTerms", "reconcilerNotes"}


@pytest.fixture(scope="module")
async def nothing_expires(mongo_url):
    """MongoDB's TTL indexes go by its own clock, which no test can stop."""
    async with open_database(mongo_url, "pymongo", "admin") as admin:
        await admin.command("setParameter", ttlMonitorEnabled=False)
        yield
        await admin.command("setParameter", ttlMonitorEnabled=True)


@asynccontextmanager
async def started(mongo_url, directory, folder, fill):
    """As `serve` starts, but with no reconcilers, and on the day of the recording."""
    write_private(directory / "key-ring.json", folder.key_ring.read_bytes())
    name = f"released_{secrets.token_hex(4)}"
    async with open_database(mongo_url, "pymongo", name) as database:
        with clock_at(folder.facts["time"]):
            await fill(database)
            async with installed_backend(mongo_url, directory, "unused", database=name) as backend:
                yield backend
        await database.client.drop_database(name)


@pytest.fixture(scope="module", params=recorded_folders(), ids=lambda each: each.path.name)
def folder(request):
    return request.param


@pytest.fixture(scope="module")
async def opened(folder, mongo_url, nothing_expires, tmp_path_factory):
    async with started(mongo_url, tmp_path_factory.mktemp("data"), folder, folder.load_into) as it:
        yield it


async def changed_answers(backend, folder):
    async with client_of(backend) as http:
        return {
            f"{each['name']}: {path}"
            for each in folder.facts["exchanges"]
            for path in losses(each["answer"], await answer_to(http, each["request"]))
        }


def intended(folder):
    return set(intended_breaks.ANSWERS.get(folder.path.name, ()))


async def changed_secrets(backend, folder):
    found = await contents.opened_secrets(backend)
    digests = {
        (record_id, hashlib.sha256(plain).hexdigest()) for (_, record_id), plain in found.items()
    }
    return [each for each in folder.facts["secrets"] if (each["id"], each["sha256"]) not in digests]


def ids_in(documents):
    return {each["_id"] for kind in KINDS for each in documents.get(kind.collection, ())}


async def test_a_start_keeps_every_record_and_leaves_nothing_to_repair(opened, folder):
    assert ids_in(folder.documents) <= ids_in(await dump(opened))
    assert (await read_installation(opened.store)).format_version == FORMAT
    findings = [each async for each in examine_database(opened.store, opened.keys.path)]
    assert [each for each in findings if each.verdict is not Verdict.OK] == []


async def test_old_credentials_and_requests_get_the_old_answers(opened, folder):
    assert await changed_answers(opened, folder) == intended(folder)


async def test_every_secret_opens_to_what_it_was_and_is_understood(opened, folder):
    assert await changed_secrets(opened, folder) == []
    for (place, _), plain in (await contents.opened_secrets(opened)).items():
        if plain.startswith(b"{"):
            parsed = contents.SECRET_SHAPES[place].model_validate_json(plain)
            assert losses(json.loads(plain), parsed.model_dump(mode="json")) == [], place


async def test_every_record_parses_and_loses_nothing_in_an_update(opened):
    before, updated = await dump(opened), set()
    for kind in contents.all_kinds():
        for document in await opened.store.across_accounts(kind, {}):
            record = kind.model.model_validate(document)
            if record.id not in updated:
                updated.add(record.id)
                stored = opened.store.records(kind, record.account_name)
                await stored.replace([record])
                (after,) = await opened.store.across_accounts(kind, {"_id": record.id})
                assert after["revision"] > document.pop("revision")
                assert losses(document, after) == [], kind.name
                # The store keeps a top-level field that the model has lost, but nobody reads it.
                unread = document.keys() - record.document().keys() - _OF_THE_STORE
                assert {key for key in unread if document[key] is not None} == set(), kind.name
    assert updated == ids_in(before)


async def test_the_old_backup_restores(folder, mongo_url, nothing_expires, tmp_path):
    async def from_backup(database):
        with checked_backup(folder.backup, folder.key_ring) as backup:
            await restore(Store(database), backup, print)
        await end_pause(Store(database))

    async with started(mongo_url, tmp_path, folder, from_backup) as backend:
        restored = ids_in(await dump(backend))
        lost = {name for name, each in folder.documents.items() if ids_in({name: each}) - restored}
        assert lost == {"agentConnections", "sessions", "signInLinks"}
        assert {each["place"] for each in await changed_secrets(backend, folder)} == {
            "agentConnections.sealed"
        }
        changed = await changed_answers(backend, folder) - intended(folder)
        # A restore marks pending deliveries as failed, so that it sends nothing unasked.
        of_webhooks = {"infra_listWebhookDeliveries"} if "webhooks" in folder.documents else set()
        assert {each.partition(": ")[0] for each in changed} == {"a session", *of_webhooks}


def test_this_version_has_a_database_with_every_collection_kind_and_secret():
    current = Folder(RELEASED / this_version())
    assert current.path.exists(), "This version has no recorded database. Run `make database`."
    assert contents.gaps(current.documents) == [], REMEDY
    assert current.documents["installation"][0]["formatVersion"] == FORMAT, REMEDY


def test_a_lost_or_changed_value_is_a_loss_and_a_new_key_is_not():
    before = {"kept": [{"a": 1}], "gone": None, "changed": {"a": 1}, "grown": [1]}
    after = {"kept": [{"a": 1, "new": 2}], "changed": {"a": 2}, "grown": [1, 2]}
    assert losses(before, after) == ["/gone", "/changed/a", "/grown"]

"""Records this version's database, unless it has one."""

import asyncio
import hashlib
import json
import os
import shutil
import socket
import tempfile
from pathlib import Path
from unittest.mock import patch

import tests.conftest  # noqa: F401  # It keeps the SDKs away from real clouds.
from adapters.mongo.embedded import embedded_mongo
from adapters.mongo.reconciling.leases import Leases
from adapters.toolchain import MONGOD, locate
from entities.base import now
from tests.support.api.in_process import OPERATOR_TOKEN, client_of, installed_backend
from tests.support.components.server import COMMAND
from tests.support.gcp.fixtures import SimulatedGcp
from tests.support.lab.processes import run
from tests.support.released_database import sample_data
from tests.support.released_database.contents import gaps, opened_secrets
from tests.support.released_database.exchanges import answer_to, clock_at
from tests.support.released_database.folder import RELEASED, ROOT, Folder, this_version
from tests.support.simulated_nodes.cloud import SimulatedFleet

_LABEL = {"note": "A test key. It seals only the made-up records in this folder. Never use it."}
_FOR_AGENTS_AND_HOSTING = {"public_url": "https://127.0.0.1:1", "max_process_clusters": 1}


async def record_this_version():
    """Returns what to tell the developer."""
    target = RELEASED / this_version()
    name = target.relative_to(ROOT)
    if target.exists():
        return f"Kept {name}. If that version is not released yet, delete it to record it again."
    with tempfile.TemporaryDirectory() as scratch:
        draft, data = Folder(Path(scratch, "draft")), Path(scratch, "data")
        draft.path.mkdir()
        async with embedded_mongo(Path(scratch, "mongo"), await locate(MONGOD)) as url:
            with patch("services.installation.key_watch.socket", gethostname=lambda: "replica"):
                await _record(url, data, draft)
        _require_nothing_of_this_machine(draft, scratch)
        shutil.copytree(draft.path, target)
    return f"Recorded {name}."


async def _record(url, data, folder):
    async with SimulatedFleet(url, data) as cloud:
        requests = await sample_data.reconciled_account(cloud)
        database = cloud.backend.store.database.name

    def started(**settings):
        return installed_backend(url, data, OPERATOR_TOKEN, database=database, **settings)

    with SimulatedGcp() as gcp:
        async with started(gcp_endpoint=gcp.url, **_FOR_AGENTS_AND_HOSTING) as backend:
            requests |= await sample_data.populated_account(backend, gcp)
    async with started() as backend:
        # As a server that was killed leaves it.
        await Leases(backend.store).acquire("a-record")
        await folder.write_collections(backend.store.database)
        assert not (lacking := gaps(folder.documents)), f"Add to sample_data.py: {lacking}"
        await _write_backup(url.replace("/?", f"/{database}?"), data, folder)
        # Last, because some of its requests add events.
        await _write_facts(backend, requests, folder)
        ring = json.loads(backend.keys.path.read_text())
    folder.key_ring.write_text(json.dumps(_LABEL | ring, indent=2) + "\n")


async def _write_backup(url, data, folder):
    env = os.environ | {"FLEETGRAPH_MONGO_URL": url}
    await run(COMMAND, "backup", folder.backup, "--data-dir", data, env=env)
    folder.backup.chmod(0o644)


async def _write_facts(backend, requests, folder):
    moment, exchanges = now(), []
    with clock_at(moment):
        async with client_of(backend) as http:
            for name, request in requests.items():
                answer = await answer_to(http, request)
                assert "errors" not in answer, (name, answer["errors"])
                exchanges.append({"name": name, "request": request, "answer": answer})
    opened = await opened_secrets(backend)
    secrets = [
        {"place": place, "id": record_id, "sha256": hashlib.sha256(plain).hexdigest()}
        for (place, record_id), plain in opened.items()
    ]
    assert not any(str(folder.path.parent).encode() in each for each in opened.values())
    folder.write_facts(moment, secrets, exchanges)


def _require_nothing_of_this_machine(folder, scratch):
    """The backup holds the same documents."""
    for path in folder.path.rglob("*.json"):
        text = path.read_text()
        for local in (scratch, f"{ROOT}/", f"{Path.home()}/", f'"{socket.gethostname()} '):
            assert local not in text, f"{path.name} mentions {local}"


if __name__ == "__main__":
    print(asyncio.run(record_this_version()))  # noqa: T201

"""What a server leaves where others can read it."""

import asyncio
import json
import re
import stat
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import bson
import psutil
from pymongo.read_concern import ReadConcern

from adapters.backup_file import BackupReader
from adapters.keys.ring import KeyRing
from adapters.system.tasks import stop
from entities.base import value_at
from entities.records.record import Sealed
from entities.registry import SEALED_PLACES
from tests.support.components.monitoring import scrape

_MADE_BY_THE_SERVER = re.compile(r'"(privateKey|chunkKey|\w*[tT]oken|password|text)":"([^"]{16,})"')
_MEANT_FOR_SECRETS = ("key-ring.json", "operator-token")


class Evidence:
    def __init__(self, environment):
        self._environment, self._server = environment, environment.server
        ring = environment.server.data_dir / "key-ring.json"
        self._keys = KeyRing.load(ring)
        for key in re.findall(r'"([\w+/=-]{40,})"', ring.read_text()):
            environment.markers.add("key of the ring", key)
        self.places = defaultdict(bytearray)
        self.unsealed = defaultdict(bytearray)
        """What each sealed place has held."""

    def add(self, place, *contents):
        for each in contents:
            each = each if isinstance(each, str | bytes) else json.dumps(each)
            self.places[place] += (each.encode() if isinstance(each, str) else each) + b"\n"

    def opened(self, place, document):
        sealed = Sealed.model_validate(value_at(document, place.path))
        return self._keys.open_bytes(sealed, place.binding(document["accountName"], document["id"]))

    async def open_seals(self):
        """The secrets that the server has made and shown to nobody become markers too."""
        for place in SEALED_PLACES:
            holding = {place.path: {"$type": "object"}}
            async for document in self._environment.database[place.collection].find(holding):
                plain, name = self.opened(place, document), f"{place.collection}.{place.path}"
                self.unsealed[place] += plain
                self._environment.markers.add_private_keys(f"private key in {name}", plain.decode())
                for key, secret in _MADE_BY_THE_SERVER.findall(plain.decode()):
                    self._environment.markers.add(f"{key} in {name}", secret)

    @asynccontextmanager
    async def watching_processes(self):
        seen = set()

        async def watch():
            while True:
                with suppress(psutil.Error):
                    server = psutil.Process(self._server.process.pid)
                    seen.add(" ".join(server.cmdline()))
                    for child in server.children(recursive=True):
                        seen.update((" ".join(child.cmdline()), json.dumps(child.environ())))
                await asyncio.sleep(0.1)

        watching = asyncio.ensure_future(watch())
        try:
            yield
        finally:
            await stop(watching)
            self.add("process list", *seen)

    async def read_metrics(self):
        self.add("metrics", (await scrape(self._server.env["FLEETGRAPH_METRICS_PORT"])).text)

    def read_files(self):
        for path in (*self._environment.temporary.rglob("*"), *self._server.data_dir.rglob("*")):
            if path.parent == self._server.data_dir and path.name in _MEANT_FOR_SECRETS:
                assert stat.S_IMODE(path.stat().st_mode) == 0o600
                continue
            self.add("files", str(path))
            with suppress(FileNotFoundError, IsADirectoryError):
                self.add("files", path.read_bytes())

    async def read_database(self):
        database = self._environment.database
        for name in await database.list_collection_names():
            self.add("database", *[bson.encode(each) async for each in database[name].find()])
        local = database.client.get_database("local", read_concern=ReadConcern("local"))
        entries = local["oplog.rs"].find({"ts": {"$gt": self._environment.began}})
        self.add("oplog", *[bson.encode(each) async for each in entries])

    async def read_backup(self):
        path = self._environment.directory / "fleet.backup"
        done = await self._server.cli("backup", path)
        assert done.returncode == 0, done.stderr
        self.add("logs", done.stdout, done.stderr)
        with path.open("rb") as file:
            batches = [batch for _, batch in BackupReader(file, path.name).batches()]
        self.add("backup", path.read_bytes(), *batches)

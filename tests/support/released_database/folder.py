"""The files of one release's database. Later releases read them all, so only add to this layout."""

import json
import tomllib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from bson import json_util

from adapters.mongo.connection.client import settled

ROOT = Path(__file__).parents[3]
RELEASED = ROOT / "tests/released"
_JSON = json_util.CANONICAL_JSON_OPTIONS.with_options(tz_aware=True)


def this_version():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def recorded_folders():
    return [Folder(each) for each in sorted(RELEASED.glob("[0-9]*"))]


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def key_ring(self):
        return self.path / "test-key-ring.json"

    @property
    def backup(self):
        return self.path / "database.backup"

    @cached_property
    def facts(self):
        """`time`, the SHA-256 of each value in `secrets`, and the `exchanges`."""
        facts = json.loads((self.path / "expected.json").read_text())
        return facts | {"time": datetime.fromisoformat(facts["time"])}

    @cached_property
    def collections(self):
        """The `indexes` and `documents` of each, by name."""
        return {
            each.stem: json_util.loads(each.read_text(), json_options=_JSON)
            for each in sorted(self.path.glob("collections/*.json"))
        }

    @property
    def documents(self):
        return {name: each["documents"] for name, each in self.collections.items()}

    def write_facts(self, time, secrets, exchanges):
        facts = {"time": time.isoformat(), "secrets": secrets, "exchanges": exchanges}
        _write(self.path / "expected.json", facts)

    async def write_collections(self, database):
        (self.path / "collections").mkdir()
        for name in await database.list_collection_names():
            indexes = await (await settled(database[name].list_indexes())).to_list(None)
            documents = await database[name].find(sort=[("_id", 1)]).to_list(None)
            content = {"indexes": indexes, "documents": documents}
            text = json_util.dumps(content, json_options=_JSON)
            _write(self.path / f"collections/{name}.json", json.loads(text))

    async def load_into(self, database):
        """With the driver alone: no code of the product sees it on the way in."""
        for name, each in self.collections.items():
            await database.command("createIndexes", name, indexes=each["indexes"])
            if each["documents"]:
                await database[name].insert_many(each["documents"])


def _write(path, content):
    """With a line for each item of a list."""

    def text_of(value):
        if not isinstance(value, list):
            return json.dumps(value, separators=(",", ":"))
        return "[" + ",".join(f"\n{text_of(each)}" for each in value) + "\n]"

    parts = (f'"{key}": {text_of(value)}' for key, value in content.items())
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")

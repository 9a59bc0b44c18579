"""Going back to a backup, with the real commands, while the clouds and clusters go on."""

import secrets
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from services.installation.backups import take_backup
from tests.support.api.in_process import OPERATOR_TOKEN, Api, client_of, installed_backend
from tests.support.components.server import Server

ADOPT, REMOVE = (
    f"""mutation ($name: String!) {{
      infra_{verb}UnrecordedMachine(clusterName: "shop", name: $name) {{ poolName }}
    }}"""
    for verb in ("adopt", "remove")
)
_UNRECORDED = """{ infra_getCluster(name: "shop") {
  unrecordedMachines { name role poolName instanceState hasNode }
} }"""


async def unrecorded(api):
    return {each.pop("name"): each for each in (await api.one(_UNRECORDED))["unrecordedMachines"]}


def http_root(socket_url):
    return f"http://{urlsplit(socket_url).netloc}"


class Restored:
    """A new database. `command` runs the installed `fleetgraph` with its settings."""

    def __init__(self, mongo_url, directory, key_ring, **clouds):
        self._mongo_url, self._clouds, self._key_ring = mongo_url, clouds, key_ring
        self._database, self._file = f"restored_{secrets.token_hex(4)}", directory / "backup"
        settings = {"mongo_url": mongo_url.replace("/?", f"/{self._database}?"), **clouds}
        env = {
            name if name.isupper() else f"FLEETGRAPH_{name.upper()}": value
            for name, value in (settings | {"key_ring": str(key_ring)}).items()
        }
        self.server = Server(directory / "restored", env)

    async def take_backup(self, store):
        await take_backup(store, self._key_ring, self._file, replace=True)

    async def restore(self):
        return await self.command("restore", self._file)

    async def client_command(self, socket_url, api, *arguments):
        where = ("--url", http_root(socket_url), "--account", api.account)
        return await self.command(*arguments, *where, env={"FLEETGRAPH_TOKEN": api.token})

    async def command(self, *arguments, code=0, env=None):
        done = await self.server.cli(*arguments, env=env)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    @asynccontextmanager
    async def started(self, account=None, **settings):
        """Its backend, without reconcilers, and an operator's client."""
        settings |= self._clouds | {"database": self._database, "key_ring": self._key_ring}
        async with (
            installed_backend(self._mongo_url, self.server.data_dir, "unused", **settings) as it,
            client_of(it) as http,
        ):
            yield it, Api(http, OPERATOR_TOKEN, account)

"""The installed `fleetgraph` command, as a process."""

import asyncio
import os
import re
import signal
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.api.in_process import Api
from tests.support.waiting import eventually, free_port

COMMAND = Path(sys.executable).with_name("fleetgraph")


class Server:
    """It runs from a folder that holds somebody else's `app/` and `schema.py`."""

    def __init__(self, directory, env=None, command=COMMAND, *, authority=None, host="127.0.0.1"):
        """With an `authority` it serves TLS, and `host` is in its certificate and public URL."""
        self.directory, self.command, self.env = directory, command, env or {}
        self.data_dir = directory / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._log = directory / "output"
        (directory / "app").mkdir(parents=True, exist_ok=True)
        for stranger in ("app/__init__.py", "schema.py"):
            (directory / stranger).write_text("raise SystemExit('not ours')")
        self.tls = True
        if authority:
            self._use_tls(authority, host)

    def _use_tls(self, authority, host):
        certificate, key = authority.server(host).write(self.directory, "serving")
        self.ca_file = self.directory / "ca.pem"
        self.ca_file.write_text(authority.pem)
        self.url = f"https://127.0.0.1:{self.port}"
        self.env = {
            "FLEETGRAPH_PUBLIC_URL": f"https://{host}:{self.port}",
            "FLEETGRAPH_TLS_CERT_FILE": str(certificate),
            "FLEETGRAPH_TLS_KEY_FILE": str(key),
            "FLEETGRAPH_TLS_CA_FILE": str(self.ca_file),
        } | self.env
        self.tls = ssl.create_default_context(cadata=authority.pem)
        self.tls.check_hostname = host == "127.0.0.1"

    async def __aenter__(self):
        self._http = self.new_client()
        try:
            await self.start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_):
        await self._http.aclose()
        await self.stop()

    @property
    def output(self):
        """What the latest start has printed."""
        return self._log.read_text()

    @property
    def token(self):
        chosen = self.env.get("FLEETGRAPH_BOOTSTRAP_TOKEN")
        return chosen or (self.data_dir / "operator-token").read_text().strip()

    @property
    def api(self):
        return Api(self._http, self.token)

    @property
    def members(self):
        """The processes of `--workers`."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if "app.server.workers.main" in child.cmdline():
                    found.append(child)
        return found

    def new_client(self):
        """It has connections of its own."""
        return httpx.AsyncClient(base_url=self.url, verify=self.tls, trust_env=False, timeout=60)

    async def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [self.command, "serve", "--port", str(self.port), "--data-dir", self.data_dir],
                cwd=self.directory,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        await eventually(lambda: "is ready" in self.output or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.output

    async def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return await asyncio.to_thread(self.process.wait, 60)
        finally:
            self.process.kill()

    async def cli(self, *args, env=None, stdin=subprocess.DEVNULL):
        return await asyncio.to_thread(
            subprocess.run,
            [self.command, *map(str, args)],
            cwd=self.directory,
            env=os.environ | self.env | {"FLEETGRAPH_DATA_DIR": str(self.data_dir)} | (env or {}),
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )


async def assert_pages_are_served(http):
    """The dashboard and GraphiQL, with the scripts and styles that they name."""
    for address in ("/ui/clusters", "/graphql"):
        page = await http.get(address, headers={"Accept": "text/html"})
        assets = re.findall(r'(?:src|href)="(\./[^"]+)"', page.text)
        assert any(each.endswith(".js") for each in assets), page.text
        for each in assets:
            assert (await http.get(page.url.join(each))).status_code == 200


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
async def server(tmp_path):
    async with Server(tmp_path / "server") as running:
        yield running

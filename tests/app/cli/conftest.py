"""The command's code in this process, against the real API on a loopback port."""

import asyncio
import io
import sys
from dataclasses import dataclass

import pytest

from app.cli.client import api as transport
from app.cli.main import main
from tests.support.components.sockets import listening


@dataclass
class Ending:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def rows(self):
        return [line.split() for line in self.lines]


@pytest.fixture(scope="package")
async def server_url(backend):
    async with listening(backend) as socket_url:
        yield socket_url.replace("ws:", "http:").removesuffix("/graphql")


@pytest.fixture
def pauses(monkeypatch):
    """How long the command would have slept, each time."""
    seconds = []
    monkeypatch.setattr(transport, "pause", seconds.append)
    return seconds


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, pauses):
    """Without a server or a token."""
    monkeypatch.setenv("FLEETGRAPH_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)

    def in_thread(arguments):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code

    async def command(*arguments, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsys.readouterr()
        code = await asyncio.to_thread(in_thread, [str(each) for each in arguments])
        return Ending(code, *capsys.readouterr())

    return command


@pytest.fixture
def cli(run, api, server_url, monkeypatch):
    """As the admin of a new account."""
    monkeypatch.setenv("FLEETGRAPH_URL", server_url)
    monkeypatch.setenv("FLEETGRAPH_TOKEN", api.token)
    return run

"""kubectl and Helm, as a user runs them with a kubeconfig from the server."""

import asyncio
import secrets
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import asynccontextmanager, suppress

import pytest
import yaml

from adapters.toolchain import HELM, locate
from tests.support.api.kubeconfigs import issue
from tests.support.components.programs import KUBECTL
from tests.support.lab.processes import CommandFailed, run


def require_context(kubeconfig):
    """Without one, kubectl and Helm would dial their default server, localhost:8080."""
    assert yaml.safe_load(kubeconfig.read_text())["current-context"]


class User:
    def __init__(self, home, issued):
        self.home, self.issued = home, issued
        home.mkdir(parents=True)
        (home / "kubeconfig").touch(mode=0o600)
        (home / "kubeconfig").write_text(issued["text"])

    @property
    def _env(self):
        require_context(self.home / "kubeconfig")
        return {"HOME": str(self.home), "KUBECONFIG": str(self.home / "kubeconfig")}

    @classmethod
    async def of(cls, api, directory, cluster):
        return cls(directory / secrets.token_hex(4), await issue(api, cluster))

    async def kubectl(self, *args, stdin=None):
        return await run(await locate(KUBECTL), *args, stdin=stdin, env=self._env)

    async def helm(self, *args):
        return await run(await locate(HELM), *args, env=self._env)

    async def refusal(self, *args):
        """What kubectl prints as it fails."""
        with pytest.raises(CommandFailed) as failed:
            await self.kubectl(*args)
        return str(failed.value).partition("\n")[2]

    @asynccontextmanager
    async def running(self, *args):
        """A kubectl process, with both of its outputs in `stdout`."""
        process = await asyncio.create_subprocess_exec(
            await locate(KUBECTL), *args, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=self._env
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

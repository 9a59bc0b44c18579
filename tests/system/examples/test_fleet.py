"""The repository of manifests and its jobs, against a server process and two real API servers."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from adapters.toolchain import locate
from tests.support.api.operations import attach
from tests.support.components.canned_http import Answer, canned
from tests.support.components.oidc import AUDIENCE, bare_issuer
from tests.support.components.server import COMMAND, Server
from tests.support.requirements import require
from tests.system.examples.test_preview import ACTIONLINT

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[3] / "examples/fleet"
CLAIMS = {
    "pull-request": {"event_name": "pull_request", "ref": "refs/pull/1/merge"},
    "merge": {"event_name": "push", "ref": "refs/heads/main"},
}


class Repository:
    def __init__(self, folder, server, issuer):
        self.folder, self._server, self._issuer = shutil.copytree(EXAMPLE, folder), server, issuer

    def edit(self, name, old, new):
        path = self.folder / "manifests" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    async def job(self, name, *, signed_in_as=None, code=0):
        """Runs the job's last step. The others check out and install."""
        workflow = yaml.safe_load((self.folder / "github-actions.yml").read_text())
        claims = CLAIMS[signed_in_as or name]
        token = self._issuer.token(sub="repo:acme/fleet", repository="acme/fleet", **claims)
        with canned(Answer(200, {"value": token})) as (url, _):
            process = await asyncio.create_subprocess_exec(
                *("bash", "-e", "-c", workflow["jobs"][name]["steps"][-1]["run"]),
                env={
                    "PATH": os.pathsep.join([str(COMMAND.parent), os.environ["PATH"]]),
                    "HOME": str(self.folder),
                    "FLEETGRAPH_URL": self._server.url,
                    "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/token?api-version=2.0",
                    "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "the-runners",
                },
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            output = (await process.communicate())[0].decode()
        assert process.returncode == code, output
        return output


@pytest.fixture
async def repository(tmp_path, control_plane, other_control_plane):
    require(all(map(shutil.which, ("bash", "curl", "jq"))), "Install bash, curl and jq.")
    with bare_issuer() as issuer:
        trusted = yaml.safe_load((EXAMPLE / "issuers.yaml").read_text())
        trusted["issuers"][0] |= {"url": issuer.url, "audiences": AUDIENCE}
        (tmp_path / "issuers.json").write_text(json.dumps(trusted))
        env = {"FLEETGRAPH_OIDC_ISSUERS": str(tmp_path / "issuers.json")}
        async with Server(tmp_path / "server", env) as server:
            await attach(server.api, "dev", control_plane.kubeconfig)
            await attach(server.api, "prod", other_control_plane.kubeconfig)
            yield Repository(tmp_path / "repository", server, issuer)


async def test_pull_requests_show_what_their_merges_then_do(
    repository, control_plane, other_control_plane
):
    async def in_dev():
        return await control_plane.kubectl("get", "statefulsets", "--namespace=shop", "-o", "name")

    assert "+ helmrelease/cache in prod" in await repository.job("pull-request")
    await repository.job("merge", signed_in_as="pull-request", code=1)
    assert "helmrelease/cache in prod ready" in await repository.job("merge")
    assert "cache" in await in_dev()
    assert "EUR" in await other_control_plane.kubectl("get", "cm/settings", "-n=shop", "-o=yaml")

    cache = (repository.folder / "manifests/cache.yaml").read_text()
    repository.edit("cache.yaml", cache.partition("---\n")[0], "")
    repository.edit("cache.yaml", "  correctDrift: true\n", "")
    shown = await repository.job("pull-request")
    merged = await repository.job("merge")

    assert "~ spec.correctDrift: true -> false" in shown
    assert "- helmrelease/cache in dev" in shown
    assert "~ fleetrelease/settings" not in shown
    assert "helmrelease/cache in prod changed" in merged
    assert "helmrelease/cache in dev deleted" in merged
    assert "cache" not in await in_dev()

    repository.edit("cache.yaml", "chartName: redis", "chartName: rediss")
    assert "cache.yaml:" in await repository.job("pull-request", code=1)


async def test_the_workflow_is_valid():
    command = [await locate(ACTIONLINT), "github-actions.yml"]
    done = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")

"""The preview pipeline, against a real server that hosts real control planes."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

from adapters.toolchain import Program, locate
from tests.support.api.hosted_clusters import names, processes_in
from tests.support.components.canned_http import Answer, canned
from tests.support.components.oidc import AUDIENCE, bare_issuer
from tests.support.components.programs import KUBECTL
from tests.support.components.server import COMMAND, Server
from tests.support.requirements import require
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples/preview"
SCRIPTS = ["preview.sh", "preview-curl.sh"]
ACTIONLINT = Program(executable="actionlint", package="actionlint", version="1.7.12")
CLUSTER = """query ($name: String!) {
  infra_getCluster(name: $name) { id creationTime expiresAt markedForDeletion }
}"""
CALLERS_EVENTS = """query ($name: Any) { infra_listEvents(
  search: {
    clusterName: {matchType: exact, exact: $name}
    actor: {matchType: not_in_array, notInArray: ["system"]}
    action: {matchType: array, array: ["create", "delete", "issue_kubeconfig"]}
  }
  pagination: {sortDirection: ASC}
) { edges { node { action kind actor { userName } } } } }"""
ONE_RUN = ["create Cluster", "create HelmRelease", "issue_kubeconfig Cluster", "delete Cluster"]


class Pipeline:
    """Its jobs sign in with a JWT."""

    def __init__(self, server, issuer, kubectl):
        self.server, self.token = server, issuer.token(sub="repo:acme/shop")
        self.env = {
            "PATH": os.pathsep.join([str(COMMAND.parent), str(kubectl.parent), os.environ["PATH"]]),
            "HOME": str(server.directory),
            "TMPDIR": str(server.directory),
            "FLEETGRAPH_URL": server.url,
            "FLEETGRAPH_TOKEN": self.token,
        }

    @asynccontextmanager
    async def job(self, name, *command, **env):
        """Leaving the block is the death of its runner."""
        process = await asyncio.create_subprocess_exec(
            *command,
            env=self.env | {"PREVIEW_NAME": name} | env,
            cwd=self.server.directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()

    async def run(self, name, *command, code=0, **env):
        async with self.job(name, *command, **env) as process:
            output = (await process.communicate())[0].decode()
        assert process.returncode == code, output
        return output

    async def cluster(self, name):
        return (await self.server.api.post(CLUSTER, name=name)).json()["data"]["infra_getCluster"]

    async def history(self, name):
        events = await self.server.api.nodes(CALLERS_EVENTS, name=name)
        assert {each["actor"]["userName"] for each in events} == {"repo:acme/shop"}
        return [f"{each['action']} {each['kind']}" for each in events]

    async def has_left_nothing(self):
        return not (await names(self.server.api) or processes_in(self.server.data_dir / "hosted"))


@pytest.fixture(scope="module")
async def pipeline(tmp_path_factory):
    require(all(map(shutil.which, ("bash", "curl", "jq"))), "Install bash, curl and jq.")
    directory = tmp_path_factory.mktemp("preview")
    with bare_issuer() as issuer:
        rule = {"claims": {"sub": "repo:acme/shop"}, "operator": True}
        trusted = {"issuers": [{"url": issuer.url, "audiences": AUDIENCE, "rules": [rule]}]}
        (directory / "issuers.json").write_text(json.dumps(trusted))
        env = {"FLEETGRAPH_OIDC_ISSUERS": str(directory / "issuers.json")}
        async with Server(directory / "server", env) as server:
            yield Pipeline(server, issuer, await locate(KUBECTL))


@pytest.mark.parametrize("script", SCRIPTS)
async def test_a_run_that_is_killed_midway_is_finished_by_the_next(pipeline, script):
    name = f"preview-killed-{script.removesuffix('.sh')}"
    async with pipeline.job(name, EXAMPLES / script):
        left = await eventually(lambda: pipeline.cluster(name), interval=0.02)

    output = await pipeline.run(name, EXAMPLES / script)

    created, expiry = (datetime.fromisoformat(left[key]) for key in ("creationTime", "expiresAt"))
    assert timedelta(minutes=110) < expiry - created <= timedelta(hours=2)
    assert "statefulset.apps/cache" in output
    assert "The tests passed." in output
    assert pipeline.token not in output
    assert await pipeline.history(name) == ONE_RUN
    assert await pipeline.has_left_nothing()


@pytest.mark.full
@pytest.mark.parametrize("script", SCRIPTS)
async def test_a_run_that_is_killed_while_tearing_down_is_followed_by_a_new_cluster(
    pipeline, script
):
    name = f"preview-late-{script.removesuffix('.sh')}"
    await pipeline.run(name, EXAMPLES / script, "up")
    # Frozen programs are slow to end, which keeps the deletion going until the next run meets it.
    for program in processes_in(pipeline.server.data_dir / "hosted").values():
        program.suspend()

    async def is_being_deleted():
        return (await pipeline.cluster(name))["markedForDeletion"]

    async with pipeline.job(name, EXAMPLES / script, "down"):
        await eventually(is_being_deleted, interval=0.02)
    output = await pipeline.run(name, EXAMPLES / script)

    assert "The tests passed." in output
    assert await pipeline.history(name) == [*ONE_RUN[:2], "delete Cluster", *ONE_RUN]
    assert await pipeline.has_left_nothing()


@pytest.mark.parametrize("script", SCRIPTS)
async def test_a_refusal_fails_the_run_and_says_why(pipeline, script):
    output = await pipeline.run("preview-2", EXAMPLES / script, code=1, PREVIEW_HOST="nowhere")
    assert "spec.hosted.hostCluster" in output
    assert "must start with preview-" in await pipeline.run("prod", EXAMPLES / script, code=2)
    assert await pipeline.has_left_nothing()


@pytest.mark.parametrize("answer", [Answer(301, ""), Answer(403, {"message": "Forbidden"})])
async def test_the_curl_script_does_not_take_a_proxys_answer_for_success(pipeline, answer):
    with canned(answer) as (url, requests):
        env = {"FLEETGRAPH_URL": url, "PREVIEW_TIMEOUT_SECONDS": "1"}
        output = await pipeline.run("preview-3", EXAMPLES / SCRIPTS[1], "down", code=1, **env)
    assert ("did not answer as fleetgraph does" in output, len(requests)) == (True, 1)


@pytest.mark.full
async def test_the_github_workflows_steps_sign_in_and_run_the_pipeline(pipeline):
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["preview"][
        "steps"
    ]
    (pipeline.server.directory / "ci").symlink_to(EXAMPLES)
    with canned(Answer(200, {"value": pipeline.token})) as (url, requests):
        runner = {
            "FLEETGRAPH_TOKEN": "",
            "RUNNER_TEMP": str(pipeline.server.directory),
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "the-runners",
        }
        for step in steps[1:]:
            await pipeline.run("preview-1", "bash", "-e", "-c", step["run"], **runner)

    assert [each.headers["Authorization"] for each in requests] == ["Bearer the-runners"] * 3
    assert requests[0].target.startswith("/token?api-version=2.0&audience=http")
    assert await pipeline.history("preview-1") == ONE_RUN
    assert await pipeline.has_left_nothing()


async def test_the_linters_accept_the_examples():
    require(shutil.which("shellcheck"), "Install shellcheck.")
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["preview"]
    gitlab = "\n".join([*job["before_script"], *job["script"], *job["after_script"]])
    for command in (
        ["shellcheck", *SCRIPTS],
        ["shellcheck", "--shell=sh", "-"],
        [await locate(ACTIONLINT), "github-actions.yml"],
    ):
        done = subprocess.run(command, cwd=EXAMPLES, input=gitlab, capture_output=True, text=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")

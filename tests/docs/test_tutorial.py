"""Follows docs/tutorial.md: runs each `sh` block, and compares the `text` block that follows it."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from adapters.toolchain import locate
from app.demo import TOUR
from tests.support.api.hosted_clusters import GET, Kubectl, names, ports_of, processes_in
from tests.support.components.programs import KUBECTL
from tests.support.components.server import COMMAND, Server
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
REPOSITORY_PORT = "8879"


def steps_of(page):
    """Each block of commands, with the lines that the page says it prints."""
    steps = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        assert language in ("sh", "text")
        if language == "sh":
            steps.append((text, []))
        else:
            steps[-1][1].extend(text.splitlines())
    return steps


def assert_printed(expected, output):
    """The lines must come in order. Others may come between them, and spacing may differ."""
    remaining = (" ".join(line.split()) for line in output.splitlines())
    for line in expected:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        assert any(re.fullmatch(pattern, each) for each in remaining), f"{line!r} in:\n{output}"


def command_of(make_command, directory):
    """The target's last line as a script, for `Server`. Those before it install and build."""
    dry_run = [*make_command.split(), "--dry-run", "--no-print-directory", f"BIN={COMMAND.parent}"]
    recipe = subprocess.check_output(dry_run, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    script = directory / "demo.sh"
    # `shift` drops the `serve` that the recipe already has.
    script.write_text(f'#!/bin/sh\nshift\n{recipe.splitlines()[-1]} "$@"\n')
    script.chmod(0o700)
    return script


async def finished(server):
    await eventually(lambda: "emo is ready" in server.output or "emo stopped" in server.output, 400)
    assert "The demo is ready" in server.output, server.output
    return await server.api.one(GET, name="demo")


async def follow(steps, server, clone):
    """In one shell, as in the reader's second terminal. It ends at the first command that fails."""
    shutil.copytree(ROOT / "examples", clone / "examples")
    (clone / ".venv").symlink_to(sys.prefix)
    outputs = [clone / f"output-{number}" for number in range(len(steps))]
    script = "".join(
        f"{{\n{commands}}} >{output} 2>&1\n"
        for (commands, _), output in zip(steps, outputs, strict=True)
    )
    shell = await asyncio.create_subprocess_exec(
        *("bash", "-ec", script),
        cwd=clone,
        env={
            "PATH": os.pathsep.join([str((await locate(KUBECTL)).parent), os.defpath]),
            "HOME": str(clone),
            "TMPDIR": str(clone),
            "FLEETGRAPH_DATA_DIR": str(server.data_dir),
        },
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        code = await shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = [output.read_text() for output in outputs if output.exists()]
    assert code == 0, "\n".join(printed)
    for (_, expected), output in zip(steps, printed, strict=True):
        assert_printed(expected, output)


async def test_the_tutorial_works_as_written_and_its_demo_outlives_a_killed_server(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text().replace(REPOSITORY_PORT, str(free_port()))
    (make_demo, announced), *steps = steps_of(page)
    async with Server(tmp_path / "server", command=command_of(make_demo, tmp_path)) as server:
        hosted, kubectl = server.data_dir / "hosted", Kubectl(server.data_dir / "demo-kubeconfig")
        first = await finished(server)
        assert_printed(announced, server.output)
        await kubectl("create", "namespace", "mine")

        await follow(steps, server, tmp_path / "clone")

        assert await names(server.api) == ["demo"]
        assert await kubectl("get", "configmap", "hello", "-n=apps", "--ignore-not-found") == ""
        assert len(processes_in(hosted)) == 4

        await server.stop(signal.SIGKILL)
        await eventually(lambda: not processes_in(hosted))
        await server.start()
        second = await finished(server)

        assert (second["id"], ports_of(second)) == (first["id"], ports_of(first))
        assert await kubectl("get", "namespace", "mine", "-o=name") == "namespace/mine\n"
        tour = await server.api.call(TOUR)
        (claim,) = tour["infra_listPVCs"]["edges"]
        assert claim["node"]["spec"]["volumeName"] == "demo-volume"
        assert tour["infra_getHelmRelease"]["status"]["isReady"]

        assert await server.stop() == 0
        assert processes_in(hosted) == {}

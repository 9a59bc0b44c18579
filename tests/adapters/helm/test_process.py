import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from adapters.helm import Helm
from adapters.helm.workspace import Workspace, sweep
from tests.adapters.helm.samples import (
    LOOPBACK,
    NEVER_READY,
    SETTINGS,
    cancel,
    chart,
    deploy,
    failure_of,
    helms_in,
    render,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SERVER = """
import pathlib, sys, uvloop
from adapters.helm import Helm, workspace
from entities.clusters.kubeconfig import parse_kubeconfig
from tests.adapters.helm.samples import *

async def main(kubeconfig, namespace, files):
    workspace.IN_MEMORY &= files == "in memory"
    access = parse_kubeconfig(pathlib.Path(kubeconfig).read_text(), None)
    async with Helm(LOOPBACK).release(access, namespace, "demo") as release:
        await deploy(release, chart(SETTINGS, NEVER_READY), b"colour: private", wait=True)

uvloop.run(main(*sys.argv[1:]))
"""
ENDLESS = "{{ range until 100000 }}{{ range until 100000 }}%s{{ end }}{{ end }}"


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def waiting(kubectl):
    return lambda: eventually(lambda: kubectl("get", "pod/stuck", check=False))


@pytest.mark.parametrize(("earlier", "files"), [(0, "in memory"), (1, "on disk")])
async def test_a_killed_server_leaves_no_helm_no_files_and_a_release_that_recovers(
    release, control_plane, namespace, kubectl, statuses, waiting, tmp_path, earlier, files
):
    if earlier:
        await deploy(release, chart(SETTINGS))
    (temporary := tmp_path / "temporary").mkdir()
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", SERVER, control_plane.kubeconfig_path, namespace, files),
        cwd=Path(__file__).parents[3],
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    try:
        await waiting()
        [helm] = helms_in(namespace, server.pid)
        children = psutil.Process(server.pid).children()
        written = b"".join(path.read_bytes() for path in temporary.rglob("*") if path.is_file())
        on_disk = files == "on disk" or sys.platform != "linux"
        assert (b"client-key-data" in written, b"colour: private" in written) == (on_disk, on_disk)
        assert "colour" not in " ".join(helm.cmdline())
    finally:
        server.kill()
        await server.wait()
    await eventually(lambda: all(map(has_ended, children)) and not any(temporary.iterdir()))

    identity = "get", "configmap/settings", "--output=jsonpath={.metadata.uid}"
    before = await kubectl(*identity)
    assert (await release.state()).is_pending
    assert not (await failure_of(deploy(release, chart(SETTINGS)))).permanent
    assert '"red"' in await render(release, chart(SETTINGS), b"colour: red")
    assert [await release.recover(), await release.recover()] == [True, False]
    assert await statuses() == ["deployed"] * earlier + ["failed"]
    assert (await deploy(release, chart(SETTINGS))).status == "deployed"
    assert await kubectl(*identity) == before


async def test_helm_runs_humbly_and_stops_before_a_cancellation_completes(
    release, namespace, waiting, colour, monkeypatch
):
    for name in ("HTTPS_PROXY", "HELM_KUBETOKEN", "KUBERNETES_SERVICE_HOST", "KUBECONFIG"):
        monkeypatch.setenv(name, "inherited")
    stuck = chart(SETTINGS, NEVER_READY)
    task = asyncio.create_task(deploy(release, stuck, rollback_on_failure=True))
    await waiting()
    [helm] = helms_in(namespace)
    environment = helm.environ()
    assert "inherited" not in environment.values()
    assert helm.nice() == min(psutil.Process().nice() + 10, 19)
    await cancel(task)
    assert not helm.is_running()
    assert not Path(environment["HOME"]).exists()
    assert ((await release.state()).status, await colour()) == ("failed", "grey")


async def test_a_helm_that_ignores_the_request_to_stop_is_killed(release, namespace, timing):
    timing(helm_stop=0.2)
    task = asyncio.create_task(render(release, chart(ENDLESS % ""), b""))
    [helm] = await eventually(lambda: helms_in(namespace))
    helm.suspend()
    await cancel(task)
    assert not helm.is_running()


@pytest.mark.parametrize(
    ("limit", "value", "template", "message"),
    [
        ("MAX_CPU_SECONDS", 1, ENDLESS % "", "computed for more than 1 s"),
        ("MAX_MEMORY_BYTES", 2**27, ENDLESS % ("x" * 1000), "128 MiB of memory"),
        ("MAX_OUTPUT_BYTES", 2**20, '{{ repeat 2000000 "x" | fail }}', "wrote more than 1 MiB"),
    ],
    ids=["cpu", "memory", "output"],
)
async def test_a_runaway_template_is_stopped(
    release, namespace, monkeypatch, limit, value, template, message
):
    monkeypatch.setattr(f"adapters.helm.process.{limit}", value)
    error = await failure_of(deploy(release, chart(template)))
    assert message in str(error)
    assert (error.permanent, helms_in(namespace)) == (True, [])


async def test_a_release_that_waits_does_not_hold_up_the_others(
    access, namespace, waiting, monkeypatch, timing
):
    monkeypatch.setattr("adapters.helm.runner.CONCURRENT_STARTS", 1)
    timing(helm_start=600)
    helm = Helm(LOOPBACK)
    async with (
        helm.release(access, namespace, "slow") as slow,
        helm.release(access, namespace, "quick") as quick,
    ):
        task = asyncio.create_task(deploy(slow, chart(NEVER_READY), wait=True))
        await waiting()
        assert (await deploy(quick, chart(SETTINGS))).status == "deployed"
        assert not task.done()
        await cancel(task)


async def test_a_missing_program_is_a_helm_error(access, namespace, tmp_path):
    helm = Helm(LOOPBACK, override=tmp_path / "helm")
    async with helm.release(access, namespace, "demo") as release:
        assert "FLEETGRAPH_HELM_PATH" in str(await failure_of(deploy(release, chart(SETTINGS))))


def test_only_abandoned_homes_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (abandoned := tmp_path / "fleetgraph-helm-old").mkdir()
    with Workspace() as used:
        for home in (abandoned, used.home):
            os.utime(home, (0, 0))
        sweep()
        assert list(tmp_path.iterdir()) == [used.home]

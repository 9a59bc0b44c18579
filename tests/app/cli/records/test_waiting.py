import asyncio
import io
import json
import sys

import pytest

from app.cli.records import waiting
from app.cli.records.waiting import showing_steps
from entities.base import now
from entities.errors import Unavailable
from entities.mirror.kinds import PODS
from tests.support.api import managed_clusters
from tests.support.api.operations import create_cluster
from tests.support.seeding import mirror_pods_as_of, pod, seed

pytestmark = pytest.mark.slow


def pod_that_is(phase, name="job", **status):
    return pod(name, labels={"app": "job"}, uid=name) | {"status": {"phase": phase, **status}}


async def test_ready_failed_and_timed_out_have_exit_codes_of_their_own(api, cli, backend):
    await create_cluster(api, "home")
    phases = ("Succeeded", "Failed", "Pending")
    await seed(backend, api.account, "home", *(pod_that_is(each, each.lower()) for each in phases))
    await mirror_pods_as_of(backend, api.account, "home", now())

    ready, failed, late, absent = [
        await cli("wait", f"pod/{name.lower()}", "-c", "home", "--timeout", "0")
        for name in (*phases, "absent")
    ]

    assert [each.code for each in (ready, failed, late, absent)] == [0, 1, 3, 1]
    assert ready.out == "pod/succeeded in home ready\n"
    assert late.err.startswith("Error: Timed out. ")
    assert (await cli("wait", "pod/absent", "-c", "home", "--for=delete")).code == 0
    assert (await cli("wait", "pods", "-c", "home", "-l", "app=none")).code == 1


async def test_a_wait_logs_each_step_once_and_outlasts_an_outage(api, cli, backend, monkeypatch):
    await create_cluster(api, "home")
    await seed(backend, api.account, "home", pod_that_is("Pending"))
    await mirror_pods_as_of(backend, api.account, "home", now())
    loop, look, script = asyncio.get_running_loop(), waiting.look, [None, None, "down", "Succeeded"]

    def eventful_look(client, target, condition, _):
        if (happening := script.pop(0)) == "down":
            raise Unavailable("The server is stopping.")
        if happening:
            change = backend.store.records(PODS, api.account).set({}, {"status.phase": happening})
            asyncio.run_coroutine_threadsafe(change, loop).result()
        return look(client, target, condition, 0)

    monkeypatch.setattr(waiting, "look", eventful_look)
    waited = await cli("wait", "pods", "-l", "app=job", "-c", "home")

    assert (waited.code, waited.out) == (0, "pod/job in home/default ready\n")
    assert [line.split(": ", 1)[1] for line in waited.err.splitlines()] == [
        "Be ready, or succeed: running: Pending",
        "Be ready, or succeed: passed: Succeeded",
    ]


def test_on_a_terminal_steps_are_redrawn_and_their_text_stays_text(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    step = {"name": "a", "title": "[/nothing] Deploy", "message": "[blink]\x1b]0;x\x07"}

    with showing_steps("cluster/[/a]") as show:
        show([step | {"state": "RUNNING"}])
        show([step | {"state": "PASSED"}, step | {"state": "RUNNING"}])

    drawn = screen.getvalue()
    assert "✓" in drawn
    assert drawn.count(r"[blink]\x1b]0;x\x07") >= 2
    assert "\x07" not in drawn


@pytest.fixture
async def built(api, gcp):
    await managed_clusters.add_gcp_secret(api, gcp)
    await api.call(managed_clusters.CREATE, c=managed_clusters.managed_input("built"))
    await managed_clusters.add_pool(api, "built", "web")


async def test_a_cluster_with_pools_is_deleted_only_with_cascade(cli, built):
    refused = await cli("delete", "cluster", "built")
    begun = await cli("delete", "cluster", "built", "--cascade", "--wait", "--timeout", "0")

    assert (refused.code, "web" in refused.err) == (1, True)
    assert (begun.code, begun.lines) == (3, ["cluster/built deleting"])
    assert (await cli("get", "clusters")).rows[1][:2] == ["built", "Deleting"]


async def test_a_protected_cluster_keeps_what_was_to_go_before_it(api, cli, built):
    manifest = json.loads((await cli("get", "cluster/built", "-o", "json")).out)
    await cli("apply", "-f", "-", stdin=json.dumps(manifest | {"deletionProtection": True}))

    refused = await cli("delete", "cluster/built", "pool/web", "-c", "built", "--timeout", "0")

    assert (refused.code, refused.out, "is protected" in refused.err) == (1, "", True)
    assert "Deleting" not in (await cli("get", "clusters,pools")).out


async def test_delete_takes_labels_and_refuses_what_is_only_mirrored(api, cli):
    for name, purpose in (("a", "preview"), ("b", "preview"), ("c", "prod")):
        await create_cluster(api, name, labels={"purpose": purpose})

    deleted = await cli("delete", "clusters", "-l", "purpose=preview", "-l", "purpose")
    refused = await cli("delete", "service/p", "-c", "c")

    assert deleted.lines == ["byokcluster/a deleted", "byokcluster/b deleted"]
    assert (refused.code, "with kubectl" in refused.err) == (1, True)


async def test_kubeconfig_says_why_there_is_none_and_spares_an_existing_file(
    api, cli, built, tmp_path
):
    await create_cluster(api, "attached")
    (tmp_path / "config").write_text("mine")

    assert "It is not up" in (await cli("kubeconfig", "built")).err
    assert "It is not up" in (await cli("kubeconfig", "built", "--direct")).err
    assert "no credentials yet" in (await cli("kubeconfig", "cluster/attached")).err
    assert "It is attached" in (await cli("kubeconfig", "attached", "--direct")).err
    assert "Add --force" in (await cli("kubeconfig", "built", "-o", "config")).err
    assert (tmp_path / "config").read_text() == "mine"

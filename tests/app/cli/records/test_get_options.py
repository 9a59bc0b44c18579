"""`get`'s flags that kubectl's users reach for."""

import asyncio
import json
import signal
import sys
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from app.cli.kinds.registry import KINDS
from entities.base import now
from entities.mirror.kinds import PODS
from tests.support.api.operations import create_cluster
from tests.support.components.server import Server
from tests.support.object_states import waiting_pod
from tests.support.seeding import manifest, pod, seed, warning

pytestmark = pytest.mark.slow


async def test_wide_tables_and_labels(api, backend, cli):
    await create_cluster(api, "c")
    addresses = [
        {"type": "Hostname", "address": "n"},
        {"type": "InternalIP", "address": "10.0.0.7"},
    ]
    node = manifest("Node", "n", {}, labels={"b": "2", "a": "1"})
    await seed(backend, api.account, "c", node | {"status": {"addresses": addresses}})

    shown = dict(zip(*(await cli("get", "nodes", "-owide", "--show-labels")).rows, strict=True))
    assert (shown["INTERNAL-IP"], shown["EXTERNAL-IP"]) == ("10.0.0.7", "-")
    assert shown["LABELS"] == "a=1,b=2"
    assert {"INTERNAL-IP", "LABELS"}.isdisjoint((await cli("get", "nodes")).rows[0])


async def test_describe_ends_with_an_objects_latest_warnings(api, backend, cli):
    await create_cluster(api, "c")
    web, other = pod("web", uid="1"), pod("other", uid="2")
    times = [(now() - timedelta(minutes=20 - n)).isoformat() for n in range(20)]
    about_web = (
        warning(f"w{n}", web, message=f"failure-{n}", count=n + 1, lastTimestamp=times[n])
        for n in reversed(range(20))
    )
    await seed(backend, api.account, "c", web, other, *about_web)

    shown = await cli("describe", "pod", "web")
    assert shown.rows[-17:-15] == [["warnings:"], ["LAST-SEEN", "COUNT", "REASON", "MESSAGE"]]
    assert [row[1:] for row in shown.rows[-15:]] == [
        [str(n + 1), "BackOff", f"failure-{n}"] for n in range(5, 20)
    ]
    quiet = await cli("describe", "pod", "other", "-o", "json")
    assert json.loads(quiet.out)["warnings"] == []
    whole = await cli("describe", "cluster", "c")
    assert (whole.code, "failure-" in whole.out) == (0, False)


async def test_every_kinds_columns_are_in_the_schema(api, cli):
    await create_cluster(api, "c")
    for kind in KINDS:
        ended = await cli("get", kind.plural, "-A", "-o", "wide", "--show-labels")
        assert ended.code == 0, ended.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("pods -A -n web", "either -A or --namespace"),
        ("pods --show-labels -o json", "goes with a table"),
        ("pods,nodes -w", "one kind"),
        ("nodes --image nginx", "does not apply to nodes"),
        ("pod web --image nginx", "without names"),
    ],
)
async def test_flags_that_cannot_be_honoured_are_refused(cli, arguments, complaint):
    ended = await cli("get", *arguments.split())
    assert (ended.code, complaint in " ".join(ended.err.replace("│", "").split())) == (2, True)


@asynccontextmanager
async def watching(*arguments, code=130):
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("fleetgraph"),
        *("get", *arguments, "--watch"),
        stdout=asyncio.subprocess.PIPE,
        # A suite that runs in a shell's background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    async def line():
        return (await asyncio.wait_for(process.stdout.readline(), 60)).decode()

    try:
        yield line
    finally:
        if code == 130:
            process.send_signal(signal.SIGINT)
        await asyncio.wait_for(process.wait(), 60)
    assert process.returncode == code


@pytest.mark.usefixtures("cli")
async def test_a_watch_prints_what_enters_changes_in_and_leaves_its_selection(api, backend):
    await create_cluster(api, "c")
    looping = (waiting_pod(name, "Running", "CrashLoopBackOff", restarts=1) for name in "ab")
    await seed(backend, api.account, "c", next(looping), pod("other", "default"))
    pods, a = backend.store.records(PODS, api.account), {"metadata.name": "a"}

    async with watching("pods", "--status", "CrashLoopBackOff") as line:
        headers = (await line()).split()

        async def row():
            cells = dict(zip(headers, (await line()).split(), strict=True))
            return cells["NAME"], cells["RESTARTS"], cells["CHANGE"]

        assert await row() == ("a", "1", "added")
        await pods.set({"metadata.name": "other"}, {"status.displayRestarts": 5})
        await pods.set(a, {"status.displayRestarts": 2})
        assert await row() == ("a", "2", "changed")
        await seed(backend, api.account, "c", next(looping))
        assert await row() == ("b", "1", "added")
        await pods.set(a, {"status.displayStatus": "Running"})
        assert await row() == ("a", "2", "removed")
        await pods.delete({"metadata.name": "b"})
        assert await row() == ("b", "1", "removed")


@pytest.mark.usefixtures("cli")
async def test_a_watch_in_json_prints_a_line_for_each_change(api):
    await create_cluster(api, "a")
    async with watching("clusters", "-o", "json") as line:
        first = json.loads(await line())
        await create_cluster(api, "b")
        second = json.loads(await line())
    assert [(each["change"], each["record"]["metadata"]["name"]) for each in (first, second)] == [
        ("added", "a"),
        ("added", "b"),
    ]


async def test_a_watch_outlasts_a_restart_and_ends_with_its_token(tmp_path, monkeypatch):
    async with Server(tmp_path) as server:
        token = await server.api.one(
            'mutation { infra_createToken(token: {name: "watcher", role: viewer}) { id secret } }'
        )
        monkeypatch.setenv("FLEETGRAPH_URL", server.url)
        monkeypatch.setenv("FLEETGRAPH_TOKEN", token["secret"])
        await create_cluster(server.api, "before")
        async with watching("clusters", "-o", "name", code=1) as line:
            assert await line() == "byokcluster/before\n"
            await server.stop()
            await server.start()
            await create_cluster(server.api, "after")
            assert await line() == "byokcluster/after\n"
            await server.api.one(
                "mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=token["id"]
            )
            assert await line() == ""

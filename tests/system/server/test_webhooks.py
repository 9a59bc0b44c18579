"""Webhooks from the command line, on two server processes that are killed."""

import json
import secrets
import signal
import threading

import pytest

from adapters.keys.ring import KeyRing
from tests.support.api import manifests
from tests.support.api import webhooks as w
from tests.support.components.canned_http import Answer
from tests.support.components.chart_hosts import server_tls
from tests.support.components.server import Server
from tests.support.pki import Authority
from tests.support.timing import timing_env
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow


async def test_a_receiver_that_was_down_gets_every_event_though_servers_are_killed(
    mongo_url, tmp_path
):
    authority, port = Authority(), free_port()
    KeyRing.create(tmp_path / "ring")
    (tmp_path / "ca.pem").write_text(authority.pem)
    spec = w.spec_for(f"https://127.0.0.1:{port}/marker-secret")
    (tmp_path / "hook.json").write_text(json.dumps(manifests.manifest("Webhook", "ops", spec=spec)))
    env = {
        "FLEETGRAPH_MONGO_URL": mongo_url.replace("/?", f"/test_{secrets.token_hex(4)}?"),
        "FLEETGRAPH_KEY_RING": str(tmp_path / "ring"),
        "FLEETGRAPH_BOOTSTRAP_TOKEN": secrets.token_hex(24),
        "SSL_CERT_FILE": str(tmp_path / "ca.pem"),
    } | timing_env(tmp_path, **w.QUICK)
    names, in_flight, killed = [f"t{n}" for n in range(20)], threading.Event(), threading.Event()

    def hang_at_the_fifth(body):
        if body["data"]["name"] == "t4" and not in_flight.is_set():
            in_flight.set()
            killed.wait(120)
        return Answer(200)

    async def command(server, *arguments, code=0):
        login = {"FLEETGRAPH_TOKEN": server.token, "FLEETGRAPH_URL": server.url}
        done = await server.cli(*arguments, env=login)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    async with Server(tmp_path / "a", env) as first:
        await command(first, "apply", "-f", tmp_path / "hook.json", "--wait")
        assert "Connection refused" in await command(first, "webhook", "test", "ops", code=1)
        async with Server(tmp_path / "b", env) as second:
            for number, name in enumerate(names):
                await w.make_events((first, second)[number % 2].api, name)
            await w.deliveries_when(second.api, lambda it: it[1]["attempts"] > 1, "ops")
            # It has held the lease since before the other started.
            await first.stop(signal.SIGKILL)
            tls = server_tls(authority, "127.0.0.1")
            with w.receiving(tls, port, hang_at_the_fifth) as receiver:
                await eventually(in_flight.is_set)
                await second.stop(signal.SIGKILL)
                killed.set()
                await eventually(lambda: "t4" in receiver.names)
                await first.start()
                test, *delivered = await w.settled(first.api, "ops")

                ids = [each["id"] for each in delivered]
                # A replica that is too slow to renew its lease may cause further repeats.
                got = list(zip(receiver.names, w.ids_of(receiver.taken), strict=True))
                assert list(dict.fromkeys(got)) == list(zip(names, ids, strict=True))
                assert got.count(("t4", ids[4])) > 1
                listed = await command(first, "webhook", "deliveries", "ops", "--state", "failed")
                assert [row.split()[0] for row in listed.splitlines()] == ["ID", test["id"]]
                assert "1 delivery" in await command(first, "webhook", "resend", "ops", "--failed")
                assert "HTTP 200" in await command(first, "webhook", "test", "ops")
    assert "marker-secret" not in first.output + second.output

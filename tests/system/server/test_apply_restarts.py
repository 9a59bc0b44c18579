"""An apply in parts, on a server process that is killed in the middle of it."""

import asyncio
import json
import signal

import pytest

from tests.support.api import manifests as m
from tests.support.components.server import Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.full

COUNT = 1000
TOTALS = """{
  infra_listDomainEntries { totalCount }
  infra_listEvents(search: {
    kind: {matchType: exact, exact: "DomainEntry"}, action: {matchType: exact, exact: "create"}
  }) { totalCount }
}"""


def domain(name):
    return m.manifest("DomainEntry", f"{name}.example.com", clusterName="prod")


async def apply(server, records):
    path = server.directory / "fleet.yaml"
    path.write_text("\n---\n".join(map(json.dumps, [*records, m.attached()])))
    flags = "--set", "fleet", "--prune"
    env = {"FLEETGRAPH_URL": server.url, "FLEETGRAPH_RETRIES": "0"}
    return await server.cli("apply", "-f", path, *flags, env=env)


async def domains_and_their_events(server):
    return [each["totalCount"] for each in (await server.api.call(TOTALS)).values()]


def outcomes(result):
    return [line.split()[-1] for line in result.stdout.splitlines()]


async def test_a_rerun_finishes_an_apply_whose_server_was_killed(tmp_path):
    async with Server(tmp_path / "server") as server:
        assert (await apply(server, [domain("old")])).returncode == 0
        records = [domain(f"d{n}") for n in range(COUNT)]
        applying = asyncio.ensure_future(apply(server, records))

        async def has_begun_to_write():
            return (await domains_and_their_events(server))[0] > 1

        await eventually(has_begun_to_write, 300, 0.02)
        await server.stop(signal.SIGKILL)
        cut_off = await applying
        await server.start()

        stored, events = await domains_and_their_events(server)
        assert cut_off.returncode != 0
        assert "same command again finishes the job" in cut_off.stderr
        assert outcomes(cut_off).count("created") < stored == events < COUNT

        rerun = await apply(server, records)

        assert rerun.returncode == 0, rerun.stderr
        # What is stored has the old domain, and the manifests have the cluster.
        expected = ["unchanged"] * stored + ["created"] * (COUNT + 1 - stored) + ["deleted"]
        assert outcomes(rerun) == expected
        assert await domains_and_their_events(server) == [COUNT, COUNT + 1]

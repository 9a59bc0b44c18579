"""What a large backup costs a server process."""

import asyncio
import os
from functools import partial

import psutil
import pytest

from adapters.etcd import EtcdError
from adapters.etcd.client import EtcdClient
from adapters.etcd.wire import MESSAGES
from entities.built_clusters.pki import KeyPair
from tests.support.api.cluster_backups import backed_up
from tests.support.api.hosted_clusters import CREATE, hosted_input, hosted_when, is_ready, ports_of
from tests.support.components.server import Server
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1500)]


async def fill(server, cluster, mebibytes):
    """With bytes that do not compress, under keys that the API server does not read."""
    files = server.data_dir / "hosted" / cluster["id"] / "kube-apiserver"
    names = ("etcd-ca.crt", "etcd-client.crt", "etcd-client.key")
    authority, certificate, key = ((files / each).read_text() for each in names)
    client = KeyPair(certificate=certificate, key=key)
    etcd = EtcdClient(f"ipv4:127.0.0.1:{ports_of(cluster)['etcd']}", (authority, client))

    async def put(number):
        # A put's key and value have the numbers of these fields.
        request = MESSAGES["RangeRequest"](key=b"/filling/%d" % number, range_end=os.urandom(2**20))
        try:
            await etcd._call("KV/Put", request, "Nothing")
        except EtcdError:
            return False
        return True

    for number in range(mebibytes):
        await eventually(partial(put, number), 120)
    await etcd.close()


async def test_a_snapshot_of_a_gigabyte_adds_under_100_mb(tmp_path, figure):
    async with Server(tmp_path, {}) as server:
        await server.api.call(CREATE, c=hosted_input("large"))
        await fill(server, await hosted_when(server.api, "large", is_ready), 960)
        process = psutil.Process(server.process.pid)
        before = peak = process.memory_info().rss

        taking = asyncio.ensure_future(backed_up(server.api, "large"))
        while not taking.done():
            peak = max(peak, process.memory_info().rss)
            await asyncio.sleep(0.05)

    backup = taking.result()
    figure("MB before and added", f"{before / 1e6:.0f}, {(peak - before) / 1e6:.0f}")
    figure("bytes of the snapshot, and stored", f"{backup['sizeBytes']}, {backup['storedBytes']}")
    assert (backup["state"], backup["message"]) == ("PROVEN", None)
    assert backup["storedBytes"] > 1e9
    assert peak - before < 100e6

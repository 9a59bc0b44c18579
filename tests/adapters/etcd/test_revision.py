"""Against the real etcd: what it restores from a snapshot whose revision was raised."""

import io
import json
from contextlib import asynccontextmanager

import pytest

from adapters.etcd import revision as bbolt
from adapters.etcd.revision import UnknownLayout, raise_revision
from adapters.etcd.scratch import LocalEtcd, NotRun
from adapters.system.scratch_directory import scratch_directory
from adapters.toolchain import ETCD, locate
from tests.support.lab.processes import CommandFailed, Daemon, run
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.slow


async def etcdctl(*words):
    return await run((await locate(ETCD)).resolve().with_name("etcdctl"), *words)


@asynccontextmanager
async def serving(data):
    url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    flags = (f"--listen-client-urls={url}", f"--advertise-client-urls={url}", f"--data-dir={data}")
    quick = ("--heartbeat-interval=10", "--election-timeout=50", f"--listen-peer-urls={peer}")
    etcd = Daemon(data.with_suffix(".log"), await locate(ETCD), *flags, *quick)
    try:
        await etcd.wait_until(lambda: etcdctl(f"--endpoints={url}", "member", "list"))
        yield lambda *words: etcdctl(f"--endpoints={url}", *words)
    finally:
        await etcd.kill()


async def test_the_keys_stay_and_every_older_revision_counts_as_compacted(tmp_path):
    snapshot = tmp_path / "snapshot"
    async with serving(tmp_path / "first") as ask:
        await ask("put", "large", "x" * 100_000)
        await ask("put", "small", "old")
        await ask("put", "small", "new")
        keys = json.loads(await ask("get", "", "--prefix", "-w=json"))["kvs"]
        await ask("snapshot", "save", snapshot)

    # The first snapshot has never been compacted. The second is of a restored etcd, and has.
    for revision in (10**9, 2 * 10**9):
        with snapshot.open("r+b") as file:
            raise_revision(file, revision)
        # This walks every page, as the restore checks the digest.
        await etcdctl("snapshot", "status", snapshot)
        await etcdctl("snapshot", "restore", snapshot, f"--data-dir={tmp_path / str(revision)}")
        async with serving(tmp_path / str(revision)) as ask:
            found = json.loads(await ask("get", "", "--prefix", "-w=json"))
            assert (found["header"]["revision"], found["kvs"]) == (revision, keys)
            with pytest.raises(CommandFailed, match="required revision has been compacted"):
                await ask("watch", "small", "--rev=500")
            await ask("put", "later", "1")
            await ask("del", "later")
            await ask("compact", "--physical", revision + 2)
            await ask("snapshot", "save", snapshot)

    whole = snapshot.read_bytes()
    for damaged in (b"", b"\0" * 8192, whole[:20] + b"?" + whole[21:], whole[:-8192]):
        with pytest.raises(UnknownLayout):
            raise_revision(io.BytesIO(damaged), 10**10)


async def test_a_trial_reads_what_etcd_3_6_adds_and_blames_no_snapshot_for_being_slow(
    tmp_path, monkeypatch, timing
):
    snapshot, log = tmp_path / "snapshot", tmp_path / "first.log"
    async with serving(tmp_path / "first") as ask:
        await ask("put", "/registry/one", "1")
        await eventually(lambda: "set the initial cluster version" in log.read_text())
        await ask("snapshot", "save", snapshot)
    version = b"clusterVersion3.%d.0"
    assert version % 4 in snapshot.read_bytes()
    snapshot.write_bytes(snapshot.read_bytes().replace(version % 4, version % 6))
    added = {
        b"term": (7).to_bytes(8),
        b"confState": b'{"voters":[1,2,3],"auto_leave":false}',
        b"storageVersion": b"3.6.0",
    }
    page = bbolt._leaf_page
    monkeypatch.setattr(bbolt, "_leaf_page", lambda at, values: page(at, values | added))
    with snapshot.open("r+b") as file:
        raise_revision(file, 10**9)

    async def trial(directory):
        async with LocalEtcd(None).scratch(directory, snapshot) as etcd:
            assert await etcd.count("/registry/") == 1
            timing(etcd_call=-1)
            await etcd.count("/registry/")

    with scratch_directory("trial-") as directory, pytest.raises(NotRun, match="in time"):
        await trial(directory)

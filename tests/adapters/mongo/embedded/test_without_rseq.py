import platform
import sys

import pytest
from pymongo import AsyncMongoClient

from adapters.mongo.embedded import embedded_mongo

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has restartable sequences")
async def test_it_starts_on_a_new_kernel_with_an_old_glibc(mongod_path, tmp_path, monkeypatch):
    # With this variable, glibc leaves restartable sequences to mongod, as it did before 2.35.
    mongod = tmp_path / "mongod"
    mongod.write_text(f'#!/bin/sh\nGLIBC_TUNABLES=glibc.pthread.rseq=0 exec "{mongod_path}" "$@"\n')
    mongod.chmod(0o755)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.31"))
    monkeypatch.setattr(platform, "release", lambda: "7.0.0-1012-aws")

    async with embedded_mongo(tmp_path / "data", mongod) as url, AsyncMongoClient(url) as client:
        status = await client.admin.command("serverStatus")

    assert status["tcmalloc"]["usingPerCPUCaches"] is False

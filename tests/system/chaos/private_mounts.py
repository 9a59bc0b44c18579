"""Mounts that only chosen programs see. The machine's own stay as they are."""

import errno
import os
import shlex
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.lab.processes import Daemon, run
from tests.support.requirements import require


class Mounts:
    def __init__(self, directory, pid):
        self._directory, self._pid = directory, pid
        self._enter = ["nsenter", f"--target={pid}", "--mount", "--"]

    async def mount(self, *arguments):
        await run(*self._enter, "mount", "--no-mtab", *arguments)

    def program(self, path):
        """A program that becomes `path`, with these mounts."""
        script = self._directory / f"mounted-{path.name}"
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*self._enter, str(path)])} "$@"\n')
        script.chmod(0o700)
        return script

    async def small_disk(self, path, mebibytes):
        path.mkdir(parents=True, exist_ok=True)
        await self.mount("-t", "tmpfs", "-o", f"size={mebibytes}m,mode=0700", "tmpfs", path)
        return SmallDisk(Path(f"/proc/{self._pid}/root{path}/filler"), mebibytes)


class SmallDisk:
    def __init__(self, filler, mebibytes):
        self._filler, self._bytes = filler, mebibytes * 2**20

    def fill(self):
        """To the last byte. It never writes more than the disk's size."""
        with self._filler.open("ab", buffering=0) as filler:
            try:
                while filler.tell() <= self._bytes:
                    filler.write(bytes(2**20))
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    return
                raise
        raise RuntimeError(f"{self._filler} is not on the small disk")

    def free(self):
        self._filler.unlink()


def _is_allowed():
    try:
        return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    except OSError:
        return False


@asynccontextmanager
async def private_mounts(directory):
    require(os.geteuid() == 0 and _is_allowed(), "needs root, and unshare from util-linux")
    hold = "echo held; exec sleep infinity"
    holder = Daemon(
        directory / "mounts.log", "unshare", "--mount", "--propagation=private", "sh", "-c", hold
    )
    try:
        await holder.wait_until(lambda: "held" in holder.log_path.read_text())
        yield Mounts(directory, holder.process.pid)
    finally:
        await holder.kill()

"""The home and the files of one run of Helm."""

import fcntl
import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Self

IN_MEMORY = sys.platform == "linux" and hasattr(os, "memfd_create") and Path("/dev/fd").is_dir()
_PREFIX = "fleetgraph-helm-"
_SECONDS_TO_LOCK = 60


class Workspace:
    """On Linux the files exist in memory only, and the home gets Helm's API discovery cache."""

    def __enter__(self) -> Self:
        self.descriptors: list[int] = []
        self.names: dict[str, str] = {}
        """What to call each path in a message."""
        with ExitStack() as stack:
            self.home = Path(tempfile.mkdtemp(prefix=_PREFIX))
            stack.callback(shutil.rmtree, self.home, ignore_errors=True)
            lock = os.open(self.home, os.O_RDONLY)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._open = stack.pop_all()
        self.names[str(self.home)] = "~"
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def input(self, name: str, content: bytes) -> str:
        """A path from which Helm can read `content`, more than once."""
        if IN_MEMORY:
            file = self.output()
            file.write(content)
            file.flush()
            self.descriptors.append(file.fileno())
            path = f"/dev/fd/{file.fileno()}"
        else:
            path = str(self.home / name)
            Path(path).write_bytes(content)
        self.names[path] = name
        return path

    def output(self) -> IO[bytes]:
        """A file without a name."""
        if sys.platform == "linux" and IN_MEMORY:
            return self._open.enter_context(os.fdopen(os.memfd_create("helm"), "w+b"))
        return self._open.enter_context(tempfile.TemporaryFile(dir=self.home))

    def environment(self) -> dict[str, str]:
        home = str(self.home)
        return {
            "PATH": os.defpath,
            "HOME": home,
            "TMPDIR": home,
            "HELM_CACHE_HOME": f"{home}/cache",
            "HELM_CONFIG_HOME": f"{home}/config",
            "HELM_DATA_HOME": f"{home}/data",
            "HELM_DRIVER": "secret",
            "HELM_NO_PLUGINS": "1",
            "NO_COLOR": "1",
            # So that Helm trusts the authorities that the server's own calls trust.
            **{
                key: os.environ[key]
                for key in ("SSL_CERT_FILE", "SSL_CERT_DIR")
                if key in os.environ
            },
        }


def sweep() -> None:
    """Remove the homes that a power cut, or the killing of a whole container, left behind."""
    for home in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            lock = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                found = os.fstat(lock)
                if found.st_uid == os.getuid() and time.time() - found.st_mtime > _SECONDS_TO_LOCK:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(home)
            finally:
                os.close(lock)

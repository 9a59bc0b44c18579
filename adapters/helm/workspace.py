"""The home and the files of one run of Helm."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self

from adapters.system.scratch_directory import remove_abandoned, scratch_directory

IN_MEMORY = sys.platform == "linux" and hasattr(os, "memfd_create") and Path("/dev/fd").is_dir()
_PREFIX = "fleetgraph-helm-"


class Workspace:
    """On Linux the files exist in memory only, and the home gets Helm's API discovery cache."""

    def __enter__(self) -> Self:
        self.descriptors: list[int] = []
        self.names: dict[str, str] = {}
        """What to call each path in a message."""
        self._open = ExitStack()
        self.home = self._open.enter_context(scratch_directory(_PREFIX))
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
    remove_abandoned(_PREFIX)

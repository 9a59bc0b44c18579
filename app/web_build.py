"""Builds `web/` into `app/web/`: `python -m app.web_build [build | run SCRIPT...]`.

The wheel's build also runs this, with only the packages under `build-system` installed.
"""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from adapters.toolchain import Program, locate
from entities.errors import StartupError

NODE = Program(
    executable="node",
    package="nodejs",
    version="24",
    # What `engines` in web/package.json asks for.
    suitable=r"^v(20\.(19|[2-9]\d)|22\.(1[3-9]|[2-9]\d)|2[4-9]|[3-9]\d)\.",
)

_NOT_SOURCES = {"node_modules", "generated"}
_NPM_VARIABLES = re.compile(
    r"HOME|TMPDIR|LANG|TERM|NO_COLOR|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)"
    r"|(?i:npm_\w+|(https?|all|no)_proxy)"
)


class WebBundle:
    def __init__(self, root: Path = Path(__file__).parents[1]) -> None:
        self._root, self.sources, self.output = root, root / "web", root / "app/web"
        self._stamp = self.output / "sources.sha256"

    def build(self) -> None:
        """Does nothing, and needs no Node, while the bundle matches its sources."""
        with self._exclusively():
            digest = self._digest()
            if self._stamp.exists() and self._stamp.read_text() == digest:
                return
            sys.stderr.write("Building the dashboard and GraphiQL\n")
            self._install_packages()
            # A server may be serving the old bundle, which also outlasts a failed build.
            staged = self.sources / "node_modules/.bundle"
            self._npm("run", "build", "--", "--outDir", str(staged), "--logLevel", "warn")
            (staged / self._stamp.name).write_text(digest)
            shutil.rmtree(self.output, ignore_errors=True)
            shutil.move(staged, self.output)

    def run(self, *scripts: str) -> None:
        """Runs scripts of package.json, with its packages installed."""
        with self._exclusively():
            self._install_packages()
            for script in scripts:
                self._npm("run", script)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        if not self.sources.is_dir():
            raise StartupError(f"{self.sources} is missing. Build from a whole checkout.")
        directory = os.open(self.sources, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)
            yield
        finally:
            os.close(directory)

    def _digest(self) -> str:
        digest = hashlib.sha256()
        for path in [self._root / "schema/schema.graphql", *_files_under(self.sources)]:
            digest.update(f"{path.relative_to(self._root)}\0".encode())
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()

    def _install_packages(self) -> None:
        locked = _packages(self.sources / "package-lock.json")
        present = _packages(self.sources / "node_modules/.package-lock.json")
        # The optional ones that are absent are for other platforms.
        is_current = present and all(
            present[name].get("version") == each.get("version")
            if name in present
            else each.get("optional")
            for name, each in locked.items()
        )
        if not is_current:
            self._npm("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund")

    def _npm(self, *arguments: str) -> None:
        environment = {k: v for k, v in os.environ.items() if _NPM_VARIABLES.fullmatch(k)}
        environment["PATH"] = os.pathsep.join([str(self._programs), *os.get_exec_path()])
        finished = subprocess.run(
            [self._programs / "npm", "--no-update-notifier", *arguments],
            cwd=self.sources,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if finished.returncode:
            command = " ".join(["npm", *arguments[: 2 if arguments[0] == "run" else 1]])
            remedy = " It needs to reach an npm registry." if arguments[0] == "ci" else ""
            raise StartupError(f"`{command}` failed in {self.sources}.{remedy}\n{finished.stdout}")

    @cached_property
    def _programs(self) -> Path:
        """The directory of `node` and `npm`."""
        chosen = os.environ.get("FLEETGRAPH_CACHE_DIR")
        cache = Path(chosen) if chosen else None
        node = asyncio.run(locate(NODE, cache_dir=cache))
        # Some distributions package Node without npm.
        if not node.with_name("npm").exists():
            node = asyncio.run(locate(replace(NODE, suitable=None), cache_dir=cache))
        return node.parent


def _files_under(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.stem in _NOT_SOURCES:
            continue
        yield from _files_under(path) if path.is_dir() else [path]


def _packages(lock: Path) -> dict[str, dict[str, object]]:
    listed = json.loads(lock.read_bytes())["packages"] if lock.exists() else {}
    return {name: each for name, each in listed.items() if name}


def _main(arguments: list[str]) -> None:
    try:
        match arguments:
            case [] | ["build"]:
                WebBundle().build()
            case ["run", *scripts]:
                WebBundle().run(*scripts)
            case _:
                sys.exit("Usage: python -m app.web_build [build | run SCRIPT...]")
    except StartupError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    _main(sys.argv[1:])

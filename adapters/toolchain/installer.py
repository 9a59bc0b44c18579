"""Installs one package: `python installer.py PACKAGE VERSION EXECUTABLE PREFIX`.

It is a process of its own so that an interrupted install really stops (py-rattler's threads
outlive a cancelled call) and the server never carries the solver's memory. It imports nothing from
the project. Progress goes to stderr, and the reason for a failure to stdout.
"""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_CHANNEL = "conda-forge"
_COMPLETE = ".complete"


def is_installed(prefix: Path, executable: str) -> bool:
    return all(
        os.access(path, os.R_OK) for path in (prefix / _COMPLETE, prefix / "bin" / executable)
    )


def _install_once(package: str, version: str, executable: str, prefix: Path) -> None:
    from filelock import FileLock

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if is_installed(prefix, executable):
            return
        complete = prefix / _COMPLETE
        # Other processes may be running this package's other programs, so it is not removed.
        if complete.exists() and executable not in complete.read_text().splitlines():
            raise LookupError(f"the package has no program named {executable}")
        complete.unlink(missing_ok=True)
        # Packages have their prefix written into them, so they cannot be staged and renamed.
        downloads = Path(f"{prefix}.downloads")
        for leftover in (prefix, downloads):
            if leftover.exists():
                shutil.rmtree(leftover)
        try:
            asyncio.run(_fetch(package, version, prefix, downloads))
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
        _flush(prefix)
        complete.write_text("".join(f"{path.name}\n" for path in prefix.glob("bin/*")))
        if not is_installed(prefix, executable):
            raise LookupError(f"the package has no program named {executable}")


def _flush(prefix: Path) -> None:
    """After a power cut, an install that is marked complete must not have empty files."""
    for path in prefix.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())


async def _fetch(package: str, version: str, prefix: Path, downloads: Path) -> None:
    from rattler import Client, Gateway, VirtualPackage, install, solve
    from rattler.install import InstallerReporter
    from rattler.networking import RetryMiddleware

    with _progress(f"Installing {package} {version}") as show:
        client = Client([RetryMiddleware(3)])
        records = await solve(
            [_CHANNEL],
            [f"{package} {version}.*"],
            gateway=Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records)
        received: list[int] = []

        class Reporter(InstallerReporter):
            def on_download_start(self, cache_entry: int) -> int:
                received.append(0)
                return len(received) - 1

            def on_download_progress(
                self, download_idx: int, progress: int, total: int | None
            ) -> None:
                received[download_idx] = progress
                show(sum(received), size)

        await install(
            records,
            prefix,
            cache_dir=downloads / "packages",
            client=client,
            execute_link_scripts=False,
            reporter=Reporter(),  # type: ignore[abstract]  # The inherited methods are no-ops.
        )


@contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        sys.stderr.write(f"{title} from {_CHANNEL} (first use only)\n")
        yield lambda received, size: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    with Progress(title, BarColumn(), DownloadColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task(title, total=None)
        yield lambda received, size: bar.update(task, completed=received, total=size)


def _main(package: str, version: str, executable: str, prefix: str) -> int:
    try:
        _install_once(package, version, executable, Path(prefix))
    except KeyboardInterrupt:
        sys.stdout.write("interrupted")
        return 128 + signal.SIGINT
    except Exception as error:  # py-rattler's errors share no base class.
        sys.stdout.write(" ".join(str(error).split()))
        return 1
    return 0


if __name__ == "__main__":
    status = _main(*sys.argv[1:])
    sys.stdout.flush()
    # py-rattler's threads can crash an interpreter that is shutting down around them.
    os._exit(status)

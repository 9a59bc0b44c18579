"""Picks the copy of a program to run: the user's choice, one on PATH, or one in the cache."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from adapters.toolchain import installer
from adapters.toolchain.programs import Program
from entities.errors import StartupError

_VERSION_TIMEOUT = 10
_INSTALLER_VARIABLES = re.compile(
    r"PATH|HOME|TMPDIR|PYTHONPATH|PYTHONHOME|PYTHONUSERBASE|LD_LIBRARY_PATH|LANG|LC_\w+"
    r"|TERM|COLORTERM|NO_COLOR|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)


async def locate(
    program: Program, *, override: Path | None = None, cache_dir: Path | None = None
) -> Path:
    """The absolute path of the program. Only its first install needs the network."""
    if found := await find(program, override=override, cache_dir=cache_dir):
        return found
    prefix = _prefix(program, cache_dir)
    await _install(program, prefix)
    return prefix / "bin" / program.executable


async def find(program: Program, *, override: Path | None, cache_dir: Path | None) -> Path | None:
    """None where `locate` would install it."""
    if override is not None:
        return _chosen(program, override)
    for candidate in _copies_on_path(program):
        if await _is_suitable(program, candidate):
            return candidate

    prefix = _prefix(program, cache_dir)
    is_installed = installer.is_installed(prefix, program.executable)
    return prefix / "bin" / program.executable if is_installed else None


def _chosen(program: Program, override: Path) -> Path:
    path = override.expanduser().absolute()
    if not _is_executable(path):
        raise StartupError(
            f"{program.setting or 'The override'} names {path}, which is not an executable file. "
            f"Point it at {program.executable} {program.version}, or unset it to let fleetgraph "
            "install one."
        )
    return path


def _copies_on_path(program: Program) -> list[Path]:
    # A relative entry would run whatever the working directory happens to hold.
    directories = [Path(entry) for entry in os.get_exec_path() if Path(entry).is_absolute()]
    copies = dict.fromkeys(directory / program.executable for directory in directories)
    return [copy for copy in copies if _is_executable(copy)]


def _is_executable(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_file()


async def _is_suitable(program: Program, candidate: Path) -> bool:
    if program.suitable is None:
        return False
    return bool(re.search(program.suitable, await version_of(program, candidate) or "", re.M))


async def version_of(program: Program, candidate: Path) -> str | None:
    """What a copy prints when asked, or None if it does not run."""
    try:
        async with asyncio.timeout(_VERSION_TIMEOUT):
            status, output = await _run(
                [str(candidate), *program.version_arguments], {"PATH": os.defpath}, stderr=DEVNULL
            )
    except OSError:
        return None
    return output if status == 0 else None


def _prefix(program: Program, cache_dir: Path | None) -> Path:
    cache = (cache_dir or user_cache_path("fleetgraph")).expanduser().absolute()
    return cache / "programs" / f"{program.package}-{program.version}"


async def _install(program: Program, prefix: Path) -> None:
    # -P keeps the installer's own directory, and the working directory, off the import path.
    command = [sys.executable, "-P", installer.__file__]
    status, reason = await _run(
        [*command, program.package, program.version, program.executable, str(prefix)],
        {name: value for name, value in os.environ.items() if _INSTALLER_VARIABLES.fullmatch(name)},
        stderr=None,
    )
    if installer.is_installed(prefix, program.executable):
        return
    own_copy = (
        f", or install {program.executable} {program.version} yourself and set {program.setting}"
        if program.setting
        else ""
    )
    raise StartupError(
        f"Cannot install {program.package} {program.version} from conda-forge into {prefix}: "
        f"{reason.strip().rstrip('.') or f'the installer ended with status {status}'}. Check the "
        "network (HTTPS_PROXY and SSL_CERT_FILE apply) and that the cache (FLEETGRAPH_CACHE_DIR) "
        f"is writable and has room{own_copy}."
    )


async def _run(
    command: list[str], environment: dict[str, str], stderr: int | None
) -> tuple[int, str]:
    process = await asyncio.create_subprocess_exec(
        *command, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=stderr
    )
    try:
        output, _ = await process.communicate()
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    return await process.wait(), output.decode(errors="replace")

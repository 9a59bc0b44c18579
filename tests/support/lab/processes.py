"""Child processes that have a clean environment and die with the test process."""

import asyncio
import shlex
import shutil
import subprocess
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import suppress

from tests.support.waiting import eventually

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Most of these programs are written in Go, and trade memory for CPU this way.
_ENVIRONMENT = {"PATH": SYSTEM_PATH, "GOGC": "400"}

# Where util-linux is missing, only an orderly exit stops the children.
_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []


class CommandFailed(AssertionError):
    """An `AssertionError`, so that `eventually` tries again."""


async def run(*command, stdin=None, check=True, env=None, timeout=300):
    """Run a command to its end and return its standard output."""
    command = [str(word) for word in command]
    process = await asyncio.create_subprocess_exec(
        *_DIE_WITH_PARENT,
        *command,
        stdin=DEVNULL if stdin is None else PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env=_ENVIRONMENT | (env or {}),
    )
    try:
        async with asyncio.timeout(timeout):
            streams = await process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
    except TimeoutError:
        raise TimeoutError(f"{shlex.join(command)} did not end in {timeout} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    output, errors = (stream.decode(errors="replace") for stream in streams)
    if check and process.returncode:
        raise CommandFailed(
            f"{shlex.join(command)} ended with {process.returncode}:\n{tail(output + errors)}"
        )
    return output


def tail(text, lines=30):
    return "\n".join(text.splitlines()[-lines:])


class Daemon:
    """A long-running child whose output goes to a log file."""

    def __init__(self, log_path, *command):
        self.log_path = log_path
        with log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*_DIE_WITH_PARENT, *map(str, command)],
                stdin=DEVNULL,
                stdout=log,
                stderr=STDOUT,
                env=_ENVIRONMENT,
                start_new_session=True,
            )

    def log_tail(self):
        return f"--- {self.log_path}\n{tail(self.log_path.read_text(errors='replace'))}"

    async def wait_until(self, probe, timeout=180):
        """Like `eventually`, but gives up when the process ends, and shows its log."""

        def while_running():
            if (status := self.process.poll()) is not None:
                raise RuntimeError(f"{self.log_path.stem} ended with {status}\n{self.log_tail()}")
            return probe()

        try:
            return await eventually(while_running, timeout)
        except AssertionError as error:
            raise RuntimeError(f"{self.log_path.stem}: {error}\n{self.log_tail()}") from None

    async def kill(self):
        self.process.kill()
        await asyncio.to_thread(self.process.wait)

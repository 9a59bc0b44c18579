import asyncio
import shutil
import signal
import subprocess

import psutil

from adapters.hosted_processes.process import (
    MAX_LOG_BYTES,
    component_process,
    end_leftover,
    keep_output,
)
from tests.support.waiting import eventually


async def test_a_talkative_program_keeps_two_bounded_logs_and_its_last_words(tmp_path):
    script = f"yes | head -c {3 * MAX_LOG_BYTES}; echo no space left >&2"
    async with component_process(tmp_path, ["sh", "-c", script]) as process:
        last_words = await keep_output(process.stdout, tmp_path / "output.log")

    assert last_words == "no space left"
    sizes = [each.stat().st_size for each in tmp_path.glob("output.log*")]
    assert len(sizes) == 2
    assert max(sizes) <= MAX_LOG_BYTES


async def test_a_leftover_is_ended_but_not_a_stranger_with_its_pid(tmp_path):
    home, elsewhere = tmp_path / "sleep", tmp_path / "copy" / "sleep"
    for each in (home, elsewhere):
        each.mkdir(parents=True)
    with subprocess.Popen([shutil.which("sleep"), "600"], cwd=home) as program:
        try:
            # `Popen` returns before the kernel shows the new program's command line.
            await eventually(lambda: psutil.Process(program.pid).cmdline() == program.args)
            for each in (home, elsewhere):
                (each / "pid").write_text(f"{program.pid}\n")
            await end_leftover(elsewhere)
            assert program.poll() is None
            await end_leftover(home)
            assert await asyncio.to_thread(program.wait, 60) == -signal.SIGKILL
        finally:
            program.kill()

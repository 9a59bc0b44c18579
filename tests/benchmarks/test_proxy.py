import json
import subprocess
import sys

import pytest

from benchmarks.served import ROOT


@pytest.mark.full
def test_the_proxy_benchmark_runs_and_no_stream_is_held_in_memory(tmp_path):
    sizes = ["--requests=5", "--megabytes=100"]
    command = [sys.executable, "-m", "benchmarks.proxy", *sizes, "--json", tmp_path / "out.json"]

    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert len(json.loads((tmp_path / "out.json").read_text())["small"]) == 6
    assert run.stdout.count("under 50 MB: met") == 4

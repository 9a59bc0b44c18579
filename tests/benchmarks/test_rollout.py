import json
import subprocess
import sys

import pytest

from benchmarks.served import ROOT


@pytest.mark.full
def test_the_rollout_benchmark_runs_and_the_chart_is_downloaded_once(tmp_path):
    path = tmp_path / "out.json"
    command = [sys.executable, "-m", "benchmarks.rollout", "--clusters=2", "--json", path]

    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    results = json.loads(path.read_text())
    assert min(results["helmAloneCpuSeconds"], results["rollout"]["helmCpuSeconds"]) > 0
    assert "Downloads of the chart: 1; one: met" in run.stdout

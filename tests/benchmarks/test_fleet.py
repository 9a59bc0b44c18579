import json
import subprocess
import sys

import pytest

from benchmarks.served import ROOT


@pytest.mark.full
def test_the_fleet_benchmark_runs_and_a_forced_relist_writes_nothing(tmp_path):
    sizes = ["--clusters=3", "--objects=20", "--idle-seconds=1", "--changes=5", "--subscribers=5"]
    command = [sys.executable, "-m", "benchmarks.fleet", *sizes, "--json", tmp_path / "out.json"]

    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "out.json").read_text())
    assert (results["relist"]["lists"], results["relist"]["writes"]) == (3 * 17, 0)
    assert results["relist"]["timelineEntries"] == 0
    assert (results["fanOut"]["streamsBefore"], results["fanOut"]["streamsAfter"]) == (1, 1)
    assert "| Records written by it | 0 | none | met |" in run.stdout

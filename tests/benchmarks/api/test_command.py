import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from benchmarks.api.__main__ import app
from benchmarks.api.contenders import CONTENDERS
from benchmarks.api.workloads import WORKLOADS
from benchmarks.served import ROOT


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--servers", "motor,yoga"], "'yoga' is not one of pymongo"),
        (["--servers", "apollo"], "add pymongo or motor"),
        (["--json", "missing/figures.json"], "make the folder missing"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(arguments, said):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2
    assert said in result.output


@pytest.mark.full
def test_every_server_agrees_and_is_measured_on_every_workload(tmp_path):
    tiny = ["--records=200", "--rounds=1", "--seconds=0.05", "--warm-up=0", "--concurrency=2"]
    finished = subprocess.run(
        [sys.executable, "-m", "benchmarks.api", *tiny, "--json", tmp_path / "figures.json"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert list(figures["results"]) == list(WORKLOADS)
    for row in figures["results"].values():
        assert list(row) == list(CONTENDERS)
        for each in row.values():
            assert each["server_cpu_ms"]["median"] > 0
            assert each["database_cpu_ms"]["median"] > 0
    outcomes = finished.stdout.count("| met |") + finished.stdout.count("| missed |")
    assert outcomes == len(figures["targets"]) == 7

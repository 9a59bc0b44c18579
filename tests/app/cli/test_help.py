import subprocess
import sys

import pytest
import yaml

from tests.support.components.server import COMMAND
from tests.support.released_database.folder import ROOT, this_version

HEAVY = "adapters cryptography graphql httpx pydantic rich services ssl yaml"
HELP_AND_MODULES = """
import atexit, sys
from app.cli.main import main
atexit.register(lambda: print(*{name.partition(".")[0] for name in sys.modules}, file=sys.stderr))
main()
"""


@pytest.mark.parametrize("command", [[], ["apply"], ["cluster", "attach"]])
def test_help_loads_nothing_heavy(command):
    arguments = [sys.executable, "-c", HELP_AND_MODULES, *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True)

    assert done.stdout.startswith("Usage: fleetgraph")
    assert "typer" in done.stderr.split()
    assert set(done.stderr.split()) & set(HEAVY.split()) == set()


def test_the_command_the_chart_and_the_changelog_give_one_version():
    printed = subprocess.run([COMMAND, "--version"], capture_output=True, text=True, check=True)
    chart = yaml.safe_load((ROOT / "deploy/fleetgraph/Chart.yaml").read_text())

    assert printed.stdout == f"fleetgraph {this_version()}\n"
    assert chart["version"] == chart["appVersion"] == this_version()
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].startswith(this_version())

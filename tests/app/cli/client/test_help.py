import subprocess
import sys

import pytest

HEAVY = "adapters cryptography graphql httpx pydantic rich ruamel services ssl yaml"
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

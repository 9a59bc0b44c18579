"""The suite's own scheduling, on a small suite of its own."""

import re
import subprocess
import sys
from pathlib import Path

FIXTURE = """
import pytest

@pytest.fixture(scope="session")
def other_control_plane():
    print("<started>")
    yield
    print("<stopped>")
"""
FILES = {
    "conftest.py": FIXTURE,
    "test_a.py": "def test_it(): print('<fast>')",
    "test_b.py": "def test_it(other_control_plane): print('<first user>')",
    "test_c.py": "import pytest\n@pytest.mark.slow\ndef test_it(): print('<slow>')",
    "test_d.py": "def test_it(other_control_plane): print('<second user>')",
}


def test_a_costly_fixture_runs_only_for_its_users_and_fast_files_come_last(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.support.scheduling", "-qs"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(Path(__file__).parents[2]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert re.findall("<([a-z ]+)>", done.stdout) == [
        *("started", "first user", "second user", "stopped"),
        *("slow", "fast"),
    ]

import os
import signal
import stat
import subprocess
import sys

import pytest

from adapters.system.private_files import private_directory, private_draft, write_private


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_written_file_is_private_even_where_a_public_one_stood(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(b"old")
    path.chmod(0o644)
    write_private(path, b"new")
    assert (path.read_bytes(), mode(path)) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_content_and_no_draft(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "token"
    write_private(path, b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_private(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_directory_is_private_whether_new_or_not(tmp_path):
    path = private_directory(tmp_path / "parent" / "data")
    assert mode(path) == 0o700
    path.chmod(0o755)
    assert mode(private_directory(path)) == 0o700


_KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from adapters.system.private_files import private_draft
if sys.argv[2] == "named":
    vars(os).pop("O_TMPFILE", None)
with private_draft(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half a secret")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_a_write(path, draft):
    killed = subprocess.run([sys.executable, "-c", _KILLED_WHILE_WRITING, path, draft], check=False)
    assert killed.returncode == -signal.SIGKILL


def test_a_killed_write_leaves_nothing(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("This file system has no unnamed files.")
    kill_a_write(tmp_path / "monday.backup", "unnamed")

    assert list(tmp_path.iterdir()) == []


def test_without_unnamed_files_the_next_write_removes_only_abandoned_drafts(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / ".monday.backup.mine").write_text("not a draft")
    with private_draft(tmp_path / "slow.backup") as slow:
        slow.write(b"under way")
        slow.flush()
        kill_a_write(tmp_path / "monday.backup", "named")
        write_private(tmp_path / "tuesday.backup", b"whole")

    names = {each.name for each in tmp_path.iterdir()}
    assert names == {".monday.backup.mine", "slow.backup", "tuesday.backup"}

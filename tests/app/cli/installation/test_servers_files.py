"""What commands do to a data directory that is somebody else's, or shared."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from adapters.toolchain import MONGOD, locate
from app.server.data_directory import DataDirectory
from entities.errors import StartupError
from tests.support.components.server import Server
from tests.support.requirements import require

SERVERS_USER = 54321


@pytest.fixture
def folder():
    """Unlike `tmp_path`, one that another user can enter."""
    require(os.geteuid() == 0, "Run the tests as root.")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def copy_for_everybody(mongod, folder):
    """Root's cache is closed to other users."""
    if not mongod.parent.with_name("conda-meta").exists():
        return mongod
    prefix = mongod.parents[1]
    is_near = prefix.stat().st_dev == folder.stat().st_dev
    copy = os.link if is_near else shutil.copy
    return shutil.copytree(prefix, folder / "mongodb", True, copy_function=copy) / "bin/mongod"


def hand_over(path):
    subprocess.run(["chown", "-R", f"{SERVERS_USER}:{SERVERS_USER}", path], check=True)


def not_the_servers(path):
    return [each for each in (path, *path.rglob("*")) if each.lstat().st_uid != SERVERS_USER]


@pytest.mark.slow
async def test_commands_that_root_runs_leave_only_files_of_the_servers_user(folder, tmp_path):
    env = {"FLEETGRAPH_MONGOD_PATH": str(copy_for_everybody(await locate(MONGOD), folder))}
    async with Server(folder / "old", env) as old:
        pass
    hand_over(old.data_dir)
    new = Server(folder / "new", env)
    hand_over(new.directory)
    backup, keys = tmp_path / "backup", tmp_path / "keys"

    for server, *command in (
        (old, "backup", backup),
        (old, "token", "create"),
        (old, "keys", "export", keys),
        (new, "restore", backup, "--keys", keys),
    ):
        done = await server.cli(*command)
        assert done.returncode == 0, done.stderr
        assert not_the_servers(server.data_dir) == [], command
    assert (backup.stat().st_uid, keys.stat().st_uid) == (0, 0)

    refused = await old.cli("serve", "--port", old.port)
    assert (refused.returncode, not_the_servers(old.data_dir)) == (1, [])
    assert f"as the user {SERVERS_USER}" in refused.stderr


def test_a_first_ring_that_root_makes_in_a_users_folder_is_that_users(folder):
    from app.cli.installation.keys import create

    hand_over(folder)
    create(folder / "key-ring.json")

    assert (not_the_servers(folder), os.geteuid()) == ([], 0)


@pytest.mark.parametrize("mode", [0o1777, 0o777])
def test_a_folder_that_others_can_write_to_is_refused_and_keeps_its_mode(tmp_path, mode):
    tmp_path.chmod(mode)

    with pytest.raises(StartupError, match=f"--data-dir {tmp_path}/fleetgraph"):
        DataDirectory.at(tmp_path).create()
    DataDirectory.at(tmp_path / "fleetgraph").create()

    assert tmp_path.stat().st_mode & 0o7777 == mode
    assert (tmp_path / "fleetgraph").stat().st_mode & 0o7777 == 0o700


@pytest.mark.slow
async def test_a_folder_that_others_can_read_keeps_its_mode_and_shows_them_nothing(tmp_path):
    server = Server(tmp_path)
    server.data_dir.mkdir()
    server.data_dir.chmod(0o755)

    async with server:
        modes = {each.name: each.stat().st_mode & 0o077 for each in server.data_dir.iterdir()}

    assert server.data_dir.stat().st_mode & 0o7777 == 0o755
    assert {"key-ring.json", "operator-token", "mongo"} <= modes.keys()
    assert set(modes.values()) == {0}

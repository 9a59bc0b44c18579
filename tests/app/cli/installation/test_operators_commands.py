import secrets

import pytest

from app.cli.main import main
from tests.support.api import vpns
from tests.support.api.operations import GET_CLUSTER, cluster_when, create_cluster, kubeconfig_for
from tests.support.components.server import Server


async def succeeds(server, *arguments):
    done = await server.cli(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
async def test_an_embedded_database_moves_to_an_external_one_across_a_rotation(
    server, mongo_url, tmp_path
):
    backup, keys = tmp_path / "backup", tmp_path / "keys"
    await vpns.create_vpn(server.api)
    await vpns.create_device(server.api, "laptop")
    device = await server.api.one(vpns.GET_DEVICE, name="laptop")
    assert "holds no keys" in await succeeds(server, "backup", backup)
    assert "Resealed: 2." in await succeeds(server, "keys", "rotate")
    await succeeds(server, "keys", "export", keys)

    url = mongo_url.replace("/?", f"/moved_{secrets.token_hex(4)}?")
    settings = {"FLEETGRAPH_MONGO_URL": url, "FLEETGRAPH_BOOTSTRAP_TOKEN": server.token}
    moved = Server(tmp_path / "moved", settings)
    await succeeds(moved, "restore", backup, "--keys", keys)
    async with moved:
        assert "Reconcilers are paused" in moved.output
        restored = await moved.api.one(vpns.GET_DEVICE, name="laptop")
        assert restored["privateKey"] == device["privateKey"] is not None
        await create_cluster(moved.api, "new", kubeconfig=kubeconfig_for("https://127.0.0.1:1"))
        waiting = await moved.api.one(GET_CLUSTER, name="new")
        assert "Reconcilers are paused" in await succeeds(moved, "doctor")
        assert await moved.api.one(GET_CLUSTER, name="new") == waiting

        await succeeds(moved, "resume", "--yes")
        await cluster_when(moved.api, "new", lambda cluster: cluster != waiting)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["backup", "file"], 1, "No server has used this database"),
        (["keys", "rotate"], 1, "No server has used this database"),
        (["keys", "rotate", "--timeout", "soon"], 2, "write a duration"),
        (["keys", "export", "file"], 1, "Cannot read the key ring"),
        (["restore", "file"], 1, "Cannot read the backup"),
        (["doctor"], 1, "failed   helm"),
    ],
)
def test_a_command_that_cannot_work_says_why_and_makes_nothing(
    tmp_path, monkeypatch, capsys, arguments, code, cause
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("app.cli.installation.database.configure_logs", lambda level: None)
    for program in ("HELM", "MONGOD"):
        monkeypatch.setenv(f"FLEETGRAPH_{program}_PATH", str(tmp_path / "absent"))
    with pytest.raises(SystemExit) as ended:
        main([*arguments, "--data-dir", "data"])

    assert (ended.value.code, list(tmp_path.iterdir())) == (code, [])
    assert cause in "".join(capsys.readouterr())

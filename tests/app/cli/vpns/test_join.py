"""The command's code in this process, against the real API."""

import asyncio
import io
import json
from datetime import timedelta

import httpx
import pytest
import segno
from typer.testing import CliRunner

from app.cli.main import app
from app.cli.vpns.config_file import refuse_hooks
from entities.base import now
from entities.errors import StartupError
from entities.vpns.device import VPN_DEVICES
from entities.vpns.wireguard import public_key_of
from tests.support.api.vpns import (
    ENDPOINT,
    GET_DEVICE,
    GET_VPN,
    UPDATE_VPN,
    config_of,
    create_device,
    create_vpn,
    vpn_input,
)


@pytest.fixture
async def join(api, tmp_path, monkeypatch):
    await create_vpn(api, endpoint=ENDPOINT)
    loop = asyncio.get_running_loop()

    def send(method, url, *, json, headers, **_):
        run.sent.append(json)
        request = api.http.request(method, url, json=json, headers=headers)
        return asyncio.run_coroutine_threadsafe(request, loop).result()

    async def run(*args):
        env = {"FLEETGRAPH_TOKEN": api.token, "FLEETGRAPH_DATA_DIR": str(tmp_path / "none")}
        return await asyncio.to_thread(CliRunner().invoke, app, ["vpn", "join", *args], env=env)

    run.sent = []
    monkeypatch.setattr(httpx, "request", send)
    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "kl0.conf"


def key_in(config):
    return config.splitlines()[1].removeprefix("PrivateKey = ")


async def test_the_key_is_made_here_and_a_second_run_changes_nothing(api, join, file):
    first = await join("laptop")
    written = file.read_text()
    second = await join("laptop")

    assert "Added 'laptop' to the VPN 'default' as 100.64.0.3" in first.output
    assert (second.exit_code, file.read_text()) == (0, written)
    assert "is up to date" in second.output
    device = await api.one(GET_DEVICE, name="laptop")
    assert (device["publicKey"], device["recordVersion"]) == (public_key_of(key_in(written)), 1)
    assert key_in(written) not in json.dumps(join.sent) + first.output + second.output


async def test_a_file_that_differs_is_replaced_only_when_forced_and_keeps_its_key(api, join, file):
    await join("laptop")
    written = file.read_text()
    await api.call(UPDATE_VPN, vpn=vpn_input(endpoint="moved.test:1"))

    for flags in ((), ("--rotate",)):
        assert "in Endpoint. Pass --force" in str((await join("laptop", *flags)).exception)
    assert file.read_text() == written
    assert "Replaced" in (await join("laptop", "--force")).output
    assert file.read_text() == written.replace(ENDPOINT, "moved.test:1")


async def test_a_lost_key_is_replaced_only_on_request(api, join, file):
    await join("laptop")
    lost = key_in(file.read_text())
    file.unlink()

    assert "--rotate" in str((await join("laptop")).exception)
    assert (await api.one(GET_DEVICE, name="laptop"))["publicKey"] == public_key_of(lost)
    await join("laptop", "--rotate")
    device = await api.one(GET_DEVICE, name="laptop")
    assert device["publicKey"] == public_key_of(key_in(file.read_text())) != public_key_of(lost)


async def test_a_refusal_registers_no_device(api, join, file):
    file.write_text("somebody's file")
    (file.parent / "link.conf").symlink_to(file)
    await create_device(await api.with_role("member", "owner"), "theirs")
    await create_vpn(api, "bare", CIDR="10.192.0.0/12")

    for args, reason in [
        (["laptop"], "does not hold the key"),
        (["laptop", "-o", "missing/kl0.conf"], "Cannot write"),
        (["laptop", "-o", "link.conf", "--force"], "not a plain file"),
        (["laptop", "--vpn", "bare"], "no endpoint yet"),
        (["laptop", "--vpn", "typo"], "no VPN 'typo'"),
        (["My Laptop", "--qr"], "lowercase letters"),
        (["theirs", "--qr", "--rotate"], "belongs to 'owner'"),
    ]:
        assert reason in str((await join(*args)).exception)
    assert file.read_text() == "somebody's file"
    assert (await api.one(GET_VPN, name="default"))["numAllocatedDevices"] == 1


async def test_a_key_that_the_server_keeps_can_be_shown_again_as_a_qr_code(api, join, file):
    printed = await join("phone", "--server-key", "-o", "-")
    shown = await join("phone", "--qr")

    assert printed.stdout == config_of(await api.one(GET_DEVICE, name="phone"))
    expected = io.StringIO()
    segno.make_qr(printed.stdout, error="l").terminal(expected, compact=True)
    assert shown.stdout == expected.getvalue()
    assert not file.exists()


async def test_an_expired_device_is_extended_on_request(api, backend, join):
    await join("laptop", "--expires-in-seconds", "60")
    stored = backend.store.records(VPN_DEVICES, api.account)
    assert await stored.set({"expiresAt": {"$gt": now()}}, {"expiresAt": now() - timedelta(1)})

    assert "has expired" in str((await join("laptop")).exception)
    assert (await join("laptop", "--expires-in-seconds", "0")).exit_code == 0
    assert (await stored.get({})).expires_at is None


def test_a_config_with_a_hook_is_not_used():
    with pytest.raises(StartupError, match="no device needs"):
        refuse_hooks("[Interface]\nPostUp = true\n")

"""Each test lets one request commit between another's snapshot and its writes."""

from dataclasses import replace

import pytest

from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.errors import InUse, NotFound
from entities.records.record import SYSTEM
from entities.vpns.device import GlobalVPNDeviceIn
from entities.vpns.vpn import VPNS
from services.vpns import changes, devices
from tests.support.api.operations import create_cluster
from tests.support.api.vpns import DELETE_VPN, GET_DEVICE, create_device, create_vpn, device_input


@pytest.fixture
async def caller(api):
    await create_vpn(api, "office")
    return Caller(SYSTEM, api.account, Role.MEMBER)


async def overtaken(backend, caller, winner, loser):
    pending = [winner]

    async def run(tx):
        await tx.records(VPNS, caller.account).all({})
        if pending:
            await pending.pop()
        return await loser(tx)

    return await backend.store.transaction(run)


def adding_device(backend, caller, name):
    wanted = GlobalVPNDeviceIn.model_validate(device_input(name, "office"))
    return lambda tx: devices.create_device(replace(backend, store=tx), caller, wanted)


@pytest.mark.parametrize("member", ["device", "cluster"])
async def test_a_deletion_notices_a_member_that_slipped_in(api, backend, caller, member):
    joining = (
        create_device(api, "late", "office")
        if member == "device"
        else create_cluster(api, "late", globalVPN="office")
    )
    with pytest.raises(InUse, match="late"):
        await overtaken(
            backend, caller, joining, lambda tx: changes.delete_vpn(tx, caller, "office")
        )


async def test_a_new_device_notices_that_its_vpn_was_deleted(api, backend, caller):
    deletion = api.call(DELETE_VPN, name="office")
    with pytest.raises(NotFound):
        await overtaken(backend, caller, deletion, adding_device(backend, caller, "late"))


async def test_the_loser_of_an_address_gets_another(api, backend, caller):
    winner = create_device(api, "quick", "office")
    loser = await overtaken(backend, caller, winner, adding_device(backend, caller, "slow"))
    assert (await api.one(GET_DEVICE, name="quick", vpn="office"))["ipAddr"] == "100.64.0.3"
    assert loser["ipAddr"] != "100.64.0.3"

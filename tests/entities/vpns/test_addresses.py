from ipaddress import IPv4Address, IPv4Network

from hypothesis import given
from hypothesis import strategies as st

from entities.vpns.addresses import AddressPlan, spare_network


def test_the_default_plan_has_the_documented_room():
    plan = AddressPlan.of("")
    assert (len(plan.device_offsets), len(plan.block_offsets)) == (81_917, 251)


@given(st.integers(24, 28), st.integers(4, 256))
def test_devices_and_blocks_share_no_address_and_stay_inside(suffix, reserved):
    plan = AddressPlan.of("10.8.0.0/24", suffix, reserved)
    plan.check()
    given_out = [IPv4Address(each) for each in plan.free_addresses(())]
    assert set(given_out) <= set(list(plan.network.hosts())[2:])
    given_out += [each for block in plan.free_blocks(()) for each in IPv4Network(block)]
    assert len(set(given_out)) == len(given_out)
    assert all(each in plan.network for each in given_out)


def test_every_suggested_network_holds_the_default_layout():
    taken = []
    while spare := spare_network(taken):
        plan = AddressPlan.of(str(spare))
        plan.check()
        assert plan.block_offsets
        taken.append(str(spare))
    assert len(taken) > 1

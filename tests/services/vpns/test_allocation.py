from dataclasses import replace

from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.records.record import SYSTEM
from entities.vpns.addresses import AddressPlan
from services.vpns.allocation import choose


def test_a_request_takes_the_lowest_first_and_spreads_out_when_it_must_try_again():
    caller = Caller(SYSTEM, "crowded", Role.MEMBER, request_id="one")

    def attempt(caller):
        return choose(AddressPlan.of("").free_blocks(()), caller, "cluster a")

    first, *retries = (attempt(caller) for _ in range(50))
    assert first == attempt(replace(caller, request_id="two")) == "100.65.64.0/18"
    assert len(set(retries)) > 10

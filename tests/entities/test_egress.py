from ipaddress import ip_network

import pytest

from app.settings.settings import Settings
from entities.egress import EgressPolicy, EgressRefused

EVERYTHING = EgressPolicy(allow_only=(ip_network("0.0.0.0/0"), ip_network("::/0")))


def allows(policy, address):
    try:
        policy.check(address)
    except EgressRefused:
        return False
    return True


@pytest.mark.parametrize(
    "address",
    [
        "169.254.169.254",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "2002:a9fe:a9fe::",
        "fd00:ec2::254",
        "fe80::1%eth0",
        "100.100.100.200",
        "0.0.0.0",
        "::",
        "224.0.0.1",
    ],
)
def test_no_setting_permits_a_metadata_or_reserved_address(address):
    assert not allows(EVERYTHING, address)
    assert not allows(EgressPolicy(allow_loopback=True), address)


@pytest.mark.parametrize("address", ["10.1.2.3", "192.168.0.1", "203.0.113.9", "2001:db8::1"])
def test_private_and_public_addresses_are_allowed_by_default(address):
    assert allows(EgressPolicy(), address)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.8.8.8", "::1", "::ffff:127.0.0.1"])
@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        ({}, True),
        ({"host": "localhost"}, True),
        ({"host": "0.0.0.0"}, False),
        ({"public_url": "https://fleet.example.com"}, False),
    ],
)
def test_loopback_is_allowed_only_to_a_server_that_is_local(
    monkeypatch, address, settings, allowed
):
    monkeypatch.delenv("FLEETGRAPH_EGRESS_ALLOW")
    assert allows(Settings(**settings).egress_policy(), address) == allowed


def test_the_allow_list_replaces_the_default(monkeypatch):
    monkeypatch.setenv("FLEETGRAPH_EGRESS_ALLOW", "10.0.0.0/8, 192.168.1.7")
    policy = Settings().egress_policy()
    candidates = ["10.9.9.9", "192.168.1.7", "192.168.1.8", "127.0.0.1"]
    assert [allows(policy, each) for each in candidates] == [True, True, False, False]

"""The text of the hub's rules. No packet is sent."""

import re
from ipaddress import IPv4Address, IPv4Network

import pytest

from adapters.wireguard.firewall import hub_rules
from entities.vpns.gateway_protocol import HubPlan
from entities.vpns.wireguard import new_key_pair


def forward_rules(*networks):
    plan = HubPlan(
        vpn="default",
        cidr="10.192.0.0/12",
        address="10.192.0.1",
        interface="kl0",
        private_key=new_key_pair().private_key,
        members=[],
        networks=list(networks),
        zones=[],
        names={},
    )
    chain = hub_rules("kl0", plan).partition("chain forward")[2].partition("chain input")[0]
    return [line.strip() for line in chain.splitlines() if "ifname" in line]


def test_without_further_networks_nothing_leaves_or_enters_the_vpn():
    assert forward_rules() == [
        'iifname "kl0" oifname "kl0" ip daddr 10.192.0.0/12 accept',
        'iifname "kl0" drop',
        'oifname "kl0" drop',
    ]


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "169.254.169.254", "168.63.129.16", "100.100.100.200", "192.0.0.192"]
)
def test_loopback_and_metadata_addresses_are_dropped_before_any_network_is_passed(address):
    _within_the_vpn, first, *later = forward_rules("168.0.0.0/8", "100.0.0.0/8", "192.0.0.0/8")

    dropped = re.fullmatch(r'iifname "kl0" ip daddr \{ (.*) \} drop', first)[1].split(", ")
    assert any(IPv4Address(address) in IPv4Network(each) for each in dropped)
    assert later[-2:] == ['iifname "kl0" drop', 'oifname "kl0" drop']

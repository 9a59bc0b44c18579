import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entities.vpns.wireguard import (
    Interface,
    Peer,
    checked_endpoint,
    checked_public_key,
    new_key_pair,
    public_key_of,
    render_config,
)
from tests.support.api.vpns import wireguard_tool

PAIR = new_key_pair()
INTERFACE = Interface(PAIR.private_key, "10.8.0.3/32", 51820, "10.8.0.1")
PEER = Peer(PAIR.public_key, ["10.8.0.0/16"], "vpn.example.com:51820", 25)
VALID = {
    "private_key": [PAIR.private_key],
    "address": ["10.8.0.3/32"],
    "dns": ["10.8.0.1"],
    "public_key": [PAIR.public_key],
    "allowed_ips": ["10.8.0.0/16"],
    "endpoint": ["vpn.example.com:51820", "[2001:db8::1]:1", "192.0.2.1:1"],
}
AWKWARD = ["\n", "\r", "\x00", "\x85", "\u2028", " ", "#", "%", "\nPostUp = true\n", "\n[Peer]"]


@st.composite
def text_in_a_setting(draw):
    setting = draw(st.sampled_from(sorted(VALID)))
    valid = draw(st.sampled_from(VALID[setting]))
    at = draw(st.sampled_from([0, len(valid)]) | st.integers(0, len(valid)))
    extra = draw(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), min_size=1, max_size=3))
    return setting, valid[:at] + "".join(extra) + valid[at:]


@given(text_in_a_setting())
def test_no_text_can_add_a_line_to_a_config(case):
    setting, text = case
    change = {setting: [text] if setting == "allowed_ips" else text}
    interface, peer = (
        replace(each, **change) if hasattr(each, setting) else each for each in (INTERFACE, PEER)
    )
    try:
        lines = render_config(interface, [peer]).splitlines()
    except ValueError:
        return
    expected = render_config(INTERFACE, [PEER]).splitlines()
    assert [each.split(" = ")[0] for each in lines] == [each.split(" = ")[0] for each in expected]
    assert all(re.fullmatch(r"|\[\w+\]|\w+ = [\w+/=.:\[\]-]+", each, re.ASCII) for each in lines)


def test_keys_agree_with_wg():
    assert wireguard_tool("wg", "pubkey", stdin=PAIR.private_key) == PAIR.public_key
    theirs = wireguard_tool("wg", "genkey")
    assert public_key_of(theirs) == wireguard_tool("wg", "pubkey", stdin=theirs)


@pytest.mark.parametrize("key", ["", "short", "A" * 43 + "=", "B" * 43 + "=", "é" * 43 + "="])
def test_a_key_that_wireguard_could_not_use_is_refused(key):
    with pytest.raises(ValueError, match="wg "):
        checked_public_key(key)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (" VPN.Example.com.:051 ", "vpn.example.com:51"),
        ("bücher.example:1", "xn--bcher-kva.example:1"),
        ("[2001:DB8:0::1]:65535", "[2001:db8::1]:65535"),
    ],
)
def test_an_endpoint_has_one_spelling(sent, kept):
    assert checked_endpoint(sent) == kept


@pytest.mark.parametrize(
    "sent", ["host", "host:0", "host:65536", "::1:1", "1.2.3:1", "udp://host:1", "0.0.0.0:1"]
)
def test_what_is_no_endpoint_is_refused(sent):
    with pytest.raises(ValueError, match="must be"):
        checked_endpoint(sent)

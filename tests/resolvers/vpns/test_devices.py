from datetime import timedelta

import pytest

from adapters.mongo.store import Store
from entities.base import now
from entities.events.event import AUDIT, AuditAction
from entities.records.record import MASK
from entities.vpns.device import VPN_DEVICES
from entities.vpns.vpn import VPNS
from entities.vpns.wireguard import KEY_PLACEHOLDER, new_key_pair, public_key_of
from tests.support.api.vpns import (
    CREATE_DEVICE,
    CREATE_VPN,
    DELETE_DEVICE,
    ENDPOINT,
    GET_DEVICE,
    ROTATE_KEY,
    UPDATE_DEVICE,
    UPDATE_VPN,
    config_of,
    create_device,
    create_vpn,
    device_input,
    small_vpn_input,
    vpn_input,
)
from tests.support.seeding import dump

LIST = """query ($vpn: String! = "default", $search: SearchGlobalVPNDevices) {
  infra_listGlobalVPNDevices(gvpn: $vpn, search: $search) {
    edges { node { displayName privateKey wireguardConfig { value } } }
  }
}"""
CHECK_NAME = """query ($name: String!) {
  infra_checkNameAvailability(resType: global_vpn_device, name: $name) { result suggestedNames }
}"""


@pytest.fixture
async def vpn(api):
    return await create_vpn(api, endpoint=ENDPOINT)


async def audited(backend, api, action):
    entries = await backend.store.records(AUDIT, api.account).all({"action": action})
    return sorted(each.display_name for each in entries)


async def test_addresses_count_up_run_out_and_are_used_again(api):
    await api.call(CREATE_VPN, vpn=small_vpn_input(reserved=5))
    assert [(await create_device(api, n))["ipAddr"] for n in "ab"] == ["10.8.0.3", "10.8.0.4"]
    refusal = await api.refusal(CREATE_DEVICE, device=device_input("c"))
    assert refusal["code"] == "LIMIT_EXCEEDED"
    assert "is full" in refusal["message"]

    await api.call(DELETE_DEVICE, name="a")
    assert (await create_device(api, "c"))["ipAddr"] == "10.8.0.3"


async def test_a_config_has_the_devices_address_and_the_gateway_as_its_peer(api, backend):
    further = ["100.64.0.0/18", "192.168.7.0/24"]
    vpn = await create_vpn(api, endpoint=ENDPOINT, nonClusterUseAllowedIPs=further)
    await create_device(api, "laptop", displayName="] PostUp = true")

    device = await api.one(GET_DEVICE, name="laptop")
    assert config_of(device).splitlines() == [
        "[Interface]",
        f"PrivateKey = {device['privateKey']}",
        "Address = 100.64.0.3/32",
        "",
        "[Peer]",
        f"PublicKey = {vpn['gatewayPublicKey']}",
        "AllowedIPs = 100.64.0.0/10, 192.168.7.0/24",
        f"Endpoint = {ENDPOINT}",
        "PersistentKeepalive = 25",
    ]
    assert public_key_of(device["privateKey"]) == device["publicKey"]
    assert "\nDNS = 100.64.0.1\n" in config_of(await api.one(GET_DEVICE, name="laptop", dns=True))
    assert device["privateKey"] not in repr(await dump(backend, api.account))


async def test_there_is_no_config_until_an_endpoint_is_known_and_a_given_one_wins(api, backend):
    await create_device(api, "laptop", vpn="")
    device = await api.one(GET_DEVICE, name="laptop")
    assert device["wireguardConfig"] is None
    assert "fleetgraph gateway" in device["reason"]

    await backend.store.records(VPNS, api.account).set({}, {"reportedEndpoint": "reported.test:1"})
    device = await api.one(GET_DEVICE, name="laptop")
    assert device["reason"] is None
    assert "reported.test:1" in config_of(device)

    await api.call(UPDATE_VPN, vpn=vpn_input(endpoint="given.test:1"))
    assert "given.test:1" in config_of(await api.one(GET_DEVICE, name="laptop"))


async def test_a_device_may_bring_a_key_that_no_other_member_has(api, vpn):
    key = new_key_pair().public_key
    await create_device(api, "laptop", publicKey=f"{key}\n")
    device = await api.one(GET_DEVICE, name="laptop")
    assert (device["publicKey"], device["privateKey"], device["bringsOwnKey"]) == (key, "", True)
    assert f"PrivateKey = {KEY_PLACEHOLDER}\n" in config_of(device)

    await create_device(api, "phone")
    for taken in (key, vpn["gatewayPublicKey"], "not a key"):
        refusal = await api.refusal(CREATE_DEVICE, device=device_input("new", publicKey=taken))
        assert refusal["paths"] == ["gvpnDevice.publicKey"]
        assert (await api.refusal(ROTATE_KEY, name="phone", key=taken))["paths"] == ["publicKey"]
    again = await api.refusal(CREATE_DEVICE, device=device_input("laptop", publicKey=key))
    assert again["code"] == "ALREADY_EXISTS"


async def test_only_the_owner_reads_the_key_and_not_as_a_viewer(api, backend, vpn):
    await create_device(await api.with_role("member", "owner"), "laptop")
    for other in (api, await api.with_role("member"), await api.with_role("viewer", "owner")):
        device = await other.one(GET_DEVICE, name="laptop")
        assert (device["privateKey"], device["wireguardConfig"]) == (MASK, None)
        assert device["reason"]
    assert await audited(backend, api, AuditAction.READ_CREDENTIAL) == []

    device = await (await api.with_role("member", "owner")).one(GET_DEVICE, name="laptop")
    assert device["privateKey"] in config_of(device)


async def test_a_page_of_keys_is_audited_once_each_in_one_transaction(
    api, backend, vpn, monkeypatch
):
    for name in "abc":
        await create_device(api, name)
    await create_device(api, "own-key", publicKey=new_key_pair().public_key)
    stores, transaction = [], Store.transaction

    def counted(store, change):
        stores.append(store)
        return transaction(store, change)

    monkeypatch.setattr(Store, "transaction", counted)
    assert all(each["wireguardConfig"] for each in await api.nodes(LIST))
    assert stores.count(backend.store) == 1
    assert await audited(backend, api, AuditAction.READ_CREDENTIAL) == ["a", "b", "c"]


async def test_rotation_replaces_the_key_and_keeps_the_address(api, backend, vpn):
    first = await create_device(api, "laptop")
    stored = backend.store.records(VPN_DEVICES, api.account)
    await stored.set({}, {"lastHandshakeAt": now()})

    own = new_key_pair().public_key
    rotated = await api.one(ROTATE_KEY, name="laptop", key=own)
    assert rotated == first | {"publicKey": own, "bringsOwnKey": True, "recordVersion": 2}
    assert (await stored.get({})).sealed is None
    assert await api.one(ROTATE_KEY, name="laptop", key=own) == rotated

    await api.call(ROTATE_KEY, name="laptop")
    device = await api.one(GET_DEVICE, name="laptop")
    assert public_key_of(device["privateKey"]) == device["publicKey"]
    assert device["publicKey"] not in (own, first["publicKey"])
    assert await audited(backend, api, AuditAction.ROTATE) == ["laptop"] * 2

    refusal = await api.refusal(UPDATE_DEVICE, device=device_input("laptop", publicKey=own))
    assert refusal["paths"] == ["gvpnDevice.publicKey"]


async def test_an_admin_may_cut_a_device_off_but_only_its_owner_may_replace_its_key(api):
    await create_device(await api.with_role("member", "owner"), "laptop")
    colleague, change = await api.with_role("member"), device_input("laptop", expiresInSeconds=1)

    refusals = [
        await colleague.refusal(UPDATE_DEVICE, device=change),
        await colleague.refusal(DELETE_DEVICE, name="laptop"),
        await colleague.refusal(ROTATE_KEY, name="laptop"),
        await api.refusal(ROTATE_KEY, name="laptop"),
    ]
    assert {each["code"] for each in refusals} == {"FORBIDDEN"}
    assert (await api.one(UPDATE_DEVICE, device=change))["expiresAt"]
    assert await api.one(DELETE_DEVICE, name="laptop")
    assert await api.one(DELETE_DEVICE, name="laptop")


async def test_an_expired_device_has_no_config_until_it_is_extended(api, backend, vpn):
    created = await create_device(api, "laptop", expiresInSeconds=3600, creationMethod="cli")
    assert await api.one(UPDATE_DEVICE, device=device_input("laptop")) == created

    past = {"expiresAt": now() - timedelta(seconds=1)}
    await backend.store.records(VPN_DEVICES, api.account).set({}, past)
    device = await api.one(GET_DEVICE, name="laptop")
    assert (device["expired"], device["wireguardConfig"]) == (True, None)
    assert "expired" in device["reason"]

    extended = await api.one(UPDATE_DEVICE, device=device_input("laptop", expiresInSeconds=0))
    assert (extended["expired"], extended["expiresAt"]) == (False, None)


async def test_lists_are_filtered_and_a_mistyped_vpn_is_not_an_empty_one(api):
    assert await api.nodes(LIST) == []
    assert (await api.refusal(LIST, vpn="typo"))["code"] == "NOT_FOUND"
    assert (await api.refusal(CREATE_DEVICE, device=device_input("a", "typo")))["code"] == (
        "NOT_FOUND"
    )

    await create_device(api, "a", creationMethod="cli")
    await create_device(await api.with_role("member", "owner"), "b")
    for field, value, name in [("creationMethod", "cli", "a"), ("owner", "owner", "b")]:
        found = await api.nodes(LIST, search={field: {"matchType": "exact", "exact": value}})
        assert [each["displayName"] for each in found] == [name]


async def test_names_of_devices_and_of_system_devices_are_taken(api):
    await create_device(api, "laptop")
    assert (await api.one(CHECK_NAME, name="phone"))["result"]
    for name in ("laptop", "system-gateway"):
        answer = await api.one(CHECK_NAME, name=name)
        assert (answer["result"], len(answer["suggestedNames"])) == (False, 3)

    refusal = await api.refusal(CREATE_DEVICE, device=device_input("system-gateway"))
    assert refusal["paths"] == ["gvpnDevice.metadata.name"]
    assert (await api.refusal(DELETE_DEVICE, name="system-gateway"))["paths"] == ["deviceName"]

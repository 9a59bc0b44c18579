"""Gateways' credentials, and what the server tells and takes from their holders."""

import pytest

from adapters.mongo.store import Store
from entities.events.event import AUDIT
from entities.vpns.gateway_protocol import CLUSTER_PATH, HUB_PATH, ClusterPlan, HubPlan
from entities.vpns.wireguard import new_key_pair, public_key_of
from tests.support.api import operations as ops
from tests.support.api.in_process import Api
from tests.support.lab.vpn_lab import (
    CREATE_DEVICE,
    GET_DEVICE,
    GET_HUB,
    GET_LINK,
    ISSUE,
    device_input,
    issue,
)
from tests.support.seeding import dump

SEEN = {"at": "2026-01-02T03:04:05Z", "endpoint": "192.0.2.7:4000"}


async def call(api, secret, path, report=None, **headers):
    headers["Authorization"] = f"Bearer {secret}"
    return await api.http.request(
        "GET" if report is None else "POST", path, json=report, headers=headers
    )


async def members(api, hub):
    plan = HubPlan.model_validate_json((await call(api, hub, HUB_PATH)).content)
    return {each.public_key: str(each.addresses) for each in plan.members}


@pytest.fixture
async def hub(api):
    return await issue(api)


@pytest.fixture
async def link(api):
    await ops.create_cluster(api, "prod")
    return await issue(api, "prod")


async def test_a_credential_is_good_only_for_its_own_part(api, backend, hub, link):
    statuses = [
        [(await call(api, secret, path)).status_code for path in (HUB_PATH, CLUSTER_PATH)]
        for secret in (hub, link, api.token, hub[:-4] + "AAAA")
    ]

    assert statuses == [[200, 403], [403, 200], [401, 401], [401, 401]]
    for secret in (hub, link):
        assert (await Api(api.http, secret).post("{ infra_me { role } }")).status_code == 401
        assert secret[-43:] not in repr(await dump(backend, api.account))


async def test_only_the_hub_learns_its_private_key_and_only_admins_issue_that(api, hub, link):
    key = (await call(api, hub, HUB_PATH)).json()["privateKey"]
    for_cluster = await call(api, link, CLUSTER_PATH)
    member = await api.with_role("member")

    assert ClusterPlan.model_validate_json(for_cluster.content).hub_public_key == public_key_of(key)
    assert key not in for_cluster.text
    assert (await member.refusal(ISSUE, rotate=True))["code"] == "FORBIDDEN"
    assert await issue(member, "prod", rotate=True)


async def test_rotation_is_asked_for_and_cuts_the_last_holder_off(api, backend, hub, link):
    key = new_key_pair().public_key
    await call(api, link, CLUSTER_PATH, {"publicKey": key})
    assert await members(api, hub) == {key: "100.65.64.0/18"}
    assert (await api.refusal(ISSUE, cluster="prod"))["code"] == "ALREADY_EXISTS"

    rotated = await issue(api, "prod", rotate=True)

    assert (await call(api, link, CLUSTER_PATH)).status_code == 401
    assert (await call(api, rotated, CLUSTER_PATH)).status_code == 200
    assert await members(api, hub) == {}
    entries = await backend.store.records(AUDIT, api.account).all({"subjectKind": "VPNGateway"})
    assert sorted(each.action for each in entries) == ["issue_credential"] * 2 + ["rotate"]


async def test_the_vpns_key_can_be_replaced_with_the_hubs_credential(api, hub, link):
    leaked = (await call(api, hub, HUB_PATH)).json()["privateKey"]
    await call(api, hub, HUB_PATH, {"endpoint": "stolen.example.com:51820"})
    assert (await api.refusal(ISSUE, rotateKey=True))["code"] == "ALREADY_EXISTS"
    for_cluster = await api.refusal(ISSUE, cluster="prod", rotate=True, rotateKey=True)
    assert for_cluster["paths"] == ["rotateKey"]

    rotated = await issue(api, rotate=True, rotateKey=True)

    key = (await call(api, rotated, HUB_PATH)).json()["privateKey"]
    told = (await call(api, link, CLUSTER_PATH)).json()
    assert key != leaked
    assert (told["hubPublicKey"], told["hubEndpoint"]) == (public_key_of(key), None)


async def test_a_hub_that_calls_during_a_rotation_does_not_learn_the_next_key(
    api, hub, monkeypatch
):
    async def find_and_then_rotate(*arguments):
        monkeypatch.undo()
        found = await Store.across_accounts(*arguments)
        await issue(api, rotate=True, rotateKey=True)
        return found

    monkeypatch.setattr(Store, "across_accounts", find_and_then_rotate)

    assert (await call(api, hub, HUB_PATH)).status_code == 401


async def test_a_credential_goes_with_its_cluster_or_vpn(api, backend, hub, link):
    await api.call(ops.DELETE_CLUSTER, name="prod")
    await api.call('mutation { infra_deleteGlobalVPN(name: "default") }')
    await ops.create_cluster(api, "prod")

    assert (await call(api, link, CLUSTER_PATH)).status_code == 401
    assert (await call(api, hub, HUB_PATH)).status_code == 401
    assert (await dump(backend, api.account))["vpn_gateways"] == []


async def test_a_credential_needs_something_to_be_for(api, link):
    assert (await api.refusal(ISSUE, gvpn="other"))["code"] == "NOT_FOUND"
    assert (await api.refusal(ISSUE, cluster="other"))["code"] == "NOT_FOUND"
    assert (await api.refusal(ISSUE, cluster="prod", gvpn="other"))["paths"] == ["gvpn"]


async def test_reports_are_published_without_counting_as_changes(api, backend, hub, link):
    device, key = await api.one(CREATE_DEVICE, d=device_input("phone")), new_key_pair().public_key
    before = await api.one(GET_DEVICE, name="phone"), await api.one(GET_HUB)
    assert before[1]["gateway"]["online"] is False
    sightings = [SEEN | {"publicKey": each} for each in (device["publicKey"], key)]
    report = {"endpoint": "vpn.example.com:51820", "sightings": sightings}

    await call(api, link, CLUSTER_PATH, {"publicKey": key})
    await call(api, hub, HUB_PATH, report)

    seen = {"lastHandshakeAt": SEEN["at"], "publicEndpoint": SEEN["endpoint"]}
    assert await api.one(GET_DEVICE, name="phone") == before[0] | seen
    vpn = await api.one(GET_HUB)
    assert vpn == before[1] | {"reportedEndpoint": report["endpoint"], "gateway": vpn["gateway"]}
    assert (vpn["gateway"]["online"], vpn["gateway"]["endpoint"]) == (True, report["endpoint"])
    assert (await api.one(GET_LINK, name="prod"))["vpnGateway"] == {
        "online": True,
        "endpoint": SEEN["endpoint"],
        "lastHandshakeAt": SEEN["at"],
        "address": "100.65.64.1",
    }

    stored = await dump(backend, api.account)
    await call(api, hub, HUB_PATH, report)
    again = await dump(backend, api.account)
    assert [name for name in stored if stored[name] != again[name]] == ["vpn_gateways"]


async def test_a_gateway_and_a_device_cannot_displace_each_other_by_key(api, hub, link):
    device, key = await api.one(CREATE_DEVICE, d=device_input("phone")), new_key_pair().public_key

    taken = await call(api, link, CLUSTER_PATH, {"publicKey": device["publicKey"]})
    await call(api, link, CLUSTER_PATH, {"publicKey": key})
    await api.post(CREATE_DEVICE, d=device_input("copy", publicKey=key))

    assert taken.status_code == 409
    assert await members(api, hub) == {device["publicKey"]: "100.64.0.3/32", key: "100.65.64.0/18"}


async def test_a_plan_is_sent_again_only_when_it_has_changed(api, hub):
    known = {"If-None-Match": (await call(api, hub, HUB_PATH)).headers["etag"]}
    assert (await call(api, hub, HUB_PATH, **known)).status_code == 304
    await api.call(CREATE_DEVICE, d=device_input("phone"))
    assert (await call(api, hub, HUB_PATH, **known)).status_code == 200


async def test_a_bad_report_is_refused(api, hub):
    early = {"publicKey": new_key_pair().public_key, "at": "0001-01-01T00:00:00+23:00"}
    reports = ([], {"endpoint": "a:1\nPostUp = id"}, {"sightings": [early]}, {"x": "x" * 2**20})

    statuses = [(await call(api, hub, HUB_PATH, each)).status_code for each in reports]

    assert statuses == [400, 400, 400, 413]
    assert (await api.one(GET_HUB))["gateway"]["lastSeenAt"] is None

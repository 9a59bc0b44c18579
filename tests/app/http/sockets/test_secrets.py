"""No other way to a record shows more of it than its query does."""

import json

import pytest

from entities.machines.machine import MACHINES
from entities.registry import RecordKind
from entities.releases.release import RELEASES
from entities.releases.status import ReleaseReport
from services.releases.secrets import seal_report
from tests.support.api import manifests as m
from tests.support.api import vpns
from tests.support.api.root_fields import everything_of
from tests.support.api.sample_records import NAME, populate
from tests.support.components.agents import token_of
from tests.support.components.sockets import connected

pytestmark = pytest.mark.slow

EVENTS = f"subscription {{ infra_newEvents {{ type event {{ {everything_of('Event')} }} }} }}"
KEYED_DEVICE = """mutation ($device: GlobalVPNDeviceIn!) {
  infra_createGlobalVPNDevice(gvpnDevice: $device) { privateKey wireguardConfig { value } }
}"""
OF_MEMBERS = {
    RecordKind.CLUSTER_PLUGIN: {"values"},
    RecordKind.HELM_RELEASE: {"values", "notes"},
    RecordKind.FLEET_RELEASE: {"values"},
    RecordKind.MACHINE: {"console"},
    RecordKind.BYOK_CLUSTER: {"agent token"},
}
OF_THE_OWNER = OF_MEMBERS | {RecordKind.GLOBAL_VPN_DEVICE: {"device key", "device config"}}


@pytest.fixture(scope="module")
async def owner(operator, backend, gcp):
    api = await operator.new_account()
    await populate(api, backend, gcp)
    await backend.store.records(MACHINES, api.account).set({}, {"consoleTail": "marker-console"})
    releases = backend.store.records(RELEASES, api.account)
    report = seal_report(backend.keys, await releases.get({}), ReleaseReport(notes="marker-notes"))
    await releases.set({}, {"status.report": report.document()})
    device = await api.one(vpns.GET_DEVICE, name=NAME, vpn=NAME)
    api.secrets = {
        "values": m.SECRET,
        "notes": "marker-notes",
        "console": "marker-console",
        "agent token": await token_of(api, NAME),
        "device key": device["privateKey"],
        "device config": device["wireguardConfig"]["value"],
    }
    api.member, api.viewer = await api.with_role("member"), await api.with_role("viewer")
    return api


def secrets_in(owner, answer):
    text = json.dumps(answer)
    return {name for name, secret in owner.secrets.items() if secret in text}


def changes_of(kind):
    # Without the fields that lead to other records, which have their own turn.
    record = everything_of(kind, links=0)
    return f"subscription {{ infra_recordChanges(kind: {kind}) {{ type record {{ {record} }} }} }}"


# Only admins are sent grants, which hold no secret.
@pytest.mark.parametrize("kind", [each for each in RecordKind if each is not RecordKind.GRANT])
async def test_subscribers_who_share_a_change_get_only_their_own_secrets(url, owner, backend, kind):
    async with (
        connected(url, owner) as own,
        connected(url, owner.member) as member,
        connected(url, owner.viewer) as viewer,
    ):
        ids = {each: await each.subscribe(changes_of(kind)) for each in (own, member, viewer)}
        assert await backend.store.records(kind.stored, owner.account).set({}, {"note": kind})
        sent = [(await client.receive(id_))["payload"] for client, id_ in ids.items()]

    assert all(each["data"]["infra_recordChanges"]["record"]["id"] for each in sent)
    expected = [OF_THE_OWNER.get(kind, set()), OF_MEMBERS.get(kind, set()), set()]
    assert [secrets_in(owner, each) for each in sent] == expected


async def test_a_members_manifest_is_whole_in_a_subscription_too(url, owner, backend):
    query = """subscription { infra_recordChanges(kind: ClusterPlugin) {
      type record { ... on ClusterPlugin { manifest } }
    } }"""
    async with connected(url, owner) as client:
        id_ = await client.subscribe(query)
        plugins = backend.store.records(RecordKind.CLUSTER_PLUGIN.stored, owner.account)
        await plugins.set({}, {"note": "manifest"})
        assert secrets_in(owner, await client.next(id_)) == {"values"}


async def test_neither_differences_nor_events_hold_an_old_or_a_new_secret(url, api, gcp):
    first = m.one_of_every_kind(gcp)
    second = json.loads(json.dumps(first).replace(m.SECRET, f"{m.SECRET}-2"))
    async with connected(url, await api.with_role("viewer")) as viewer:
        id_ = await viewer.subscribe(EVENTS)
        results = [
            await m.apply(api, *records, dryRun=dry_run)
            for records in (first, second)
            for dry_run in (True, False)
        ]
        await m.apply(api, m.attached("last"))
        events = [await viewer.next(id_)]
        while events[-1]["event"]["name"] != "last":
            events.append(await viewer.next(id_))

    changed = {name for name, outcome in m.outcomes(results[2]).items() if outcome == "changed"}
    assert changed == {"aws", "prod", "web", "text", "everywhere", "addon", "alerts"}
    assert {each["event"]["name"] for each in events if each["event"]["action"] == "update"} == (
        changed
    )
    assert m.SECRET not in json.dumps([results, events])
    assert "PRIVATE KEY" not in json.dumps([results, events])


async def test_another_members_key_replays_no_device(owner):
    device = vpns.device_input("phone", NAME)
    body = {"query": KEYED_DEVICE, "variables": {"device": device}}
    first, again, others = [
        await api.http.post("/graphql", json=body, headers=api.headers | {"Idempotency-Key": "k"})
        for api in (owner, owner, owner.member)
    ]
    key = first.json()["data"]["infra_createGlobalVPNDevice"]["privateKey"]
    assert (key in again.text, key in others.text) == (True, False)

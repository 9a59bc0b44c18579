"""What holds for every kind that callers write."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from entities.events.event import AUDIT
from tests.support.api import operations as ops
from tests.support.seeding import dump

FIELDS = """{ id displayName recordVersion creationTime updateTime
  createdBy { userId } lastUpdatedBy { userId } }"""


@dataclass
class Writable:
    kind: str
    name: str
    create: tuple[str, dict]
    get: str
    update: Callable[[str, str], str]
    delete: str


KINDS = [
    Writable(
        "BYOKCluster",
        "one",
        (ops.CREATE_CLUSTER, {"cluster": ops.cluster_input("one")}),
        'infra_getBYOKCluster(name: "one")',
        lambda to, more: f'infra_updateBYOKCluster(clusterName: "one", displayName: "{to}" {more})',
        'infra_deleteBYOKCluster(name: "one")',
    ),
    Writable(
        "CloudProviderSecret",
        "one",
        (ops.CREATE_SECRET, {"secret": ops.secret_input("one")}),
        'infra_getProviderSecret(name: "one")',
        lambda to, more: (
            f'infra_updateProviderSecret(secret: {{displayName: "{to}", metadata: {{name: "one"}},'
            f" cloudProviderName: aws}} {more})"
        ),
        'infra_deleteProviderSecret(secretName: "one")',
    ),
    Writable(
        "DomainEntry",
        "one.test",
        (ops.CREATE_DOMAIN, {"entry": ops.domain_input("one.test", "home")}),
        'infra_getDomainEntry(domainName: "one.test")',
        lambda to, more: (
            f'infra_updateDomainEntry(domainEntry: {{displayName: "{to}", domainName: "one.test",'
            f' clusterName: "home"}} {more})'
        ),
        'infra_deleteDomainEntry(domainName: "one.test")',
    ),
]


@pytest.fixture(params=KINDS, ids=lambda each: each.kind)
async def kind(request, api):
    await ops.create_cluster(api, "home")
    query, variables = request.param.create
    await api.call(query, **variables)
    return request.param


def get(kind):
    return f"{{ {kind.get} {FIELDS} }}"


def update(kind, display_name, more=""):
    return f"mutation {{ {kind.update(display_name, more)} {FIELDS} }}"


def delete(kind):
    return f"mutation {{ {kind.delete} }}"


async def test_an_update_is_a_new_version_by_its_author(api, kind):
    before = await api.one(get(kind))
    after = await (await api.with_role("member")).one(update(kind, "Renamed"))

    assert after == await api.one(get(kind))
    assert after == before | {
        "displayName": "Renamed",
        "recordVersion": 2,
        "lastUpdatedBy": {"userId": "a-member"},
        "updateTime": after["updateTime"],
    }
    assert after["updateTime"] != before["updateTime"]
    assert await api.one(update(kind, "Renamed")) == after


async def test_a_refused_mutation_changes_nothing(api, backend, kind):
    before = await dump(backend, api.account)

    assert (await api.refusal(kind.create[0], **kind.create[1]))["code"] == "ALREADY_EXISTS"
    assert (await api.refusal(update(kind, "x", "expectedVersion: 7")))["code"] == "CONFLICT"
    assert (await api.refusal(update(kind, "two\\nlines")))["code"] == "BAD_INPUT"
    assert await dump(backend, api.account) == before
    assert (await api.one(update(kind, "x", "expectedVersion: 1")))["recordVersion"] == 2


async def test_a_deleted_record_is_gone_and_its_name_is_free(api, kind):
    first = await api.one(get(kind))
    assert await api.one(delete(kind)) is True

    body = (await api.post(get(kind))).json()
    assert list(body["data"].values()) == [None]
    assert body["errors"][0]["extensions"] == {"code": "NOT_FOUND", "retryable": False}
    assert (await api.refusal(update(kind, "x")))["code"] == "NOT_FOUND"
    assert await api.one(delete(kind)) is True
    await api.call(kind.create[0], **kind.create[1])
    assert (await api.one(get(kind)))["id"] != first["id"]


async def test_each_change_is_audited(api, backend, kind):
    member = await api.with_role("member")
    record = await member.one(update(kind, "Renamed"))
    request_id = (await member.post(delete(kind))).headers["x-request-id"]

    by_callers = {"subjectId": record["id"], "action": {"$ne": "removed"}}
    entries = await backend.store.records(AUDIT, api.account).all(by_callers)
    entries.sort(key=lambda each: each.id)
    assert [(e.action, e.created_by.user_id, e.changed_fields) for e in entries] == [
        ("create", "a-admin", []),
        ("update", "a-member", ["displayName"]),
        ("delete", "a-member", []),
    ]
    assert {(e.subject_kind, e.display_name) for e in entries} == {
        (kind.kind.removeprefix("BYOK"), kind.name)
    }
    assert entries[-1].request_id == request_id

import asyncio
import hashlib
import json
import re
from dataclasses import replace

import pytest

from adapters.mongo.connection.client import open_database
from adapters.mongo.store import Store
from entities.base import now
from entities.events.event import AUDIT
from entities.records.idempotency import KEPT_RESULTS, packed, unpacked
from resolvers.registry import build_schema
from services.records import idempotency
from tests.support.api import manifests as m
from tests.support.api import operations as ops
from tests.support.api import sample_records
from tests.support.api.in_process import Api, client_of
from tests.support.seeding import dump

MUTATIONS = build_schema()._schema.mutation_type.fields
TOKEN = """mutation ($name: String! = "ci") {
  infra_createToken(token: {name: $name, role: viewer}) { id secret creationTime }
}"""


async def send(api, key, query, /, **variables):
    body = {"query": query, "variables": variables}
    return await api.http.post(
        "/graphql", json=body, headers=api.headers | {"Idempotency-Key": key}
    )


def is_replay(response):
    return response.headers.get("Idempotency-Replayed") == "true"


def codes(response):
    return [error["extensions"]["code"] for error in response.json().get("errors", ())]


async def tokens_named(api, name):
    tokens = await api.nodes("{ infra_listTokens(pagination: {}) { edges { node { name } } } }")
    return tokens.count({"name": name})


@pytest.fixture(scope="module")
async def owner(operator, backend, gcp):
    api = await operator.new_account()
    api.known = await sample_records.populate(api, backend, gcp)
    return api


@pytest.fixture(scope="module")
async def other_replica(backend, mongo_url):
    """With a client of its own, and of the other driver."""
    async with (
        open_database(mongo_url, "pymongo", backend.store.database.name) as database,
        client_of(replace(backend, store=Store(database))) as http,
    ):
        yield http


def _deletions_last(field):
    return ("delete" in field or "revoke" in field, "Cluster" in field, field)


@pytest.mark.slow
@pytest.mark.parametrize("field", sorted(MUTATIONS, key=_deletions_last))
async def test_every_mutation_takes_a_key(operator, owner, backend, field):
    api = Api(operator.http, operator.token, owner.account)
    events = backend.store.records(AUDIT, owner.account)
    samples = owner.known | {"CIDR": "", "wgInterface": "", "allocatableCIDRSuffix": 0}
    if "create" in field:
        samples |= {"metadata": {"name": "fresh"}, "domainName": "fresh.example.com"}
    query, variables = sample_records.call_of(field, samples)
    # Fields below the result may read a credential, which is audited each time.
    query = re.sub(r"\{ __typename .*", "{ __typename } }", query)
    await send(api, "used", ops.DELETE_CLUSTER, name="none")
    assert codes(await send(api, "used", query, **variables)) == ["CONFLICT"]

    first = await send(api, field, query, **variables)
    before = await events.documents({}, ["id"])
    again = await send(api, field, query, **variables)

    assert "INTERNAL" not in codes(first)
    assert (is_replay(first), is_replay(again)) == (False, not codes(first))
    assert again.json() == first.json()
    assert await events.documents({}, ["id"]) == before


async def test_concurrent_retries_on_two_replicas_all_get_the_first_result(api, other_replica):
    replicas = [api, Api(other_replica, api.token, api.account)] * 4
    responses = await asyncio.gather(*(send(each, "k", TOKEN) for each in replicas))
    assert codes(responses[0]) == []
    assert len({each.text for each in responses}) == 1
    assert sorted(map(is_replay, responses)) == [False] + [True] * 7
    assert await tokens_named(api, "ci") == 1


async def test_of_two_requests_that_race_for_a_key_one_conflicts(api, other_replica):
    other = Api(other_replica, api.token, api.account)
    both = await asyncio.gather(send(api, "k", TOKEN, name="a"), send(other, "k", TOKEN, name="b"))
    assert sorted(map(codes, both)) == [[], ["CONFLICT"]]


async def test_a_key_belongs_to_one_subject_in_one_account(operator, api):
    first = await send(api, "k", TOKEN)
    rotated = await send(await api.with_role("admin"), '"k"', TOKEN)
    assert (is_replay(rotated), rotated.text) == (True, first.text)
    for stranger in (await api.with_role("admin", "other"), await operator.new_account()):
        response = await send(stranger, "k", TOKEN)
        assert (is_replay(response), codes(response)) == (False, [])


async def test_a_demoted_or_revoked_caller_gets_no_stored_secret(api):
    await send(api, "k", TOKEN)
    demoted = await api.with_role("member", "a-admin")
    assert codes(await send(demoted, "k", TOKEN)) == ["FORBIDDEN"]
    own, *_ = await api.nodes("{ infra_listTokens { edges { node { id } } } }")
    await api.call("mutation ($id: ID!) { infra_revokeToken(id: $id) }", id=own["id"])
    assert codes(await send(api, "k", TOKEN)) == ["UNAUTHENTICATED"]


async def test_the_database_holds_neither_result_nor_key_nor_fingerprint(api, backend):
    secret = (await send(api, "the-key", TOKEN)).json()["data"]["infra_createToken"]["secret"]
    (kept,) = await backend.store.records(KEPT_RESULTS, api.account).all({})
    fingerprint = hashlib.sha256(json.dumps([TOKEN, None, {}]).encode()).hexdigest()
    assert backend.keys.open(kept, idempotency.FirstAnswer).fingerprint == fingerprint
    stored = repr(await dump(backend, api.account))
    assert not any(each in stored for each in (secret, "the-key", fingerprint))


async def test_an_expired_key_is_free_again(api, backend):
    await send(api, "k", TOKEN)
    await backend.store.records(KEPT_RESULTS, api.account).set({}, {"expiresAt": now()})
    response = await send(api, "k", TOKEN, name="other")
    assert (is_replay(response), codes(response)) == (False, [])


async def test_the_database_removes_expired_results_by_itself(backend):
    indexes = await backend.store.database[KEPT_RESULTS.collection].index_information()
    assert indexes["expiresAt_1"]["expireAfterSeconds"] == 0


async def test_a_refusal_or_a_dry_run_does_not_use_up_its_key(api):
    assert codes(await send(api, "k", m.APPLY, records=[m.release()])) == ["BAD_INPUT"]
    records = [m.attached(), m.release()]
    await send(api, "k", m.APPLY, records=records, dryRun=True)
    for replayed in (False, True):
        response = await send(api, "k", m.APPLY, records=records)
        assert is_replay(response) == replayed
        assert m.outcomes(response.json()["data"]["infra_apply"])["web"] == "created"


async def test_a_change_whose_result_cannot_be_kept_is_not_made(api, monkeypatch):
    monkeypatch.setattr(idempotency, "MAX_RESULT_BYTES", 10)
    assert codes(await send(api, "k", TOKEN)) == ["LIMIT_EXCEEDED"]
    assert await tokens_named(api, "ci") == 0


async def test_each_field_of_an_operation_happens_once(api):
    query = """mutation ($entry: DomainEntryIn!) {
      one: infra_createToken(token: {name: "ci", role: viewer}) { secret }
      two: infra_createToken(token: {name: "ci", role: viewer}) { secret }
      site: infra_createDomainEntry(domainEntry: $entry) { domainName }
    }"""
    entry = ops.domain_input("a.test", "prod")
    first = await send(api, "k", query, entry=entry)
    assert codes(first) == ["NOT_FOUND"]
    await ops.create_cluster(api, "prod")

    again = await send(api, "k", query, entry=dict(reversed(entry.items())))
    assert again.json() == {"data": first.json()["data"] | {"site": {"domainName": "a.test"}}}
    assert await tokens_named(api, "ci") == 2


async def test_a_late_retry_of_a_deletion_spares_a_new_record_of_that_name(api):
    first = await ops.create_cluster(api, "prod")
    await send(api, "k", ops.DELETE_CLUSTER, name="prod")
    second = await ops.create_cluster(api, "prod")
    assert is_replay(await send(api, "k", ops.DELETE_CLUSTER, name="prod"))
    assert (await api.one(ops.GET_CLUSTER, name="prod"))["id"] == second["id"] != first["id"]


@pytest.mark.parametrize("key", ["", '""', "k" * 256, "café".encode()])
async def test_an_unusable_key_is_refused_rather_than_ignored(api, key):
    response = await send(api, key, TOKEN)
    assert (response.status_code, codes(response)) == (400, ["BAD_INPUT"])
    assert codes(await send(api, key, "{ infra_me { role } }")) == []


def test_a_result_is_kept_exactly():
    result = {"at": now(), "raw": b"\xff", "values": [{"time": "noon", "\0": 2**64 - 1}, None]}
    assert unpacked(packed(result)) == result

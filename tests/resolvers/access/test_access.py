"""Derived from the schema, so a new root field is covered the moment it exists."""

import json

import graphql
import pytest

from entities.access.accounts import Role
from entities.access.cut_offs import CUT_OFFS, CutOff
from entities.access.rules import Caller
from entities.records.record import SYSTEM
from resolvers.registry import build_schema
from resolvers.request.context import Context
from tests.support.api import sample_records, vpns
from tests.support.api.in_process import Api
from tests.support.api.root_fields import entities_call
from tests.support.api.sample_records import NAME, populate
from tests.support.components.agents import token_of
from tests.support.lab import vpn_lab
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

SCHEMA = build_schema()
QUERIES = sorted(SCHEMA._schema.query_type.fields)
MUTATIONS = sorted(SCHEMA._schema.mutation_type.fields)


def call_of(field, known):
    return entities_call() if field == "_entities" else sample_records.call_of(field, known)


def codes(body):
    return {error["extensions"]["code"] for error in body.get("errors", ())}


async def codes_behind_the_endpoint(backend, caller, operation):
    result = await SCHEMA.execute(operation[0], operation[1], Context(backend, caller))
    return {error.original_error.code for error in result.errors or ()}


@pytest.fixture(scope="module")
async def owner(operator, backend, gcp):
    api = await operator.new_account()
    api.known = await populate(api, backend, gcp)
    # The mutation needs a trusted issuer.
    fields = {"account_name": api.account, "display_name": "leaver", "created_by": SYSTEM}
    cut_off = CutOff(**fields, subject="oidc:https://sso.example.com#leaver", every_account=False)
    await backend.store.records(CUT_OFFS, api.account).insert(cut_off)
    return api


@pytest.fixture(scope="module")
async def viewer(owner):
    return await owner.with_role("viewer")


@pytest.fixture(scope="module")
async def secrets(owner):
    """The one that the samples hold, and those that the server made."""
    device = await owner.one(vpns.GET_DEVICE, name=NAME, vpn=NAME)
    return [
        "marker-secret",
        device["privateKey"],
        device["wireguardConfig"]["value"],
        await token_of(owner, NAME),
        await vpn_lab.issue(owner, gvpn=NAME),
        owner.token,
    ]


@pytest.mark.parametrize("field", QUERIES + MUTATIONS)
async def test_every_root_field_refuses_anonymous_callers(backend, owner, field):
    query, variables = operation = call_of(field, owner.known)
    for token in (None, "fg_made-up"):
        response = await Api(owner.http, token, owner.account).post(query, **variables)
        assert response.status_code == 401
        assert codes(response.json()) == {"UNAUTHENTICATED"}
        assert "data" not in response.json()
    assert await codes_behind_the_endpoint(backend, None, operation) == {"UNAUTHENTICATED"}


@pytest.mark.parametrize("field", MUTATIONS)
async def test_a_viewer_can_run_no_mutation(backend, owner, viewer, field):
    query, variables = operation = call_of(field, owner.known)
    before = await dump(backend, owner.account)
    # Anybody may revoke a kubeconfig of their own, and this one is not.
    refused = {"NOT_FOUND" if field == "infra_revokeKubeconfig" else "FORBIDDEN"}

    assert codes((await viewer.post(query, **variables)).json()) == refused
    caller = Caller(SYSTEM, owner.account, Role.VIEWER)
    assert await codes_behind_the_endpoint(backend, caller, operation) == refused
    assert await dump(backend, owner.account) == before


@pytest.mark.parametrize("field", QUERIES + MUTATIONS)
async def test_no_root_field_crosses_accounts(backend, owner, api, field):
    query, variables = call_of(field, owner.known)
    before = await dump(backend, owner.account)

    at_home = await api.post(query, **variables)
    abroad = await Api(api.http, api.token, owner.account).post(query, **variables)

    assert "INTERNAL" not in codes(at_home.json())
    assert owner.account not in at_home.text
    assert not any(each["_id"] in at_home.text for found in before.values() for each in found)
    assert (abroad.status_code, codes(abroad.json())) == (403, {"FORBIDDEN"})
    assert await dump(backend, owner.account) == before


def holds_records(field):
    named = graphql.get_named_type(SCHEMA._schema.query_type.fields[field].type)
    # Orphans are in the cloud, and have no record.
    is_stored = field != "infra_listOrphans"
    has_records = bool({"accountName", "edges"} & set(getattr(named, "fields", ())))
    return is_stored and (has_records or graphql.is_union_type(named))


@pytest.mark.parametrize("field", list(filter(holds_records, QUERIES)))
async def test_the_calls_above_do_find_the_owners_records(owner, field):
    query, variables = call_of(field, owner.known)
    found = await owner.call(query, **variables)
    # These two name no account, but the owner's cluster.
    mark = (
        f'"clusterName": "{NAME}"'
        if field in ("infra_search", "infra_listImages")
        else owner.account
    )
    assert all(mark in json.dumps(each) for each in found.values())


@pytest.mark.parametrize("field", QUERIES)
async def test_a_viewer_sees_no_secret(owner, viewer, secrets, field):
    query, variables = call_of(field, owner.known)
    response = await viewer.post(query, **variables)
    assert "INTERNAL" not in codes(response.json())
    assert [each for each in secrets if each in response.text] == []


async def test_no_secret_rests_in_the_database(backend, owner, secrets):
    stored = repr(await dump(backend, owner.account))
    assert NAME in stored
    assert [each for each in secrets if each in stored] == []

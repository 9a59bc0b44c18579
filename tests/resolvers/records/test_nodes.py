"""`node(id:)`. Derived from the schema and the database, so it covers every new kind."""

import graphql
import pytest

from entities.access.cut_offs import CUT_OFFS, CutOff
from entities.base import now
from entities.clusters.cluster import CLUSTERS
from entities.events.event import AUDIT
from entities.plugins.installation import INSTALLATIONS, log_binding
from entities.records.record import SYSTEM
from entities.records.status import CheckState
from tests.support.api import grants
from tests.support.api.events import timeline
from tests.support.api.every_read import SCHEMA
from tests.support.api.hidden_records import account_with_a_guest
from tests.support.api.operations import create_cluster
from tests.support.api.sample_records import MANAGED, NAME, sample_arguments, selection_of
from tests.support.lab import vpn_lab
from tests.support.seeding import dump

NODE = "query ($id: ID!) { node(id: $id) { __typename id } }"
NODE_TYPES = {each.name for each in SCHEMA.get_possible_types(SCHEMA.type_map["Node"])}
_BATCH = 150
_LINKED = {
    "ClusterPluginInstallation": """{ infra_listAllClusters { edges { node {
      pluginInstallations { edges { node FIELDS } }
    } } } }""",
    "VPNGateway": "{ infra_listGlobalVPNs { edges { node { gateway FIELDS } } } }",
    "ResourceMirror": """{ infra_listMirrorRules { edges { node {
      mirrors { edges { node FIELDS } }
    } } } }""",
    "Account": "{ infra_listAccounts FIELDS }",
    "CutOff": "{ infra_listCutOffs FIELDS }",
}
"""The types that no connection of `Query` lists."""


def fields_of(type_name):
    """Each read of `adminKubeconfig` issues another."""
    selection = selection_of(SCHEMA.type_map[type_name], 6, links=0)
    return selection.replace("adminKubeconfig { __typename value  encoding  }", "")


def every_list():
    for name, field in SCHEMA.query_type.fields.items():
        if "first" in field.args and "search" in field.args:
            edge = graphql.get_named_type(graphql.get_named_type(field.type).fields["edges"].type)
            listed = graphql.get_named_type(edge.fields["node"].type).name
            samples = sample_arguments(name, {}).items()
            required = [f'{key}: "{value}"' for key, value in samples]
            page = f"{{ edges {{ node {fields_of(listed)} }} }}"
            yield f"{{ {name}(first: 200 {' '.join(required)}) {page} }}"
    for type_name, query in _LINKED.items():
        yield query.replace("FIELDS", fields_of(type_name))


def records_in(value):
    if isinstance(value, dict):
        if value.get("__typename") in NODE_TYPES:
            yield value
        else:
            yield from records_in(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from records_in(each)


async def listed_for(caller):
    found = {}
    for query in every_list():
        body = (await caller.post(query)).json()
        codes = {each["extensions"]["code"] for each in body.get("errors", ())}
        assert codes <= {"FORBIDDEN", "NOT_FOUND"}, body["errors"]
        for each in records_in(body["data"]):
            assert found.setdefault(each["id"], each)["__typename"] == each["__typename"]
    return found


async def types_by_id(caller, ids):
    found = {}
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        calls = (f'n{n}: node(id: "{each}") {{ __typename id }}' for n, each in enumerate(batch))
        answers = (await caller.call(f"{{ {' '.join(calls)} }}")).values()
        for asked, each in zip(batch, answers, strict=True):
            if each:
                assert each["id"] == asked
                found[asked] = each["__typename"]
    return found


@pytest.fixture(scope="module")
async def callers(operator, backend, gcp):
    admin = await operator.new_account()
    account = await account_with_a_guest(admin, backend, gcp, NAME)
    await vpn_lab.issue(admin, gvpn=NAME)
    fields = {"account_name": admin.account, "display_name": "leaver", "created_by": SYSTEM}
    cut_off = CutOff(**fields, subject="oidc:https://sso.example.com#leaver", every_account=False)
    await account.records(CUT_OFFS).insert(cut_off)
    owners = {"plugin_name": NAME, "plugin_id": NAME, "cluster_name": NAME, "cluster_id": NAME}
    run = INSTALLATIONS.model(**fields, **owners, action="install", spec_revision=1)
    run.sealed_log = backend.keys.seal_bytes(b"a log", log_binding(admin.account, run.id))
    await account.records(INSTALLATIONS).insert(run)
    return {
        "admin": admin,
        "member": await admin.with_role("member"),
        "viewer": await admin.with_role("viewer"),
        "guest of a namespace": account.guest,
        "guest of a cluster": await grants.guest_with(admin, clusterNames=[MANAGED]),
        "another account": await operator.new_account(),
    }


def test_every_type_with_an_id_is_a_node():
    """Relay's compiler selects such a field unasked, and its store keeps one object for each."""
    objects = filter(graphql.is_object_type, SCHEMA.type_map.values())
    having = (each for each in objects if "id" in each.fields)
    assert {it.name for it in having if "ID" in str(it.fields["id"].type)} == NODE_TYPES


@pytest.mark.slow
@pytest.mark.parametrize(
    "who",
    ["admin", "member", "viewer", "guest of a namespace", "guest of a cluster", "another account"],
)
async def test_node_finds_exactly_what_the_callers_lists_show(backend, callers, who):
    caller, stored = callers[who], await dump(backend, callers["admin"].account)
    ids = [each["_id"] for found in stored.values() for each in found]
    ids += [f"Cluster:{each['_id']}" for each in stored[CLUSTERS.collection]]
    listed = {id_: each for id_, each in (await listed_for(caller)).items() if id_ in ids}

    found = await types_by_id(caller, ids)

    assert found == {id_: each["__typename"] for id_, each in listed.items()}
    assert bool(found) == (who != "another account")
    if who == "admin":
        assert set(found.values()) == NODE_TYPES
    for type_name, id_ in {type_name: id_ for id_, type_name in found.items()}.items():
        query = f'{{ node(id: "{id_}") {{ ... on {type_name} {fields_of(type_name)} }} }}'
        assert await caller.one(query) == listed[id_]


@pytest.mark.slow
@pytest.mark.parametrize("who", ["admin", "viewer", "guest of a namespace"])
async def test_the_typed_checks_say_what_the_untyped_ones_do(callers, who):
    statuses = (each.get("status") or {} for each in (await listed_for(callers[who])).values())
    checked = [each for each in statuses if each.get("checks")]
    assert checked
    for status in checked:
        steps, results = status["checkList"], status["checkResults"]
        assert [(it["name"], it["title"]) for it in results] == [
            (it["name"], it["title"]) for it in steps
        ]
        for each in results:
            untyped = status["checks"][each["name"]]
            assert CheckState[each["state"]] == untyped["state"]
            for key in ("message", "error", "generation"):
                assert each[key] == untyped[key]


async def test_an_attached_cluster_has_an_id_for_each_of_its_types(api):
    stored = (await create_cluster(api, "prod"))["id"]
    seen = await api.one('{ infra_getCluster(name: "prod") { id recordId } }')
    assert seen == {"id": f"Cluster:{stored}", "recordId": stored}
    entities = "query ($all: [_Any!]!) { _entities(representations: $all) { __typename } }"

    for id_, type_name in ((stored, "BYOKCluster"), (seen["id"], "Cluster")):
        assert await api.one(NODE, id=id_) == {"__typename": type_name, "id": id_}
        assert [each["action"] for each in await timeline(api, recordId=id_)] == ["create"]
        key = {"__typename": "Cluster", "id": id_}
        assert await api.one(entities, all=[key]) == [{"__typename": "Cluster"}]


@pytest.mark.parametrize("id_", ["", "unknown", "Cluster:", "0" * 24, '{"$ne": null}', "$_id"])
async def test_what_is_no_records_id_gives_null(api, id_):
    await create_cluster(api, "prod")
    assert await api.one(NODE, id=id_) is None


async def test_an_event_past_its_retention_is_not_found(api, backend):
    await create_cluster(api, "prod")
    events = backend.store.records(AUDIT, api.account)
    event = await events.get({"clusterName": "prod"})
    assert await api.one(NODE, id=event.id)
    earlier = event.creation_time - backend.event_retention
    await events.set({"_id": event.id}, {"creationTime": earlier})
    assert await api.one(NODE, id=event.id) is None


async def test_only_a_new_token_has_its_secret(api):
    create = 'mutation { infra_createToken(token: {name: "ci", role: viewer}) { id secret } }'
    token = await api.one(create)
    assert token["secret"]
    again = "query ($id: ID!) { node(id: $id) { ... on Token { name secret } } }"
    assert await api.one(again, id=token["id"]) == {"name": "ci", "secret": None}


async def test_what_refers_to_a_record_still_gives_its_id_under_the_old_name(api, backend):
    stored = (await create_cluster(api, "prod"))["id"]
    await backend.store.records(CLUSTERS, api.account).set({}, {"expiresAt": now()})
    summary = await api.one("{ infra_fleetSummary { expiring { items { id recordId } } } }")
    assert summary["expiring"]["items"] == [{"id": stored, "recordId": stored}]

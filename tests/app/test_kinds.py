"""Every public kind is known to every layer."""

import re
from pathlib import Path

import graphql
import pytest

from adapters.mongo.queries import mongo_query, paths_in
from app.cli.kinds.registry import every_kind, kind_named
from entities.access.accounts import Role
from entities.access.grants import Right
from entities.access.rules import Scope
from entities.events.event import KINDS_FOR_GUESTS, KUBERNETES_KIND
from entities.records.changes import IDENTITY_PATHS
from entities.records.readiness import always_ready
from entities.records.status import ReconciledRecord
from entities.records.type_names import graphql_name
from entities.records.visibility import Hidden, InCluster
from entities.registry import KINDS, MANIFEST_KINDS, RecordKind
from resolvers.registry import build_schema
from services.reconcilers.supervisor import reconcilers
from services.records.kinds import not_appliable, service_of

ROOT = Path(__file__).parents[2]
RECONCILED = [kind for kind in RecordKind if issubclass(kind.stored.model, ReconciledRecord)]


@pytest.mark.parametrize("kind", RecordKind)
def test_a_kind_has_a_descriptor_and_a_collection(kind):
    assert kind.descriptor.model.__name__ == kind
    assert [each.collection for each in KINDS].count(kind.stored.collection) == 1


def test_every_kind_says_what_guests_see_of_it():
    assert [kind.name for kind in KINDS if kind.visibility is Hidden.UNDECIDED] == []


def test_guests_see_the_events_of_exactly_the_kinds_that_they_see():
    shown = {kind for kind in RecordKind if isinstance(kind.stored.visibility, InCluster)}

    assert set(KINDS_FOR_GUESTS) == {*shown, KUBERNETES_KIND} - {RecordKind.BYOK_CLUSTER}


@pytest.mark.parametrize("kind", RecordKind)
def test_the_change_feed_knows_what_grants_choose_records_by(kind):
    rights = frozenset(Right(name, it, Role.VIEWER) for name, it in (("a", None), ("b", "shop")))
    guest = Scope("account", Role.GUEST, rights=rights)
    if isinstance(kind.stored.visibility, InCluster):
        assert set(paths_in(mongo_query(guest.visible(kind.stored)))) <= set(IDENTITY_PATHS)


@pytest.mark.parametrize("kind", RECONCILED)
def test_a_reconciled_kind_is_not_always_ready(kind):
    assert kind.descriptor.readiness is not always_ready


async def test_a_reconciled_kind_has_one_reconciler(backend):
    collections = [each.kind.collection for each in reconcilers(backend)]

    assert {kind.stored.collection for kind in RECONCILED} <= set(collections)
    assert len(collections) == len(set(collections))


@pytest.mark.parametrize("kind", RecordKind)
def test_a_kind_has_a_manifest_exactly_if_its_service_applies_one(kind):
    service = service_of(kind)
    can_write = [each is not not_appliable for each in (service.create, service.update)]

    assert can_write == [kind in MANIFEST_KINDS] * 2


@pytest.mark.parametrize("kind", MANIFEST_KINDS)
def test_a_manifest_names_only_public_kinds_that_are_applied_no_later(kind):
    order = list(MANIFEST_KINDS)
    for needed in MANIFEST_KINDS[kind].needs.values():
        assert order.index(RecordKind.covering(needed)) <= order.index(kind)


@pytest.mark.parametrize("kind", RecordKind)
def test_the_command_line_agrees_with_the_descriptor_and_the_schema(kind):
    known, schema = kind_named(kind), build_schema()._schema

    assert known.type == kind
    assert known.has_manifest == (kind in MANIFEST_KINDS)
    assert known.has_checks == (kind in RECONCILED)
    # Each kind of workload also has an entry of its own, which completes the key.
    parts = {"kind" for each in every_kind() if each.type == kind and each.only}
    assert {known.name_path, *known.within, *parts} == set(kind.stored.key)
    assert str(schema.query_type.fields[known.list_field].args["search"].type) == known.search_type
    if deletion := known.deletion:
        arguments = schema.mutation_type.fields[deletion.field].args
        assert {deletion.name_argument, *deletion.flags} <= set(arguments)
    for path in " ".join([known.details, *(each.fields for each in known.columns)]).split():
        type_ = schema.type_map[graphql_name(kind)]
        for key in path.split("."):
            type_ = graphql.get_named_type(type_.fields[key].type)


def test_a_default_describes_a_spec_only_if_there_is_one_without_secrets(monkeypatch):
    monkeypatch.setattr("app.cli.kinds.registry.KINDS", ())

    details = {kind.type: kind.details for kind in every_kind()}

    assert [details[each] for each in ("NodePool", "DomainEntry", "HelmRelease")] == [
        "spec",
        "",
        "",
    ]


def test_no_two_kinds_share_a_name_on_the_command_line():
    names = [name for kind in every_kind() for name in kind.spellings]

    assert len(names) == len(set(names))


def test_the_dashboard_knows_every_kind_and_shortens_only_real_ones():
    """Its types are generated from the committed schema, and a kind is shown by that name."""
    committed = graphql.parse((ROOT / "schema/schema.graphql").read_text()).definitions
    (enum,) = (
        each
        for each in committed
        if isinstance(each, graphql.EnumTypeDefinitionNode) and each.name.value == "RecordKind"
    )
    (table,) = re.findall(r"const KINDS\b[^}]*", (ROOT / "web/src/ui/format.ts").read_text())
    shortened = set(re.findall(r"^  (\w+):", table, re.MULTILINE))

    assert [each.name.value for each in enum.values] == list(RecordKind)
    assert shortened
    assert shortened <= set(RecordKind)

"""Mirror rules, and how each stands in each cluster."""

from typing import Annotated

from entities.base import Document, value_at
from entities.clusters.cluster import is_stale
from entities.mirror_rules.resource import RESOURCES
from entities.mirror_rules.resource_mirror import (
    CURRENT_STATES,
    RESOURCE_MIRRORS,
    ResourceMirror,
    SearchResourceMirrors,
)
from entities.mirror_rules.rule import MIRROR_RULES, MirrorRule, MirrorRuleIn, SearchMirrorRules
from entities.names import Line
from entities.records.kind import NAME
from resolvers.clusters import cluster_of
from resolvers.request.arguments import ExpectedVersion, Filters, Pagination, list_request
from resolvers.request.context import Call
from resolvers.request.links import nested_list
from schema.connections import connection
from schema.fields import Fields, about
from services.mirror_rules import rules
from services.records import listing, records

fields = Fields()

_Name = Annotated[Line, about("The rule's name.")]
_Rule = Annotated[MirrorRuleIn, about("The rule.")]


def _of_rule(rule: Document) -> Document:
    return {"rules": value_at(rule, NAME)}


nested_list(fields, MirrorRule, "mirrors", RESOURCE_MIRRORS, SearchResourceMirrors, _of_rule)


@fields.on(ResourceMirror, "stale", bool)
async def stale(call: Call) -> bool:
    """True when its objects may be missing or out of date, as while the cluster is offline."""
    is_offline = is_stale(await cluster_of(call) or {}, RESOURCES.checks)
    return is_offline or call.parent["state"] not in CURRENT_STATES


@fields.query("infra_listMirrorRules", connection(MirrorRule) | None)
async def list_rules(
    call: Call, search: Filters[SearchMirrorRules] = None, pagination: Pagination = None
) -> Document:
    """The account's mirror rules."""
    request = list_request(call, search, pagination, as_stored=True)
    return await listing.page(call.store, call.caller, MIRROR_RULES, request)


@fields.query("infra_getMirrorRule", MirrorRule | None)
async def get_rule(call: Call, name: _Name) -> Document:
    """One mirror rule."""
    return await records.get(call.store, call.caller, MIRROR_RULES, {NAME: name})


@fields.mutation("infra_createMirrorRule", MirrorRule | None)
async def create_rule(call: Call, mirror_rule: _Rule) -> Document:
    """Mirror further kinds of object. For admins."""
    return await rules.create_rule(call.store, call.caller, mirror_rule)


@fields.mutation("infra_updateMirrorRule", MirrorRule | None)
async def update_rule(
    call: Call, mirror_rule: _Rule, expected_version: ExpectedVersion = None
) -> Document:
    """Replace a rule's `spec`. What no rule asks for any more is removed. For admins."""
    return await rules.update_rule(call.store, call.caller, mirror_rule, expected_version)


@fields.mutation("infra_deleteMirrorRule", bool)
async def delete_rule(call: Call, name: _Name) -> bool:
    """Delete a rule, and what only it had stored. For admins."""
    return await rules.delete_rule(call.store, call.caller, name)

"""The schema, made of the `fields` of every module in this package."""

from functools import cache

import strawberry

from adapters.system.discovery import modules_in
from resolvers.request.context import Call
from resolvers.request.idempotency import with_keys
from schema.assemble import assemble
from schema.fields import Fields

_FIRST = """
    access clusters built_clusters node_pools machines installation clouds.catalogue
    mirror.core releases templates plugins domains clouds.provider_secrets records.name_check
    vpns.vpns vpns.devices vpns.gateways agents hosted_clusters admission events records.changes
    manifests
"""
"""The order of the schema's fields. Those of other modules follow, by the module's name."""


@cache
def build_schema() -> strawberry.Schema:
    declared = {module.__name__: vars(module).get("fields") for module in modules_in("resolvers")}
    found = {name: each for name, each in declared.items() if isinstance(each, Fields)}
    first = [found.pop(f"resolvers.{name}") for name in _FIRST.split()]
    return assemble(map(with_keys, [*first, *found.values()]), Call)

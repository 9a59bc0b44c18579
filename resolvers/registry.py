"""Every resolver file, and the schema that they make."""

from functools import cache

import strawberry

from resolvers import (
    access,
    admission,
    agents,
    apply,
    changes,
    cloud_catalogue,
    clusters,
    domains,
    events,
    federation,
    joining,
    machines,
    managed_clusters,
    mirrored,
    name_check,
    node_pools,
    nodes,
    plugins,
    provider_secrets,
    releases,
    restored,
    summary,
    templates,
    volumes,
    vpn_devices,
    vpn_gateways,
    vpns,
)
from resolvers.idempotency import with_keys
from schema.assemble import assemble

_FILES = (
    access,
    clusters,
    managed_clusters,
    node_pools,
    machines,
    restored,
    cloud_catalogue,
    mirrored,
    volumes,
    nodes,
    releases,
    templates,
    plugins,
    domains,
    provider_secrets,
    name_check,
    vpns,
    vpn_devices,
    vpn_gateways,
    agents,
    joining,
    admission,
    events,
    summary,
    changes,
    apply,
    federation,
)


@cache
def build_schema() -> strawberry.Schema:
    return assemble(with_keys(file.fields) for file in _FILES)

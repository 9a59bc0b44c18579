"""Every resolver file, and the schema that they make."""

from functools import cache

import strawberry

from resolvers import (
    access,
    admission,
    agents,
    clusters,
    domains,
    machines,
    node_pools,
    plugins,
    releases,
    templates,
)
from resolvers import built_clusters as managed_clusters
from resolvers import hosted_clusters as joining
from resolvers import installation as restored
from resolvers import manifests as apply
from resolvers.clouds import catalogue as cloud_catalogue
from resolvers.clouds import provider_secrets
from resolvers.events import summary
from resolvers.events import timeline as events
from resolvers.mirror import nodes, volumes
from resolvers.mirror import objects as mirrored
from resolvers.records import changes, federation, name_check
from resolvers.request.idempotency import with_keys
from resolvers.vpns import devices as vpn_devices
from resolvers.vpns import gateways as vpn_gateways
from resolvers.vpns import vpns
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

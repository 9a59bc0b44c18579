"""Every kind of record."""

from typing import Any

from entities.access.accounts import ACCOUNTS, TOKENS
from entities.access.session import SESSIONS, SIGN_IN_LINKS
from entities.admission.registration import REGISTRATIONS
from entities.agents.agent import AGENT_CONNECTIONS
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clouds.site import SITES
from entities.clusters.cluster import CLUSTERS
from entities.domains.domain import DOMAINS
from entities.events.event import AUDIT
from entities.machines.machine import MACHINES
from entities.mirror.kinds import MIRRORED_KINDS
from entities.node_pools.pool import NODE_POOLS
from entities.plugins.installation import INSTALLATIONS
from entities.plugins.plugin import PLUGINS
from entities.records.idempotency import KEPT_RESULTS
from entities.records.kind import Kind
from entities.releases.release import RELEASES
from entities.vpns.device import VPN_DEVICES
from entities.vpns.gateway import VPN_GATEWAYS
from entities.vpns.service_address import SERVICE_ADDRESSES
from entities.vpns.vpn import CLUSTER_BLOCKS, VPNS

CLUSTER_CONTENTS: tuple[Kind[Any], ...] = (
    *MIRRORED_KINDS,
    NODE_POOLS,
    MACHINES,
    SITES,
    DOMAINS,
    RELEASES,
    INSTALLATIONS,
    AGENT_CONNECTIONS,
    CLUSTER_BLOCKS,
    VPN_GATEWAYS,
    SERVICE_ADDRESSES,
)
"""The kinds whose records go when their cluster's record does."""

KINDS: tuple[Kind[Any], ...] = (
    ACCOUNTS,
    TOKENS,
    SESSIONS,
    SIGN_IN_LINKS,
    AUDIT,
    PROVIDER_SECRETS,
    CLUSTERS,
    PLUGINS,
    REGISTRATIONS,
    KEPT_RESULTS,
    VPNS,
    VPN_DEVICES,
    *CLUSTER_CONTENTS,
)

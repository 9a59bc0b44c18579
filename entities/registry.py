"""Every kind of record."""

from typing import Any

from entities.access import ACCOUNTS, TOKENS
from entities.admission_registration import REGISTRATIONS
from entities.agent import AGENT_CONNECTIONS
from entities.audit import AUDIT
from entities.cluster import CLUSTERS
from entities.domain import DOMAINS
from entities.idempotency import KEPT_RESULTS
from entities.kind import Kind
from entities.machine import MACHINES
from entities.mirrored import MIRRORED_KINDS
from entities.node_pool import NODE_POOLS
from entities.plugin import PLUGINS
from entities.plugin_installation import INSTALLATIONS
from entities.provider_secret import PROVIDER_SECRETS
from entities.release import RELEASES
from entities.service_address import SERVICE_ADDRESSES
from entities.session import SESSIONS, SIGN_IN_LINKS
from entities.site import SITES
from entities.vpn import CLUSTER_BLOCKS, VPNS
from entities.vpn_device import VPN_DEVICES
from entities.vpn_gateway import VPN_GATEWAYS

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

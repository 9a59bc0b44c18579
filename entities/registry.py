"""Every kind of record."""

from typing import Any

from entities import admission_registration, agent, idempotency, vpn, vpn_gateway
from entities.access import ACCOUNTS, TOKENS
from entities.audit import AUDIT
from entities.cluster import CLUSTERS
from entities.domain import DOMAINS
from entities.kind import Kind
from entities.machine import MACHINES
from entities.mirrored import MIRRORED_KINDS
from entities.node_pool import NODE_POOLS
from entities.plugin import PLUGINS
from entities.plugin_installation import INSTALLATIONS
from entities.provider_secret import PROVIDER_SECRETS
from entities.release import RELEASES
from entities.session import SESSIONS, SIGN_IN_LINKS
from entities.site import SITES

CLUSTER_CONTENTS: tuple[Kind[Any], ...] = (
    *MIRRORED_KINDS,
    NODE_POOLS,
    MACHINES,
    SITES,
    DOMAINS,
    RELEASES,
    INSTALLATIONS,
    *admission_registration.CONTENTS,
    *agent.CONTENTS,
    *idempotency.CONTENTS,
    *vpn.CONTENTS,
    *vpn_gateway.CONTENTS,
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
    *admission_registration.KINDS,
    *agent.KINDS,
    *idempotency.KINDS,
    *vpn.KINDS,
    *vpn_gateway.KINDS,
    *CLUSTER_CONTENTS,
)

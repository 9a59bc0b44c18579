"""Agents, which connect outward from clusters that the server cannot dial."""

import re
import secrets
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model, now
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden

UPGRADE_CHECK = "agentUpgrade"
PRESENT_FOR = timedelta(seconds=30)
MAX_CONNECTIONS = 8
"""Per cluster. An upgrade needs two, and those of a crashed replica take a moment to expire."""

_TOKEN = re.compile(r"fga_([0-9a-f]{24})_[\w-]+", re.ASCII)


class ClusterAgent(Model):
    """The agent in a cluster."""

    connected: bool = True
    """Whether its tunnel is open."""
    connected_at: datetime
    """When it last opened its tunnel."""
    version: str
    """A checksum of its program, its image and its settings."""
    carries_upgrades: Annotated[bool, Internal] = False


class AgentUpgrade(Model):
    requested_at: datetime = Field(default_factory=now)
    reached: str | None = None
    """The agent's version when the upgrade finished."""


class AgentConnection(Record):
    """An open tunnel. Deleting the record cuts it, on whichever replica it is.

    The sealed part is the `ClusterAccess` by which other replicas reach that one.
    """

    cluster_name: str
    cluster_id: str
    cluster_uid: str
    """The UID of the cluster that the agent actually runs in."""
    version: str
    carries_upgrades: bool = False
    """Whether the agent passes `Upgrade` requests on. That of 0.1.0 does not."""
    refused: bool = False
    """True if the agent was refused because it runs in another cluster than the pinned one."""
    expires_at: datetime = Field(default_factory=lambda: now() + PRESENT_FOR)


class BYOKSetupInstruction(Model):
    """One step of installing a cluster's agent."""

    title: str
    """What the step does."""
    command: str
    """Text to paste into a POSIX shell in which `kubectl` reaches the cluster."""


def needs_upgrade(cluster_name: str) -> str:
    return (
        f"The agent of cluster {cluster_name!r} needs its upgrade before it can carry exec, "
        "attach, cp and port-forward. A member upgrades it with the mutation "
        f'infra_upgradeHelmKloudliteAgent(clusterName: "{cluster_name}").'
    )


def new_cluster_token(cluster_id: str) -> str:
    return f"fga_{cluster_id}_{secrets.token_urlsafe(32)}"


def cluster_id_in(token: str) -> str | None:
    return found[1] if (found := _TOKEN.fullmatch(token)) else None


AGENT_CONNECTIONS = Kind(
    AgentConnection,
    "agent connection",
    "agentConnections",
    name_path="displayName",
    key=(),
    orders={},
    lookups=(("clusterId",),),
    visibility=Hidden.FROM_GUESTS,
)

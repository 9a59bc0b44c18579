"""How many clusters, nodes and devices an account may have."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Model

_Count = Annotated[int | None, Field(ge=0, le=2**31 - 1)]


class Resource(StrEnum):
    CLUSTERS = "clusters"
    NODES = "nodes"
    DEVICES = "devices"


class QuotasIn(Model):
    """An account's own quotas. For one that is left out, the server's default applies."""

    clusters: _Count = None
    """The most clusters, of every kind."""
    nodes: _Count = None
    """The most machines: each pool's `maxCount`, and the control planes of managed clusters."""
    devices: _Count = None
    """The most devices, in all its VPNs."""

    def of(self, resource: Resource) -> int | None:
        limit: int | None = getattr(self, resource)
        return limit


class Quota(Model):
    """What an account has of one thing, and what it may have."""

    used: int
    """What counts against the quota now. It may be above a limit that was lowered."""
    limit: int | None = None
    """Null without a quota."""


class Quotas(Model):
    """An account's quotas, and its use of them."""

    clusters: Quota
    """Clusters of every kind."""
    nodes: Quota
    """Each pool's `maxCount`, and the control-plane machines of managed clusters."""
    devices: Quota
    """Devices, in all its VPNs."""

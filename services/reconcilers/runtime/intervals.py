"""How often sites and machines are looked at, and how long they are given. All in seconds."""

from datetime import datetime

from entities.base import now

BUSY = 1.0
"""Between reads of the database while something is in transition."""
IDLE = 5.0
PENDING = 3.0
"""Between calls to a cloud or a cluster that is working on something."""
LISTING = 30.0
"""Between listings of a settled site."""
FIRST_RETRY = 2.0
LONGEST_RETRY = 120.0
VISIBILITY = 60.0
"""How long a cloud may take to list what it has created."""
JOIN = 20 * 60.0
NOT_READY = 10 * 60.0
"""How long a node may be unready before its machine is lost."""
UNRESPONSIVE = 2 * 60.0
"""How long a node may be unready before a drain stops waiting for its pods."""


def since(moment: datetime) -> float:
    return (now() - moment).total_seconds()

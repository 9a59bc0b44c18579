"""What is wrong with one mirrored object, as far as that object tells."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from entities.base import Model, now

NEVER = datetime(9999, 1, 1, tzinfo=UTC)
BACK_OFF_RESET = timedelta(minutes=10)
"""After a run of this length, a kubelet forgets a container's crashes."""


class ProblemCategory(StrEnum):
    """What sort of problem it is, for programs. Later versions may add values."""

    CHECK_FAILED = "CHECK_FAILED"
    CLUSTER_OFFLINE = "CLUSTER_OFFLINE"
    NODE_NOT_READY = "NODE_NOT_READY"
    NODE_PRESSURE = "NODE_PRESSURE"
    VOLUME_FAILED = "VOLUME_FAILED"
    CLAIM_LOST = "CLAIM_LOST"
    CLAIM_PENDING = "CLAIM_PENDING"
    CRASH_LOOP = "CRASH_LOOP"
    IMAGE_PULL = "IMAGE_PULL"
    CONTAINER_CONFIG = "CONTAINER_CONFIG"
    UNSCHEDULABLE = "UNSCHEDULABLE"
    POD_PENDING = "POD_PENDING"
    POD_NOT_READY = "POD_NOT_READY"
    QUOTA_EXCEEDED = "QUOTA_EXCEEDED"
    PODS_REFUSED = "PODS_REFUSED"
    ROLLOUT_STALLED = "ROLLOUT_STALLED"
    JOB_FAILED = "JOB_FAILED"
    RELEASE_FAILED = "RELEASE_FAILED"
    RELEASE_STUCK = "RELEASE_STUCK"
    CERTIFICATE_EXPIRING = "CERTIFICATE_EXPIRING"
    CERTIFICATE_EXPIRED = "CERTIFICATE_EXPIRED"
    BACKUP_FAILED = "BACKUP_FAILED"


_DATED = (ProblemCategory.CERTIFICATE_EXPIRING, ProblemCategory.RELEASE_STUCK)
"""With another reason, it is of another certificate or revision."""


class Trouble(Model):
    category: ProblemCategory
    reason: str
    since: datetime
    until: datetime = NEVER
    """When it ends by itself. Nothing is written when a container merely keeps running."""
    is_suspected: bool = False
    """The state is often harmless, so it is a problem only if another object confirms it."""

    def continuing(self, before: "Trouble | None") -> "Trouble":
        """With the start of the same trouble, if the object had that when it was last stored."""
        if before is None or before.until < now() - BACK_OFF_RESET:
            return self
        if before.category is not self.category:
            return self
        if self.is_suspected:
            # Until something changes, what was certain stays so.
            return before if before.reason == self.reason else self
        if before.is_suspected or (self.category in _DATED and before.reason != self.reason):
            return self
        return self.model_copy(update={"since": before.since})


def iso(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

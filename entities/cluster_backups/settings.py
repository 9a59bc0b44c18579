"""What a cluster's spec and status say about its backups."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from pydantic import Field

from entities.base import Id, Model
from entities.clouds.bucket import BackupBucket

MAX_KEPT = 100


class BackupSettings(Model):
    """When a cluster is backed up, and for how long. An update keeps what it leaves out."""

    enabled: bool | None = None
    """Whether it is backed up on a schedule, before an upgrade and before deletion. By default
    it is, unless it has an expiry."""
    interval_hours: int | None = Field(default=None, ge=1, le=30 * 24)
    """The time between scheduled backups, up to 720; 6 by default."""
    keep: int | None = Field(default=None, ge=1, le=MAX_KEPT)
    """How many scheduled backups are kept, and how many others, up to 100; 12 by default."""
    keep_days_after_deletion: int | None = Field(default=None, ge=1, le=365)
    """For how long its backups outlive the cluster, up to 365; 14 by default."""
    bucket: BackupBucket | None = None
    """Where new backups are kept; the server's database by default. It is replaced whole."""

    def over(self, stored: "BackupSettings | None") -> Self:
        merged = self.model_validate((stored.document() if stored else {}) | self.document())
        if merged.bucket and not merged.bucket.name:
            merged.bucket = None
        return merged


@dataclass(frozen=True)
class BackupPolicy:
    """`BackupSettings` with their defaults."""

    is_enabled: bool
    interval: timedelta
    keep: int
    after_deletion: timedelta

    @classmethod
    def of(cls, settings: BackupSettings | None, *, expires: bool) -> Self:
        given = settings or BackupSettings()
        return cls(
            is_enabled=not expires if given.enabled is None else given.enabled,
            interval=timedelta(hours=given.interval_hours or 6),
            keep=given.keep or 12,
            after_deletion=timedelta(days=given.keep_days_after_deletion or 14),
        )


class BackupStatus(Model):
    """How a cluster's backups stand."""

    off_because: str | None = None
    """Why it is not backed up unasked; null if it is."""
    scheduled_since: datetime | None = None
    """Since when it has been."""
    last_good_id: Id | None = None
    """The newest backup that can be restored."""
    last_good_at: datetime | None = None
    """When that was taken."""
    last_proven_at: datetime | None = None
    """When the newest backup that a trial restore has read was taken."""
    next_at: datetime | None = None
    """When the next scheduled one is due."""
    problem: str | None = None
    """Set while the latest backup has failed or one is overdue. `unhealthy` lists it."""
    problem_since: datetime | None = None
    """When that began."""

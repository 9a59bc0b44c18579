"""A record's trouble, on its way to becoming a problem or being dismissed."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from entities.base import now, seconds_since
from entities.kubernetes.references import TypedLocalObjectReference
from entities.problems.releases_and_certificates import as_ended
from entities.problems.report import UnhealthyRecord
from entities.problems.trouble import ProblemCategory
from entities.timing import TIMING

Subject = tuple[str | None, str | None, str | None, str]
"""A cluster, a namespace, a Kubernetes kind and a name."""


class Finding(UnhealthyRecord):
    is_suspected: bool = False
    storage_class: str | None = None
    owner: TypedLocalObjectReference | None = None
    creation_time: datetime | None = None
    release_id: str | None = None
    expires_at: datetime | None = None
    job_name: str | None = None
    """The failed Job that `reason` is about."""

    @model_validator(mode="after")
    def _notice_expiry(self) -> Self:
        if self.expires_at and self.expires_at <= now():
            self.category, self.since = ProblemCategory.CERTIFICATE_EXPIRED, self.expires_at
            self.reason = as_ended(self.reason)
        return self

    @property
    def subject(self) -> Subject:
        return self.cluster_name, self.namespace, self.object_kind, self.name

    @property
    def has_lasted(self) -> bool:
        """Whether it has gone on for longer than it does when all is well."""
        return seconds_since(self.since) >= _patience(self.category)


def _patience(category: ProblemCategory) -> float:
    c = ProblemCategory
    if category in (c.IMAGE_PULL, c.CONTAINER_CONFIG, c.QUOTA_EXCEEDED, c.PODS_REFUSED):
        return TIMING.problem_blip
    if category in (c.UNSCHEDULABLE, c.POD_PENDING, c.CLAIM_PENDING):
        return TIMING.problem_pending
    if category in (c.POD_NOT_READY, c.RELEASE_STUCK):
        return TIMING.problem_stuck
    return float("-inf")

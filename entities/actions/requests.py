"""What a caller asks to have done in a cluster."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Model
from entities.errors import BadInput
from entities.names import Line, Name
from entities.records.moment import Moment
from entities.workloads.workload import WorkloadKind

RESTARTED = (WorkloadKind.DEPLOYMENT, WorkloadKind.STATEFUL_SET, WorkloadKind.DAEMON_SET)
SCALED = (WorkloadKind.DEPLOYMENT, WorkloadKind.STATEFUL_SET)


def _checked_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", text):
        raise ValueError("must be 1 to 253 lowercase letters, digits, hyphens or dots")
    return text


_ObjectName = Annotated[str, AfterValidator(_checked_name)]
_Count = Annotated[int, Field(ge=0)]


class ActionRequest(Model):
    cluster_name: Line
    """The cluster's name."""
    name: _ObjectName
    """The object's name."""
    dry_run: bool = False
    """Have the cluster check the change without making it."""


class _WorkloadRequest(ActionRequest):
    namespace: Name
    """The workload's namespace."""
    kind: WorkloadKind
    """The workload's kind."""

    def _require_kind(self, kinds: tuple[WorkloadKind, ...], done: str) -> Self:
        if self.kind not in kinds:
            raise BadInput.at("kind", f"a {self.kind} cannot be {done}; use {', '.join(kinds)}")
        return self


class RestartRequest(_WorkloadRequest):
    @model_validator(mode="after")
    def _has_a_rollout(self) -> Self:
        return self._require_kind(RESTARTED, "restarted")


class ScaleRequest(_WorkloadRequest):
    replicas: _Count
    """How many pods it should have."""
    current_replicas: _Count | None = None
    """Refuse unless `spec.replicas` is this now."""

    @model_validator(mode="after")
    def _has_replicas(self) -> Self:
        return self._require_kind(SCALED, "scaled")


class PodDeletion(ActionRequest):
    namespace: Name
    """The pod's namespace."""
    uid: Annotated[Line, Field(min_length=1)] | None = None
    """Delete only the pod with this `metadata.uid`, and not a later one of its name."""
    grace_period_seconds: _Count | None = None
    """In place of the pod's own. 0 removes it at once, although its containers may still run."""


class DrainRequest(ActionRequest):
    force: bool = False
    """Also evict pods that no controller will replace."""
    delete_empty_dir_data: bool = False
    """Also evict pods with `emptyDir` volumes, whose data is lost."""
    grace_period_seconds: _Count | None = None
    """In place of each pod's own."""
    started_at: Moment | None = None
    """From the last answer, to go on with that drain. Pods that were created later are left,
    since one that ignores the cordon would come back after each eviction."""

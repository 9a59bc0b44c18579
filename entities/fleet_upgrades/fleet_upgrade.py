"""The record of a fleet upgrade, and what callers send for it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from entities.base import Internal, Model
from entities.errors import BadInput, Violation
from entities.labels import Selector
from entities.names import Line
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.kind import Kind
from entities.records.readiness import by_checks
from entities.records.record import CreatedOrUpdatedBy, MetadataIn
from entities.records.search import Matches, MatchFilterIn, NamedSearch, OneOf
from entities.records.status import ReconciledRecord, Status
from entities.records.visibility import Hidden
from entities.rollouts.policy import (
    ONLY_STAGE,
    RolloutFailureAction,
    RolloutPolicy,
    RolloutStage,
    Stages,
)
from entities.rollouts.progress import RolloutPhase, RolloutProgress

PATIENCE_SECONDS = 600
"""How long a cluster whose upgrade is done may be unhealthy before it has failed."""


class FleetUpgradeSpec(Model):
    """Which version, for which clusters, and in which order."""

    version: str
    """The series or the release that they are to run."""
    cluster_selector: str
    """The managed and hosted clusters to upgrade."""
    stages: list[RolloutStage] = Field(default_factory=list)
    """Their order. Without any, they are the one stage `all`."""
    max_failures: int = 0
    """How many clusters may fail before the rollout stops."""

    @property
    def policy(self) -> RolloutPolicy:
        stages = self.stages or [ONLY_STAGE]
        return RolloutPolicy(stages, self.max_failures, RolloutFailureAction.STOP, PATIENCE_SECONDS)


class FleetUpgradeStatus(Status):
    """What the server last saw of a fleet upgrade."""

    rollout: RolloutProgress = Field(default_factory=RolloutProgress)
    """How far the present revision has come."""


class FleetUpgrade(ReconciledRecord):
    """An upgrade of the Kubernetes of many clusters, in stages."""

    spec: FleetUpgradeSpec
    """Which version, for which clusters, and in which order."""
    status: FleetUpgradeStatus = Field(default_factory=FleetUpgradeStatus)
    """What the server last saw."""
    requested_by: CreatedOrUpdatedBy
    """Who last changed the spec. Each cluster is changed in their name."""
    is_operators: Annotated[bool, Internal] = False
    """Whether they may use the clusters that run on the server's machine."""
    carried_out: Annotated[dict[str, str], Internal] = Field(default_factory=dict)
    """By cluster id, the last attempt that was written to that cluster."""


def _checked_version(text: str) -> str:
    if not re.fullmatch(r"v?1\.[1-9]\d(\.(0|[1-9]\d?))?", text, re.ASCII):
        raise ValueError("must be a series such as 1.36, or a release such as 1.36.5")
    return text


class FleetUpgradeSpecIn(Model):
    """Which version, for which clusters, and in which order. An update keeps what it leaves out."""

    version: Annotated[Line, AfterValidator(_checked_version)] | None = None
    """A series such as `1.36`, or a release such as `1.36.5`. Required at first."""
    cluster_selector: Selector | None = None
    """The managed and hosted clusters to upgrade; empty for all. Required at first."""
    stages: Stages | None = None
    """Replaces the stages. A cluster is in the first that selects it."""
    max_failures: int | None = Field(default=None, ge=0)
    """How many clusters may fail before the rollout stops; none by default."""

    def laid_over(self, stored: FleetUpgradeSpec | None) -> FleetUpgradeSpec:
        merged = (stored.document() if stored else {}) | self.model_dump(exclude_none=True)
        BadInput.raise_for(
            Violation(path, "is required for a new fleet upgrade")
            for path in ("version", "clusterSelector")
            if path not in merged
        )
        return FleetUpgradeSpec.model_validate(merged)


class FleetUpgradeIn(Model):
    """An upgrade of many clusters. An update keeps whatever it leaves out."""

    display_name: Line | None = None
    """The name to show to people; `metadata.name` by default."""
    metadata: MetadataIn
    """The name and labels."""
    spec: FleetUpgradeSpecIn = Field(default_factory=FleetUpgradeSpecIn)
    """Which version, for which clusters, and in which order."""


class SearchFleetUpgrades(NamedSearch):
    """Filters for fleet upgrades; all must match."""

    phase: Annotated[MatchFilterIn | None, Matches("status.rollout.phase", OneOf(RolloutPhase))] = (
        None
    )
    """Matches `status.rollout.phase`."""


FLEET_UPGRADES = Kind(FleetUpgrade, "fleet upgrade", "fleetupgrades", visibility=Hidden.FROM_GUESTS)
FLEET_UPGRADE = PublicKind(
    FLEET_UPGRADES,
    by_checks(lambda _record, _check: True),
    # Not the selector or the stages: without them, everything would be upgraded unapproved.
    ManifestKind(FleetUpgradeIn, ("upgrade",), reverts={"spec.maxFailures": 0}),
)

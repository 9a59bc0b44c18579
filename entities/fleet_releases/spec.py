"""What a caller asks of a fleet release: a release's settings, and where and how to roll it out."""

from typing import Annotated, Any

from pydantic import Field

from entities.base import HelmValues, Model
from entities.labels import Selector
from entities.releases.spec import HelmChartSpec, HelmChartSpecIn, ReleaseSecrets, ValuesMap
from entities.rollouts.policy import (
    ONLY_STAGE,
    RolloutFailureAction,
    RolloutPolicy,
    RolloutStage,
    Stages,
)

MAX_OVERRIDES = 200


class ValuesOverride(Model):
    """Values for some of a fleet release's clusters."""

    cluster_selector: Selector
    """The clusters that get them."""
    values: Annotated[ValuesMap, HelmValues] = Field(repr=False)
    """Laid over those before them, as by a further `-f`. Viewers get the mask."""


class FleetReleaseSpec(HelmChartSpec):
    """What to install, where, and in which order."""

    cluster_selector: str = ""
    """The clusters that get it."""
    overrides: list[ValuesOverride] = Field(default_factory=list)
    """Further values for some of them, in order."""
    stages: list[RolloutStage] = Field(default_factory=list)
    """The order in which they get each revision. Without any, they are the one stage `all`."""
    max_failures: int = 0
    """How many clusters may fail before the rollout stops."""
    on_failure: RolloutFailureAction = RolloutFailureAction.STOP
    """What happens when more have."""

    @property
    def policy(self) -> RolloutPolicy:
        stages = self.stages or [ONLY_STAGE]
        return RolloutPolicy(stages, self.max_failures, self.on_failure, self.timeout_seconds)

    def of_release(self) -> HelmChartSpec:
        return HelmChartSpec.model_validate(self.model_dump(include={*HelmChartSpec.model_fields}))


class FleetSecrets(ReleaseSecrets):
    override_values: list[dict[str, Any]] = Field(default_factory=list, repr=False)
    """One for each of `overrides`."""


class FleetReleaseSpecIn(HelmChartSpecIn):
    """What to install, where, and in which order. An update keeps what it leaves out or sends as
    `********`. Texts in values can hold `${cluster.name}` and `${cluster.labels.KEY}`."""

    cluster_selector: Selector | None = None
    """The clusters that get it, also later ones; empty for all. Required at first."""
    overrides: list[ValuesOverride] | None = Field(default=None, max_length=MAX_OVERRIDES)
    """Replaces the list of further values for some clusters. All that match apply, in order."""
    stages: Stages | None = None
    """Replaces the stages. A cluster is in the first that selects it."""
    max_failures: int | None = Field(default=None, ge=0)
    """How many clusters may fail before the rollout stops; none by default."""
    on_failure: RolloutFailureAction | None = None
    """What happens when more have; `STOP` by default."""

    def of_release(self) -> HelmChartSpecIn:
        given = {name: getattr(self, name) for name in HelmChartSpecIn.model_fields}
        return HelmChartSpecIn.model_construct(**given)

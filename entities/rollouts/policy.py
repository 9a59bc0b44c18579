"""What a caller asks of a rollout: its stages, and what a failure does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Model
from entities.errors import BadInput
from entities.labels import Selector, selects
from entities.names import Name

MAX_STAGES = 50
MAX_SOAK_SECONDS = 30 * 24 * 3600


class RolloutFailureAction(StrEnum):
    """What happens once too many clusters have failed. `STOP` starts no more, and `ROLL_BACK` also
    returns the changed ones to what they had."""

    STOP = "STOP"
    ROLL_BACK = "ROLL_BACK"


class RolloutStage(Model):
    """Clusters that are changed together, once the stages before them are done."""

    name: Name
    """A lowercase DNS label."""
    cluster_selector: Selector = ""
    """Its clusters, less those of earlier stages; empty for all that are left."""
    max_concurrent: int | None = Field(default=None, ge=1)
    """How many are changed at once; one by default. A cluster that is soaking does not count."""
    max_concurrent_percent: int | None = Field(default=None, ge=1, le=100)
    """The same as a share of its clusters, rounded up."""
    soak_seconds: int = Field(default=0, ge=0, le=MAX_SOAK_SECONDS)
    """How long each must stay healthy before it is done. The third lapse fails it."""
    approval: bool = False
    """Whether each revision waits for somebody to approve it for this stage."""

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.max_concurrent and self.max_concurrent_percent:
            raise BadInput.at("maxConcurrentPercent", "cannot be combined with maxConcurrent")
        return self

    def at_once(self, clusters: int) -> int:
        share = math.ceil(clusters * (self.max_concurrent_percent or 0) / 100)
        return self.max_concurrent or max(1, share)


def _distinct(stages: list[RolloutStage]) -> list[RolloutStage]:
    for at, stage in enumerate(stages):
        if any(each.name == stage.name for each in stages[:at]):
            raise ValueError(f"has two stages named {stage.name!r}")
        if at and not stages[at - 1].cluster_selector.strip():
            raise ValueError(
                f"leaves no cluster for {stage.name!r}, because {stages[at - 1].name!r} has no "
                "clusterSelector and so takes all; give it one"
            )
    return stages


Stages = Annotated[list[RolloutStage], Field(max_length=MAX_STAGES), AfterValidator(_distinct)]
ONLY_STAGE = RolloutStage(name="all")


@dataclass(frozen=True)
class RolloutPolicy:
    stages: Sequence[RolloutStage]
    max_failures: int
    on_failure: RolloutFailureAction
    patience_seconds: int
    """How long a started cluster may be unhealthy before it has failed."""

    def stage_of(self, labels: Mapping[str, str] | None) -> RolloutStage | None:
        return next((it for it in self.stages if selects(it.cluster_selector, labels)), None)

    def soak_seconds(self, stage: str | None) -> int:
        return next((it.soak_seconds for it in self.stages if it.name == stage), 0)

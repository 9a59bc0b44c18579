"""A record's checks as a typed list."""

from datetime import datetime

from entities.base import Document, Model
from entities.records.readiness import WaitCheckState
from entities.records.status import Check


class CheckResult(Model):
    """One step on the way to being ready, and how it last went."""

    name: str
    """The step's key in `checks`."""
    title: str
    """The step's name for people."""
    description: str | None = None
    """What the step does."""
    debug: bool = False
    """True for steps that only matter when debugging."""
    hide: bool = False
    """True for steps that a dashboard should not show."""
    state: WaitCheckState
    """How far it had come at `generation`."""
    message: str
    """What the step is doing, or what it found."""
    error: str
    """Why it failed; empty if it did not."""
    reason: str
    """The class of a failure or a remark, for programs: `DNS`, `TLS`, `PERMISSION` and so on."""
    started_at: datetime
    """Since when the step has been in this state."""
    generation: int
    """The `recordVersion` that it last ran for."""


def check_results(status: Document) -> list[Document]:
    """From `checks` as the caller is shown them, so that whatever masks those masks these."""
    checks = {name: Check.model_validate(each) for name, each in status["checks"].items()}
    return [
        step | check.document() | {"state": WaitCheckState[check.state.name]}
        for step in status["checkList"]
        if (check := checks.get(step["name"]))
    ]

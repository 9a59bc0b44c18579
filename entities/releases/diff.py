"""What a change to a release would do."""

from pydantic import Field

from entities.base import Model
from entities.records.status import ResourceRef
from entities.releases.rendered_diff import ChangeType


class HelmResourceChange(Model):
    """What would happen to one object."""

    resource: ResourceRef
    """The object."""
    change: ChangeType
    """Whether it would be added, changed or removed."""
    diff: str
    """A unified diff of its YAML. The contents of Secrets are hidden."""


class HelmFieldConflict(Model):
    """A field that somebody else has set, and that the chart would overwrite."""

    resource: ResourceRef
    """Its object."""
    path: str
    """Such as `spec.replicas`."""
    manager: str
    """The field manager that owns it."""

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.resource.name}: {self.path}, set by {self.manager}"


class HelmReleaseDiff(Model):
    """How a proposed release differs from the live objects."""

    chart_version: str
    """The version of the chart that would be deployed."""
    changes: list[HelmResourceChange]
    """The objects that differ, CRDs included; empty if none does."""
    deploys: bool = True
    """False if Helm would not run. `changes` is then the drift, which a repair undoes."""
    conflicts: list[HelmFieldConflict] = Field(default_factory=list)
    """The fields of other managers among the changes."""
    refusals: list[str] = Field(default_factory=list)
    """What else would stop the deploy: invalid objects, and an adoption that deletes some."""
    is_blocked: bool = False
    """True if there are `refusals`, or `conflicts` while `forceConflicts` is off."""
    warnings: list[str] = Field(default_factory=list)
    """CRDs that would stay outdated, and refusals whose cause a hook or a script may remove."""

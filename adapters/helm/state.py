"""What is known of a release."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from entities.records.status import ResourceRef
from entities.releases.diff import HelmFieldConflict
from entities.releases.policies import HelmApplyMethod
from entities.releases.rendered_diff import ObjectChange

INTERRUPTED = "Interrupted: Helm stopped before it finished"
_FAILURE = re.compile(
    rf'(Release|Upgrade|Rollback) "[^"]*" failed|{INTERRUPTED}|Initial install underway'
    r"|Preparing upgrade"
)


@dataclass(frozen=True)
class Writing:
    """How Helm writes a release's objects."""

    method: HelmApplyMethod = HelmApplyMethod.AUTO
    force_conflicts: bool = False

    def is_server_side(self, like: "Revision | None") -> bool:
        if self.method is HelmApplyMethod.AUTO:
            return like is None or like.is_server_side
        return self.method is HelmApplyMethod.SERVER_SIDE

    def flags(self, like: "Revision | None") -> list[str]:
        if not self.is_server_side(like):
            return ["--server-side=false"]
        return ["--server-side=true", *(["--force-conflicts"] if self.force_conflicts else [])]


@dataclass(frozen=True)
class Revision:
    revision: int
    status: str
    """Helm's word: `deployed`, `superseded`, `failed`, `uninstalling`, `uninstalled`,
    `pending-install`, `pending-upgrade`, `pending-rollback` or `unknown`."""
    chart_name: str
    chart_version: str
    app_version: str
    description: str
    updated: datetime
    labels: dict[str, str]
    """Without Helm's own. An upgrade inherits them, and a rollback restores its target's."""
    is_server_side: bool
    digest: str
    """Of all that Helm acts on. A rollback's is that of its target."""

    @property
    def has_worked(self) -> bool:
        """Helm also calls a failed revision superseded, after a rollback or a first success."""
        if self.status == "superseded":
            return not _FAILURE.match(self.description)
        return self.status == "deployed"

    @property
    def is_pending(self) -> bool:
        return self.status.startswith("pending-")


@dataclass(frozen=True)
class ReleaseState(Revision):
    notes: str = field(repr=False)
    manifest: str = field(repr=False)
    """Without hooks, and with the contents of Secrets."""
    resources: list[ResourceRef]


@dataclass(frozen=True)
class Drift:
    correction: ObjectChange
    fields: tuple[str, ...] = ()
    """Paths such as `spec.template.spec.containers[0].image`."""

    @property
    def resource(self) -> ResourceRef:
        return self.correction.resource

    @property
    def missing(self) -> bool:
        return self.correction.live is None


@dataclass(frozen=True)
class Rendering:
    manifest: str = field(repr=False)
    may_run_hooks_first: bool = True
    """Such a hook can change the cluster before Helm writes the manifest."""
    hooks: str = field(default="", repr=False)
    """The manifest of the chart's own hooks, other than its tests."""


@dataclass(frozen=True)
class Refusal:
    """The cluster's answer to the dry run of one write."""

    resource: ResourceRef
    message: str
    is_certain: bool
    """True if Helm's own write will fail too, because the object is at fault."""

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.resource.name}: {self.message}"


@dataclass
class Forecast:
    changes: list[ObjectChange] = field(default_factory=list)
    """Also of the objects that stay as they are."""
    conflicts: list[HelmFieldConflict] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def deleted(self) -> list[ResourceRef]:
        return [each.resource for each in self.changes if each.proposed is None]

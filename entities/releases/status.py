"""What the server saw of a Helm release.

The stored status is what viewers may read. Whatever can quote a value is in the sealed
`ReleaseReport`, which is laid over it for members.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Internal, Model
from entities.records.record import Sealed
from entities.records.status import ResourceRef, Status


class Step(StrEnum):
    """The checks other than the hooks."""

    DEPENDENCIES = "dependencies"
    CONNECTION = "connection"
    VALUES = "values"
    CHART = "chart"
    DEPLOY = "deploy"
    DRIFT = "drift"
    UNINSTALL = "uninstall"


RECURRING_STEPS = (Step.CONNECTION, Step.VALUES, Step.DRIFT)
"""Those that go on after a rollout has finished. Their failure is then not the rollout's."""


class HelmRevision(Model):
    """One entry of a release's history."""

    revision: int
    """Its number, for `infra_rollbackHelmRelease`."""
    status: str
    """Helm's word for it, such as `deployed`, `superseded` or `failed`."""
    chart_name: str
    """The chart that it installed."""
    chart_version: str
    """The chart's version."""
    app_version: str = ""
    """The version of the software in the chart."""
    updated: datetime | None = None
    """When Helm made it."""
    has_worked: bool | None = None
    """False if it failed or never finished, so that it cannot be rolled back to."""
    description: str = ""
    """Helm's account of it. Empty for viewers."""


class Repository(Model):
    url: str
    plain_http: bool
    sealed_url_id: str | None = None
    digest: str | None = None


class ChartCrd(Model):
    """One of the CRDs under a chart's `crds/`."""

    name: str
    digest: str
    """Of its spec in a cluster that has the chart's."""
    obstacle: str = ""
    """Why the cluster did not get the chart's."""

    @property
    def ref(self) -> ResourceRef:
        return ResourceRef(
            api_version="apiextensions.k8s.io/v1", kind="CustomResourceDefinition", name=self.name
        )


class Ledger(Model):
    """What the reconciler must remember across restarts. Rollouts are named by their number."""

    started: int = 0
    """The last rollout that reached the cluster."""
    finished: int = 0
    abandoned: int = 0
    """The last rollout that failed permanently."""
    failures: int = 0
    """Temporary failures in a row."""
    resolved_for: list[str] = Field(default_factory=list)
    """The chart fields that `resolvedVersion` belongs to."""
    adopted_version: str | None = None
    """The version that an adoption kept. It also outlasts a change of the repository."""
    adopted_revision: int | None = None
    """The revision that was deployed when somebody else's release was taken over."""
    repositories: dict[str, Repository] = Field(default_factory=dict)
    """By rollout label, where the charts of past revisions came from. Helm does not record that."""
    revision: int = 0
    """The revision that matches the spec."""
    deployed_at: datetime | None = None
    """When Helm made it. Helm's numbers start again after an uninstall."""
    digest: str | None = None
    """Of Helm's record of it."""
    repaired: int = 0
    completed: int = 0
    versions_checked_at: datetime | None = None
    versions_checked_for: int = 0
    """The `recordVersion` at that time."""
    crds: list[ChartCrd] | None = None
    """None until the chart has been looked at."""
    trusted: list[str] = Field(default_factory=list)
    """The digests of Helm's records that nobody with fewer rights than the release has written."""
    used_hooks: bool = False
    uninstalling: bool = False


class HelmChartStatus(Status):
    """What the server last saw of a release."""

    release_status: str = ""
    """Helm's word for the latest revision, such as `deployed` or `failed`; empty without one."""
    release_notes: str = ""
    """The chart's notes. Empty for viewers."""
    revision: int | None = None
    """The latest revision."""
    resolved_version: str | None = None
    """The version that `spec.chartVersion` came to, which is wanted but may not be deployed. It
    stays until a chart field changes, or `infra_upgradeHelmRelease` is called."""
    deployed_version: str | None = None
    """The chart's version in the revision that is deployed; null without one."""
    available_version: str | None = None
    """A version newer than `resolvedVersion` that `spec.chartVersion` allows, if there is one."""
    chart_digest: str | None = None
    """The digest of the archive of `resolvedVersion`."""
    drifted: bool = False
    """True when the cluster differs from what was deployed. The check `drift` says how."""
    drifted_resources: list[ResourceRef] = Field(default_factory=list)
    """The objects that were changed or deleted behind the server's back."""
    outdated_crds: list[str] = Field(default_factory=list)
    """The CRDs that differ from those under the chart's `crds/`. The check `drift` says why."""
    last_drift_correction: datetime | None = None
    """When drift was last undone."""
    ledger: Annotated[Ledger, Internal] = Field(default_factory=Ledger)
    report: Annotated[Sealed | None, Internal] = None


class SourcesRead(Model):
    """What `valuesFrom` held. It is sealed, since a digest lets a short password be guessed."""

    rollout: str
    digest: str = Field(repr=False)


class ReleaseReport(Model):
    sources_read: SourcesRead | None = None
    notes: str = Field(default="", repr=False)
    details: dict[str, str] = Field(default_factory=dict, repr=False)
    """By check."""
    descriptions: dict[int, str] = Field(default_factory=dict, repr=False)
    """By revision."""

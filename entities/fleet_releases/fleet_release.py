"""The record of a fleet release."""

from typing import Annotated

from pydantic import Field

from entities.base import Document, Internal, Model
from entities.fleet_releases.spec import FleetReleaseSpec, FleetReleaseSpecIn
from entities.names import Line
from entities.records.kind import NAME, Kind
from entities.records.record import MetadataIn
from entities.records.search import BOOLEAN, Matches, MatchFilterIn, NamedSearch, OneOf
from entities.records.status import ReconciledRecord, Status
from entities.records.visibility import Hidden
from entities.releases.release import HelmRelease, OwningFleetRelease
from entities.rollouts.progress import RolloutPhase, RolloutProgress

OWNER_ID, ATTEMPT = "fleetRelease.ownerId", "fleetRelease.attempt"


class FleetReleaseStatus(Status):
    """What the server last saw of a fleet release."""

    resolved_version: str | None = None
    """The version that `spec.chartVersion` came to, for all stages. It stays until a chart field
    changes, or `infra_upgradeFleetRelease` is called."""
    chart_digest: str | None = None
    """The digest of that version's archive. Every cluster gets exactly this."""
    rollout: RolloutProgress = Field(default_factory=RolloutProgress)
    """How far the present revision has come."""


class FleetRelease(ReconciledRecord):
    """A chart that is kept on every cluster that matches. It owns a release of its name in each."""

    spec: FleetReleaseSpec
    """What to install, where, and in which order."""
    status: FleetReleaseStatus = Field(default_factory=FleetReleaseStatus)
    """What the server last saw."""
    is_operators: Annotated[bool, Internal] = False
    """Whether it may reach the clusters that run on the server's machine."""

    def as_release(self, cluster_name: str = "", cluster_id: str = "") -> HelmRelease:
        """A new release with its settings, but without its secrets."""
        release = HelmRelease(
            account_name=self.account_name,
            created_by=self.last_updated_by,
            display_name=self.display_name,
            metadata=MetadataIn.model_construct(
                name=self.metadata.name, namespace=self.metadata.namespace
            ).metadata(),
            cluster_name=cluster_name,
            cluster_id=cluster_id,
            spec=self.spec.of_release(),
            fleet_release=self.as_owner(),
        )
        release.status.resolved_version = self.status.resolved_version
        release.status.chart_digest = self.status.chart_digest
        release.status.ledger.resolved_for = release.spec.chart
        return release

    def as_owner(self) -> OwningFleetRelease:
        revision = self.status.rollout.revision
        return OwningFleetRelease(
            name=self.metadata.name, revision=revision, owner_id=self.id, attempt=""
        )

    @property
    def owned(self) -> Document:
        """The query for its releases."""
        return {NAME: self.metadata.name, OWNER_ID: self.id}

    def owns(self, release: HelmRelease) -> bool:
        return release.fleet_release is not None and release.fleet_release.owner_id == self.id


class FleetReleaseIn(Model):
    """A chart to keep on many clusters. An update keeps whatever it leaves out."""

    display_name: Line | None = None
    """The name to show to people; `metadata.name` by default."""
    metadata: MetadataIn
    """The name and the namespace of its releases. The namespace is `default` unless given."""
    spec: FleetReleaseSpecIn = Field(default_factory=FleetReleaseSpecIn)
    """What to install, where, and in which order."""


class SearchFleetReleases(NamedSearch):
    """Filters for fleet releases; all must match."""

    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""
    chart_name: Annotated[MatchFilterIn | None, Matches("spec.chartName")] = None
    """Matches the chart's name."""
    phase: Annotated[MatchFilterIn | None, Matches("status.rollout.phase", OneOf(RolloutPhase))] = (
        None
    )
    """Matches `status.rollout.phase`."""


FLEET_RELEASES = Kind(FleetRelease, "fleet release", "fleetreleases", visibility=Hidden.FROM_GUESTS)

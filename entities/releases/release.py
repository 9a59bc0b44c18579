"""Helm releases: a chart that is kept installed in a cluster."""

from secrets import token_hex
from typing import Annotated, Any

from pydantic import Field

from entities.base import Deprecated, Internal, Model
from entities.errors import BadInput
from entities.names import Line
from entities.records.kind import NAME, Kind
from entities.records.record import MetadataIn
from entities.records.search import BOOLEAN, Matches, MatchFilterIn, NamedSearch
from entities.records.status import ReconciledRecord
from entities.records.visibility import InCluster
from entities.releases.identity import ReleaseIdentity, ReleaseRunAs
from entities.releases.spec import HelmChartSpec, HelmChartSpecIn
from entities.releases.status import HelmChartStatus, HelmRevision

DEFAULT_NAMESPACE = "default"
OWNER_LABEL = "fleetgraph.io/release"
"""On Helm's revisions and on the hooks' objects: the id of the record that they belong to."""
ROLLOUT_LABEL = "fleetgraph.io/rollout"


class TemplateOrigin(Model):
    """A service template."""

    category: str
    """Its category."""
    name: str
    """Its name in the category."""


class OwningFleetRelease(Model):
    """The fleet release that a release belongs to."""

    name: str
    """Its name, which is also the release's."""
    revision: int
    """The revision of it that the release was last given; 0 for what it had before."""
    owner_id: Annotated[str, Internal]
    attempt: Annotated[str, Internal]
    own_values_until: Annotated[int | None, Internal] = None
    """The last revision in which it had the values that it was adopted with."""


class DispatchAddr(Model):
    """The address of an agent."""

    account_name: str
    """Its account."""
    cluster_name: str
    """Its cluster."""


class Rollout(Model):
    """One request to change the cluster. An edit that would not affect the cluster creates none."""

    number: int = 1
    token: str = ""
    """Keeps labels unique: a restore rewinds the number, but the cluster keeps later rollouts."""
    rollback_to: int | None = None
    rollback_from: int = 0
    skip_hooks: bool = False
    may_use_server_rights: bool = False
    """For an uninstall, if the release's own have ended or are too few."""

    @property
    def label(self) -> str:
        """Its name in the cluster. A record's first rollout, and those of 0.1.0, have no token."""
        return f"{self.number}-{self.token}" if self.token else str(self.number)

    def next(self, **fields: Any) -> "Rollout":
        return Rollout(number=self.number + 1, token=token_hex(8), **fields)


class HelmRelease(ReconciledRecord):
    """A chart that is kept installed in a cluster."""

    api_version: str | None = None
    """As the caller sent it; it has no effect."""
    kind: str | None = None
    """As the caller sent it; it has no effect."""
    cluster_name: str
    """The cluster that holds the release."""
    spec: HelmChartSpec
    """What to install, and how."""
    status: HelmChartStatus = Field(default_factory=HelmChartStatus)
    """What the server last saw."""
    history: list[HelmRevision] = Field(default_factory=list)
    """The revisions that Helm keeps, oldest first, as the server last saw them."""
    template: TemplateOrigin | None = None
    """The service template that the release was made from."""
    fleet_release: OwningFleetRelease | None = None
    """Its owner, if it has one. It is then changed only through that."""
    runs_as: ReleaseIdentity | None = None
    """The limited rights that it runs with; null if it has the server's own in the cluster."""
    dispatch_addr: Annotated[
        DispatchAddr | None, Deprecated("There are no agents to dispatch to.")
    ] = None
    """Always null."""
    cluster_id: Annotated[str, Internal]
    rollout: Annotated[Rollout, Internal] = Field(default_factory=Rollout)
    repairs: Annotated[int, Internal] = 0
    """The number of repairs that were requested."""
    completions: Annotated[int, Internal] = 0
    """Likewise, the repairs that only create missing objects again."""
    wide_dependencies: Annotated[list[str], Internal] = Field(default_factory=list)
    """The names in `spec.dependsOn` that may be in any namespace, whatever the release's rights."""
    waits_if_pods_run: Annotated[bool, Internal] = False
    """Whether the first deploy turns `spec.wait` off if the cluster cannot run pods."""

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or DEFAULT_NAMESPACE

    @property
    def groups(self) -> frozenset[str] | None:
        """None for the server's own rights."""
        return frozenset(self.runs_as.groups) if self.runs_as else None

    @property
    def is_rolled_out(self) -> bool:
        return self.status.ledger.finished == self.rollout.number

    @property
    def is_to_be_repaired(self) -> bool:
        return self.status.ledger.repaired != self.repairs

    @property
    def is_to_be_completed(self) -> bool:
        return self.status.ledger.completed != self.completions

    def end_repairs(self) -> None:
        self.status.ledger.repaired, self.status.ledger.completed = self.repairs, self.completions

    @property
    def corrects_drift(self) -> bool:
        return self.spec.correct_drift or self.is_to_be_repaired

    @property
    def pinned_version(self) -> str | None:
        is_current = self.status.ledger.resolved_for == self.spec.chart
        return self.status.resolved_version if is_current else None


class HelmReleaseIn(Model):
    """A chart to keep installed. An update keeps whatever it leaves out."""

    api_version: Line | None = None
    """Stored, with no effect."""
    kind: Line | None = None
    """Stored, with no effect."""
    display_name: Line | None = None
    """The name to show to people; `metadata.name` by default."""
    metadata: MetadataIn | None = None
    """Required. The namespace is `default` unless given, is created, and never changes."""
    spec: HelmChartSpecIn = Field(default_factory=HelmChartSpecIn)
    """What to install, and how."""
    run_as: ReleaseRunAs | None = None
    """Without it, a new release gets your rights, and a change never adds to a release's."""

    @property
    def named(self) -> MetadataIn:
        if self.metadata is None:
            raise BadInput.at("release.metadata", "is required: it holds the release's name")
        return self.metadata


class SearchHelmRelease(NamedSearch):
    """Filters for releases; all must match."""

    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""
    namespace: Annotated[MatchFilterIn | None, Matches("metadata.namespace")] = None
    """Matches the namespace."""
    chart_name: Annotated[MatchFilterIn | None, Matches("spec.chartName")] = None
    """Matches the chart's name."""
    drifted: Annotated[MatchFilterIn | None, Matches("status.drifted", BOOLEAN)] = None
    """Matches `status.drifted`."""


RELEASES = Kind(
    HelmRelease,
    "release",
    "releases",
    key=("clusterName", NAME),
    unique=(("clusterName", "metadata.namespace", "spec.releaseName"),),
    index_prefixes=((), ("clusterName",), ("clusterName", "metadata.namespace")),
    lookups=(("clusterName", "spec.dependsOn"),),
    visibility=InCluster(namespace="metadata.namespace"),
)

"""Every Helm release of a cluster, whoever installed it, at its latest revision."""

from datetime import datetime
from typing import Annotated

from entities.base import Document, Internal, Model, value_at
from entities.mirror.descriptor import (
    IN_NAMESPACE,
    NAMESPACE,
    ByNamespace,
    MirroredRecord,
    Source,
    mirrored_kind,
    public_kind,
)
from entities.records.kind import NAME
from entities.records.search import Matches, MatchFilterIn, OneOf
from entities.releases.release import DEFAULT_NAMESPACE

CHART_NAME, CHART_VERSION = "spec.chartName", "spec.chartVersion"
RELEASE_STATUS, OWNER_ID = "status.releaseStatus", "status.ownerId"
RELEASE_STATUSES = (
    *("deployed", "failed", "superseded", "uninstalled", "uninstalling", "unknown"),
    *("pending-install", "pending-rollback", "pending-upgrade"),
)


class InstalledChart(Model):
    """The chart of a revision. Its fields are null if Helm's record cannot be read."""

    chart_name: str | None = None
    """The chart's name. Helm does not record its repository."""
    chart_version: str | None = None
    """The chart's version."""
    app_version: str | None = None
    """The version of the application, if the chart gives one."""


class InstalledReleaseStatus(Model):
    """What Helm has recorded of the latest revision."""

    release_status: str = "unknown"
    """As Helm prints it, such as `deployed`, `failed` or `pending-upgrade`."""
    revision: int
    """The revision's number."""
    first_deployed_at: datetime | None = None
    """When the release was installed."""
    last_deployed_at: datetime | None = None
    """When this revision was begun."""
    uninstalled_at: datetime | None = None
    """When it was uninstalled with `--keep-history`."""
    is_readable: bool = True
    """False if Helm's record is damaged. Its labels then give the status."""
    owner_id: Annotated[str | None, Internal] = None
    """The `HelmRelease` that the revision's label names, which may no longer exist."""
    read_from: Annotated[str, Internal] = ""
    """The UID and version of the Secret, which is not fetched again until they change."""


class InstalledRelease(MirroredRecord):
    """A Helm release in a cluster, whoever installed it. Its values, manifest, notes and
    description are never mirrored."""

    spec: InstalledChart
    """Its chart."""
    status: InstalledReleaseStatus
    """Its latest revision."""


class SearchInstalledReleases(ByNamespace):
    """Filters for installed releases; all must match."""

    chart_name: Annotated[MatchFilterIn | None, Matches(CHART_NAME)] = None
    """Matches `spec.chartName`."""
    chart_version: Annotated[MatchFilterIn | None, Matches(CHART_VERSION)] = None
    """Matches `spec.chartVersion`."""
    app_version: Annotated[MatchFilterIn | None, Matches("spec.appVersion")] = None
    """Matches `spec.appVersion`."""
    release_status: Annotated[
        MatchFilterIn | None, Matches(RELEASE_STATUS, OneOf(RELEASE_STATUSES))
    ] = None
    """Matches `status.releaseStatus`."""


def is_managed_by(installed: Document, release: Document) -> bool:
    """Whoever may write Secrets can forge the label, so the record must also name this release."""
    ours = ("id", "clusterName", "spec.releaseName")
    theirs = (OWNER_ID, "clusterName", NAME)
    return namespace_of(release) == value_at(installed, NAMESPACE) and all(
        value_at(release, one) == value_at(installed, other)
        for one, other in zip(ours, theirs, strict=True)
    )


def namespace_of(release: Document) -> str:
    return value_at(release, NAMESPACE) or DEFAULT_NAMESPACE


_SOURCE = Source(
    "v1",
    "secrets",
    "InstalledRelease",
    "installedreleases",
    "Mirror Helm releases",
    {"labelSelector": "owner=helm"},
    metadata_only=True,
)
INSTALLED_RELEASES = mirrored_kind(
    InstalledRelease,
    "installed release",
    sources=(_SOURCE,),
    namespaced=True,
    index_prefixes=((), ("clusterName",), IN_NAMESPACE, (CHART_NAME,), (RELEASE_STATUS,)),
)
INSTALLED_RELEASE = public_kind(
    INSTALLED_RELEASES, "Be deployed", lambda it: value_at(it, RELEASE_STATUS) == "deployed"
)

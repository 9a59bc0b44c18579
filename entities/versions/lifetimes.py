"""What is about to run out in a cluster: its version's support, its certificates, its backups."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum

from entities.base import Document, Model, value_at
from entities.records.kind import NAME
from entities.versions.table import VersionTable
from entities.versions.version import parsed, reported

LIFETIME_PATHS = (
    NAME,
    "kubernetesVersion",
    "spec.version",
    "certificatesExpireAt",
    "status.backups",
)
LAST_GOOD_BACKUP = "status.backups.lastGoodAt"


class ClusterWarningCategory(StrEnum):
    """What a warning is about. Later versions may add values."""

    END_OF_LIFE = "END_OF_LIFE"
    CERTIFICATES = "CERTIFICATES"
    BACKUP = "BACKUP"


class ClusterWarning(Model):
    """Something that a cluster is about to run out of, or has."""

    cluster_name: str
    """The cluster."""
    category: ClusterWarningCategory
    """What it is about, for programs."""
    at: datetime | None = None
    """The end of life, the certificates' end, or the time of the last good backup, if known."""
    message: str
    """What it is about, for people."""


class ClusterWarnings(Model):
    """The warnings about a fleet's clusters. They do not count as `unhealthy`."""

    total: int
    """How many there are."""
    items: list[ClusterWarning]
    """Up to `limit` of them, the earliest date first."""


def version_in(cluster: Document) -> str | None:
    """What it runs, or else what it is to run."""
    version: str | None = cluster.get("kubernetesVersion") or value_at(cluster, "spec.version")
    return version


def warnings_of(
    table: VersionTable, cluster: Document, moment: datetime, within: timedelta
) -> Iterator[ClusterWarning]:
    def warning(kind: ClusterWarningCategory, at: datetime | None, text: str) -> ClusterWarning:
        name = value_at(cluster, NAME)
        return ClusterWarning(cluster_name=name, category=kind, at=at, message=text)

    if version := reported(version_in(cluster)):
        end, subject = table.end_of_life(version.series), f"Kubernetes {version.series}"
        if end and end - moment < within:
            verb = "reached" if end <= moment else "reaches"
            text = f"{subject} {verb} its end of life on {end:%Y-%m-%d}."
            yield warning(ClusterWarningCategory.END_OF_LIFE, end, text)
        elif version < parsed(table.versions[0].series):
            text = f"{subject} is older than every series that this server lists."
            yield warning(ClusterWarningCategory.END_OF_LIFE, None, text)
    if (end := cluster.get("certificatesExpireAt")) and end - moment < within:
        text = f"Its certificates {'ended' if end <= moment else 'end'} on {end:%Y-%m-%d}."
        yield warning(ClusterWarningCategory.CERTIFICATES, end, text)
    backups, last = value_at(cluster, "status.backups") or {}, value_at(cluster, LAST_GOOD_BACKUP)
    if backups.get("scheduledSince") and last is None:
        yield warning(ClusterWarningCategory.BACKUP, None, "It has no good backup yet.")
    elif backups.get("problem") and last:
        text = (
            f"Its backups fail or are overdue. The last good one is of {last:%Y-%m-%d %H:%M} UTC."
        )
        yield warning(ClusterWarningCategory.BACKUP, last, text)

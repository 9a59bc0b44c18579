"""One plugin on one cluster.

The plugin's reconciler writes what is wanted, which counts as a new version. The installation's
own reconciler writes what happened.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field

from entities.base import Internal, Model, now
from entities.plugins.plugin import PluginAction
from entities.records.kind import NAME, RECORD_ORDERS, Kind
from entities.records.record import CreatedOrUpdatedBy, Record, Sealed
from entities.records.search import Matches, MatchFilterIn, OneOf, Search
from entities.records.visibility import Hidden


class PluginPhase(StrEnum):
    """Where a plugin stands on one cluster."""

    PENDING = "pending"
    INSTALLING = "installing"
    INSTALLED = "installed"
    INSTALL_FAILED = "install_failed"
    UNINSTALLING = "uninstalling"
    UNINSTALL_FAILED = "uninstall_failed"
    UNREACHABLE = "unreachable"


FAILED_PHASES = (PluginPhase.UNINSTALL_FAILED, PluginPhase.INSTALL_FAILED)


class PluginRun(Model):
    """One Job of a plugin on a cluster."""

    action: PluginAction
    """Which pod it runs."""
    spec_revision: int
    """The plugin's `installRevision` or `uninstallRevision` that it runs."""
    job_name: str
    """The Job, in the plugin's namespace. It stays until the next run."""
    started_at: datetime = Field(default_factory=now)
    """When the run began."""
    finished_at: datetime | None = None
    """When its end was seen."""
    error: str | None = None
    """Why it failed."""
    retries: Annotated[int, Internal]


class ClusterPluginInstallation(Record):
    """A plugin on one cluster. It goes once the plugin is uninstalled from there."""

    plugin_name: str
    """The plugin."""
    cluster_name: str
    """The cluster."""
    action: PluginAction
    """`install` while the cluster is a target, then `uninstall`."""
    phase: PluginPhase = PluginPhase.PENDING
    """How far that has come."""
    message: str = ""
    """What the Job is waiting for, or why it failed."""
    last_run: PluginRun | None = None
    """The latest Job; null until one is started."""
    log_tail: str | None = None
    """The last lines that the latest Job's pod wrote. Null for viewers."""
    sealed_log: Annotated[Sealed | None, Internal] = None
    """Logs can quote env values. Unlike `sealed`, this is read along with a page."""
    spec_revision: Annotated[int, Internal]
    retries: Annotated[int, Internal] = 0
    plugin_id: Annotated[str, Internal]
    cluster_id: Annotated[str, Internal]
    cluster_uid: Annotated[str | None, Internal] = None
    """The cluster that `last_run` ran in. A rebuilt one has another UID and lacks the plugin."""

    def wanted_run(self) -> PluginRun | None:
        """The last run, if it is the one that is wanted."""
        run = self.last_run
        wanted = self.action, self.spec_revision, self.retries
        return run if run and (run.action, run.spec_revision, run.retries) == wanted else None

    def revised(self, author: CreatedOrUpdatedBy) -> Self:
        record = super().revised(author)
        record.phase, record.message = PluginPhase.PENDING, ""
        return record


def log_binding(account: str, installation_id: str) -> str:
    return f"{account}/{installation_id}/log"


class SearchClusterPluginInstallations(Search):
    """Filters for a plugin's installations; all must match."""

    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""
    plugin_name: Annotated[MatchFilterIn | None, Matches("pluginName")] = None
    """Matches the plugin's name."""
    phase: Annotated[MatchFilterIn | None, Matches("phase", OneOf(PluginPhase))] = None
    """Matches the phase."""


INSTALLATIONS = Kind(
    ClusterPluginInstallation,
    "plugin installation",
    "plugin_installations",
    name_path="pluginName",
    key=("pluginId", "clusterId"),
    orders={**RECORD_ORDERS, NAME: "displayName"},
    index_prefixes=(("pluginId",), ("clusterName",)),
    visibility=Hidden.FROM_GUESTS,
)

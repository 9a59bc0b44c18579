"""The table of Kubernetes versions, the lifetimes of clusters, and upgrade plans."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from entities.base import Document, value_at
from entities.clusters.cluster import ClusterRecord
from entities.events.fleet_summary import FleetSummary
from entities.names import Line, Name
from entities.versions.lifetimes import LAST_GOOD_BACKUP, ClusterWarnings, version_in
from entities.versions.plan import ClusterUpgradePlan
from entities.versions.table import KubernetesSeries
from resolvers.request.arguments import ClusterName
from resolvers.request.context import Call
from schema.fields import Fields, about
from services.versions import lifetimes, planning

fields = Fields()


@fields.query("infra_listKubernetesVersions", list[KubernetesSeries] | None)
def list_versions(call: Call) -> list[Document]:
    """The series that this server knows, oldest first. It builds those that have `components`."""
    return lifetimes.list_versions(call.backend.versions, call.caller)


@fields.query("infra_planClusterUpgrade", ClusterUpgradePlan | None)
async def plan_upgrade(
    call: Call,
    name: ClusterName,
    version: Annotated[
        Line | None, about("A series or a release; the series after its own by default.")
    ] = None,
) -> Document:
    """What an upgrade of a managed, hosted or attached cluster would run into. It asks the cluster,
    for up to 45 seconds, and changes nothing. A guest needs a grant for the whole cluster."""
    backend = call.backend
    return await planning.plan_upgrade(
        backend.connector, backend.versions, call.caller, name, version
    )


@fields.on(ClusterRecord, "endOfLifeAt", datetime | None)
def end_of_life_at(call: Call) -> datetime | None:
    """When upstream stops patching its series; null if the table of versions lacks that."""
    return call.backend.versions.end_of_life(version_in(call.parent))


@fields.on(ClusterRecord, "lastGoodBackupAt", datetime | None)
def last_good_backup_at(call: Call) -> datetime | None:
    """When the newest backup that can be restored was taken. Attached clusters have none."""
    taken_at: datetime | None = value_at(call.parent, LAST_GOOD_BACKUP)
    return taken_at


@fields.on(FleetSummary, "warnings", ClusterWarnings)
async def warnings(
    call: Call,
    cluster_name: Annotated[Name | None, about("Only this cluster.")] = None,
    within_days: Annotated[
        int, Field(ge=0, le=36_500), about("How far ahead it looks; 60 days by default.")
    ] = 60,
) -> Document:
    """Clusters near or past their version's end of life or their certificates' end, and those
    whose backups are scheduled but lack a recent good one."""
    within, limit = timedelta(days=within_days), call.parent["limit"]
    return await lifetimes.cluster_warnings(
        call.store, call.backend.versions, call.caller, cluster_name, within, limit
    )

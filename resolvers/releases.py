"""Helm releases."""

from typing import Annotated

from entities.base import Document
from entities.clusters.cluster import ClusterRecord
from entities.names import Line
from entities.releases.adoption import AdoptionRequest, HelmAdoption
from entities.releases.diff import HelmReleaseDiff
from entities.releases.release import RELEASES, HelmRelease, HelmReleaseIn, SearchHelmRelease
from resolvers.clusters import link_to_cluster
from resolvers.request.arguments import (
    ClusterName,
    ExpectedVersion,
    Filters,
    Pagination,
    list_request,
)
from resolvers.request.context import Call
from resolvers.request.links import in_cluster
from schema.connections import connection
from schema.fields import Fields, about
from services.records import listing, records
from services.releases import adoption, changes, revisions, secrets

fields = Fields()

_Name = Annotated[Line, about("The release's `metadata.name`.")]
_Release = Annotated[HelmReleaseIn, about("The release.")]
_Search = Filters[SearchHelmRelease]

link_to_cluster(fields, HelmRelease)


@fields.query("infra_listHelmReleases", connection(HelmRelease) | None)
async def list_releases(
    call: Call,
    cluster_name: Annotated[Line | None, about("One cluster; all of them by default.")] = None,
    search: _Search = None,
    pagination: Pagination = None,
) -> Document:
    """The releases that this server manages."""
    request = list_request(call, search, pagination)
    page = await listing.page_in_cluster(call.store, call.caller, RELEASES, request, cluster_name)
    await _reveal(call, *(edge["node"] for edge in page["edges"]))
    return page


@fields.on(ClusterRecord, "helmReleases", connection(HelmRelease) | None)
async def releases_of(
    call: Call, search: _Search = None, pagination: Pagination = None
) -> Document:
    """Its releases."""
    request = list_request(call, search, pagination)
    page = await call.context.page(RELEASES, request, in_cluster(call.parent))
    await _reveal(call, *(edge["node"] for edge in page["edges"]))
    return page


@fields.query("infra_getHelmRelease", HelmRelease | None)
async def get_release(call: Call, cluster_name: ClusterName, name: _Name) -> Document:
    """One release."""
    key = changes.release_key(cluster_name, name)
    return await revealed(call, await records.get(call.store, call.caller, RELEASES, key))


@fields.query("infra_diffHelmRelease", HelmReleaseDiff | None)
async def diff_release(call: Call, cluster_name: ClusterName, release: _Release) -> Document:
    """What creating or updating this release would change in the live objects. Members only."""
    return await revisions.diff_release(call.backend, call.caller, cluster_name, release)


@fields.query("infra_draftHelmAdoption", HelmAdoption | None, arguments=AdoptionRequest)
async def draft_adoption(call: Call, wanted: AdoptionRequest) -> Document:
    """The manifest that takes over a release which somebody else installed. It is read from the
    cluster with the caller's rights, and changes nothing. Members only."""
    return await adoption.draft_adoption(call.backend, call.caller, wanted)


@fields.mutation("infra_createHelmRelease", HelmRelease | None)
async def create_release(call: Call, cluster_name: ClusterName, release: _Release) -> Document:
    """Install a chart. That happens in the background; `status` tells how it goes."""
    stored = await changes.create_release(call.backend.charts, call.caller, cluster_name, release)
    return await revealed(call, stored)


@fields.mutation("infra_updateHelmRelease", HelmRelease | None)
async def update_release(
    call: Call,
    cluster_name: ClusterName,
    release: _Release,
    expected_version: ExpectedVersion = None,
) -> Document:
    """Change a release; what is left out stays. Any update retries a release that has failed."""
    stored = await changes.update_release(
        call.backend.charts, call.caller, cluster_name, release, expected_version
    )
    return await revealed(call, stored)


@fields.mutation("infra_rollbackHelmRelease", HelmRelease | None)
async def rollback_release(
    call: Call,
    cluster_name: ClusterName,
    name: _Name,
    revision: Annotated[
        int | None, about("From `history`; the successful one before the last change by default.")
    ] = None,
    expected_version: ExpectedVersion = None,
) -> Document:
    """Go back to a revision. The spec takes its chart and values, so that the rollback lasts."""
    stored = await revisions.rollback_release(
        call.backend, call.caller, cluster_name, name, revision, expected_version
    )
    return await revealed(call, stored)


@fields.mutation("infra_upgradeHelmRelease", HelmRelease | None)
async def upgrade_release(
    call: Call, cluster_name: ClusterName, name: _Name, expected_version: ExpectedVersion = None
) -> Document:
    """Move to the newest version that `spec.chartVersion` allows. Without one nothing changes."""
    backend, caller = call.backend, call.caller
    stored = await revisions.upgrade_release(backend, caller, cluster_name, name, expected_version)
    return await revealed(call, stored)


@fields.mutation("infra_repairHelmRelease", HelmRelease | None)
async def repair_release(
    call: Call, cluster_name: ClusterName, name: _Name, expected_version: ExpectedVersion = None
) -> Document:
    """Undo a release's drift once, as `correctDrift` would. A failed release is then retried."""
    backend, caller = call.backend, call.caller
    stored = await revisions.repair_release(backend, caller, cluster_name, name, expected_version)
    return await revealed(call, stored)


@fields.mutation("infra_deleteHelmRelease", bool)
async def delete_release(
    call: Call,
    cluster_name: ClusterName,
    release_name: _Name,
    force: Annotated[bool, about("Drop the record now and leave the cluster as it is.")] = False,
    skip_hooks: Annotated[bool, about("Do not run `preUninstall` and `postUninstall`.")] = False,
) -> bool:
    """Uninstall a release. Its record goes once that is done; call again to retry a failure."""
    return await changes.delete_release(
        call.backend.charts,
        call.caller,
        cluster_name,
        release_name,
        force=force,
        skip_hooks=skip_hooks,
    )


async def revealed(call: Call, release: Document) -> Document:
    await _reveal(call, release)
    return release


async def _reveal(call: Call, *found: Document) -> None:
    selected = call.selected(at_any_depth=True)
    await secrets.reveal(call.store, call.backend.keys, call.caller, found, selected)

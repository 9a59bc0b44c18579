"""Every Helm release of a cluster, and its link with the record that manages it."""

from entities.base import Document, value_at
from entities.mirror.descriptor import NAMESPACE
from entities.mirror.installed_releases import (
    INSTALLED_RELEASES,
    OWNER_ID,
    InstalledRelease,
    SearchInstalledReleases,
    is_managed_by,
    namespace_of,
)
from entities.records.kind import NAME
from entities.releases.release import RELEASES, HelmRelease
from resolvers.mirror.serving import serve
from resolvers.releases import revealed
from resolvers.request.context import Call
from schema.fields import Fields

fields = Fields()

serve(fields, INSTALLED_RELEASES, SearchInstalledReleases, "InstalledRelease", "installedReleases")


@fields.on(InstalledRelease, "helmRelease", HelmRelease | None)
async def managing_record(call: Call) -> Document | None:
    """The record that manages it; null for somebody else's release."""
    owner_id = value_at(call.parent, OWNER_ID)
    release = await call.context.record_by_id(RELEASES, owner_id) if owner_id else None
    if release is None or not is_managed_by(call.parent, release):
        return None
    return await revealed(call, release)


@fields.on(HelmRelease, "installedRelease", InstalledRelease | None)
async def mirrored_release(call: Call) -> Document | None:
    """The release as the mirror sees it; null while there is none, or it is somebody else's."""
    key = {
        "clusterName": call.parent["clusterName"],
        NAME: value_at(call.parent, "spec.releaseName"),
        NAMESPACE: namespace_of(call.parent),
    }
    installed = await call.context.record(INSTALLED_RELEASES, key)
    return installed if installed and is_managed_by(installed, call.parent) else None

"""Shared by the reconciler and the API: reading `valuesFrom`, and finding what of it to hide."""

import asyncio

from adapters.helm import HelmError, Release, Revision
from adapters.helm.errors import cluster_errors
from adapters.kubernetes import KubeClient
from adapters.mongo.store import Store
from entities.base import Document
from entities.releases.hidden_credentials import SourcedTexts
from entities.releases.release import HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.value_changes import texts_beyond
from entities.releases.value_sources import is_sourced
from entities.releases.values import layered
from entities.templates.values import current_values
from services.releases.rights import is_shared


class SourceError(HelmError):
    """Viewers may read its message."""

    def __init__(self, message: str, *, is_untrusted: bool = False) -> None:
        super().__init__(message, permanent=is_untrusted)
        self.reason = "UNTRUSTED" if is_untrusted else "VALUES"


async def read_sources(store: Store, kube: KubeClient, release: HelmRelease) -> str:
    """All of them as one values file, which is never empty. `kube` has the release's rights."""
    files, own = ["{}"], release.namespace
    objects: dict[str, Document | None] = {}
    for source in release.spec.values_from:
        # Keys of one object, such as a user and a password, must be from one version of it.
        if (path := source.api_path(own)) not in objects:
            with cluster_errors():
                objects[path] = await kube.find(path)
        if not source.trust_namespace and await is_shared(store, release, source.place(own)):
            raise SourceError(
                f"The {source.described(own)} is not used: members of that namespace can edit it, "
                "and may have fewer rights than the release. Keep it in a namespace that no grant "
                "covers, or set trustNamespace: true in spec.valuesFrom.",
                is_untrusted=True,
            )
        try:
            files.append(await asyncio.to_thread(source.file_in, objects[path]))
        except ValueError as error:
            raise SourceError(f"The {source.described(own)} {error}.") from None
    return layered(files)


async def hide_read(hidden: SourcedTexts, sources: str) -> None:
    values = await asyncio.to_thread(current_values, ReleaseSecrets(values_yaml=sources))
    hidden.add(texts_beyond(values, []))


async def hide_deployed(
    hidden: SourcedTexts, helm: Release, revision: Revision | None, *own: ReleaseSecrets
) -> None:
    """Its sources may have changed since, so all counts that is not among the release's `own`."""
    if revision and is_sourced(revision.labels):
        values = await helm.values(revision.revision)
        hidden.add(await asyncio.to_thread(texts_beyond, values, map(current_values, own)))

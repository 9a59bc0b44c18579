"""Shared by the reconciler and the API: working in a cluster within a release's rights."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from adapters.helm import HelmError, Release, Trust
from adapters.helm.errors import cluster_errors
from adapters.kubernetes import KubeError
from adapters.mongo.store import Store
from entities.clusters.cluster import CLUSTERS
from entities.errors import Forbidden
from entities.records.kind import NAME
from entities.releases.authority import namespace_group
from entities.releases.identity import ReleaseIdentity
from entities.releases.release import HelmRelease
from services.clusters.impersonation import require_impersonation


class MissingRight(HelmError):
    """Viewers may read its message."""

    def __init__(self, identity: ReleaseIdentity, action: str) -> None:
        super().__init__(
            f"The release runs as {', '.join(identity.groups)}, and so may not {action}. Have the "
            "chart do without that, or ask somebody who has the right to check the release and "
            "update it with runAs: CALLER."
        )


class Unbound(HelmError):
    """The cluster does not give the release its rights. Viewers may read the message."""


def _unbound(namespace: str) -> Unbound:
    return Unbound(
        f"The release runs as {namespace_group(namespace)}, which the cluster does not bind. "
        "A new grant takes a moment. If the grant has ended, make another, or have a member "
        "of the whole cluster delete the release or update it with runAs: CALLER.",
        permanent=False,
    )


@asynccontextmanager
async def within_rights(
    helm: Release, identity: ReleaseIdentity | None, release: HelmRelease
) -> AsyncIterator[None]:
    """Turns what the cluster's RBAC denies `identity` into `MissingRight` or `Unbound`."""
    namespace = release.namespace
    if identity:
        try:
            with cluster_errors():
                await require_impersonation(helm.rights.client, release.cluster_name, identity.user)
        except Forbidden as error:
            raise Unbound(str(error), permanent=False) from None
        if not await helm.rights.holds(namespace):
            raise _unbound(namespace)
    try:
        yield
    except (HelmError, KubeError) as error:
        if identity is None or (denial := helm.rights.denial_in(error)) is None:
            raise
        place = denial.namespace or namespace
        if namespace_group(place) in identity.groups and not await helm.rights.holds(place):
            raise _unbound(place) from None
        raise MissingRight(identity, denial.action) from None


def trust_of(store: Store, release: HelmRelease) -> Trust:
    """It keeps its digests in the release's ledger."""
    shared = partial(is_shared, store, release, release.namespace)
    return Trust(release.status.ledger.trusted, shared)


async def is_shared(store: Store, release: HelmRelease, namespace: str) -> bool:
    """Whether somebody with fewer rights than the release may write there."""
    if release.groups is not None:
        return release.groups != {namespace_group(namespace)}
    granted = {NAME: release.cluster_name, "memberNamespaces": namespace}
    return bool(await store.records(CLUSTERS, release.account_name).documents(granted, ["_id"]))


def trusting_nothing() -> Trust:
    """For the server's own rights on the records of a release that had fewer."""

    async def always() -> bool:
        return True

    return Trust([], always)

"""What the reconciler and the live operations share: a release's chart, and whose release it is."""

import asyncio

from adapters.charts import fetch_chart
from adapters.helm import Revision
from entities.chart import Chart
from entities.release import BUILTIN_CHARTS, OWNER_LABEL, HelmRelease
from entities.release_spec import ReleaseSecrets
from services.backend import Backend
from services.chart_sources import source_of


async def chart_of(backend: Backend, release: HelmRelease, secrets: ReleaseSecrets) -> Chart:
    spec = release.spec
    if spec.chart_repo_url == BUILTIN_CHARTS:
        return await asyncio.to_thread(backend.catalogue.builtin_chart, spec.chart_name)
    return await fetch_chart(await source_of(backend, release, secrets), backend.egress)


def is_ours(release: HelmRelease, revision: Revision) -> bool:
    return revision.labels.get(OWNER_LABEL) == release.id


def is_installed(latest: Revision | None) -> bool:
    return latest is not None and latest.status != "uninstalled"


def is_foreign(release: HelmRelease, latest: Revision | None) -> bool:
    return latest is not None and is_installed(latest) and not is_ours(release, latest)


def not_ours(release: HelmRelease) -> str:
    return (
        f"The Helm release {release.spec.release_name!r} in namespace {release.namespace!r} "
        "belongs to somebody else, so it is left alone. Update this release with "
        "spec.adopt: true to take it over, or use another releaseName."
    )

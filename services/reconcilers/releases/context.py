"""One connection to the cluster of one release, and what the steps share."""

from dataclasses import dataclass

from adapters.helm import Release, ReleaseState
from adapters.kubernetes import KubeClient
from entities.charts.chart import Chart
from entities.releases.release import HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.values import values_file
from services.reconcilers.releases.steps import ReleaseSteps
from services.releases.charts import Charts, is_ours


@dataclass(frozen=True)
class ReleaseContext:
    charts: Charts
    release: HelmRelease
    secrets: ReleaseSecrets
    steps: ReleaseSteps
    kube: KubeClient
    """With the release's rights, like `helm`."""
    helm: Release
    server_kube: KubeClient
    """With the server's own, for requests in which nothing comes from the release."""

    @property
    def values(self) -> bytes:
        return values_file(self.secrets.values, self.secrets.values_yaml)

    async def chart(self) -> Chart:
        return await self.charts.fetch(self.release, self.secrets)

    async def may_restore(self, latest: ReleaseState) -> bool:
        """Even a genuine record may have been copied from an earlier revision."""
        is_own = self.release.status.ledger.digest in (None, latest.digest)
        guard = self.helm.guard
        return (is_own or not await guard.is_shared()) and await guard.trusts(latest)

    async def observe(self) -> ReleaseState | None:
        """Helm's latest revision, which also goes into the status unless it is somebody else's."""
        latest = await self.helm.state()
        if latest and is_ours(self.release, latest):
            history = await self.helm.history()
            self.steps.observed(latest, history)
            trusted = {each.digest for each in history if await self.helm.guard.trusts(each)}
            self.release.status.ledger.trusted[:] = sorted(trusted)
        else:
            self.steps.observed(None, [])
        return latest

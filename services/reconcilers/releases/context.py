"""One connection to the cluster of one release, and what the steps share."""

from dataclasses import dataclass, field

from adapters.helm import Release, ReleaseState
from adapters.kubernetes import KubeClient
from entities.charts.chart import Chart
from entities.releases.history import for_helm
from entities.releases.release import OWNER_LABEL, ROLLOUT_LABEL, HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.value_sources import SOURCED_LABEL
from entities.releases.values import values_file
from services.reconcilers.releases.steps import ReleaseSteps
from services.releases.charts import Charts, is_ours
from services.releases.sourced_values import hide_deployed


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
    sources: str = field(default="", repr=False)
    """What `valuesFrom` holds, once that is read."""

    @property
    def given(self) -> ReleaseSecrets:
        """With the values that Helm gets."""
        return for_helm(self.secrets, self.sources)

    @property
    def values(self) -> bytes:
        given = self.given
        return values_file(given.values, given.values_yaml)

    def labels(self, latest: ReleaseState | None) -> dict[str, str]:
        """For the next revision, which inherits those of `latest`."""
        release = self.release
        labels = {OWNER_LABEL: release.id, ROLLOUT_LABEL: release.rollout.label}
        if self.sources or (latest and SOURCED_LABEL in latest.labels):
            labels[SOURCED_LABEL] = "true" if self.sources else "false"
        return labels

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
        await hide_deployed(self.steps.hidden, self.helm, latest, self.secrets)
        if latest and is_ours(self.release, latest):
            history = await self.helm.history()
            self.steps.observed(latest, history)
            trusted = {each.digest for each in history if await self.helm.guard.trusts(each)}
            self.release.status.ledger.trusted[:] = sorted(trusted)
        else:
            self.steps.observed(None, [])
        return latest

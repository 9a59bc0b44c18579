"""The manifest that takes over a Helm release which somebody else installed."""

from pydantic import Field

from entities.base import Document, Model
from entities.charts.chart import RepoUrl
from entities.names import Line, Name


class AdoptionRequest(Model):
    cluster_name: Line
    """The cluster's name."""
    namespace: Name
    """The release's namespace."""
    release_name: Name
    """Helm's name for it."""
    chart_repo_url: RepoUrl = Field(alias="chartRepoURL")
    """Where its chart comes from, which Helm does not record."""
    name: Name | None = None
    """The name for its record; `releaseName` by default."""
    with_values: bool = False
    """Put its values into the manifest, passwords included. That is audited."""

    def manifest(self, chart: str, version: str, values: Document) -> Document:
        """Without values, an adoption keeps the live ones."""
        spec = {"chartRepoURL": self.chart_repo_url, "chartName": chart, "chartVersion": version}
        is_renamed = self.name not in (None, self.release_name)
        return {
            "kind": "HelmRelease",
            "clusterName": self.cluster_name,
            "metadata": {"name": self.name or self.release_name, "namespace": self.namespace},
            "spec": spec
            | ({"releaseName": self.release_name} if is_renamed else {})
            | {"adopt": True}
            | ({"values": values} if values else {}),
        }


class HelmAdoption(Model):
    """How a release would be taken over."""

    manifest: Document
    """For `infra_apply`."""
    revision: int
    """The revision that it describes: the deployed one, or else the latest."""
    obstacle: str | None = None
    """Why applying the manifest would deploy a new revision; null if it would change nothing."""
    warnings: list[str]
    """What to know before using it, such as that the repository lacks the chart."""

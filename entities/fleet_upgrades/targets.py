"""What a fleet upgrade makes of one cluster, from the cluster's record alone."""

from dataclasses import dataclass
from typing import Self

from entities.base import Document, value_at
from entities.built_clusters.upgrade import ClusterUpgrade, ClusterUpgradeState
from entities.clusters.cluster import is_online
from entities.records.kind import NAME
from entities.restores.restore import ClusterRestore
from entities.rollouts.observing import Health, Sighting
from entities.versions.version import is_series, means, parsed

PATHS = (
    *(NAME, "metadata.labels", "lastOnlineAt", "paused", "upgradePaused"),
    *("spec.version", "upgrade", "restore"),
    *("status.isReady", "status.reason"),
)


@dataclass(frozen=True)
class Target:
    id: str
    name: str
    labels: dict[str, str] | None
    version: str
    upgrade: ClusterUpgrade | None
    """Its upgrade that is not done yet."""
    hindrance: str
    """Why nothing of it can change now, if so."""
    ailment: str
    """Why it is not healthy, if so."""

    @classmethod
    def of(cls, cluster: Document) -> Self:
        """From the `PATHS` of a managed or hosted cluster."""
        upgrade = cluster.get("upgrade") and ClusterUpgrade.model_validate(cluster["upgrade"])
        return cls(
            id=cluster["_id"],
            name=value_at(cluster, NAME),
            labels=value_at(cluster, "metadata.labels"),
            version=value_at(cluster, "spec.version"),
            upgrade=upgrade if upgrade and not upgrade.is_done else None,
            hindrance=_hindrance(cluster),
            ailment=_ailment(cluster),
        )

    @property
    def has_failed(self) -> bool:
        return self.upgrade is not None and self.upgrade.state is ClusterUpgradeState.FAILED

    def has(self, version: str) -> bool:
        """Whether its spec names that version. Any release of a series will do."""
        return means(version, self.version)

    def is_ahead_of(self, version: str) -> bool:
        """By what it has reached: the release that it is on its way to may not even exist."""
        own = parsed(self.upgrade.from_version if self.upgrade else self.version)
        wanted = parsed(version)
        return own.minor > wanted.minor if is_series(version) else own[:2] > wanted[:2]

    def reason_to_wait(self, version: str) -> str:
        """An upgrade to this version is taken over, and so is one that failed in its series."""
        is_corrected = self.has_failed and self.has(parsed(version).series)
        if self.hindrance or is_corrected or (self.upgrade and self.has(version)):
            return self.hindrance
        return "Another upgrade of it is not done yet." if self.upgrade else self.ailment

    def warning(self, version: str) -> str:
        if parsed(version).minor > parsed(self.version).minor + 1:
            return f"It has {self.version}, more than one minor version behind, so it will fail."
        return ""

    def sighting(self, version: str) -> Sighting:
        """Once its version has been changed."""
        if not self.has(version):
            return Sighting(Health.BROKEN, f"Its version was changed to {self.version} meanwhile.")
        if self.upgrade:
            message = self.hindrance or self.upgrade.message
            return Sighting(Health.BROKEN if self.has_failed else Health.BUSY, message)
        if self.hindrance:
            return Sighting(Health.BUSY, self.hindrance)
        return Sighting(Health.UNHEALTHY if self.ailment else Health.HEALTHY, self.ailment)


def _hindrance(cluster: Document) -> str:
    if cluster.get("restore") and ClusterRestore.model_validate(cluster["restore"]).is_open:
        return "It is being restored."
    if cluster.get("paused"):
        return "It is paused."
    return "Its upgrades are paused." if cluster.get("upgradePaused") else ""


def _ailment(cluster: Document) -> str:
    status = cluster["status"]
    if not status["isReady"]:
        return f"It is not ready. {status.get('reason') or ''}".strip()
    return "" if is_online(cluster.get("lastOnlineAt")) else "It is offline."

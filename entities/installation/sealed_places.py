"""Every place in the database that holds a sealed value. Rotation, backups and `doctor` walk it."""

from collections.abc import Callable
from dataclasses import dataclass

from entities.clusters.cluster import CLUSTERS
from entities.events.event import AUDIT
from entities.mirror.kinds import MIRRORED_KINDS
from entities.plugins.installation import INSTALLATIONS, log_binding
from entities.records.seals import record_binding
from entities.registry import KINDS
from entities.releases.release import RELEASES


@dataclass(frozen=True)
class SealedPlace:
    collection: str
    path: str
    binding: Callable[[str, str], str]
    """From a record's account and id."""

    def describe(self, record_id: str) -> str:
        return f"{self.collection}/{record_id} ({self.path})"


def _part(name: str) -> Callable[[str, str], str]:
    return lambda account, record_id: f"{record_binding(account, record_id)}/{name}"


CLUSTER_TOKEN = SealedPlace(CLUSTERS.collection, "sealedToken", _part("token"))
CLUSTER_PKI = SealedPlace(CLUSTERS.collection, "sealedPki", _part("pki"))
CLUSTER_LEAVES = SealedPlace(CLUSTERS.collection, "sealedLeaves", _part("pki/leaves"))
RELEASE_REPORT = SealedPlace(RELEASES.collection, "status.report", _part("report"))
PLUGIN_LOG = SealedPlace(INSTALLATIONS.collection, "sealedLog", log_binding)

NEVER_SEALED = (AUDIT, *MIRRORED_KINDS)
"""They hold only what viewers may read, and are too large to search for nothing."""

SEALED_PLACES = (
    *(SealedPlace(k.collection, "sealed", record_binding) for k in KINDS if k not in NEVER_SEALED),
    CLUSTER_TOKEN,
    CLUSTER_PKI,
    CLUSTER_LEAVES,
    RELEASE_REPORT,
    PLUGIN_LOG,
)

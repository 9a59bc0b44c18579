"""One snapshot of a cluster's etcd, with what is needed to use it once the cluster is gone."""

import re
import secrets
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from entities.base import Document, Id, Internal, Long, Model, now
from entities.built_clusters.pki import ClusterPki
from entities.clouds.bucket import BackupBucket
from entities.errors import OutsideError
from entities.records.descriptor import PublicKind
from entities.records.kind import NAME, Kind
from entities.records.readiness import by_checks
from entities.records.search import Matches, MatchFilterIn, NamedSearch, OneOf
from entities.records.status import ReconciledRecord
from entities.records.visibility import Hidden

SNAPSHOT_CHECK, PROOF_CHECK = "snapshot", "proof"
IN_DATABASE = "database"
CHUNK_NAME = re.compile(r"[0-9a-f]{8}-[0-9]{6}")


class BackupReason(StrEnum):
    """Why a backup was taken. The last three come before what they name."""

    SCHEDULE = "SCHEDULE"
    REQUEST = "REQUEST"
    UPGRADE = "UPGRADE"
    RESTORE = "RESTORE"
    DELETION = "DELETION"


class BackupState(StrEnum):
    """A `VERIFIED` backup was read back whole, and can be restored. A `PROVEN` one was also
    restored into a scratch etcd, which read it."""

    PENDING = "PENDING"
    VERIFIED = "VERIFIED"
    PROVEN = "PROVEN"
    FAILED = "FAILED"

    @property
    def is_good(self) -> bool:
        return self in (BackupState.VERIFIED, BackupState.PROVEN)


class BackupError(OutsideError):
    def __init__(self, failure: str, message: str) -> None:
        super().__init__(message)
        self.failure = failure


class DamagedBackup(BackupError):
    is_permanent = True

    def __init__(self, how: str) -> None:
        super().__init__("DAMAGED", f"The backup is damaged: {how}.")


class BackupSecrets(Model):
    """Chunks are sealed under a key of their own, so a key rotation need not rewrite them."""

    chunk_key: str = Field(repr=False)
    """In hexadecimal."""
    pki: ClusterPki


class StoredSnapshot(Model):
    upload: str = Field(default_factory=lambda: secrets.token_hex(4))
    """New for each attempt, so that a replica which has lost its lease overwrites nothing."""
    chunks: int = 0

    def chunk_name(self, index: int) -> str:
        return f"{self.upload}-{index:06}"


class ClusterBackup(ReconciledRecord):
    """A snapshot of a cluster's etcd, with the cluster's keys and spec. It holds no volume's
    contents. No field shows anything that is in the snapshot."""

    cluster_name: str
    """The cluster's name. A later cluster may have the same."""
    cluster_id: Id
    """The cluster's id."""
    cluster_uid: str | None = Field(default=None, alias="clusterUID")
    """The UID of its `kube-system` namespace."""
    reason: BackupReason
    """Why it was taken."""
    state: BackupState = BackupState.PENDING
    """Whether it can be restored."""
    message: str | None = None
    """Why it failed, or why it could not be proven."""
    taken_at: datetime | None = None
    """The snapshot holds every change from before this time."""
    kubernetes_version: str | None = None
    """The API server's version at that time."""
    etcd_version: str | None = None
    """The version of the etcd that made the snapshot."""
    etcd_revision: Long | None = None
    """The snapshot's revision. Until it is proven, the revision just before it was taken."""
    object_count: Long | None = None
    """How many objects the trial restore found."""
    size_bytes: Long | None = None
    """The snapshot's size."""
    stored_bytes: Long | None = None
    """Its size once compressed."""
    location: str = IN_DATABASE
    """Where it is kept: `database`, or a bucket's name and the folder there."""
    bucket: BackupBucket | None = None
    """Its bucket, if it is in one."""
    cluster_deleted_at: datetime | None = None
    """When its cluster was deleted; null while that exists."""
    expires_at: datetime | None = None
    """When it is removed. Set only once its cluster is deleted."""
    key: Annotated[str | None, Internal] = None
    """With `reason`, what a step finds its backup by."""
    attempts: Annotated[int, Internal] = 0
    snapshot: Annotated[StoredSnapshot | None, Internal] = None
    """Set before the first chunk is written. The record's sealed part is a `BackupSecrets`."""
    saved_cluster: Annotated[Document | None, Internal] = None
    """The cluster's record without its secrets and checks. Before an upgrade, its `spec.version`
    is already the new one."""
    saved_pools: Annotated[list[Document], Internal] = Field(default_factory=list)

    def folder_in(self, bucket: BackupBucket) -> str:
        return bucket.folder(self.account_name, self.cluster_name, self.id)

    @property
    def is_settled(self) -> bool:
        """Whether nothing more will be done to take or prove it."""
        return self.state is BackupState.FAILED or self.status.is_ready


class SearchClusterBackups(NamedSearch):
    """Filters for backups; all must match."""

    state: Annotated[MatchFilterIn | None, Matches("state", OneOf(BackupState))] = None
    """Matches the state."""
    reason: Annotated[MatchFilterIn | None, Matches("reason", OneOf(BackupReason))] = None
    """Matches the reason."""
    cluster_name: Annotated[MatchFilterIn | None, Matches("clusterName")] = None
    """Matches the cluster's name."""
    cluster_id: Annotated[MatchFilterIn | None, Matches("clusterId")] = None
    """Matches the cluster's id, which tells apart clusters that had the same name."""


def new_backup_name(cluster_name: str) -> str:
    return f"{cluster_name[:40].rstrip('-')}-{now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


CLUSTER_BACKUPS = Kind(
    ClusterBackup,
    "backup",
    "cluster_backups",
    orders={"_id": "_id", "creationTime": "_id", "displayName": NAME, NAME: NAME},
    index_prefixes=((), ("clusterName",)),
    lookups=(("clusterId",), ("expiresAt",), ("bucket.secretName",)),
    # They outlive their cluster, and a grant may cover a later one of the same name.
    visibility=Hidden.FROM_GUESTS,
)
CLUSTER_BACKUP = PublicKind(
    CLUSTER_BACKUPS, by_checks(lambda backup, _: backup["state"] == BackupState.FAILED)
)


def backups_of(cluster_name: str, cluster_id: str) -> Document:
    """The query for one cluster's backups, less those that are being removed."""
    return {"clusterName": cluster_name, "clusterId": cluster_id, "markedForDeletion": False}

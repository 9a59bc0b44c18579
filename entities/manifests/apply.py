"""What `infra_apply` takes and reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from entities.base import Document, Model
from entities.errors import BadInput, Violation
from entities.events.event import FieldChange
from entities.manifests.files import MAX_RECORDS
from entities.manifests.pruning import ListedRecordIn, PrunedRecord
from entities.names import Line, Name
from entities.registry import RecordKind
from entities.releases.diff import HelmReleaseDiff

MAX_LISTED = 20_000


class ManifestFileIn(Model):
    """Manifests as text: YAML with any number of documents, or JSON."""

    name: Line
    """What violations call the file."""
    text: str = Field(repr=False)
    """Each document is a manifest or a list of them."""


class ManifestsRequest(Model):
    records: list[Document] = Field(default_factory=list, max_length=MAX_RECORDS, repr=False)
    """Manifests: each has `kind`, `metadata`, and the fields of that kind's input."""
    files: list[ManifestFileIn] = Field(default_factory=list, max_length=MAX_RECORDS)
    """Further manifests, as text."""
    preview: bool = True
    """Whether a dry run or a comparison also renders the releases."""
    set: Name | None = None
    """Names these manifests as a set, which owns the fields that it writes. One that its later
    manifest leaves out returns to its default, unless somebody else has written it."""
    prune: bool = False
    """Also delete the records that `set` applied before and no longer lists."""
    prune_clusters: bool = False
    """Let `prune` delete or detach clusters. Otherwise an unlisted one refuses the apply."""
    max_prune: int | None = Field(default=None, ge=0)
    """The most records that `prune` may delete; half of the set by default. A fleet release counts
    once for each cluster that it is in."""
    listed_elsewhere: list[ListedRecordIn] = Field(default_factory=list, max_length=MAX_LISTED)
    """For `prune`: the set's records whose manifests are sent in other calls."""
    prune_offset: int = Field(default=0, ge=0)
    """For `prune`: how many records to pass over, because earlier dry runs have reported them."""

    @model_validator(mode="after")
    def _prunes_a_set(self) -> Self:
        if self.prune and not self.set:
            raise BadInput.at("prune", "needs `set`, which says whose records to delete")
        if self.prune and not (self.records or self.files or self.listed_elsewhere):
            raise BadInput.at("prune", "needs at least one manifest; it never empties a set")
        if not self.prune and (self.prune_clusters or self.max_prune is not None):
            raise BadInput.at("prune", "must be true with `pruneClusters` or `maxPrune`")
        return self


class ApplyRequest(ManifestsRequest):
    dry_run: bool = False
    """Change nothing, and report violations in the result instead of as an error."""


class ApplyOutcome(StrEnum):
    """What applying did to a record, or would do."""

    CREATED = "created"
    CHANGED = "changed"
    UNCHANGED = "unchanged"


class PlannedCloudResource(Model):
    """Things of one type that a record brings into a cloud account."""

    provider: str
    """`aws` or `gcp`."""
    region: str
    """Their region, or `global`."""
    type: str
    """What they are, such as `instance` or `subnet`."""
    count: int
    """How many."""
    description: str
    """What they are for, and their size."""


class ReleasePreview(Model):
    """What a dry run found out about a release."""

    values: list[FieldChange]
    """The values that differ. Those that look like credentials are withheld."""
    diff: HelmReleaseDiff | None = None
    """How its objects would change, or how they have drifted. Null with `notChecked`."""
    not_checked: str | None = None
    """What could not be checked, and why, as when the cluster is down or does not exist yet."""


class KeptField(Model):
    """A field that an earlier apply set, and that stays although the manifest leaves it out."""

    path: str
    """Such as `spec.values`."""
    message: str
    """Why it stays, and how to remove it."""


class ClusterChange(StrEnum):
    """What a fleet release would do in a cluster. `HELD` is an uninstall that waits for a
    confirmation, and `UNSTAGED` a cluster that gets nothing because no stage selects it."""

    INSTALL = "INSTALL"
    UPDATE = "UPDATE"
    NONE = "NONE"
    UNINSTALL = "UNINSTALL"
    HELD = "HELD"
    UNSTAGED = "UNSTAGED"


class ClusterGroupPreview(Model):
    """The clusters of one stage that would get the same from a fleet release."""

    cluster_names: list[str]
    """Their names."""
    stage: str | None = None
    """Null for those in none."""
    change: ClusterChange
    """What would happen there."""
    release: ReleasePreview | None = None
    """What their releases would get, for `INSTALL` and `UPDATE`."""


class AppliedRecord(Model):
    """What became of one manifest."""

    kind: RecordKind
    """The record's kind."""
    name: str
    """Its name."""
    cluster_name: str | None = None
    """Its cluster, for a pool, a release or a domain."""
    global_vpn_name: str | None = Field(default=None, alias="globalVPNName")
    """Its VPN, for a device."""
    outcome: ApplyOutcome
    """Whether it is new, differs or stays."""
    record_version: int
    """Its version afterwards."""
    failure: str | None = None
    """Why it has failed for good, if it has and this apply does not try it again."""
    changes: list[FieldChange]
    """The values that differ, with secrets withheld."""
    not_compared: list[str] = Field(default_factory=list)
    """Only in a comparison: the paths that may differ too, whatever `outcome` says."""
    kept: list[KeptField] = Field(default_factory=list)
    """What the manifest no longer gives, and the record still has."""
    cloud_resources: list[PlannedCloudResource]
    """What the server goes on to create in the clouds for it."""
    release: ReleasePreview | None = None
    """Only for a release in a dry run, and null for one with a `failure`."""
    clusters: list[ClusterGroupPreview] | None = None
    """Only for a new or changed fleet release in a dry run. It goes by the stored clusters and
    their labels, without what the same manifests would change there."""


class ApplyViolation(Model):
    """A reason to refuse a manifest."""

    path: str
    """The field: `records.0.spec.version`, or `spec.version` in a file."""
    message: str
    """What is wrong, and the remedy."""
    code: str
    """The error code that the kind's own mutation would give, such as `FORBIDDEN`."""
    file: str | None = None
    """The file's `name`."""
    line: int | None = None
    """The line there, counted from 1."""


class ApplyResult(Model):
    """What `infra_apply` did, or would do."""

    records: list[AppliedRecord]
    """In the order of applying. A dry run leaves out the refused and what depends on them."""
    violations: list[ApplyViolation]
    """Empty except in a dry run or a comparison."""
    pruned: list[PrunedRecord] = Field(default_factory=list)
    """With `prune`: at most 500, dependants first. Empty if a manifest cannot be read."""
    left_to_prune: int = 0
    """How many more there are. Call again for those."""
    prune_count: int = 0
    """What the whole prune counts against `maxPrune`. Give that to the further calls."""


class ManifestComparison(ApplyResult):
    """What `infra_apply` would do, as far as a viewer can tell."""

    not_checked: list[str]
    """What a dry run would check besides, and the manifests of records that are hidden."""


@dataclass(frozen=True)
class PlacedViolation(Violation):
    code: str = BadInput.code
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(each) for each in (self.file, self.line) if each)
        return ": ".join(filter(None, (place, self.path, self.message)))


class ManifestsRefused(BadInput):
    def __init__(self, violations: Iterable[Violation]) -> None:
        super().__init__(violations)
        self.args = (f"Nothing was applied. {'; '.join(map(str, self.violations))}",)

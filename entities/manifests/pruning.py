"""What a prune takes and reports, and when it looks like a mistake."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import Field

from entities.base import Document, Model
from entities.names import Line, some_of
from entities.records.kind import CLUSTER_NAME
from entities.registry import RecordKind
from entities.vpns.vpn import DEFAULT_VPN, VPN_NAME


class ListedRecordIn(Model):
    """A record, as the result of an apply names it."""

    kind: RecordKind
    """The record's kind."""
    name: Line
    """Its name."""
    cluster_name: Line | None = None
    """Its cluster, for a pool, a release or a domain."""
    global_vpn_name: Line | None = Field(default=None, alias="globalVPNName")
    """Its VPN, for a device."""

    @property
    def key(self) -> Document:
        within = {CLUSTER_NAME: self.cluster_name, VPN_NAME: self.global_vpn_name or DEFAULT_VPN}
        return within | {self.kind.stored.name_path: self.name}


class PruneOutcome(StrEnum):
    """What pruning did to a record, or would do. One that is `waiting` is in use by records that
    are being deleted: prune again once they are gone. One that is `kept` only leaves the set."""

    DELETED = "deleted"
    DELETING = "deleting"
    WAITING = "waiting"
    KEPT = "kept"


class PrunedRecord(Model):
    """A record that the set applied before, and no longer lists."""

    kind: RecordKind
    """The record's kind."""
    name: str
    """Its name."""
    cluster_name: str | None = None
    """Its cluster, for a pool, a release or a domain."""
    global_vpn_name: str | None = Field(default=None, alias="globalVPNName")
    """Its VPN, for a device."""
    outcome: PruneOutcome
    """Whether it goes."""
    message: str | None = None
    """What it waits for, or why it is kept."""


@dataclass(frozen=True)
class Extent:
    """How much some of a set's records stand for."""

    records: int
    count: int
    """With a fleet release counted once for each cluster that it is in."""


def mass_deletion(
    set_name: str, names: Sequence[str], doomed: Extent, whole: Extent, most: int | None
) -> str | None:
    """A wrong or partial folder leaves most of a set unlisted. A large fleet release that stays
    must not hide that, so the plain records are held to their half too."""
    is_most_records = doomed.records > whole.records // 2
    if most is None and not (is_most_records or doomed.count > whole.count // 2):
        return None
    if most is not None and doomed.count <= most:
        return None
    amount = f"{doomed.records} of the {whole.records} records of the set {set_name!r}"
    if doomed.count > doomed.records:
        amount += f", or {doomed.count} of {whole.count} with each cluster of a fleet release"
    limit = "half" if most is None else f"the {most} allowed"
    return (
        f"would delete {amount}, which is more than {limit}: {some_of(names)}. Check the folder, "
        f"-R and the set's name. If this is meant, add --max-prune {doomed.count} (`maxPrune`)"
    )

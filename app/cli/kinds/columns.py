"""The columns of tables: which fields each needs, and how it shows them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

NONE = "-"


def value_at(record: Any, path: str) -> Any:
    """A path that leads through a list gives a list."""
    if isinstance(record, list):
        return [value_at(item, path) for item in record]
    key, _, rest = path.partition(".")
    value = record.get(key) if isinstance(record, dict) else None
    return value_at(value, rest) if rest else value


def plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        value = ",".join(map(plain, value))
    return NONE if value in (None, "") else str(value)


@dataclass(frozen=True)
class Column:
    header: str
    fields: str
    """Dotted paths, with spaces between them. `show` gets their values."""
    show: Callable[..., str] = plain

    def cell(self, record: Any) -> str:
        return self.show(*(value_at(record, path) for path in self.fields.split()))


def first(*values: Any) -> str:
    return plain(next(filter(None, values), None))


def age(time: str | None) -> str:
    return _span(-_seconds_until(time)) if time else NONE


def time_left(time: str | None) -> str:
    return _span(_seconds_until(time)) if time else NONE


def day(time: str | None) -> str:
    return time[: len("2030-01-31")] if time else NONE


def time_left_or_ended(time: str | None) -> str:
    return "expired" if time and _seconds_until(time) < 0 else time_left(time)


def size(count: int | None) -> str:
    if count is None:
        return NONE
    return f"{count / 2**20:.1f}Mi" if count >= 2**20 else f"{count / 2**10:.0f}Ki"


def ratio(part: int | None, whole: int | None) -> str:
    return NONE if whole is None else f"{part}/{whole}"


def ports(numbers: list[int] | None, protocols: list[str | None] | None) -> str:
    both = zip(numbers or (), protocols or (), strict=True)
    return plain([f"{number}/{protocol or 'TCP'}" for number, protocol in both])


def joined(*lists: list[Any] | None) -> str:
    return plain([each for some in lists for each in some or () if each])


def reference(kind: str | None, name: str | None) -> str:
    return f"{plain(kind).lower()}/{plain(name)}"


def pairs(entries: dict[str, str] | None) -> str:
    return plain([f"{key}={value}" for key, value in sorted((entries or {}).items())])


def storage(sizes: dict[str, str] | None) -> str:
    return plain(value_at(sizes, "storage"))


def node_address(side: str) -> Column:
    def show(types: list[str] | None, addresses: list[str] | None) -> str:
        typed = zip(types or (), addresses or (), strict=True)
        return first(*(address for type_, address in typed if type_ == f"{side}IP"))

    return Column(f"{side.upper()}-IP", "status.addresses.type status.addresses.address", show)


def subjects_and_groups(subjects: list[str], groups: list[str]) -> str:
    return plain([*subjects, *(f"group:{each}" for each in groups)])


def _status(deleting: bool, ready: bool, ready_at: int | None, version: int, sync: str) -> str:
    if deleting:
        return "Deleting"
    if ready and ready_at == version:
        return "Ready"
    return "Error" if sync == "ERRORED_AT_AGENT" else "Pending"


def _mirrored_status(stale: bool, *readiness: Any) -> str:
    """A cluster's record can still say ready while no reconciler is running."""
    status = _status(*readiness)
    return "Stale" if stale and status == "Ready" else status


def _cluster_status(phase: str | None, paused: bool, *readiness: Any) -> str:
    status = _mirrored_status(*readiness)
    if status != "Deleting" and (paused or phase == "Failed"):
        return "Paused" if paused else "Failed"
    return "Provisioning" if (status, phase) == ("Pending", "Provisioning") else status


def _release_status(drifted: bool, *readiness: Any) -> str:
    status = _status(*readiness)
    if drifted and status in ("Ready", "Error"):
        return "Drifted" if status == "Ready" else "Error,Drifted"
    return status


def _seconds_until(time: str) -> float:
    return (datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds()


def _span(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


_READINESS = (
    "markedForDeletion status.isReady status.lastReadyGeneration recordVersion syncStatus.state"
)
STATUS = Column("STATUS", _READINESS, _status)
ATTACHED_STATUS = Column("STATUS", f"stale {_READINESS}", _mirrored_status)
CLUSTER_STATUS = Column("STATUS", f"status.phase paused stale {_READINESS}", _cluster_status)
RELEASE_STATUS = Column("STATUS", f"status.drifted {_READINESS}", _release_status)
OBJECT_STATUS = Column("STATUS", "status.displayStatus")
MIRROR = Column("MIRROR", "stale", lambda stale: "stale" if stale else "current")
LABELS = Column("LABELS", "metadata.labels", pairs)
AGE = Column("AGE", "creationTime", age)
OBJECT_AGE = Column("AGE", "metadata.creationTimestamp", age)
EXPIRES = Column("EXPIRES", "expiresAt", time_left)
NAMESPACES = Column("NAMESPACES", "spec.namespaces", lambda names: plain(names or "*"))

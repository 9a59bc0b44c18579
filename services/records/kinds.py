"""What generic services ask of a kind's own: applying a manifest, and opening a record's secrets.

A kind that needs either declares a `KindService` in any module of a package not in `_SKIPPED`.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeAlias

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from adapters.system.discovery import modules_in
from entities.access.rules import Caller
from entities.base import Document, now
from entities.errors import BadInput
from entities.events.event import FieldChange
from entities.manifests.apply import PlannedCloudResource
from entities.manifests.plan import Identity, Step
from entities.records.record import Record
from entities.registry import MANIFEST_KINDS, RecordKind
from services.backend import Backend
from services.releases.charts import Charts

# A new record's creation time and its expiry are taken from the clock one after the other.
_SAME_MOMENT = timedelta(seconds=5)
_SKIPPED = ("services.reconcilers", "services.installation", "services.vpns.gateway_program")


@dataclass(frozen=True)
class Write:
    """One manifest that is being applied. `backend.store` is the transaction."""

    backend: Backend
    caller: Caller
    step: Step
    wanted: Any
    """The kind's input."""
    is_dry_run: bool
    is_in_set: bool = False


@dataclass(frozen=True)
class Removal:
    """One record that is being pruned. `backend.store` is the transaction."""

    backend: Backend
    caller: Caller
    key: Document

    @property
    def name(self) -> str:
        return str(list(self.key.values())[-1])


@dataclass(frozen=True)
class Refusal:
    """Applying would store the record, and its reconciler would fail."""

    message: str
    code: str = BadInput.code


Written: TypeAlias = tuple[Step, Any, Any]
"""With the record before, or None, and after."""
_Records: TypeAlias = Sequence[Document]
_Revealed: TypeAlias = Awaitable[_Records]
_Previews: TypeAlias = Awaitable[Mapping[Identity, Document | Refusal]]
_Rendered: TypeAlias = Awaitable[Document | Refusal]
_Resources: TypeAlias = Awaitable[list[PlannedCloudResource]]


async def not_appliable(write: Write, *_: object) -> None:
    raise TypeError(f"{write.step.kind} has a manifest, so it needs a whole KindService.")


@dataclass(frozen=True)
class KindService:
    kind: RecordKind
    create: Callable[[Write], Awaitable[object]] = not_appliable
    update: Callable[[Write, Any], Awaitable[object]] = not_appliable
    """Also gets the stored record. A kind with a manifest needs both."""
    delete: Callable[[Removal], Awaitable[object]] | None = None
    """For a prune: the kind's own deletion, neither forced nor cascading."""
    changes: Callable[[Write, Any, Any], list[FieldChange]] | None = None
    """Compares the record before and after, if it can tell which of its secrets has changed."""
    opened: Callable[[KeyRing, Any], Document] | None = None
    """A record with its secrets at their own paths, so that a set can tell which of them somebody
    else has changed. Without it, a change of one counts as a change of all."""
    cloud_resources: Callable[[Store, Any, Any], _Resources] | None = None
    """What that change brings into a cloud account."""
    preview: Callable[[Backend, Caller, list[Written], set[Identity]], _Previews] | None = None
    """A dry run's slow checks, given all that it changes. Adds fields to each `AppliedRecord`."""
    render_alone: Callable[[Charts, Caller, Step, Document | None], _Rendered] | None = None
    """The same for a viewer, given the record as they see it. It must use no stored secret and
    no cluster."""
    reveal: Callable[[Store, KeyRing, Caller, _Records, Collection[str]], _Revealed] | None = None
    """Copies of records, with the selected secrets opened if the caller may see them."""
    manifest_reveals: Collection[str] = ()
    """The fields to `reveal` for a manifest, beyond those that the kind's own queries open."""
    status_of: Callable[[Store, Caller, Document], Awaitable[Document]] | None = None
    """A record's status, if a caller sees more of it than is stored."""


@cache
def declared_services() -> Mapping[RecordKind, KindService]:
    modules = modules_in("services", without=_SKIPPED)
    values = (each for module in modules for each in vars(module).values())
    return {each.kind: each for each in values if isinstance(each, KindService)}


def service_of(kind: RecordKind) -> KindService:
    return declared_services().get(kind) or KindService(kind)


async def stored_record(
    store: Store, caller: Caller, kind: RecordKind, key: Document
) -> Record | None:
    """As `KindService.update` takes it. None too if another kind in its collection has the name."""
    for each in MANIFEST_KINDS[kind].stored_as or [kind.stored]:
        found: Record | None = await store.records(each, caller.scope).get(key)
        if found:
            return found
    return None


async def shown(
    backend: Backend, caller: Caller, kind: RecordKind, records: _Records, selected: Collection[str]
) -> _Records:
    """As the kind's own get shows them. `records` may be shared, and are left as they are."""
    if reveal := service_of(kind).reveal:
        return await reveal(backend.store, backend.keys, caller, records, selected)
    return records


def expiry_after(record: Record, current: datetime | None, seconds: int, path: str) -> datetime:
    """In a manifest a lifetime counts from the creation, so that applying it again is no change."""
    expiry = record.creation_time + timedelta(seconds=seconds)
    if current and abs(current - expiry) <= _SAME_MOMENT:
        return current
    if expiry <= now():
        age = int((now() - record.creation_time).total_seconds())
        raise BadInput.at(path, f"counts from the record's creation, {age} s ago; give more")
    return expiry

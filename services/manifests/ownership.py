"""Reading and storing which sets own the fields of applied records."""

from adapters.keys.ring import KeyRing
from adapters.mongo.store import Store
from entities.access.rules import Caller
from entities.manifests.omissions import Values
from entities.manifests.ownership import NO_SET, OWNERSHIPS, OwnedFields, Owners, Ownership
from entities.records.record import SYSTEM, Record
from entities.registry import RecordKind
from services.records.kinds import service_of


def values_of(keys: KeyRing, kind: RecordKind, record: Record) -> Values:
    if opened := service_of(kind).opened:
        return Values(opened(keys, record))
    return Values(record.document(), record.sealed.identity.hex() if record.sealed else "")


class Ownerships:
    """Of records that were read with the caller's scope. Changes are kept until `save`."""

    def __init__(self, store: Store, keys: KeyRing, caller: Caller) -> None:
        self._records, self._keys = store.records(OWNERSHIPS, caller.whole_account), keys
        self._read: dict[str, tuple[Ownership, Owners]] = {}
        self._changed: list[Ownership] = []

    async def owners_of(self, record_id: str) -> Owners:
        if (found := await self._records.get({"recordId": record_id})) is None:
            return {}
        fields = self._keys.open(found, OwnedFields)
        self._read[record_id] = found, fields.owners if fields else {}
        return self._read[record_id][1]

    def change(self, kind: RecordKind, record: Record, owners: Owners) -> None:
        earlier, earlier_owners = self._read.get(record.id, (None, {}))
        entry = Ownership(
            account_name=record.account_name,
            display_name=OWNERSHIPS.noun,
            created_by=SYSTEM,
            record_id=record.id,
            record_kind=kind,
            sets=sorted(owners.keys() - {NO_SET}),
            cluster_name=getattr(record, "cluster_name", None),
            cluster_id=getattr(record, "cluster_id", None),
        )
        if earlier:
            entry.id = earlier.id
        if owners != earlier_owners or (earlier and earlier.cluster_id != entry.cluster_id):
            entry.sealed = self._keys.seal(entry, OwnedFields(owners=owners))
            self._changed.append(entry)

    def leave(self, entry: Ownership, set_name: str) -> None:
        fields = self._keys.open(entry, OwnedFields) or OwnedFields(owners={})
        fields.owners.pop(set_name, None)
        sets = [each for each in entry.sets if each != set_name]
        sealed = self._keys.seal(entry, fields)
        self._changed.append(entry.model_copy(update={"sets": sets, "sealed": sealed}))

    async def save(self) -> None:
        await self._records.replace(self._changed)

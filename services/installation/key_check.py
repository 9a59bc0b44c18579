"""Opens every sealed value of a database, to find those that no longer open."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from adapters.keys.ring import BrokenSeal, KeyRing
from adapters.mongo.installation.sealed_values import sealed_values
from adapters.mongo.store import Store
from entities.registry import SEALED_PLACES

_NAMED = 5


@dataclass
class KeyCensus:
    opened: Counter[str] = field(default_factory=Counter)
    """By key."""
    unopened: list[str] = field(default_factory=list)


async def open_all(store: Store, keys: KeyRing) -> KeyCensus:
    census = KeyCensus()
    for place in SEALED_PLACES:
        async for values in sealed_values(store, place):
            for value in values:
                try:
                    keys.open_bytes(value.sealed, value.binding)
                    census.opened[value.sealed.key_id] += 1
                except BrokenSeal:
                    where = place.describe(value.record_id)
                    census.unopened.append(f"{where} under key {value.sealed.key_id}")
    return census


def some_of(names: Collection[str]) -> str:
    rest = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(sorted(names)[:_NAMED]) + rest

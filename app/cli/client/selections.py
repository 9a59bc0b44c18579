"""GraphQL selections from dotted paths."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from app.cli.client.api import ApiClient
from entities.records.type_names import graphql_name

_TYPES = """{ __schema { types { name fields {
  name type { name ofType { name ofType { name ofType { name } } } }
} } } }"""


def selection(paths: Iterable[str]) -> str:
    branches: dict[str, list[str]] = {}
    for path in paths:
        key, _, rest = path.partition(".")
        branches.setdefault(key, []).extend(filter(None, [rest]))
    parts = (f"{key} {selection(rest)}" if rest else key for key, rest in branches.items())
    return f"{{ {' '.join(parts)} }}"


class Shapes:
    """The server's object types, so that all fields are shown whatever its version."""

    def __init__(self, api: ApiClient) -> None:
        self._api = api

    def leaves(self, type_name: str, paths: Iterable[str]) -> Iterator[str]:
        """The paths, with every object replaced by all that is in it."""
        for path in paths:
            key, _, rest = path.partition(".")
            inner = self._fields[graphql_name(type_name)].get(key)
            if inner in self._fields:
                below = self.leaves(inner, [rest] if rest else self._fields[inner])
                yield from (f"{key}.{each}" for each in below)
            elif inner:
                yield key

    def has(self, type_name: str, field: str) -> bool:
        return field in self._fields[graphql_name(type_name)]

    @cached_property
    def _fields(self) -> dict[str, dict[str, str]]:
        return {
            type_["name"]: {field["name"]: _named(field["type"]) for field in type_["fields"]}
            for type_ in self._api.one(_TYPES)["types"]
            if type_["fields"]
        }


def _named(type_: Any) -> str:
    return str(type_["name"] or _named(type_["ofType"]))

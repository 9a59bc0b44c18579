"""Finding records, through every page."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from app.cli.client.api import ApiClient, Json
from app.cli.client.selections import selection
from app.cli.kinds.descriptor import IN_CLUSTER, Kind
from app.cli.kinds.own import CLUSTER, DOMAIN
from app.cli.records.targets import Target, covered
from entities.errors import NotFound

PAGE_SIZE = 500
Fields = Callable[[Kind], Iterable[str]]


@dataclass(frozen=True)
class Found:
    target: Target
    record: Json

    @property
    def is_stale(self) -> bool:
        """Of a mirrored object. A cluster shows that in its status."""
        return self.target.kind.is_mirrored and bool(self.record.get("stale"))


def exactly(value: Any) -> Json:
    return {"matchType": "exact", "exact": value}


def nodes(
    api: ApiClient, query: str, variables: Json, page_size: int | None = None
) -> Iterator[Json]:
    """The query takes `$page`, and selects `pageInfo` and `edges` of its only field."""
    page: Json = {"first": min(page_size or PAGE_SIZE, PAGE_SIZE)}
    while True:
        answer = api.one(query, page=page, **variables)
        yield from (edge["node"] for edge in answer["edges"])
        if not answer["pageInfo"]["hasNextPage"]:
            return
        page = page | {"after": answer["pageInfo"]["endCursor"]}


def paged(node: str) -> str:
    return f"{{ pageInfo {{ hasNextPage endCursor }} edges {{ node {node} }} }}"


def find(api: ApiClient, target: Target, fields: Fields = lambda _: ()) -> list[Found]:
    """By place and name."""
    found = [
        each
        for kind in ([target.kind] if target.is_exact else covered(target.kind))
        for each in _in_every_parent(api, replace(target, kind=kind), list(fields(kind)))
    ]
    return sorted(found, key=lambda each: _order(each.target))


def missing(target: Target) -> NotFound:
    return NotFound(f"There is no {target}. `fleetgraph get {target.kind.plural}` lists them.")


def _order(target: Target) -> list[str]:
    return [each or "" for each in (target.cluster, target.vpn, target.namespace, target.name)]


def _in_every_parent(api: ApiClient, target: Target, paths: list[str]) -> Iterator[Found]:
    if (parent := target.kind.parent) is None or scope_arguments(target):
        yield from _listed(api, target, paths)
        return
    for name in (each.target.name for each in find(api, Target(parent))):
        part = replace(target, cluster=name) if parent is CLUSTER else replace(target, vpn=name)
        with suppress(NotFound):  # Deleted since it was listed.
            yield from _listed(api, part, paths)


def _listed(api: ApiClient, target: Target, paths: list[str]) -> Iterator[Found]:
    kind, scope = target.kind, scope_arguments(target)
    declared = "".join(f", ${name}: String!" for name in scope)
    passed = "".join(f", {name}: ${name}" for name in scope)
    query = f"""query ($page: CursorPaginationIn, $search: {kind.search_type}{declared}) {{
      {kind.list_field}(pagination: $page, search: $search{passed})
      {paged(selection([kind.name_path, *kind.within, *paths]))}
    }}"""
    for record in nodes(api, query, {"search": search_of(target), **scope}):
        yield Found(Target.of(kind, record), record)


def scope_arguments(target: Target) -> dict[str, str]:
    cluster = target.cluster if IN_CLUSTER in target.kind.within else None
    return {name: value for name, value in ((IN_CLUSTER, cluster), ("gvpn", target.vpn)) if value}


def search_of(target: Target) -> Json:
    name = target.name
    if name and target.kind is DOMAIN:
        name = _stored_domain(name)
    filters = {
        "text": name,
        "namespace": target.namespace,
        target.kind.status_filter: target.status,
        "kind": target.kind.only,
        "resource": target.kind.resource,
        IN_CLUSTER: target.cluster if IN_CLUSTER in target.kind.filters else None,
        "allClusters": target.kind in covered(CLUSTER),
    }
    search: Json = {key: exactly(value) for key, value in filters.items() if value}
    if target.among:
        search["text"] = {"matchType": "array", "array": target.among}
    plain = {"labels": target.selector, "image": target.image, **target.further_filters}
    return search | {key: value for key, value in plain.items() if value}


def _stored_domain(name: str) -> str:
    from entities.names import host_name

    try:
        return host_name(name)
    except ValueError:
        return name

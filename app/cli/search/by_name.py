"""What `search` prints."""

from collections.abc import Iterator, Sequence
from itertools import islice

from app.cli.client.api import ApiClient, Json
from app.cli.client.lists import print_list
from app.cli.client.terminal import note, one_line, table
from app.cli.kinds.columns import plain
from app.cli.kinds.descriptor import Kind
from app.cli.kinds.registry import KINDS
from app.cli.options import Format
from app.cli.records.lookup import PAGE_SIZE
from app.cli.search.staleness import warn_of_stale

_SEARCH = """query (
  $text: String!, $kinds: [RecordKind!], $cluster: String, $namespace: String,
  $page: CursorPaginationIn, $isFirst: Boolean!
) {
  infra_search(
    text: $text, kinds: $kinds, clusterName: $cluster, namespace: $namespace, pagination: $page
  ) {
    edges {
      kind objectKind name displayName clusterName namespace node { ... on Resource { resource } }
    }
    pageInfo { hasNextPage endCursor }
    staleClusters @include(if: $isFirst)
  }
}"""
_NAMES = {(kind.type, kind.only or None): kind.name for kind in KINDS}


def search(
    api: ApiClient, variables: Json, kinds: Sequence[Kind], limit: int | None, output: Format
) -> None:
    variables = variables | {"kinds": sorted({each.type for each in kinds}) or None}
    results = _results(api, variables, min(limit + 1, PAGE_SIZE) if limit else PAGE_SIZE)
    results = (each for each in results if not kinds or any(_is_of(each, it) for it in kinds))
    found = list(islice(results, limit))
    print_list(
        found,
        output,
        "Nothing has that in its name.",
        lambda each: one_line(f"{_kind_of(each)}/{each['name']}"),
        _table,
    )
    if next(results, None):
        note(f"There are more than {limit}. Narrow the search, or raise --limit.")


def _results(api: ApiClient, variables: Json, page_size: int) -> Iterator[Json]:
    page: Json = {"first": page_size}
    while True:
        answer = api.one(_SEARCH, page=page, isFirst="after" not in page, **variables)
        warn_of_stale(answer.get("staleClusters", ()))
        for edge in answer["edges"]:
            of_rule = edge.pop("node")
            yield edge | of_rule
        if not answer["pageInfo"]["hasNextPage"]:
            return
        page = page | {"after": answer["pageInfo"]["endCursor"]}


def _is_of(result: Json, kind: Kind) -> bool:
    is_of_part = kind.only in ("", result["objectKind"]) and kind.resource in (
        "",
        result.get("resource"),
    )
    return result["kind"] == kind.type and is_of_part


def _kind_of(result: Json) -> str:
    if "resource" in result:
        return str(result["resource"])
    kind, of_object = result["kind"], result["objectKind"]
    return _NAMES.get((kind, of_object)) or _NAMES.get((kind, None)) or (of_object or kind).lower()


def _row(result: Json) -> list[str]:
    display_name = None if result["displayName"] == result["name"] else result["displayName"]
    others = result["clusterName"], result["namespace"], display_name
    return [_kind_of(result), result["name"], *map(plain, others)]


def _table(found: list[Json]) -> str:
    return table([["KIND", "NAME", "CLUSTER", "NAMESPACE", "DISPLAY-NAME"], *map(_row, found)])

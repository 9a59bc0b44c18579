"""What `get` prints."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.selections import Shapes
from app.cli.client.terminal import emit, note, say, table
from app.cli.options import Format
from app.cli.records.columns import MIRROR, NONE, Column
from app.cli.records.kinds import IN_CLUSTER, IN_NAMESPACE, IN_VPN, MIRRORED, Kind
from app.cli.records.lookup import Fields, Found, find, missing
from app.cli.records.targets import Target

_PLACES = {IN_CLUSTER: "CLUSTER", IN_NAMESPACE: "NAMESPACE", IN_VPN: "VPN"}


def get(api: ApiClient, targets: Sequence[Target], output: Format) -> None:
    shapes = Shapes(api)

    def fields(kind: Kind) -> Iterable[str]:
        if output is Format.TABLE:
            return [path for column in kind.columns for path in column.fields.split()]
        if output is Format.NAME:
            return []
        if kind.has_manifest:
            return ["manifest"]
        return shapes.leaves(kind.type, ["metadata", *kind.details.split()])

    found = find_all(api, targets, fields)
    flat = [each for _, records in found for each in records]
    if output is Format.TABLE:
        by_kind = groupby(found, lambda pair: pair[0].kind)
        groups = [(kind, [each for _, some in pairs for each in some]) for kind, pairs in by_kind]
        if tables := [_table(kind, some, len(groups) > 1) for kind, some in groups if some]:
            say("\n\n".join(tables))
    elif output is Format.NAME:
        for each in flat:
            say(each.target.reference)
    else:
        print_documents([_document(each) for each in flat], targets, output)


def find_all(
    api: ApiClient, targets: Sequence[Target], fields: Fields
) -> list[tuple[Target, list[Found]]]:
    """Raises if a record that was named is not there. Mirrored objects come with `stale`."""

    def with_staleness(kind: Kind) -> list[str]:
        return [*fields(kind), *(["stale"] if kind in MIRRORED else [])]

    found = [(target, find(api, target, with_staleness)) for target in targets]
    _warn_of_stale_clusters(api, found)
    for target, records in found:
        if target.name and not records:
            raise missing(target)
    if not any(records for _, records in found):
        note(f"No {' or '.join(map(str, targets))} found.")
    return found


def _warn_of_stale_clusters(api: ApiClient, found: list[tuple[Target, list[Found]]]) -> None:
    """Also warns of clusters with no rows, since an empty list would suggest that all is well."""
    mirrored = [(target, records) for target, records in found if target.kind in MIRRORED]
    names = {
        each.record[IN_CLUSTER] for _, records in mirrored for each in records if _is_stale(each)
    }
    for kind, cluster in {(target.kind, target.cluster) for target, _ in mirrored}:
        query = f"""query ($cluster: String) {{
          {kind.list_field}(clusterName: $cluster, pagination: {{first: 0}}) {{ staleClusters }}
        }}"""
        names.update(api.one(query, cluster=cluster)["staleClusters"])
    if clusters := ", ".join(f"cluster/{name}" for name in sorted(names)):
        note(
            f"Warning: the objects of {clusters} are stale: they may be missing or out of date. "
            "`fleetgraph describe cluster/NAME` says why."
        )


def _is_stale(found: Found) -> bool:
    return bool(found.record.get("stale"))


def print_documents(documents: list[Json], targets: Sequence[Target], output: Format) -> None:
    """In JSON, one record that was named stands alone, and anything else is a list."""
    if output is Format.YAML:
        emit(as_yaml(documents))
    else:
        is_single = len(targets) == len(documents) == 1 and targets[0].name
        emit(as_json(documents[0] if is_single else documents))


def without_blanks(value: Json) -> Json:
    """Leaves out what is null, which a full selection is mostly made of."""

    def pruned(item: object) -> object:
        if isinstance(item, list):
            return [pruned(each) for each in item]
        return without_blanks(item) if isinstance(item, dict) else item

    return {key: pruned(item) for key, item in value.items() if item is not None}


def _document(found: Found) -> Json:
    kind = found.target.kind
    if kind.has_manifest:
        return dict(found.record["manifest"])
    return {"kind": kind.type} | without_blanks(found.record)


def _table(kind: Kind, found: list[Found], with_kind: bool) -> str:
    places = [Column(_PLACES[path], path) for path in kind.within]
    marks = [MIRROR] if kind in MIRRORED and any(map(_is_stale, found)) else []
    rows = [["NAME", *(column.header for column in (*places, *kind.columns, *marks))]]
    for each in found:
        own = (*places, *each.target.kind.columns, *marks)
        cells = {column.header: column.cell(each.record) for column in own}
        name = each.target.reference if with_kind else str(each.target.name)
        rows.append([name, *(cells.get(header, NONE) for header in rows[0][1:])])
    return table(rows)

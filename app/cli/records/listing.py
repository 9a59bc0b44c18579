"""What `get` prints."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.selections import Shapes
from app.cli.client.terminal import emit, note, say
from app.cli.kinds.descriptor import IN_CLUSTER, OF_RESOURCE, Kind
from app.cli.kinds.mirrored import WARNING
from app.cli.kinds.resources import RESOURCE
from app.cli.options import Format
from app.cli.records.lookup import Fields, Found, exactly, find, missing
from app.cli.records.tables import Layout
from app.cli.records.targets import Target

_CAPS = {
    WARNING.type: "has more warnings than are kept. These are the newest.",
    RESOURCE.type: "has more than is kept. `fleetgraph describe mirrorrules` names the limit.",
}


def fields_for(api: ApiClient, output: Format, layout: Layout) -> Fields:
    shapes = Shapes(api)

    def fields(kind: Kind) -> Iterable[str]:
        if output is Format.TABLE:
            return layout.fields(kind)
        if output is Format.NAME:
            return []
        if kind.has_manifest:
            return ["manifest"]
        return shapes.leaves(kind.type, ["metadata", *kind.details.split()])

    return fields


def get(api: ApiClient, targets: Sequence[Target], output: Format, layout: Layout) -> None:
    found = find_all(api, targets, fields_for(api, output, layout))
    flat = [each for _, records in found for each in records]
    if output is Format.TABLE:
        by_kind = groupby(found, lambda pair: pair[0].kind)
        groups = [(kind, [each for _, some in pairs for each in some]) for kind, pairs in by_kind]
        tables = [layout.table(k, some, with_kind=len(groups) > 1) for k, some in groups if some]
        if tables:
            say("\n\n".join(tables))
    elif output is Format.NAME:
        for each in flat:
            say(each.target.reference)
    else:
        print_documents([document(each) for each in flat], targets, output)


def find_all(
    api: ApiClient, targets: Sequence[Target], fields: Fields
) -> list[tuple[Target, list[Found]]]:
    """Raises if a record that was named is not there. Mirrored objects come with `stale`."""
    found = [(target, find(api, target, with_staleness(fields))) for target in targets]
    rows = (each for _, some in found for each in some)
    marked = {each.record[IN_CLUSTER] for each in rows if each.is_stale}
    warn_of_stale(marked | stale_clusters(api, targets), targets)
    _warn_of_caps(api, targets)
    for target, records in found:
        if target.name and not records:
            raise missing(target)
    if not any(records for _, records in found):
        note(f"No {' or '.join(map(str, targets))} found.")
    return found


def with_staleness(fields: Fields) -> Fields:
    return lambda kind: [*fields(kind), *(["stale"] if kind.is_mirrored else [])]


def stale_clusters(api: ApiClient, targets: Sequence[Target]) -> set[str]:
    """Also those that give no row, since an empty list would suggest that all is well."""
    return _clusters_named(api, [it for it in targets if it.kind.is_mirrored], "staleClusters")


def _clusters_named(api: ApiClient, targets: Sequence[Target], field: str) -> set[str]:
    names = set()
    for kind, cluster in {(each.kind, each.cluster) for each in targets}:
        query = f"""query ($cluster: String, $search: {kind.search_type}) {{
          {kind.list_field}(clusterName: $cluster, search: $search, pagination: {{first: 0}})
          {{ {field} }}
        }}"""
        search = {OF_RESOURCE: exactly(kind.resource)} if kind.resource else None
        names |= set(api.one(query, cluster=cluster, search=search)[field])
    return names


def _warn_of_caps(api: ApiClient, targets: Sequence[Target]) -> None:
    for type_, words in _CAPS.items():
        some = [each for each in targets if each.kind.type == type_]
        for name in sorted(_clusters_named(api, some, "cappedClusters")):
            note(f"Warning: cluster/{name} {words}")


def warn_of_stale(names: set[str], targets: Sequence[Target] = ()) -> None:
    is_by_rule = any(each.kind.type == RESOURCE.type for each in targets)
    if clusters := ", ".join(f"cluster/{name}" for name in sorted(names)):
        note(
            f"Warning: the objects of {clusters} are stale: they may be missing or out of date. "
            f"`fleetgraph describe {'mirrorrules' if is_by_rule else 'cluster/NAME'}` says why."
        )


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


def document(found: Found) -> Json:
    kind = found.target.kind
    if kind.has_manifest:
        return dict(found.record["manifest"])
    return {"kind": kind.type} | without_blanks(found.record)

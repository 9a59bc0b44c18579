"""What `count` prints."""

import re
from collections.abc import Sequence

import typer

from app.cli.client.api import Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, say, table
from app.cli.connection import Connect
from app.cli.kinds.columns import plain
from app.cli.kinds.own import BYOK_CLUSTER, CLUSTER
from app.cli.kinds.registry import every_kind
from app.cli.options import Format
from app.cli.records.lookup import exactly, search_of
from app.cli.records.targets import Target
from app.cli.search.staleness import warn_of_stale
from entities.search.counts import COUNTABLE, Countable

_QUERY = """query (
  $by: [%s!], $labels: [String!], $cluster: String, $search: %s, $limit: Int
) {
  infra_count {
    counts: %s(by: $by, byLabels: $labels, clusterName: $cluster, search: $search, limit: $limit) {
      total groupCount isTruncated staleClusters groups { values count staleCount }
    }
  }
}"""


def count(
    connect: Connect,
    target: Target,
    fields: Sequence[str],
    labels: Sequence[str],
    limit: int,
    output: Format,
) -> None:
    what, search = _countable(target), search_of(target)
    if target.kind is BYOK_CLUSTER:
        search["cloudProviderName"] = exactly("byok")
    by = [_field(what, each) for each in fields]
    query = _QUERY % (what.choices_name, what.filters.__name__, what.name)
    asked = {"by": by, "labels": labels, "cluster": target.cluster, "search": search}
    found = connect().one(query, limit=limit, **asked)["counts"]
    if output is Format.TABLE:
        _print_table(found, [*map(_header, by), *labels])
    else:
        emit(as_json(found) if output is Format.JSON else as_yaml([found]))
    if found["isTruncated"]:
        note(f"These are the {limit} largest of {found['groupCount']} groups. Raise --limit.")
    if not by and not labels:
        note(f"Group them with --by-label, or --by {', '.join(what.fields)}.")
    warn_of_stale(found["staleClusters"])


def _countable(target: Target) -> Countable:
    kind = CLUSTER if target.kind is BYOK_CLUSTER else target.kind
    for each in COUNTABLE:
        if each.kind == kind.type:
            return each
    choices = ", ".join(
        it.plural for it in every_kind() if any(it.type == c.kind for c in COUNTABLE)
    )
    raise typer.BadParameter(f"{kind.plural} cannot be counted. These can: {choices}.")


def _field(what: Countable, name: str) -> str:
    """As the API spells it, or as its column does."""
    spelled = name.strip().lower().replace("-", "")
    if field := next((each for each in what.fields if each.lower() == spelled), None):
        return field
    raise typer.BadParameter(f"--by has no field {name!r}. It takes {', '.join(what.fields)}.")


def _header(field: str) -> str:
    return re.sub("(?=[A-Z])", "-", field).upper()


def _print_table(found: Json, headers: list[str]) -> None:
    groups = found["groups"] if headers else found["groups"] or [{"values": [], "count": 0}]
    numbers = {"COUNT": "count"}
    numbers |= {"STALE": "staleCount"} if any(each.get("staleCount") for each in groups) else {}
    rows = [
        [*map(plain, each["values"]), *(str(each[key]) for key in numbers.values())]
        for each in groups
    ]
    if rows:
        say(table([[*headers, *numbers], *rows]))
    else:
        note("Nothing matches.")

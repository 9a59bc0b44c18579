"""Prints a list of things that are no records, in each of the formats."""

from collections.abc import Callable

from app.cli.client.api import Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, say
from app.cli.options import Format


def print_list(
    found: list[Json],
    output: Format,
    if_empty: str,
    name_of: Callable[[Json], str],
    as_table: Callable[[list[Json]], str],
) -> None:
    if output is Format.JSON:
        emit(as_json(found))
    elif not found:
        note(if_empty)
    elif output is Format.YAML:
        emit(as_yaml(found))
    elif output is Format.NAME:
        say("\n".join(map(name_of, found)))
    else:
        say(as_table(found))

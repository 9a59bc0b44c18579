"""Shell completion. It must be quick, and print nothing on an error."""

import re
from typing import Any

import typer

from app.cli.kinds.registry import KINDS, kind_named
from app.cli.records.targets import Target
from entities.errors import ApiError, StartupError

_TIMEOUT_SECONDS = 2
# A shell may expand what it is offered.
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)


def kinds_or_names(options: dict[str, Any], earlier: list[str], word: str) -> list[str]:
    kind, slash, _ = word.partition("/")
    if slash:
        return [f"{kind}/{name}" for name in names(options, kind)]
    if earlier and "/" not in earlier[0]:
        return [name for name in names(options, earlier[0]) if name not in earlier[1:]]
    firsts = (next((n for n in each.names[1:] if n.startswith(word)), None) for each in KINDS)
    return [name for name in firsts if name]


def names(options: dict[str, Any], kind_name: str) -> list[str]:
    from app.cli.connection import connect
    from app.cli.records.lookup import find

    try:
        api = connect(**{name: options.get(name) for name in ("url", "account", "data_dir")})
        api.retries, api.timeout_seconds = 0, _TIMEOUT_SECONDS
        found = find(api, Target(kind_named(kind_name), cluster=options.get("cluster")))
    except (ApiError, StartupError, typer.BadParameter):
        return []
    return sorted({name for each in found if _PLAIN_NAME.fullmatch(name := str(each.target.name))})

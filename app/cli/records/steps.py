"""A wait's steps on standard error: redrawn on a terminal, and a line for each change in a log."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.cli.client.api import Json
from app.cli.client.terminal import note, one_line

Show = Callable[[list[Json]], None]
_MARKS = {"PASSED": ("✓", "green"), "FAILED": ("✗", "red"), "WAITING": ("·", "dim")}


@contextmanager
def showing_steps(subject: str) -> Iterator[Show]:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        with _live(subject) as show:
            yield show
    else:
        yield _logger(subject)


def _logger(subject: str) -> Show:
    logged: dict[str, str] = {}

    def show(checks: list[Json]) -> None:
        for check in checks:
            line = f"{check['title']}: {check['state'].lower()}"
            line += f": {check['message']}" if check["message"] else ""
            if check["state"] != "WAITING" and logged.get(check["name"]) != line:
                logged[check["name"]] = line
                note(one_line(f"{subject}: {line}"))

    return show


@contextmanager
def _live(subject: str) -> Iterator[Show]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    def line(check: Json) -> Text | Spinner:
        # Rich reads markup in a `str`, and never in a `Text`.
        text = Text(one_line(check["title"]), no_wrap=True, overflow="ellipsis")
        text.append(f"  {one_line(check['message'])}", "dim")
        if check["state"] not in _MARKS:
            return Spinner("dots", text)
        return Text.assemble(_MARKS[check["state"]], " ", text, no_wrap=True, overflow="ellipsis")

    title = Text(one_line(f"Waiting for {subject}"), "bold")
    with Live(title, console=Console(stderr=True), redirect_stdout=False) as live:
        yield lambda checks: live.update(Group(title, *map(line, checks)))

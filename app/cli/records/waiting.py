"""Waiting for records, in short long polls so that their steps can be shown."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from app.cli.client import api as transport
from app.cli.client.api import ApiClient, Json
from app.cli.client.terminal import note, one_line, say
from app.cli.exit_codes import TimedOut
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE
from app.cli.records.targets import Target
from entities.errors import ApiError, Unavailable

_WAIT = """query (
  $kind: RecordKind!, $name: String!, $cluster: String, $namespace: String, $vpn: String,
  $condition: WaitCondition, $seconds: Int, $only: WorkloadKind, $resource: String
) {
  infra_wait(
    kind: $kind, name: $name, clusterName: $cluster, namespace: $namespace, globalVPNName: $vpn,
    for: $condition, timeoutSeconds: $seconds, workloadKind: $only, resource: $resource
  ) { outcome message checks { name title state message reason } }
}"""
_POLL_SECONDS = 1
Show = Callable[[list[Json]], None]
_MARKS = {"PASSED": ("✓", "green"), "FAILED": ("✗", "red"), "WAITING": ("·", "dim")}


class Deadline:
    """One deadline for all the waits of a command."""

    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(0, self._at - time.monotonic())


def look(api: ApiClient, target: Target, condition: str, seconds: int) -> Json:
    within = target.kind.within
    result: Json = api.one(
        _WAIT,
        kind=target.kind.type,
        name=target.name,
        cluster=target.cluster if IN_CLUSTER in within else None,
        namespace=target.namespace if IN_NAMESPACE in within else None,
        vpn=target.vpn,
        only=target.kind.only or None,
        resource=target.kind.resource or None,
        condition=condition,
        seconds=seconds,
    )
    if condition == "DELETED":
        # The steps of its creation stay waiting during a deletion.
        result["checks"] = [each for each in result["checks"] if each["state"] != "WAITING"]
    return result


def wait_for(
    api: ApiClient, targets: Iterable[Target], condition: str, deadline: Deadline, *, quiet: bool
) -> None:
    """`quiet` keeps standard output free for a document."""
    for target in targets:
        result = _look_with_retries(api, target, condition, deadline, 0)
        if result["outcome"] == "TIMED_OUT" and deadline.seconds_left:
            with showing_steps(str(target)) as show:
                show(result["checks"])
                result = _follow(api, target, condition, deadline, show)
        if result["outcome"] == "TIMED_OUT":
            raise TimedOut(f"Timed out. {result['message']}")
        if result["outcome"] == "FAILED":
            raise ApiError(result["message"])
        (note if quiet else say)(f"{target} {condition.lower()}")


def _follow(api: ApiClient, target: Target, condition: str, deadline: Deadline, show: Show) -> Json:
    while True:
        seconds = min(_POLL_SECONDS, math.ceil(deadline.seconds_left))
        result = _look_with_retries(api, target, condition, deadline, seconds)
        show(result["checks"])
        if result["outcome"] != "TIMED_OUT" or not deadline.seconds_left:
            return result


def _look_with_retries(
    api: ApiClient, target: Target, condition: str, deadline: Deadline, seconds: int
) -> Json:
    """After the server's first answer, an outage is retried until the deadline."""
    while True:
        try:
            return look(api, target, condition, seconds)
        except Unavailable:
            if not (seconds and deadline.seconds_left):
                raise
            transport.pause(_POLL_SECONDS)


@contextmanager
def showing_steps(subject: str) -> Iterator[Show]:
    """On standard error: redrawn on a terminal, and a line for each change in a log."""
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

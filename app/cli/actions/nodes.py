"""Cordoning nodes, and repeating a drain's rounds until it is done."""

from collections.abc import Sequence

from app.cli.actions.choice import objects
from app.cli.actions.sending import report, send
from app.cli.client import api as transport
from app.cli.client.api import ApiClient, Json
from app.cli.client.terminal import note, say
from app.cli.exit_codes import TimedOut
from app.cli.records.targets import Target
from app.cli.records.waiting import Deadline

_PROGRESS = "{ done cordoned startedAt pods { namespace name state reason } }"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5


def set_cordon(api: ApiClient, targets: Sequence[Target], verb: str, *, dry_run: bool) -> None:
    for target in objects(api, targets):
        result = send(api, f"infra_{verb}Node", target, {"dryRun": dry_run})
        report(target, f"{verb}ed" if result["changed"] else f"already {verb}ed", dry_run=dry_run)


def drain(
    api: ApiClient, targets: Sequence[Target], options: Json, deadline: Deadline, *, dry_run: bool
) -> None:
    nodes = objects(api, targets)
    if dry_run:
        for node in nodes:
            _show(node, _round(api, node, options | {"dryRun": True}), set(), dry_run=True)
        return
    if len(nodes) > 1:
        # One refusal changes no node, and no pod moves to a node that is drained next.
        for node in nodes:
            _round(api, node, options | {"dryRun": True})
        set_cordon(api, nodes, "cordon", dry_run=False)
    for node in nodes:
        _drain_one(api, node, options, deadline)


def _drain_one(api: ApiClient, node: Target, options: Json, deadline: Deadline) -> None:
    shown: set[tuple[str, str]] = set()
    pause, started_at = _FIRST_PAUSE, None
    while True:
        progress = _round(api, node, options | {"startedAt": started_at})
        _show(node, progress, shown, dry_run=False)
        if progress["done"]:
            say(f"{node} drained")
            return
        if not deadline.seconds_left:
            raise TimedOut(_unfinished(node, progress))
        transport.pause(min(pause, deadline.seconds_left))
        pause, started_at = min(pause * 2, _LONGEST_PAUSE), progress["startedAt"]


def _round(api: ApiClient, node: Target, given: Json) -> Json:
    return send(api, "infra_drainNode", node, given, _PROGRESS)


def _show(node: Target, progress: Json, shown: set[tuple[str, str]], *, dry_run: bool) -> None:
    """Each reason once."""
    if progress["cordoned"]:
        report(node, "cordoned", dry_run=dry_run)
    for pod in progress["pods"]:
        name = f"pod/{pod['name']} in {node.cluster}/{pod['namespace']}"
        if pod["state"] == "EVICTED":
            say(f"{name} evicted{' (dry run)' * dry_run}")
        elif pod["reason"] and (name, pod["reason"]) not in shown:
            shown.add((name, pod["reason"]))
            note(f"{name} {pod['state'].lower()}: {pod['reason']}")


def _unfinished(node: Target, progress: Json) -> str:
    from entities.names import some_of

    pods = [
        f"{each['namespace']}/{each['name']} "
        f"({'blocked' if each['state'] == 'BLOCKED' else 'terminating'})"
        for each in progress["pods"]
        if each["state"] != "LEFT"
    ]
    return (
        f"Timed out. {node} stays cordoned, and still has {some_of(pods)}. "
        "Drain it again to go on, or uncordon it."
    )

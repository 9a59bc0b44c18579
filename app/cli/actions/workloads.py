"""Restarting and scaling workloads, and waiting for their rollouts."""

from collections.abc import Sequence

from app.cli.actions.choice import objects
from app.cli.actions.sending import POLL_SECONDS, report, send
from app.cli.client import api as transport
from app.cli.client.api import ApiClient, Json
from app.cli.exit_codes import TimedOut
from app.cli.records.lookup import find
from app.cli.records.targets import Target
from app.cli.records.waiting import Deadline, wait_for

SCALED = ("Deployment", "StatefulSet")
RESTARTED = (*SCALED, "DaemonSet")


def restart(
    api: ApiClient, targets: Sequence[Target], wait: Deadline | None, *, dry_run: bool
) -> None:
    _change(api, targets, "infra_restartWorkload", {"dryRun": dry_run}, "restarted", wait)


def scale(
    api: ApiClient, targets: Sequence[Target], counts: Json, wait: Deadline | None, *, dry_run: bool
) -> None:
    _change(api, targets, "infra_scaleWorkload", counts | {"dryRun": dry_run}, "scaled", wait)


def _change(
    api: ApiClient,
    targets: Sequence[Target],
    field: str,
    given: Json,
    done: str,
    wait: Deadline | None,
) -> None:
    generations = {}
    for target in objects(api, targets):
        result = send(api, field, target, given)
        outcome = done if result["changed"] else "unchanged"
        report(target, outcome, result["warning"], dry_run=given["dryRun"])
        generations[target] = result["generation"]
    if wait and not given["dryRun"]:
        for target, generation in generations.items():
            _wait_for_mirror(api, target, generation, wait)
            wait_for(api, [target], "READY", wait, quiet=False)


def _wait_for_mirror(api: ApiClient, target: Target, generation: int, deadline: Deadline) -> None:
    """Until then it shows the health from before the change."""
    while not any(
        each.record["metadata"]["generation"] >= generation
        for each in find(api, target, lambda _: ["metadata.generation"])
    ):
        if not deadline.seconds_left:
            raise TimedOut(f"Timed out. The mirror does not show the change to {target} yet.")
        transport.pause(min(POLL_SECONDS, deadline.seconds_left))

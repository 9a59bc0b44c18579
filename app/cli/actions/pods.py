"""Deleting pods, and waiting until they are gone."""

from collections.abc import Sequence

import typer

from app.cli.actions.choice import objects
from app.cli.actions.sending import POLL_SECONDS, report, send
from app.cli.client import api as transport
from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, say
from app.cli.exit_codes import TimedOut
from app.cli.records.targets import Target
from app.cli.records.waiting import Deadline
from entities.errors import NotFound

_LIVE = """query ($cluster: String!, $namespace: String!, $name: String!) {
  infra_getLiveManifest(
    clusterName: $cluster, apiVersion: "v1", kind: "Pod", namespace: $namespace, name: $name
  )
}"""


def grace_seconds(grace_period: int, *, force: bool) -> int | None:
    """As in kubectl, only --force removes a pod without waiting for its kubelet."""
    if force and grace_period > 0:
        raise typer.BadParameter("--force removes a pod at once, so it takes no --grace-period.")
    if force:
        return 0
    return None if grace_period < 0 else max(grace_period, 1)


def delete(
    api: ApiClient, targets: Sequence[Target], grace: int | None, wait: Deadline | None
) -> None:
    if not (chosen := objects(api, targets, must_match=False)):
        note("No pods found.")
    elif grace == 0:
        note("Warning: --force does not wait for the containers to end. They may keep running.")
    uids = {}
    for target in chosen:
        result = send(api, "infra_deletePod", target, {"gracePeriodSeconds": grace})
        outcome = "deleting" if result["changed"] else "not found"
        report(target, outcome, result["warning"], dry_run=False)
        if result["changed"]:
            uids[target] = result["uid"]
    if wait:
        for target, uid in uids.items():
            _wait_until_gone(api, target, uid, wait)


def _wait_until_gone(api: ApiClient, target: Target, uid: str, deadline: Deadline) -> None:
    while _uid_of(api, target) == uid:
        if not deadline.seconds_left:
            raise TimedOut(f"Timed out. {target} is still terminating.")
        transport.pause(min(POLL_SECONDS, deadline.seconds_left))
    say(f"{target} deleted")


def _uid_of(api: ApiClient, target: Target) -> str | None:
    """A StatefulSet's next pod has the same name."""
    try:
        pod = api.one(_LIVE, cluster=target.cluster, namespace=target.namespace, name=target.name)
    except NotFound:
        return None
    return str(pod["metadata"]["uid"])

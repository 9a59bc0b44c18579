"""A release's revisions: history, rollback, upgrade and repair."""

from collections.abc import Sequence

import typer

from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, say, table
from app.cli.kinds.columns import NONE
from app.cli.kinds.own import RELEASE
from app.cli.options import Format
from app.cli.records.listing import print_documents
from app.cli.records.targets import Target, parse_targets
from app.cli.records.waiting import Deadline, wait_for

_HISTORY = """query ($cluster: String!, $name: String!) {
  infra_getHelmRelease(clusterName: $cluster, name: $name) {
    history { revision updated status chartName chartVersion appVersion description }
  }
}"""
_ROLLBACK = """mutation ($cluster: String!, $name: String!, $revision: Int) {
  infra_rollbackHelmRelease(clusterName: $cluster, name: $name, revision: $revision) {
    spec { chartName chartVersion }
  }
}"""
_REPAIR = """mutation ($cluster: String!, $name: String!) {
  infra_repairHelmRelease(clusterName: $cluster, name: $name) { id }
}"""
_UPGRADE = """mutation ($cluster: String!, $name: String!) {
  infra_upgradeHelmRelease(clusterName: $cluster, name: $name) {
    spec { chartVersion }
    status { resolvedVersion deployedVersion }
    syncStatus { state }
  }
}"""
_HEADERS = ("REVISION", "UPDATED", "STATUS", "CHART", "APP-VERSION", "DESCRIPTION")


def one_release(words: Sequence[str], cluster: str | None) -> Target:
    """Accepts a bare name as Helm does, such as `shop`, or `KIND/NAME`."""
    if len(words) == 2 and words[0] not in RELEASE.names and words[1].isdecimal():
        raise typer.BadParameter(f"give a revision as --revision {words[1]}.")
    is_bare = len(words) == 1 and "/" not in words[0]
    target, *others = parse_targets([RELEASE.name, *words] if is_bare else words, cluster)
    if others or target.kind is not RELEASE:
        raise typer.BadParameter("name one release. Other kinds have no revisions.")
    return target.pinned()


def roll_back(api: ApiClient, target: Target, revision: int | None, wait: int | None) -> None:
    spec = api.one(_ROLLBACK, cluster=target.cluster, name=target.name, revision=revision)["spec"]
    say(f"{target} rolling back to {spec['chartName']} {spec['chartVersion']}")
    note("Change its manifest to match, or the next apply undoes this.")
    _wait(api, target, wait)


def repair(api: ApiClient, target: Target, wait: int | None) -> None:
    api.call(_REPAIR, cluster=target.cluster, name=target.name)
    say(f"{target} repairing")
    _wait(api, target, wait)


def upgrade(api: ApiClient, target: Target, wait: int | None) -> None:
    release = api.one(_UPGRADE, cluster=target.cluster, name=target.name)
    version, deployed = (release["status"][f"{each}Version"] for each in ("resolved", "deployed"))
    if version not in (None, deployed) and release["syncStatus"]["state"] == "IN_QUEUE":
        say(f"{target} upgrading to {version}")
    else:
        allowed = release["spec"]["chartVersion"]
        say(f"{target} has no newer version{f' within {allowed}' if allowed else ''}")
    _wait(api, target, wait)


def _wait(api: ApiClient, target: Target, seconds: int | None) -> None:
    if seconds is not None:
        wait_for(api, [target], "READY", Deadline(seconds), quiet=False)


def print_history(api: ApiClient, target: Target, output: Format) -> None:
    history = api.one(_HISTORY, cluster=target.cluster, name=target.name)["history"]
    if output in (Format.JSON, Format.YAML):
        print_documents(history, (), output)
    elif not history:
        note(f"{target} has no revision yet.")
    elif output is Format.NAME:
        say("\n".join(str(each["revision"]) for each in history))
    else:
        rows = [
            (
                str(each["revision"]),
                each["updated"] or NONE,
                each["status"],
                f"{each['chartName']}-{each['chartVersion']}",
                each["appVersion"] or NONE,
                each["description"],
            )
            for each in history
        ]
        say(table([_HEADERS, *rows]))

"""A release's revisions: listing them, and going back to one."""

from collections.abc import Sequence

import typer

from app.cli.client.api import ApiClient
from app.cli.client.columns import NONE
from app.cli.client.kinds import RELEASE
from app.cli.client.listing import print_documents
from app.cli.client.targets import Target, parse_targets
from app.cli.client.terminal import note, say, table
from app.cli.options import Format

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
_HEADERS = ("REVISION", "UPDATED", "STATUS", "CHART", "APP-VERSION", "DESCRIPTION")


def one_release(words: Sequence[str], cluster: str | None) -> Target:
    """As Helm names it, `shop`, or as the other commands do."""
    if len(words) == 2 and words[0] not in RELEASE.names and words[1].isdecimal():
        raise typer.BadParameter(f"give a revision as --revision {words[1]}.")
    is_bare = len(words) == 1 and "/" not in words[0]
    target, *others = parse_targets([RELEASE.name, *words] if is_bare else words, cluster)
    if others or target.kind is not RELEASE:
        raise typer.BadParameter("name one release. Other kinds have no revisions.")
    return target.pinned()


def roll_back(api: ApiClient, target: Target, revision: int | None) -> None:
    spec = api.one(_ROLLBACK, cluster=target.cluster, name=target.name, revision=revision)["spec"]
    say(f"{target} rolling back to {spec['chartName']} {spec['chartVersion']}")
    note("Change its manifest to match, or the next apply undoes this.")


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

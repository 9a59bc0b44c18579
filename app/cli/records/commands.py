"""The commands that read, change and wait for records of any kind."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import Connect, calls_api
from app.cli.exit_codes import ExitCode


@calls_api
def describe(
    connect: Connect,
    words: o.Words = None,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    vpn: o.VpnOption = None,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Show records with their status, steps and latest events."""
    from app.cli.records import description
    from app.cli.records.targets import parse_targets

    targets = parse_targets(words or (), cluster, namespace, vpn, o.all_of(selector))
    description.describe(connect(), targets, output)


@calls_api
def events(
    connect: Connect,
    words: o.Words = None,
    cluster: o.ClusterOption = None,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only the last 30m, 2h or 7d.")
    ] = None,
    actor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who acted. Reconcilers are `system`.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as update or check_failed.")
    ] = None,
    tail: Annotated[int | None, typer.Option(min=1, help="Only this many of the latest.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "--watch", "-w", help="Keep printing new ones.")
    ] = False,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Show who changed what, and what reconcilers did."""
    from app.cli.events import timeline
    from app.cli.records.targets import parse_targets

    o.refuse_empty({"--cluster": cluster, "--actor": actor, "--action": action})
    target, *others = parse_targets(words) if words else [None]
    if others:
        raise typer.BadParameter("name one kind or one record.")
    start = datetime.now(UTC) - timedelta(seconds=o.seconds_in(since)) if since else None
    search = timeline.search_for(target, start, clusterName=cluster, actorName=actor, action=action)
    api = connect()
    if follow:
        timeline.print_stream(timeline.follow(api, search, tail), output)
    else:
        timeline.print_events(timeline.latest(api, search, tail), output)


class Condition(StrEnum):
    READY = "ready"
    DELETED = "deleted"


@calls_api
def apply(
    connect: Connect,
    files: o.FilesOption,
    recursive: o.RecursiveOption = False,
    set_name: o.SetOption = None,
    prune: o.PruneOption = False,
    prune_clusters: o.PruneClustersOption = False,
    max_prune: o.MaxPruneOption = None,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything and change nothing.")
    ] = False,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Create or update records from manifests. All are checked before any is written."""
    from app.cli.manifests import applying, printing, sources
    from app.cli.manifests.calls import Calls, SetOptions
    from app.cli.records import waiting

    seconds, options = o.seconds_in(timeout), SetOptions(set_name, prune, prune_clusters, max_prune)
    if wait and dry_run:
        raise typer.BadParameter("a dry run leaves nothing to --wait for.")
    manifests = sources.read_manifests(files, recursive=recursive)
    api, deadline = connect(), waiting.Deadline(seconds)
    calls = applying.apply(Calls(api, options, dry_run), manifests, deadline)
    records = printing.print_applied(calls, output, dry_run=dry_run)
    printing.require_no_failure(records)
    if wait:
        quiet = output is not o.Format.TABLE
        applied = [printing.target_of(each) for each in records if not printing.is_pruned(each)]
        going = [printing.target_of(each) for each in records if each["outcome"] == "deleting"]
        waiting.wait_for(api, applied, "READY", deadline, quiet=quiet)
        waiting.wait_for(api, going, "DELETED", deadline, quiet=quiet)


@calls_api
def diff(
    connect: Connect,
    files: o.FilesOption,
    recursive: o.RecursiveOption = False,
    set_name: o.SetOption = None,
    prune: o.PruneOption = False,
    prune_clusters: o.PruneClustersOption = False,
    max_prune: o.MaxPruneOption = None,
    read_only: Annotated[
        bool,
        typer.Option(
            "--read-only", help="Use no secret and no cluster, as a viewer's diff never does."
        ),
    ] = False,
    output: o.OutputOption = o.Format.TABLE,
) -> None:
    """Show what apply would change. Exits with 4 if there is anything."""
    from app.cli.manifests import applying, printing, sources
    from app.cli.manifests.calls import Calls, SetOptions

    options = SetOptions(set_name, prune, prune_clusters, max_prune)
    manifests = sources.read_manifests(files, recursive=recursive)
    calls = Calls(connect(), options, dry_run=True, read_only=read_only)
    records = printing.noted(applying.differences(calls, manifests))
    shown = [each for each in records if printing.may_differ(each)]
    printing.print_differences(shown, output)
    if any(map(printing.differs, records)):
        raise typer.Exit(ExitCode.DIFFERENCES)


@calls_api
def delete(
    connect: Connect,
    words: o.Words = None,
    files: o.OptionalFilesOption = None,
    recursive: o.RecursiveOption = False,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.OneNamespaceOption = None,
    vpn: o.VpnOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until all are gone.")] = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    cascade: Annotated[
        bool,
        typer.Option(
            "--cascade",
            help="Delete or detach a cluster with its pools, releases and plugins.",
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Forget a cluster, release or plugin, leaving what it made behind, or the backups "
            "that a provider secret opens. "
            "Remove a pod without waiting for its containers to end.",
        ),
    ] = False,
    destroy_volumes: Annotated[
        bool,
        typer.Option(
            "--destroy-volumes", help="End a pool's machines even if they hold local volumes."
        ),
    ] = False,
    skip_hooks: Annotated[
        bool, typer.Option("--skip-hooks", help="Uninstall a release without its scripts.")
    ] = False,
    grace_period: o.GracePeriodOption = -1,
) -> None:
    """Delete records or pods by name, label or manifest. One that is already gone is no error."""
    from app.cli.actions import pods
    from app.cli.records import deleting, waiting
    from app.cli.records.choice import chosen

    deadline = waiting.Deadline(o.seconds_in(timeout))
    options = deleting.DeleteOptions(wait, cascade, force, deadline, destroy_volumes, skip_hooks)
    where = {"cluster": cluster, "namespace": namespace, "vpn": vpn}
    targets = chosen(words, files, recursive, **where, selector=o.all_of(selector))
    are_pods = [each.kind.type == "Pod" for each in targets]
    if all(are_pods):
        grace = pods.grace_seconds(grace_period, force=force)
        pods.delete(connect(), targets, grace, deadline if wait else None)
    elif any(are_pods):
        raise typer.BadParameter("delete pods in a command of their own.")
    elif grace_period >= 0 or (namespace and any(each.kind.deletion for each in targets)):
        raise typer.BadParameter("--grace-period and --namespace apply only to pods.")
    else:
        deleting.delete(connect(), targets, options)


@calls_api
def label(
    connect: Connect,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND NAME... KEY=VALUE... KEY-...",
            help="Such as `cluster prod env=prod canary-`.",
            autocompletion=o.complete_target,
        ),
    ],
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    vpn: o.VpnOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the value of a label that is set.")
    ] = False,
) -> None:
    """Set and remove labels of clusters and other records, and keep the rest."""
    from app.cli.records import labelling
    from app.cli.records.choice import chosen

    names, edit = labelling.parse(words, overwrite=overwrite)
    labelling.require_labels(names)
    targets = chosen(names, None, False, cluster=cluster, vpn=vpn, selector=o.all_of(selector))
    labelling.label(connect(), targets, edit)


@calls_api
def retry(
    connect: Connect,
    words: o.Words = None,
    files: o.OptionalFilesOption = None,
    recursive: o.RecursiveOption = False,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    wait: o.WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
) -> None:
    """Try failed releases, plugins, pools or clusters again, without changing them."""
    from app.cli.records import retrying, waiting
    from app.cli.records.choice import chosen

    deadline = waiting.Deadline(o.seconds_in(timeout))
    targets = chosen(words, files, recursive, cluster=cluster, selector=o.all_of(selector))
    api = connect()
    retried = retrying.retry(api, targets, skip_other_kinds=bool(files))
    if wait:
        waiting.wait_for(api, retried, "READY", deadline, quiet=False)


def _condition(text: str) -> Condition:
    """Also as kubectl spells them."""
    spelled = text.lower().removeprefix("condition=")
    try:
        return Condition("deleted" if spelled == "delete" else spelled)
    except ValueError:
        raise typer.BadParameter("--for is `ready` or `deleted`.") from None


@calls_api
def wait(
    connect: Connect,
    words: o.Words = None,
    condition: Annotated[
        str, typer.Option("--for", metavar="ready|deleted", help="What to wait for.")
    ] = "ready",
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    files: o.OptionalFilesOption = None,
    recursive: o.RecursiveOption = False,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    namespace: o.NamespaceOption = None,
    vpn: o.VpnOption = None,
) -> None:
    """Wait until records are ready or gone. Exits with 1 on a lasting failure, 3 on a timeout."""
    from app.cli.records import waiting
    from app.cli.records.choice import chosen, named

    wanted, deadline = _condition(condition), waiting.Deadline(o.seconds_in(timeout))
    place = {"cluster": cluster, "namespace": namespace, "vpn": vpn, "selector": o.all_of(selector)}
    targets = chosen(words, files, recursive, **place)
    api = connect()
    each = named(api, targets, must_match=wanted is Condition.READY)
    waiting.wait_for(api, each, wanted.name, deadline, quiet=False)

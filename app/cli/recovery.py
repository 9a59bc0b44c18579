"""`fleetgraph retry`, `rollback` and `history`."""

from typing import Annotated

import typer

from app.cli import options as o
from app.cli.connection import AccountOption, DataDirOption, UrlOption, connect

_ReleaseWords = Annotated[
    list[str], typer.Argument(metavar="[release] NAME", help="Such as `shop` or `release/shop`.")
]
_WaitOption = Annotated[bool, typer.Option("--wait", help="Wait until it is ready.")]


def retry(
    words: o.Words = None,
    files: o.OptionalFilesOption = None,
    recursive: o.RecursiveOption = False,
    selector: o.SelectorOption = None,
    cluster: o.ClusterOption = None,
    wait: _WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Try failed releases, plugins, pools or clusters again, without changing them."""
    from app.cli.client import retrying, waiting
    from app.cli.client.choice import chosen

    deadline = waiting.Deadline(o.seconds_in(timeout))
    targets = chosen(words, files, recursive, cluster=cluster, selector=o.all_of(selector))
    api = connect(url, account, data_dir)
    retried = retrying.retry(api, targets, skip_other_kinds=bool(files))
    if wait:
        waiting.wait_for(api, retried, "READY", deadline, quiet=False)


def rollback(
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    revision: Annotated[
        int | None,
        typer.Option(
            "--revision",
            "--to-revision",
            min=1,
            help="From `history`. By default, the last successful one before the latest.",
        ),
    ] = None,
    wait: _WaitOption = False,
    timeout: o.TimeoutOption = o.DEFAULT_TIMEOUT,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Take a release back to an earlier revision. Its spec takes that chart and those values."""
    from app.cli.client import revisions, waiting

    target, deadline = (
        revisions.one_release(words, cluster),
        waiting.Deadline(o.seconds_in(timeout)),
    )
    api = connect(url, account, data_dir)
    revisions.roll_back(api, target, revision)
    if wait:
        waiting.wait_for(api, [target], "READY", deadline, quiet=False)


def history(
    words: _ReleaseWords,
    cluster: o.ClusterOption = None,
    output: o.OutputOption = o.Format.TABLE,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List a release's revisions, oldest first."""
    from app.cli.client import revisions

    target = revisions.one_release(words, cluster)
    revisions.print_history(connect(url, account, data_dir), target, output)

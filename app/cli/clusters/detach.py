"""The steps of `fleetgraph cluster detach`."""

import sys
from pathlib import Path

import typer

from adapters.kubernetes.local_withdrawal import mark_as_used, withdraw
from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, say
from app.cli.clusters.attach import attachment_of, in_cluster, read_context
from app.cli.records.lookup import exactly, nodes, paged
from entities.base import Document, value_at
from entities.errors import Conflict, NotFound

_FIELDS = "{ id clusterUID metadata { name } bindings { serviceAccount } }"
_RECORD = f"query($name: String!) {{ infra_getBYOKCluster(name: $name) {_FIELDS} }}"
_SAME_CLUSTER = f"""query($page: CursorPaginationIn, $search: SearchCluster) {{
  infra_listBYOKClusters(pagination: $page, search: $search) {paged(_FIELDS)}
}}"""
_DELETE = """mutation($name: String!, $cascade: Boolean!) {
  infra_deleteBYOKCluster(name: $name, cascade: $cascade)
}"""
_ACCOUNT = "bindings.serviceAccount"
_NOTHING = (
    "Removed nothing: this cluster has no ServiceAccount or agent that is known to be {}'s. "
    "`kubectl get serviceaccounts -n fleetgraph-system` lists any that attaching created."
)


def asks_to_withdraw(name: str) -> bool:
    """Without a terminal the answer is no, since nobody has chosen a context."""
    if sys.stdin.isatty():
        question = f"Use your kubeconfig to withdraw the access that attaching {name} created?"
        return typer.confirm(question, default=True, err=True)
    note("The access that attaching created stays in the cluster; --withdraw-access removes it.")
    return False


def detach(api: ApiClient, name: str, *, cascade: bool) -> None:
    _delete(api, name, _record(api, name), cascade)


def detach_and_withdraw(
    api: ApiClient, name: str, kubeconfig: Path | None, context: str | None, *, cascade: bool
) -> None:
    """The record goes first: the server may refuse, and it needs its access to clean up."""
    record = _record(api, name)
    user, uid = read_context(kubeconfig, context)
    if record and record["clusterUID"] not in (None, uid):
        raise Conflict(
            f"This context leads to another cluster than {name}, so nothing was changed. Choose "
            "another with --context, or pass --keep-access."
        )
    attachment = attachment_of(api, name, record["id"] if record else None)
    if record:
        in_cluster(mark_as_used(user, attachment, value_at(record, _ACCOUNT)))
    _delete(api, name, record, cascade)
    search = {"clusterUID": exactly(uid), "allClusters": exactly(True)}
    others = {
        value_at(each, _ACCOUNT): each["metadata"]["name"]
        for each in nodes(api, _SAME_CLUSTER, {"search": search})
    }
    for line in in_cluster(withdraw(user, attachment, others)) or [_NOTHING.format(name)]:
        say(line)


def _record(api: ApiClient, name: str) -> Document | None:
    try:
        return dict(api.one(_RECORD, name=name))
    except NotFound:
        return None


def _delete(api: ApiClient, name: str, record: Document | None, cascade: bool) -> None:
    api.call(_DELETE, name=name, cascade=cascade)
    say(f"Detached {name}" if record else f"{name} is not attached")

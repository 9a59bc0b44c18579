"""`fleetgraph kubeconfig --list` and `--revoke`."""

from app.cli.client.api import ApiClient
from app.cli.client.terminal import note, say, table
from app.cli.kinds.columns import AGE, Column, time_left
from app.cli.records.lookup import nodes, paged

_FIELDS = "{ id displayName expiresAt firstUsedAt creationTime createdBy { userName } }"
_LIST = f"""query ($page: CursorPaginationIn) {{
  infra_listKubeconfigs(pagination: $page) {paged(_FIELDS)}
}}"""
_REVOKE = "mutation ($id: ID!) { infra_revokeKubeconfig(id: $id) }"
_COLUMNS = (
    Column("ID", "id"),
    Column("USER", "createdBy.userName"),
    Column("EXPIRES", "expiresAt", time_left),
    Column("USED", "firstUsedAt", lambda time: "yes" if time else "no"),
    AGE,
    Column("FOR", "displayName"),
)


def print_kubeconfigs(api: ApiClient) -> None:
    if rows := [[column.cell(each) for column in _COLUMNS] for each in nodes(api, _LIST, {})]:
        say(table([[column.header for column in _COLUMNS], *rows]))
    else:
        note("No kubeconfigs found.")


def revoke(api: ApiClient, kubeconfig_id: str) -> None:
    api.call(_REVOKE, id=kubeconfig_id)
    say(f"kubeconfig {kubeconfig_id} revoked")

"""What `token list`, `token revoke` and `whoami` do."""

from contextlib import suppress
from datetime import UTC, datetime

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.lists import print_list
from app.cli.client.terminal import emit, one_line, say, table
from app.cli.kinds.columns import AGE, Column, plain, time_left
from app.cli.options import Format
from app.cli.records.lookup import nodes, paged
from entities.errors import Conflict, NotFound

_TOKEN = """{
  id name accountName role isOperator expiresAt creationTime createdBy { userId userName }
  createdByToken { recordId name cappedExpiry }
}"""
_LIST = f"""query ($page: CursorPaginationIn) {{
  infra_listTokens(pagination: $page) {paged(_TOKEN)}
}}"""
_REVOKE = "mutation ($id: ID!) { infra_revokeToken(id: $id) }"
_ME = """{ infra_me {
  userId userName userEmail accountName role isOperator tokenId tokenExpiresAt
  accounts { name role } subjects groups grants { name role clusterNames namespaces expiresAt }
} }"""


def role_name(role: str, is_operator: bool) -> str:
    return "operator" if is_operator else role


def _expiry(time: str | None, is_capped: bool | None) -> str:
    if time is None:
        return "never"
    if datetime.fromisoformat(time) <= datetime.now(UTC):
        return "expired"
    return f"{time_left(time)},capped" if is_capped else time_left(time)


_COLUMNS = (
    Column("ID", "id"),
    Column("NAME", "name"),
    Column("ROLE", "role isOperator", role_name),
    Column("EXPIRES", "expiresAt createdByToken.cappedExpiry", _expiry),
    Column("CREATED-BY", "createdBy.userName"),
    Column("WITH-TOKEN", "createdByToken.recordId"),
    AGE,
)


def print_tokens(api: ApiClient, output: Format) -> None:
    tokens = list(nodes(api, _LIST, {}))
    print_list(tokens, output, "No tokens found.", lambda each: each["name"], _table)


def revoke(api: ApiClient, id_or_name: str, *, every: bool) -> None:
    """The argument may be a secret that was given by mistake, so no error repeats it."""
    # The id goes first, because an admin could give a token another's id as its name.
    with suppress(NotFound):
        _revoke(api, id_or_name)
        return
    me = api.one(_ME)
    named = [each for each in nodes(api, _LIST, {}) if each["name"] == id_or_name]
    if not named:
        raise NotFound(
            f"No token in account {me['accountName']!r} has that id or name, so nothing was "
            "revoked. `fleetgraph token list` shows them. To find the id of a secret, run "
            "`fleetgraph whoami` with it in FLEETGRAPH_TOKEN."
        )
    if len(named) > 1 and not every:
        raise Conflict(
            f"{len(named)} tokens have that name, so nothing was revoked. Give an id, or --all.\n"
            f"{_table(named)}"
        )
    # The command's own token goes last, or it could not revoke the rest.
    for token in sorted(named, key=lambda each: each["id"] == me["tokenId"]):
        _revoke(api, token["id"])


def print_caller(api: ApiClient, output: Format) -> None:
    me = {"server": api.url} | api.one(_ME)
    if output is Format.JSON:
        emit(as_json(me))
    elif output is Format.YAML:
        emit(as_yaml([me]))
    elif output is Format.NAME:
        say(one_line(me["userName"]))
    else:
        facts = {
            "Server": api.url,
            "Name": me["userName"],
            "Subject": me["userId"],
            "Email": me["userEmail"],
            "Groups": me["groups"],
            "Account": me["accountName"],
            "Role": role_name(me["role"], me["isOperator"]),
            "Grants": [each["name"] for each in me["grants"]],
            "Token": me["tokenId"],
            "Expires": me["tokenId"] and (me["tokenExpiresAt"] or "never"),
        }
        say(table([[f"{label}:", plain(value)] for label, value in facts.items() if value]))


def _revoke(api: ApiClient, token_id: str) -> None:
    api.call(_REVOKE, id=token_id)
    say(f"token {token_id} revoked")


def _table(tokens: list[Json]) -> str:
    rows = ([column.cell(token) for column in _COLUMNS] for token in tokens)
    return table([[column.header for column in _COLUMNS], *rows])

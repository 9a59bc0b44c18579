"""What `can-i` and `grant who` print."""

from app.cli.access.tokens import role_name
from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, one_line, say, table
from app.cli.kinds.columns import EXPIRES, NAMESPACES, Column, plain, subjects_and_groups
from app.cli.options import Format

_VARIABLES = "$cluster: String, $namespace: String, $subject: SubjectIn"
_PLACE = "clusterName: $cluster, namespace: $namespace"
_ANSWER = "{ action covers allowed role grants reason }"
_ONE = f"""query ($action: String!, {_VARIABLES}) {{
  infra_canI(action: $action, {_PLACE}, subject: $subject) {_ANSWER}
}}"""
_ALL = f"query ({_VARIABLES}) {{ infra_listPermissions({_PLACE}, subject: $subject) {_ANSWER} }}"
_WHO = f"""query ($cluster: String!, $namespace: String) {{
  infra_listClusterAccess({_PLACE}) {{
    source name recordId subjects groups issuer claims role isOperator namespaces expiresAt
  }}
}}"""


def _whom(subjects: list[str], groups: list[str], claims: dict[str, list[str]] | None) -> str:
    if claims is None:
        return subjects_and_groups(subjects, groups)
    return plain([f"{name}={'|'.join(each)}" for name, each in claims.items()] or "everyone")


_ANSWER_COLUMNS = (
    Column("ACTION", "action"),
    Column("ALLOWED", "allowed"),
    Column(
        "THROUGH",
        "role grants",
        lambda role, grants: f"role/{role}" if role else plain([f"grant/{it}" for it in grants]),
    ),
    Column("COVERS", "covers"),
)
_ACCESS_COLUMNS = (
    Column("SOURCE", "source"),
    Column("NAME", "name"),
    Column("WHO", "subjects groups claims", _whom),
    Column("ROLE", "role isOperator", role_name),
    Column("NAMESPACES", "namespaces", NAMESPACES.show),
    EXPIRES,
)


def print_answer(api: ApiClient, action: str, question: Json, output: Format) -> bool:
    """Standard output has only `yes` or `no`, as kubectl's does."""
    answer = api.one(_ONE, action=action, **question)
    if output in (Format.JSON, Format.YAML):
        emit(as_json(answer) if output is Format.JSON else as_yaml([answer]))
    else:
        say(plain(answer["allowed"]))
        note(one_line(answer["reason"]))
    return bool(answer["allowed"])


def print_answers(api: ApiClient, question: Json, output: Format) -> None:
    answers = api.one(_ALL, **question)
    _print(answers, _ANSWER_COLUMNS, [it["action"] for it in answers if it["allowed"]], output)


def print_cluster_access(
    api: ApiClient, cluster: str, namespace: str | None, output: Format
) -> None:
    entries = api.one(_WHO, cluster=cluster, namespace=namespace)
    _print(entries, _ACCESS_COLUMNS, [f"{it['source']}/{it['name']}" for it in entries], output)


def _print(rows: list[Json], columns: tuple[Column, ...], names: list[str], output: Format) -> None:
    if output is Format.JSON:
        emit(as_json(rows))
    elif output is Format.YAML:
        emit(as_yaml(rows))
    elif output is Format.NAME:
        emit("".join(f"{one_line(name)}\n" for name in names))
    else:
        cells = ([column.cell(row) for column in columns] for row in rows)
        say(table([[column.header for column in columns], *cells]))

"""What `rollout status` prints."""

import time
from collections.abc import Iterator

import typer

from app.cli.client.api import ApiClient, Json, pause
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, indented, note, one_line, say, table
from app.cli.exit_codes import ExitCode, TimedOut
from app.cli.kinds.columns import age, plain
from app.cli.options import Format
from app.cli.rollouts.owners import Owner, owner_of
from entities.errors import ApiError

_STATUS = """
  recordVersion
  status {
    checkResults { generation }
    rollout {
      revision phase message isPaused
      approvals { stage time approvedBy { userName } }
      stages { name phase message total done }
      clusters { clusterName stage state message since }
    }
  }
"""
_POLL_SECONDS = 1
_MOVING = ("Progressing", "RollingBack")


def show(api: ApiClient, word: str, seconds: float | None, output: Format) -> None:
    """Without `seconds`, it does not follow."""
    owner = owner_of(api, word)
    name = owner.name if owner.is_release else str(owner)
    field = f"infra_get{owner.kind.type}(name: $name)"
    query = f"query ($name: String!) {{ {field} {{ {owner.selection} {_STATUS} }} }}"
    fleet, is_table = api.one(query, name=owner.name), output is Format.TABLE
    end = time.monotonic() + (seconds or 0)
    if is_table:
        say(_overview(owner, fleet))
    while seconds is not None and _is_moving(fleet) and time.monotonic() < end:
        pause(_POLL_SECONDS)
        before, fleet = fleet, api.one(query, name=owner.name)
        for line in _changes(owner, before, fleet) if is_table else ():
            say(one_line(line))
    rollout = fleet["status"]["rollout"]
    if not is_table:
        emit(as_yaml([rollout]) if output is Format.YAML else as_json(rollout))
    verdict = f"{rollout['phase']}: {rollout['message']}".removesuffix(": ")
    if _is_moving(fleet) and seconds is not None:
        raise TimedOut(f"Timed out. {verdict}")
    if rollout["phase"] in ("Failed", "RolledBack") and _is_current(fleet):
        failed = [it["clusterName"] for it in rollout["clusters"] if it["state"] == "Failed"]
        target = f"release/{name} -c " if owner.is_release else "cluster/"
        why = [f"To see why: fleetgraph describe {target}{it}" for it in failed[:1]]
        remedy = f"Mend it and apply, or run `fleetgraph rollout retry {name}`."
        raise ApiError("\n".join([verdict, *why, remedy]))
    note("\n".join(map(indented, (verdict, *_advice(name, rollout)))))
    if seconds is not None and rollout["phase"] != "Completed":
        raise typer.Exit(ExitCode.WAITING)


def _is_current(fleet: Json) -> bool:
    """Whether the server has looked at the record since its last change."""
    seen = (each["generation"] for each in fleet["status"]["checkResults"])
    return fleet["recordVersion"] in seen


def _is_moving(fleet: Json) -> bool:
    return fleet["status"]["rollout"]["phase"] in _MOVING or not _is_current(fleet)


def _heading(owner: Owner, fleet: Json) -> str:
    return f"revision {fleet['status']['rollout']['revision']}, {owner.subject(fleet)}"


def _overview(owner: Owner, fleet: Json) -> str:
    rows = [
        [plain(it["stage"]), it["clusterName"], it["state"], age(it["since"]), it["message"]]
        for it in fleet["status"]["rollout"]["clusters"]
    ]
    heading = one_line(f"{owner}: {_heading(owner, fleet)}")
    columns = ["STAGE", "CLUSTER", "STATE", "FOR", "MESSAGE"]
    return f"{heading}\n{table([columns, *rows])}" if rows else heading


def _changes(owner: Owner, before: Json, after: Json) -> Iterator[str]:
    def lines(fleet: Json) -> list[str]:
        return [
            f"Now at {_heading(owner, fleet)}",
            *(
                f"{plain(it['stage'])}/{it['clusterName']}: {it['state']}. {it['message']}".strip()
                for it in fleet["status"]["rollout"]["clusters"]
            ),
        ]

    known = set(lines(before))
    return (line for line in lines(after) if line not in known)


def _advice(name: str, rollout: Json) -> Iterator[str]:
    for stage in rollout["stages"]:
        if stage["phase"] == "AwaitingApproval":
            which = f"--revision {rollout['revision']} --stage {stage['name']}"
            yield f"To approve it: fleetgraph rollout approve {name} {which}"
    if held := [it["clusterName"] for it in rollout["clusters"] if it["state"] == "RemovalHeld"]:
        yield f"To uninstall: fleetgraph rollout confirm-removal {name} {' '.join(held)}"
    if rollout["isPaused"]:
        yield f"To go on: fleetgraph rollout resume {name}"

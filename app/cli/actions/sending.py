"""Sending an action's mutation, and printing what it did."""

from app.cli.client.api import ApiClient, Json
from app.cli.client.terminal import note, say
from app.cli.records.targets import Target

POLL_SECONDS = 1
_RESULT = "{ changed uid generation warning }"
_TYPES = {
    **dict.fromkeys(("clusterName", "namespace", "name"), "String!"),
    **dict.fromkeys(("dryRun", "force", "deleteEmptyDirData"), "Boolean!"),
    **dict.fromkeys(("replicas", "currentReplicas", "gracePeriodSeconds"), "Int!"),
    "kind": "WorkloadKind!",
    "startedAt": "Date!",
}


def send(api: ApiClient, field: str, target: Target, given: Json, selected: str = _RESULT) -> Json:
    place = {"clusterName": target.cluster, "namespace": target.namespace, "name": target.name}
    every = place | {"kind": target.kind.only or None} | given
    variables = {name: value for name, value in every.items() if value is not None}
    declared = ", ".join(f"${name}: {_TYPES[name]}" for name in variables)
    passed = ", ".join(f"{name}: ${name}" for name in variables)
    result: Json = api.one(f"mutation ({declared}) {{ {field}({passed}) {selected} }}", **variables)
    return result


def report(target: Target, outcome: str, warning: str | None = None, *, dry_run: bool) -> None:
    say(f"{target} {outcome}{' (dry run)' * dry_run}")
    if warning:
        note(f"Warning: {target.reference}: {warning}")

"""Sending one of the mutations that steer a rollout."""

import typer

from app.cli.client.api import ApiClient
from app.cli.client.terminal import one_line, say
from app.cli.rollouts.owners import owner_of

_TYPES = {"revision": "Int!", "stage": "String!", "clusterName": "String!"}
_TYPES |= {"name": "String!", "clusterNames": "[String!]!"}


def steer(api: ApiClient, pattern: str, word: str, done: str, **arguments: object) -> None:
    """`pattern` is the mutation's name, with `{}` where that depends on the kind."""
    owner = owner_of(api, word)
    if not (owner.is_release or "{}" in pattern):
        raise typer.BadParameter(
            f"{owner} can only be paused, resumed, approved, retried, or skip a cluster. An "
            "upgrade cannot be rolled back."
        )
    given = {key: it for key, it in arguments.items() if it is not None} | {"name": owner.name}
    declared = ", ".join(f"${key}: {_TYPES[key]}" for key in given)
    passed = ", ".join(f"{key}: ${key}" for key in given)
    selection = f"{{ {owner.selection} status {{ rollout {{ revision }} }} }}"
    field = owner.mutation(pattern)
    found = api.one(f"mutation ({declared}) {{ {field}({passed}) {selection} }}", **given)
    version = f", version {owner.version(found)}" if owner.version(found) else ""
    say(one_line(f"{owner} {done} (revision {found['status']['rollout']['revision']}{version})"))

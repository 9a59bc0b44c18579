"""Sending one of the mutations that steer a rollout."""

import typer

from app.cli.client.api import ApiClient
from app.cli.client.terminal import one_line, say
from app.cli.kinds.own import FLEET_RELEASE

_TYPES = {"revision": "Int!", "stage": "String!", "clusterName": "String!"}
_TYPES |= {"name": "String!", "clusterNames": "[String!]!"}


def name_in(word: str) -> str:
    kind, _, name = word.rpartition("/")
    if kind and kind.lower() not in FLEET_RELEASE.spellings:
        raise typer.BadParameter(
            f"only fleet releases have rollouts, and {word} is none. For workloads, see "
            "`fleetgraph restart` and `fleetgraph wait`."
        )
    return name


def steer(api: ApiClient, field: str, word: str, done: str, **arguments: object) -> None:
    given = {key: it for key, it in arguments.items() if it is not None} | {"name": name_in(word)}
    declared = ", ".join(f"${key}: {_TYPES[key]}" for key in given)
    passed = ", ".join(f"{key}: ${key}" for key in given)
    selection = "{ status { resolvedVersion rollout { revision } } }"
    found = api.one(f"mutation ({declared}) {{ {field}({passed}) {selection} }}", **given)["status"]
    version = f", version {found['resolvedVersion']}" if found["resolvedVersion"] else ""
    at = f"revision {found['rollout']['revision']}{version}"
    say(one_line(f"{FLEET_RELEASE.name}/{given['name']} {done} ({at})"))

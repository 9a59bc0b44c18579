"""Telling which local volumes keep the machines of a deleted pool."""

from app.cli.client.api import ApiClient
from app.cli.client.terminal import note
from app.cli.records.lookup import find
from app.cli.records.targets import Target

_FIELDS = [f"localVolumes.{each}" for each in ("name", "claim", "machineName")]


def kept_volumes(api: ApiClient, pool: Target) -> list[str]:
    return [
        f"{each['name']} (claim {each['claim'] or 'none'}) on {each['machineName']}"
        for found in find(api, pool, lambda _: _FIELDS)
        for each in found.record["localVolumes"]
    ]


def explain_kept(pool: Target, volumes: list[str]) -> None:
    note(f"{pool} keeps the machines that hold these local volumes:")
    for volume in volumes:
        note(f"  {volume}")
    note("Move the data and delete the volumes, or delete it again with --destroy-volumes.")

"""The kinds of record that have a rollout, and which one a word names."""

from dataclasses import dataclass

import typer

from app.cli.client.api import ApiClient, Json
from app.cli.kinds.descriptor import Kind
from app.cli.kinds.own import FLEET_RELEASE, FLEET_UPGRADE
from entities.base import value_at

_NAMESAKES = """query ($name: MatchFilterIn!) {
  releases: infra_listFleetReleases(search: {text: $name}) { totalCount }
  upgrades: infra_listFleetUpgrades(search: {text: $name}) { totalCount }
}"""


@dataclass(frozen=True)
class Owner:
    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name}/{self.name}"

    @property
    def is_release(self) -> bool:
        return self.kind is FLEET_RELEASE

    def mutation(self, pattern: str) -> str:
        return pattern.format("Rollout" if self.is_release else "FleetUpgrade")

    @property
    def selection(self) -> str:
        """What `version` and `subject` read."""
        if self.is_release:
            return "spec { chartName } status { resolvedVersion }"
        return "spec { version }"

    def version(self, record: Json) -> str | None:
        path = "status.resolvedVersion" if self.is_release else "spec.version"
        found: str | None = value_at(record, path)
        return found

    def subject(self, record: Json) -> str:
        name = record["spec"]["chartName"] if self.is_release else "Kubernetes"
        return " ".join(filter(None, (name, self.version(record))))


def owner_of(api: ApiClient, word: str) -> Owner:
    spelling, _, name = word.rpartition("/")
    if not spelling:
        counts = api.call(_NAMESAKES, name={"matchType": "exact", "exact": name})
        if counts["releases"]["totalCount"] and counts["upgrades"]["totalCount"]:
            raise typer.BadParameter(f"say fleetrelease/{name} or fleetupgrade/{name}; both exist.")
        return Owner(FLEET_UPGRADE if counts["upgrades"]["totalCount"] else FLEET_RELEASE, name)
    for kind in (FLEET_RELEASE, FLEET_UPGRADE):
        if spelling.lower() in kind.spellings:
            return Owner(kind, name)
    raise typer.BadParameter(
        f"only fleet releases and fleet upgrades have rollouts, and {word} is neither. For "
        "workloads, see `fleetgraph restart` and `fleetgraph wait`."
    )

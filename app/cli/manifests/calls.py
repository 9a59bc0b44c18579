"""One call of `infra_apply`, or of the query that compares manifests for viewers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import typer

from app.cli.client.api import ApiClient, Json, violation_of
from app.cli.client.terminal import note, one_line
from app.cli.manifests.sources import Source
from entities.errors import BadInput

_RESULT = """
    records {
      kind name clusterName globalVPNName outcome recordVersion failure notCompared
      changes { path before after redacted }
      kept { path message }
      cloudResources { provider region type count description }
      release { ...Preview }
      clusters { clusterNames stage change release { ...Preview } }
    }
    pruned { kind name clusterName globalVPNName outcome message }
    leftToPrune pruneCount
    violations { path message file line }
"""
_PREVIEW = """fragment Preview on ReleasePreview {
  values { path before after redacted }
  diff {
    chartVersion deploys warnings changes { resource { kind namespace name } change diff }
  }
  notChecked
}"""
_TYPES = {
    "files": "[ManifestFileIn!]",
    "dryRun": "Boolean",
    "preview": "Boolean",
    "set": "String",
    "prune": "Boolean",
    "pruneClusters": "Boolean",
    "maxPrune": "Int",
    "listedElsewhere": "[ListedRecordIn!]",
    "pruneOffset": "Int",
}


@dataclass(frozen=True)
class SetOptions:
    name: str | None
    prune: bool
    prune_clusters: bool
    max_prune: int | None

    def __post_init__(self) -> None:
        if self.prune and self.name is None:
            raise typer.BadParameter("--prune needs --set, which says whose records to delete.")
        if not self.prune and (self.prune_clusters or self.max_prune is not None):
            raise typer.BadParameter("--prune-clusters and --max-prune need --prune.")

    @property
    def pruning(self) -> Json:
        limits = {"pruneClusters": self.prune_clusters, "maxPrune": self.max_prune}
        return {"prune": True, **limits} if self.prune else {}


@dataclass(frozen=True)
class Calls:
    api: ApiClient
    options: SetOptions
    dry_run: bool
    read_only: bool = False
    _noted: set[str] = field(default_factory=set)

    def send(self, files: Sequence[Source], **arguments: Any) -> Json:
        """Raises `BadInput` for the violations of a dry run too."""
        arguments |= {"files": list(map(asdict, files)), "set": self.options.name}
        arguments |= {} if self.read_only else {"dryRun": self.dry_run}
        given = {name: value for name, value in arguments.items() if value is not None}
        declared = ", ".join(f"${name}: {_TYPES[name]}" for name in given)
        passed = ", ".join(f"{name}: ${name}" for name in given)
        query = f"mutation ({declared}) {{ infra_apply({passed}) {{ {_RESULT} }} }}"
        if self.read_only:
            selected = f"{{ {_RESULT} notChecked }}"
            query = f"query ({declared}) {{ infra_compareManifests({passed}) {selected} }}"
        result: Json = self.api.one(f"{query} {_PREVIEW}", **given)
        for remark in result.get("notChecked", ()):
            if remark not in self._noted:
                self._noted.add(remark)
                note(one_line(f"Read-only diff: {remark}"))
        BadInput.raise_for([violation_of(each) for each in result["violations"]])
        return result

"""Adding and removing records' labels, in kubectl's syntax."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import typer

from app.cli.client.api import ApiClient
from app.cli.client.terminal import say
from app.cli.kinds.descriptor import IN_CLUSTER, NAME
from app.cli.records.choice import named
from app.cli.records.targets import Target, parse_targets
from entities.errors import Unsupported

_LABEL = """mutation (
  $kind: RecordKind!, $name: String!, $cluster: String, $vpn: String,
  $set: Map!, $remove: [String!]!, $overwrite: Boolean!
) {
  infra_labelRecord(
    kind: $kind, name: $name, clusterName: $cluster, globalVPNName: $vpn,
    set: $set, remove: $remove, overwrite: $overwrite
  ) { changed }
}"""


@dataclass
class Edit:
    overwrite: bool
    set: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)


def parse(words: Sequence[str], *, overwrite: bool) -> tuple[list[str], Edit]:
    """The words that name the records, and what follows them."""
    names, edit = [], Edit(overwrite)
    for word in words:
        key, sign, value = word.partition("=")
        if sign:
            if edit.set.setdefault(key, value) != value:
                raise typer.BadParameter(f"the label {key!r} is given two values.")
        elif word.endswith("-"):
            edit.remove.append(word[:-1])
        elif edit.set or edit.remove:
            raise typer.BadParameter(f"{word!r} is neither KEY=VALUE nor KEY-. Names come first.")
        else:
            names.append(word)
    if not (edit.set or edit.remove):
        raise typer.BadParameter("give KEY=VALUE to set a label, or KEY- to remove one.")
    return names, edit


def require_labels(names: Sequence[str]) -> None:
    for kind in (each.kind for each in parse_targets(names)):
        if kind.is_mirrored:
            raise Unsupported(
                f"fleetgraph only mirrors {kind.plural}. Label them with `kubectl label`; "
                "`fleetgraph kubeconfig CLUSTER` gives you access."
            )
        if not kind.has_manifest or kind.name_path != NAME:
            raise Unsupported(f"{kind.plural} have no labels to set.")


def label(api: ApiClient, targets: Sequence[Target], edit: Edit) -> None:
    for target in named(api, targets, must_match=True):
        cluster = target.cluster if IN_CLUSTER in target.kind.within else None
        place = {"kind": target.kind.type, "name": target.name, "cluster": cluster}
        result = api.one(_LABEL, **place, vpn=target.vpn, **vars(edit))
        done = "labeled" if edit.set else "unlabeled"
        say(f"{target} {done if result['changed'] else 'unchanged'}")

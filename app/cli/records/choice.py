"""The records that `delete` and `wait` act on: those named, or those in manifests."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from app.cli.client.api import ApiClient
from app.cli.kinds.descriptor import IN_CLUSTER, IN_VPN
from app.cli.kinds.registry import KINDS, every_kind
from app.cli.manifests.mistakes import refusal
from app.cli.manifests.sources import Source, read_manifests
from app.cli.records.lookup import find
from app.cli.records.targets import DEFAULT_VPN, Target, parse_targets
from entities.errors import BadInput, NotFound, Violation

if TYPE_CHECKING:
    from entities.manifests.files import Manifest


def chosen(
    words: Sequence[str] | None, files: Sequence[str] | None, recursive: bool, **where: str | None
) -> list[Target]:
    if not files:
        targets = parse_targets(words or (), **where)
        _require_one_scope(targets)
        return [each.pinned() for each in targets]
    if words or any(value is not None for value in where.values()):
        raise typer.BadParameter("with -f, the manifests alone say which records are meant.")
    return _in_manifests(read_manifests(files, recursive=recursive, with_contents=False))


def named(api: ApiClient, targets: Sequence[Target], *, must_match: bool) -> list[Target]:
    """With each selector replaced by the records that it matches now."""
    result = []
    for target in targets:
        found = [target] if target.name else [each.target for each in find(api, target)]
        if must_match and not found:
            raise NotFound(f"No {target} have the labels {target.selector}.")
        result += found
    return result


def _require_one_scope(targets: Sequence[Target]) -> None:
    """`clusters,releases -l x --cluster a` reads as one cluster, but would match them all."""
    for option, place in (("--cluster", "cluster"), ("--vpn", "vpn")):
        beyond = [each for each in targets if each.selector and not getattr(each, place)]
        if beyond and any(getattr(each, place) for each in targets):
            raise typer.BadParameter(
                f"{option} does not narrow {beyond[0].kind.plural}. Choose them in another command."
            )


def _in_manifests(sources: Sequence[Source]) -> list[Target]:
    from entities.manifests import files as manifest_files

    targets: list[Target] = []
    mistakes: list[Violation] = []
    for source in sources:
        try:
            for manifest in manifest_files.read_manifests(source.name, source.text):
                targets.append(_target_of(manifest))
        except BadInput as error:
            mistakes += error.violations
    if mistakes:
        raise refusal(mistakes)
    if not targets:
        raise refusal([Violation(sources[0].name, "holds no manifest")])
    return targets


def _target_of(manifest: "Manifest") -> Target:
    place = f"{manifest.file}:{manifest.line}"
    kinds = KINDS if any(each.type == manifest.kind for each in KINDS) else every_kind()
    writable = {each.type: each for each in kinds if each.has_manifest}
    if (kind := writable.get(manifest.kind or "")) is None:
        raise BadInput.at(f"{place}: kind", f"must be one of {', '.join(writable)}")
    if not (name := manifest.text(kind.name_path) or manifest.name):
        raise BadInput.at(f"{place}: {kind.name_path}", "is required")
    is_in_cluster = IN_CLUSTER in kind.within
    if is_in_cluster and not manifest.cluster_name:
        raise BadInput.at(f"{place}: {IN_CLUSTER}", "is required")
    cluster = manifest.cluster_name if is_in_cluster else None
    vpn = manifest.text(IN_VPN) or DEFAULT_VPN if IN_VPN in kind.within else None
    return Target(kind, name, cluster, vpn=vpn, is_exact=True)

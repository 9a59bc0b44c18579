"""The objects that an action is on."""

from collections.abc import Sequence
from dataclasses import replace

import typer

from app.cli.client.api import ApiClient
from app.cli.kinds.descriptor import IN_NAMESPACE
from app.cli.records.lookup import find
from app.cli.records.targets import Target, parse_targets
from entities.errors import Conflict, NotFound

_DEFAULT_NAMESPACE = "default"


def workloads(
    words: Sequence[str] | None,
    kinds: Sequence[str],
    cluster: str | None,
    namespace: str | None,
    selector: str | None,
) -> list[Target]:
    if not words:
        raise typer.BadParameter("name a workload, such as `deployment/web`.")
    targets = parse_targets(words, cluster, namespace, selector=selector)
    if others := [each.kind for each in targets if each.kind.only not in kinds]:
        choices = ", ".join(f"{each.lower()}s" for each in kinds)
        raise typer.BadParameter(f"this takes {choices}, and not {others[0].plural}.")
    return [each.pinned() for each in targets]


def nodes(names: Sequence[str] | None, cluster: str | None, selector: str | None) -> list[Target]:
    words = [each if "/" in each else f"node/{each}" for each in names or ()]
    targets = parse_targets(words or ["nodes"], cluster, selector=selector)
    if others := [each.kind for each in targets if each.kind.type != "Node"]:
        raise typer.BadParameter(f"this takes nodes, and not {others[0].plural}.")
    return [each.pinned() for each in targets]


def objects(api: ApiClient, targets: Sequence[Target], *, must_match: bool = True) -> list[Target]:
    """As in kubectl, a selector never spans namespaces. A name is not looked up in the mirror."""
    result = []
    for target in targets:
        placed = target
        if IN_NAMESPACE in target.kind.within:
            placed = replace(target, namespace=target.namespace or _DEFAULT_NAMESPACE)
        result += [placed] if placed.name else _matching(api, placed, must_match=must_match)
    return result


def _matching(api: ApiClient, target: Target, *, must_match: bool) -> list[Target]:
    found = find(api, target, lambda _: ["stale"])
    if any(each.is_stale for each in found):
        raise Conflict(f"The list of {target} is stale, so -l may choose wrongly. Name them.")
    if must_match and not found:
        raise NotFound(f"No {target} have the labels {target.selector}.")
    return [each.target for each in found]

"""The records that a command line names: `KIND [NAME...]`, `KIND,KIND` or `KIND/NAME...`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import typer

from app.cli.kinds.columns import value_at
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE, IN_VPN, NAME, Kind
from app.cli.kinds.own import BYOK_CLUSTER, CLUSTER
from app.cli.kinds.registry import KINDS, kind_named
from app.cli.options import refuse_empty

DEFAULT_VPN = "default"


@dataclass(frozen=True)
class Target:
    """One record, or all matching records if there is no name."""

    kind: Kind
    name: str | None = None
    cluster: str | None = None
    namespace: str | None = None
    vpn: str | None = None
    selector: str | None = None
    is_exact: bool = False
    """In a manifest, `Cluster` does not cover attached clusters."""
    status: str | None = None
    image: str | None = None
    among: tuple[str, ...] = ()
    """Only records with one of these names."""
    further_filters: Mapping[str, object] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, kind: Kind, record: dict[str, Any]) -> Self:
        cluster, namespace, vpn = (
            value_at(record, path) if path in kind.within else None
            for path in (IN_CLUSTER, IN_NAMESPACE, IN_VPN)
        )
        return cls(kind, value_at(record, kind.name_path), cluster, namespace, vpn)

    @property
    def reference(self) -> str:
        return f"{self.kind.name}/{self.name}"

    def __str__(self) -> str:
        place = "/".join(filter(None, (self.cluster, self.namespace, self.vpn)))
        subject = self.reference if self.name else self.kind.plural
        return f"{subject} in {place}" if place else subject

    def pinned(self) -> Self:
        """Requires the cluster: a change or a wait must not hit a record of that name elsewhere."""
        if not (self.name or self.selector):
            raise typer.BadParameter(f"name the {self.kind.plural}, or choose some with -l.")
        if IN_CLUSTER in self.kind.within and not self.cluster:
            raise typer.BadParameter(f"{self.kind.plural} are in a cluster. Add --cluster.")
        return replace(self, vpn=self.vpn or DEFAULT_VPN) if IN_VPN in self.kind.within else self


def parse_targets(
    words: Sequence[str],
    cluster: str | None = None,
    namespace: str | None = None,
    vpn: str | None = None,
    selector: str | None = None,
    status: str | None = None,
    image: str | None = None,
) -> list[Target]:
    """An option applies to the kinds that have such a thing, and must apply to one of them."""
    pairs = _pairs(words)
    options = {"--cluster": cluster, "--namespace": namespace, "--vpn": vpn, "-l": selector}
    options |= {"--status": status, "--image": image}
    refuse_empty(options)
    for option, value in options.items():
        if value and not any(_takes(kind, option) for kind, _ in pairs):
            raise typer.BadParameter(f"{option} does not apply to {pairs[0][0].plural}.")
    for option in ("--status", "--image"):
        if options[option] and any(name or not _takes(kind, option) for kind, name in pairs):
            kinds = ", ".join(kind.plural for kind in KINDS if _takes(kind, option))
            raise typer.BadParameter(f"{option} goes with {kinds}, and without names.")
    if selector and any(name or not _takes(kind, "-l") for kind, name in pairs):
        raise typer.BadParameter("-l goes with kinds that have labels, and without names.")

    def target(kind: Kind, name: str | None) -> Target:
        own = {option: value for option, value in options.items() if _takes(kind, option)}
        place = own.get("--cluster"), own.get("--namespace"), own.get("--vpn")
        return Target(kind, name, *place, own.get("-l"), status=status, image=image)

    return [target(kind, name) for kind, name in pairs]


def _takes(kind: Kind, option: str) -> bool:
    return {
        "--cluster": IN_CLUSTER in kind.within + kind.filters,
        "--namespace": IN_NAMESPACE in kind.within + kind.filters,
        "--vpn": IN_VPN in kind.within,
        "-l": kind.name_path == NAME,
        "--status": bool(kind.status_filter),
        "--image": kind.has_images,
    }[option]


def _pairs(words: Sequence[str]) -> list[tuple[Kind, str | None]]:
    if not words:
        raise typer.BadParameter("name a kind, such as `clusters`, or a record: `cluster/prod`.")
    pairs: list[tuple[str, str | None]]
    if all("/" in word for word in words):
        pairs = [(kind, name) for kind, _, name in (word.partition("/") for word in words)]
    elif any("/" in word for word in words):
        raise typer.BadParameter("write either KIND NAME..., or KIND/NAME for each record.")
    else:
        pairs = [(kind, name) for kind in words[0].split(",") for name in words[1:] or (None,)]
    if any(name is not None and not name.strip() for _, name in pairs):
        raise typer.BadParameter("a name is empty.")
    return list(dict.fromkeys((kind_named(kind), name) for kind, name in pairs))


def covered(kind: Kind) -> tuple[Kind, ...]:
    """The kind `cluster` includes attached clusters."""
    return (CLUSTER, BYOK_CLUSTER) if kind is CLUSTER else (kind,)

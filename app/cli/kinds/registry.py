"""Every kind, and finding one by its name.

A kind without an entry in `own` or `mirrored` gets a default from its descriptor in `entities`.
Loading those is slow, so it happens only for a name that no entry has.
"""

from difflib import get_close_matches

import typer

from app.cli.kinds import columns as c
from app.cli.kinds.descriptor import Deletion, Kind
from app.cli.kinds.mirrored import MIRRORED
from app.cli.kinds.own import OWN
from app.cli.kinds.resources import RESOURCE, resource_kind
from entities.mirror_rules.names import CORE_RESOURCES

KINDS = (*OWN, *MIRRORED, RESOURCE)


def every_kind() -> list[Kind]:
    """`KINDS`, and a default for each of the others."""
    from entities.records.status import ReconciledRecord
    from entities.registry import RecordKind

    kinds, known = list(KINDS), {kind.type for kind in KINDS}
    for each in (each for each in RecordKind if each not in known):
        has_checks = issubclass(each.stored.model, ReconciledRecord)
        has_spec = "spec" in each.stored.model.model_fields
        default = Kind(
            each.value,
            (each.lower(), f"{each.lower()}s"),
            (c.STATUS, c.AGE) if has_checks else (c.AGE,),
            "spec" if has_spec and not each.descriptor.secret_paths else "",
            within=each.stored.key[:-1],
            name_path=each.stored.name_path,
            has_manifest=each.descriptor.manifest is not None,
            has_checks=has_checks,
            deletion=Deletion(f"infra_delete{each}", "name", 0),
        )
        kinds.append(default)
    return kinds


def kind_named(name: str) -> Kind:
    if "." in name:
        return resource_kind(name)
    spelled = name.lower().replace("-", "").replace("_", "")
    for kinds in (lambda: KINDS, every_kind):
        by_name = {each: kind for kind in kinds() for each in kind.spellings}
        if kind := by_name.get(spelled) or by_name.get(spelled.removesuffix("s")):
            return kind
    if spelled.removesuffix("s") == "image":
        raise typer.BadParameter("images are not records. Run `fleetgraph images`.")
    if name.lower() in CORE_RESOURCES:
        return resource_kind(name)
    if near := get_close_matches(spelled, by_name, n=1):
        raise typer.BadParameter(f"there is no kind {name!r}. Did you mean {near[0]!r}?")
    choices = ", ".join(kind.plural for kind in every_kind())
    raise typer.BadParameter(
        f"there is no kind {name!r}. The kinds are {choices}. Mirror rules add PLURAL.GROUP."
    )

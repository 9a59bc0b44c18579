"""A sealed value that rotation does not know of would stay under an old key for ever."""

import ast
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from entities.records.kind import Kind
from entities.records.record import Sealed
from entities.registry import NEVER_SEALED, SEALED_PLACES

ROOT = Path(__file__).parents[2]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text()
    for package in ("adapters", "app", "entities", "resolvers", "services")
    for path in (ROOT / package).rglob("*.py")
}


def modules_with(pattern):
    return {name for name, text in SOURCES.items() if re.search(pattern, text)}


def definitions(pattern):
    for name in modules_with(pattern):
        yield from vars(import_module(name.removesuffix(".__init__"))).values()


def seals_in(annotation, path=(), above=()):
    """Each path to a `Sealed`. One through a list or a map has a `*`, and is no place."""
    if annotation is Sealed:
        yield ".".join(path)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in above:
            if not annotation.__pydantic_fields_complete__:
                annotation.model_rebuild()
            for name, field in annotation.model_fields.items():
                inner = (*path, field.alias or name)
                yield from seals_in(field.annotation, inner, (*above, annotation))
    else:
        is_container = getattr(annotation, "__origin__", None) in (list, dict, tuple, set)
        for each in get_args(annotation):
            yield from seals_in(each, (*path, "*") if is_container else path, above)


def declares_a_sealed_field(source):
    classes = (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.ClassDef))
    fields = (each for owner in classes for each in owner.body if isinstance(each, ast.AnnAssign))
    return any(re.search(r"\bSealed\b", ast.unparse(each.annotation)) for each in fields)


def test_every_sealed_field_of_every_kind_is_a_place():
    kinds = [each for each in definitions(r"\bKind\(|\.part\(") if isinstance(each, Kind)]
    found = {(kind.collection, path) for kind in kinds for path in seals_in(kind.model)}
    found -= {(kind.collection, "sealed") for kind in NEVER_SEALED}
    assert found == {(place.collection, place.path) for place in SEALED_PLACES}


def test_nothing_else_declares_a_sealed_field():
    mentioning = modules_with(r"\bSealed\b")
    assert {name for name in mentioning if declares_a_sealed_field(SOURCES[name])} == {
        # Fields of kinds, which the test above follows.
        "entities.clusters.cluster",
        "entities.hosted_clusters.cluster",
        "entities.built_clusters.cluster",
        "entities.plugins.installation",
        "entities.records.record",
        "entities.releases.status",
        # Proofs of keys: rotation replaces the installation's, and the rest are rewritten or
        # never stored.
        "adapters.mongo.installation.identity",
        "adapters.mongo.installation.key_holders",
        "adapters.mongo.installation.sealed_values",
        "services.installation.backups",
    }


def test_whatever_seals_under_a_binding_of_its_own_has_a_place_or_stores_nothing():
    with_a_place = {
        "services.installation.migrations.chart_urls",
        "services.built_clusters.pki",
        "services.agents.setup",
        "services.reconcilers.plugins.installation",
        "services.releases.secrets",
    }
    storing_nothing = {
        "adapters.keys.ring",
        "services.installation.backups",
        "services.access.logins",
    }
    assert modules_with(r"\.seal_bytes\(") == with_a_place | storing_nothing

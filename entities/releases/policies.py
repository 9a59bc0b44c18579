"""How a release treats what is in its cluster already."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from entities.base import Model
from entities.errors import BadInput
from entities.kubernetes.object_path import PathPattern
from entities.names import Line
from entities.records.status import ResourceRef

MAX_DRIFT_RULES = 256


class HelmApplyMethod(StrEnum):
    """How Helm writes objects. `AUTO` keeps a release's method; a new one is server-side."""

    AUTO = "AUTO"
    SERVER_SIDE = "SERVER_SIDE"
    CLIENT_SIDE = "CLIENT_SIDE"


class HelmCrdPolicy(StrEnum):
    """What happens to the CRDs under a chart's `crds/`. `SKIP` leaves them to somebody else.
    `CREATE` creates the missing ones. `UPGRADE` also upgrades those that this release installed,
    if no version or schema field is lost, and `UPGRADE_ANY` does so whoever installed them.
    `FORCE` upgrades them all, whatever is lost."""

    SKIP = "SKIP"
    CREATE = "CREATE"
    UPGRADE = "UPGRADE"
    UPGRADE_ANY = "UPGRADE_ANY"
    FORCE = "FORCE"


def _checked_path(text: str) -> str:
    PathPattern.parse(text)
    return text


class DriftIgnoreRule(Model):
    """Objects or fields whose changes are no drift. All that is given must match."""

    kind: Line | None = None
    """The objects' kind, such as `Deployment`."""
    name: Line | None = None
    """Their name, in which `*` stands for any text."""
    path: Annotated[Line, AfterValidator(_checked_path)] | None = None
    """A field with all that is in it, such as `spec.replicas` or `webhooks[*].clientConfig`.
    Without it the whole object is exempt, and may be deleted."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.kind or self.name or self.path):
            raise BadInput.at("path", "is required without a kind or a name")
        return self

    def applies_to(self, ref: ResourceRef) -> bool:
        is_of_kind = not self.kind or self.kind.lower() == ref.kind.lower()
        return is_of_kind and fnmatchcase(ref.name, self.name or "*")

    def exempts(self, ref: ResourceRef) -> bool:
        return not self.path and self.applies_to(ref)
